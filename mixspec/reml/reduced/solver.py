"""Conjugate gradients on the reduced equations.

The preconditioner treats the terms one by one, so it misjudges what all their levels have in
common: a rise of all breeding values is hardly told from a fall of the mean. Each term's fit to a
constant, and to each covariate of a random effect, is therefore deflated. That takes away about two
thirds of the iterations.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixspec.linalg.cg import Progress, column_dots, conjugate_gradients
from mixspec.linalg.deflation import Deflation, Directions
from mixspec.linalg.rows import add_combinations, mix_effects
from mixspec.model.design import Design
from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.equations import ReducedEquations, Weighed
from mixspec.runtime.lanes import LANES, lane_groups
from mixspec.runtime.threads import in_parallel

_MOST_ITERATIONS = 5000
_USUAL_STIFFNESS = 8  # for which the tolerances are meant
_INDEPENDENT = 1e-3  # the least eigenvalue of the directions' correlations


class Projected(NamedTuple):
    solution: np.ndarray  # v
    py: Weighed
    progress: Progress


class Solver:
    """Threads may share it."""

    def __init__(self, equations: ReducedEquations) -> None:
        self.equations = equations
        self.reduced = equations.reduced
        self.design = equations.design
        self.roots = equations.roots
        directions = list(_slow_directions(equations))
        # Where the records outweigh the prior, M also overrates effects that they cannot tell
        # apart. The residual r'M⁻¹r then understates the error by up to that factor.
        stiffness = max((factor.stiffness for factor in equations.factors), default=1.0)
        self._caution = max(1.0, stiffness / _USUAL_STIFFNESS) ** 0.5
        self.deflation = Deflation(directions, _products(equations, directions))

    @classmethod
    def of(cls, design: Design, roots: list[np.ndarray]) -> Solver:
        return cls(ReducedEquations(ReducedDesign(design), roots))

    def solve(
        self,
        right: np.ndarray,
        tolerance: float,
        *,
        start: np.ndarray | None = None,
        sizes: np.ndarray | None = None,
    ) -> tuple[np.ndarray, Progress]:
        """C⁻¹·right, until r'M⁻¹r ≤ tolerance² · size in each column.

        `right` becomes the residual, and `start` the solution. A size defaults to the first
        r'M⁻¹r or, from a start, to right'·start. It is at most the number of equations, which is
        the size that the errors of the solutions themselves have.
        """
        equations = self.equations
        columns = right.shape[1]
        work = equations.empty(columns)
        multiply = functools.partial(equations.multiply, work=work)
        precondition = functools.partial(self.deflation.balance, equations.precondition, work=work)
        allocate = functools.partial(equations.empty, columns)
        if start is None:
            v = equations.zeros(columns)
            if right.dtype == equations.block_type:
                self.deflation.start(right, v)
        else:  # other matrices may have had another precision
            v = start if start.dtype == right.dtype else equations.as_block(start)
            if sizes is None:
                sizes = np.abs(column_dots(v, right))
            product = allocate()
            multiply(v, product)
            right -= product
            del product
        progress = conjugate_gradients(
            multiply,
            precondition,
            x=v,
            residual=right,
            tolerance=tolerance / self._caution,
            most=_MOST_ITERATIONS,
            sizes=sizes,
            allocate=allocate,
            largest_size=self.reduced.size,
        )
        return v, progress

    def project(
        self,
        y: np.ndarray,
        tolerance: float,
        *,
        start: np.ndarray | None = None,
        sizes: np.ndarray | None = None,
    ) -> Projected:
        """Py, for sorted records × traits × columns. The options are those of `solve`."""
        equations = self.equations
        right = equations.loaded(equations.sums(y))
        v, progress = self.solve(right, tolerance, start=start, sizes=sizes)
        return Projected(v, equations.weigh(equations.effects(v, -1), y), progress)


def _slow_directions(equations: ReducedEquations) -> Iterator[Directions]:
    """M⁻¹ times each group's part in the right sides of the trends, made orthonormal under M."""
    reduced = equations.reduced
    trend_sums = functools.partial(_trend_sums, equations)
    sums = np.hstack(in_parallel(trend_sums, lane_groups(len(reduced.trends))))
    # Direct and maternal effects have the same covariate, so each kind gets directions of its own.
    kinds = [divided.effect_is_own for divided in reduced.terms]
    kinds.append(np.zeros(equations.design.traits, bool))
    for group, (kind, of_group) in enumerate(zip(kinds, reduced.split(sums), strict=True)):
        if of_group.size:
            masks = [kind == value for value in np.unique(kind)]
            yield Directions(reduced.rows[group], _fits(equations, group, of_group, masks))


def _fits(
    equations: ReducedEquations, group: int, sums: np.ndarray, masks: list[np.ndarray]
) -> np.ndarray:
    """For a group's levels × effects × trends, with only the effects of each mask in turn."""
    rights = []
    fits = []
    for mask, lanes in itertools.product(masks, lane_groups(sums.shape[2])):
        block = equations.as_block(sums[..., lanes])
        right = mix_effects(equations.group_roots[group].T * mask, block, np.empty_like(block))
        equations.precondition_group(group, right, block)
        count = lanes.stop - lanes.start
        rights.append(right.reshape(-1, LANES)[:, :count])
        fits.append(block.reshape(-1, LANES)[:, :count])
    return _orthonormal(np.hstack(fits), np.hstack(rights))


def _trend_sums(equations: ReducedEquations, lanes: slice) -> np.ndarray:
    """W'D⁻¹y, where each y is a covariate in one trait."""
    reduced = equations.reduced
    trends = reduced.trends[lanes]
    y = equations.zeros(LANES, *equations.design.y.shape)
    for lane, (covariate, trait) in enumerate(trends):
        y[:, trait, lane] = reduced.covariates[:, covariate]
    return equations.sums(y)[:, : len(trends)]


def _orthonormal(vectors: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Under M, for the products M·vectors. Those that are nearly dependent are left out."""
    gram = (vectors.T @ products).astype(float)
    lengths = np.sqrt(gram.diagonal().clip(0))
    scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-6)
    values, turn = np.linalg.eigh((gram + gram.T) / 2 * np.outer(scale, scale))
    kept = values > _INDEPENDENT
    weights = scale[:, None] * turn[:, kept] / np.sqrt(values[kept])
    return np.asarray(vectors @ weights.astype(vectors.dtype))


def _products(equations: ReducedEquations, directions: list[Directions]) -> np.ndarray:
    """CY."""
    ends = np.cumsum([0, *(part.vectors.shape[1] for part in directions)])
    products = np.empty((equations.reduced.size, ends[-1]), equations.block_type)

    def fill(lanes: slice) -> None:
        block = equations.zeros(LANES)
        chosen = np.eye(ends[-1], LANES, -lanes.start)
        for part, rows in zip(directions, np.split(chosen, ends[1:]), strict=False):
            add_combinations(part.vectors, rows, block[part.rows])
        product = equations.empty(LANES)
        equations.multiply(block, product, equations.empty(LANES))
        products[:, lanes] = product[:, : lanes.stop - lanes.start]

    in_parallel(fill, lane_groups(ends[-1]))
    return products
