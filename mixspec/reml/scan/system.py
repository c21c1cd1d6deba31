"""Solving Py by conjugate gradients on V = Σ σ²_k K_k, with an anchor's P₀ as the preconditioner.

Here K_k = Z_k A_k Z_k' is on the records. Blocks are records × LANES, in float32.
"""

import functools
import queue
from collections.abc import Callable, Iterable

import numpy as np

from mixspec.linalg.cg import column_dots, conjugate_gradients
from mixspec.model.design import Design
from mixspec.reml.scan.anchor import Anchor
from mixspec.runtime.lanes import empty_lanes
from mixspec.runtime.threads import in_parallel

_MOST_ITERATIONS = 300


class System:
    """One thread's operators and work arrays."""

    def __init__(self, design: Design, anchor: Anchor) -> None:
        # In a plain design each term has one incidence.
        self._terms = [(term.relationship, term.operator.incidences[0]) for term in design.terms]
        self._levels = empty_lanes(max(term.relationship.size for term in design.terms))
        self._residual_variance = 1 / design.weight[:, None].astype(np.float32)
        self._products = empty_lanes(len(design.components), len(design.y))
        self._precondition = functools.partial(anchor.solve, work=anchor.workspace())
        self._block = functools.partial(empty_lanes, len(design.y))

    def apply_kernels(self, x: np.ndarray) -> np.ndarray:
        """K_k x as components × records × LANES, until the next call."""
        for (relationship, incidence), out in zip(self._terms, self._products, strict=False):
            levels = self._levels[: relationship.size]
            incidence.lanes_on_levels(x, levels)
            relationship.multiply(levels)
            incidence.lanes_on_records(levels, out)
        np.multiply(self._residual_variance, x, out=self._products[-1])
        return self._products

    def _multiply(self, variances: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
        products = self.apply_kernels(x)
        products *= variances[:, None]
        products.sum(axis=0, out=out)

    def improve(
        self, variances: np.ndarray, x: np.ndarray, right: np.ndarray, tolerance: float
    ) -> np.ndarray:
        """Move x towards P·right, for variances of components × LANES. Returns the residual."""
        multiply = functools.partial(self._multiply, variances)
        residual = self._block()
        if x.any():
            sizes = np.abs(column_dots(x, right))
            multiply(x, residual)
            np.subtract(right, residual, out=residual)
        else:
            sizes = None
            residual[:] = right
        conjugate_gradients(
            multiply,
            self._precondition,
            x,
            residual,
            tolerance,
            _MOST_ITERATIONS,
            sizes,
            self._block,
        )
        return residual


def on_systems[T, R](
    design: Design, anchor: Anchor, function: Callable[[System, T], R], jobs: Iterable[T]
) -> list[R]:
    """Run the jobs on all cores, each with a System that no other thread is using."""
    idle: queue.SimpleQueue[System] = queue.SimpleQueue()

    def run(job: T) -> R:
        try:
            system = idle.get_nowait()
        except queue.Empty:
            system = System(design, anchor)
        try:
            return function(system, job)
        finally:
            idle.put(system)

    return in_parallel(run, jobs)
