"""Solving Q = Py by conjugate gradients on V, with the anchor's P₀ as the preconditioner."""

import functools
import queue
from collections.abc import Callable, Iterable

import numpy as np

from mixspec.linalg.cg import Operator, Progress, column_dots, conjugate_gradients
from mixspec.model.design import Design
from mixspec.reml.engines.anchored.anchor import Anchor
from mixspec.reml.engines.anchored.covariance import Covariance, mix
from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, fused, load, store
from mixspec.runtime.threads import in_parallel

_MOST_ITERATIONS = 1000


class System:
    """One thread's operators and work arrays."""

    def __init__(self, design: Design, anchor: Anchor) -> None:
        self.design = design
        self.anchor = anchor
        self.covariance = Covariance(design)
        self.work = anchor.workspace()
        self._complete = design.is_balanced
        if not self._complete:
            self._fill = _regressions(design, anchor).astype(np.float32)
            self._spare = self.covariance.block()

    def anchor_solve(self, v: np.ndarray, out: np.ndarray) -> None:
        """out = P₀v, as if no value were missing."""
        for trait, (column, result) in enumerate(zip(v, out, strict=True)):
            self.anchor.solve(trait, column, result, self.work)

    def precondition(self, residual: np.ndarray, out: np.ndarray) -> None:
        """Unless balanced, Π J'P₀J Π: Π removes each trait's fixed effects; J fills the gaps."""
        if self._complete:
            return self.anchor_solve(residual, out)
        self._without_fixed(mix(self.anchor.inverse_basis, residual, self._spare))
        self._by_pattern(self._fill, self._spare, residual)
        self.anchor_solve(residual, out)
        self._by_pattern(self._fill.mT.copy(), out, self._spare)
        mix(self.anchor.inverse_basis.T, self._without_fixed(self._spare), out)

    def _without_fixed(self, block: np.ndarray) -> np.ndarray:
        for fit, column in zip(self.design.least_squares, block, strict=True):
            fit.remove_fit(column)
        return block

    def _by_pattern(self, matrices: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
        _mix_by_pattern(matrices, self.design.patterns[0], x.reshape(-1), out.reshape(-1))

    def solve(
        self,
        matrices: np.ndarray,
        right: np.ndarray,
        tolerance: float,
        start: np.ndarray | None = None,
    ) -> tuple[np.ndarray, Progress]:
        """P·right, from the solution `start` of a nearby system, which is overwritten."""
        multiply = functools.partial(self.covariance.multiply, matrices)
        if start is None:
            x = self.covariance.block()
            x.fill(0)
        else:
            x = start
        _, progress = self.improve(multiply, x, right, tolerance, is_zero=start is None)
        if not progress.converged:
            raise np.linalg.LinAlgError("Conjugate gradients did not converge.")
        return x, progress

    def improve(
        self,
        multiply: Operator,
        x: np.ndarray,
        right: np.ndarray,
        tolerance: float,
        *,
        is_zero: bool,
        most: int = _MOST_ITERATIONS,
    ) -> tuple[np.ndarray, Progress]:
        """Move x towards P·right, where `multiply` applies V. Returns the residual too."""
        residual = self.covariance.block()
        if is_zero:
            sizes = None
            residual[:] = right
        else:
            sizes = np.abs(column_dots(x, right))
            multiply(x, residual)
            np.subtract(right, residual, out=residual)
        allocate = self.covariance.block
        progress = conjugate_gradients(
            multiply, self.precondition, x, residual, tolerance, most, sizes, allocate
        )
        return residual, progress


@kernel
def _mix_by_pattern(
    matrices: np.ndarray, pattern: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    stride = len(pattern) * LANES  # between traits
    for record in range(len(pattern)):
        block = pattern[record]
        at = record * LANES
        for a in range(matrices.shape[1]):
            total = fused(matrices[block, a, 0], load(x, at), 0.0)
            for b in range(1, matrices.shape[1]):
                total = fused(matrices[block, a, b], load(x, b * stride + at), total)
            store(out, a * stride + at, total)


def _regressions(design: Design, anchor: Anchor) -> np.ndarray:
    """By missing pattern: to the anchor's basis, with the gaps filled by regression."""
    total = anchor.inverse_basis * anchor.variances.sum(axis=0) @ anchor.inverse_basis.T
    both = design.observed_pairs
    precision = np.linalg.inv(np.where(both, total, np.eye(design.traits))) * both
    return np.asarray(anchor.basis @ total @ precision)


class Systems:
    """Runs jobs on all cores, each with a System that no other thread is using."""

    def __init__(self, design: Design, anchor: Anchor) -> None:
        self.design = design
        self.anchor = anchor
        self._idle: queue.SimpleQueue[System] = queue.SimpleQueue()

    def release(self) -> None:
        self._idle = queue.SimpleQueue()
        self.anchor.release()

    def map[T, R](self, function: Callable[[System, T], R], jobs: Iterable[T]) -> list[R]:
        self.anchor.factorise()

        def run(job: T) -> R:
            try:
                system = self._idle.get_nowait()
            except queue.Empty:
                system = System(self.design, self.anchor)
            try:
                return function(system, job)
            finally:
                self._idle.put(system)

        return in_parallel(run, jobs)
