"""The errors of a few linear functions of the solutions, at one solve for each.

A function k'u of a term is m'φ of the Mendelian sampling φ, with m = T'k. That is c'd of the
owners' deviations d, with c = shares'·m, plus a remainder on which the records say nothing.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mixspec.linalg.cg import column_dots
from mixspec.reml.errors import BlupFailedError
from mixspec.reml.reduced.solutions import deviations
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.lanes import LANES, lane_groups
from mixspec.runtime.threads import in_parallel


class Quantity(NamedTuple):
    """Σ weight · loading'u over some levels of a term, plus a sum of fixed effects."""

    levels: np.ndarray | slice
    weights: np.ndarray  # of those levels
    loading: np.ndarray  # of the term's effects
    fixed: np.ndarray | float = 0.0  # fixed columns × traits


class SolvedQuantities:
    """Up to LANES quantities, or a single one in float64."""

    def __init__(
        self, solver: Solver, term: int, quantities: Sequence[Quantity], tolerance: float
    ) -> None:
        self._equations = equations = solver.equations
        self._term = term
        self._divided = solver.reduced.terms[term]
        self._quantities = quantities
        self._matrix = solver.roots[term] @ solver.roots[term].T
        columns = 1 if len(quantities) == 1 else LANES

        # A weight on a unit's private effects acts as a shift `own` in their prior mean.
        on_effects = equations.zeros(columns)
        self._own = equations.zeros(columns, solver.reduced.units, solver.reduced.unit_effects)
        prior = np.zeros(columns)
        for lane in range(len(quantities)):
            prior[lane] = self._enter(lane, on_effects)
        shifted = equations.weigh(equations.zeros(columns), own=self._own, on_records=False)
        on_effects -= shifted.on_equations
        given_shared = prior - column_dots(self._own, shifted.on_units)
        del shifted

        right = equations.loaded(on_effects)
        residual = on_effects  # whose memory is free again
        residual[:] = right
        self._v, progress = solver.solve(residual, tolerance)
        if not progress.converged:
            raise BlupFailedError("BLUP did not converge.")
        # b'v + v'r is right to the second order.
        variances = given_shared + column_dots(right, self._v) + column_dots(residual, self._v)
        self.variances = variances[: len(quantities)]

    def _weights(self, lane: int) -> tuple[np.ndarray, np.ndarray]:
        """m by animal, and c by owner."""
        folding = self._divided.folding
        quantity = self._quantities[lane]
        on_sampling = np.zeros((folding.pedigree.size, 1))
        on_sampling[quantity.levels, 0] = quantity.weights
        folding.pedigree.bequeath(on_sampling)
        return on_sampling[:, 0], folding.shares.T @ on_sampling[:, 0]

    def _enter(self, lane: int, on_effects: np.ndarray) -> float:
        """Fill in one quantity's lane. Returns its prior variance, given the shared levels."""
        reduced = self._equations.reduced
        folding = self._divided.folding
        quantity = self._quantities[lane]
        on_sampling, on_owners = self._weights(lane)
        on_levels, on_units = np.split(on_owners, [self._divided.levels])
        by_group = reduced.split(on_effects)
        on_shared = folding.lineage.deviations.T @ on_levels
        by_group[self._term][..., lane] = np.outer(on_shared, quantity.loading)
        by_group[-1][..., lane] = quantity.fixed * reduced.design.kept
        with_effects = self._matrix @ quantity.loading
        if self._divided.has_private:
            with_own = reduced.embeddings[self._term] @ with_effects
            self._own[..., lane] = np.outer(on_units * folding.member_variance, with_own)
        whole = folding.pedigree.mendelian_variance @ on_sampling**2
        shared = folding.lineage.variance @ on_levels**2
        return float((whole - shared) * (quantity.loading @ with_effects))

    def covariances(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Of each quantity's error with those of the term, in float32, and of the fixed effects."""
        equations = self._equations
        folding = self._divided.folding
        u = equations.effects(self._v)
        on_units = equations.weigh(u, own=self._own, on_records=False).on_units
        by_group = equations.reduced.split(u)

        def of_lane(lane: int) -> tuple[np.ndarray, np.ndarray]:
            on_sampling, on_owners = self._weights(lane)
            with_effects = self._matrix @ self._quantities[lane].loading
            shared = by_group[self._term][..., lane]
            changes = deviations(equations, self._term, shared, -on_units[..., lane])
            levels = self._divided.levels
            changes[:levels] -= np.outer(
                folding.lineage.variance * on_owners[:levels], with_effects
            )
            prior = np.outer(folding.pedigree.mendelian_variance * on_sampling, with_effects)
            with_term = folding.unfolded(changes, prior).astype(np.float32)
            return with_term, by_group[-1][..., lane].astype(float)

        return [of_lane(lane) for lane in range(len(self._quantities))]  # in turn, to spare memory


def solve_quantities[R](
    solver: Solver,
    term: int,
    quantities: Sequence[Quantity],
    tolerance: float,
    outcome: Callable[[SolvedQuantities], Sequence[R]],
    precise: bool = False,
) -> list[R]:
    """The outcome for each quantity. `precise` solves each by itself, and so in float64."""
    groups = lane_groups(len(quantities), 1 if precise else LANES)

    def solve(group: slice) -> Sequence[R]:
        return outcome(SolvedQuantities(solver, term, quantities[group], tolerance))

    return [result for results in in_parallel(solve, groups) for result in results]


def error_variances(
    solver: Solver,
    term: int,
    quantities: Sequence[Quantity],
    tolerance: float,
    precise: bool = False,
) -> np.ndarray:
    def variances(solved: SolvedQuantities) -> list[float]:
        return list(solved.variances)

    return np.array(solve_quantities(solver, term, quantities, tolerance, variances, precise))
