"""The sampling covariances of the smaller fixed terms, at one solve for each equation."""

from dataclasses import dataclass

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.errors import BlupFailedError
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.lanes import LANES, lane_groups
from mixspec.runtime.threads import in_parallel

# Relative residuals, whose square is about the relative error of a variance
_IN_BLOCKS, _ONE_BY_ONE = 0.01, 1e-6
_CHEAP = 20_000  # values times equations, up to which they are solved one by one, in float64
_AFFORDABLE = 1e8  # numbers in all solutions together
_FEWEST = 6 * LANES  # equations that are solved for, however large the data


@dataclass(frozen=True, eq=False)
class FixedErrors:
    columns: np.ndarray  # the tested columns that were solved for, ascending
    covariance: np.ndarray  # those columns × traits, twice
    probed_weights: np.ndarray | None  # see Solution


def fixed_errors(solver: Solver) -> FixedErrors:
    design = solver.design
    equations = solver.equations
    reduced = solver.reduced
    columns = _affordable_columns(design, reduced.size)
    places, traits = np.nonzero(design.kept[columns])
    rows = reduced.rows[-1].start + columns[places] * design.traits + traits
    is_cheap = design.y.size * len(rows) <= _CHEAP
    width = 1 if is_cheap else LANES
    dtype = np.dtype(float) if is_cheap else equations.block_type
    solutions = np.empty((reduced.size, len(rows)), dtype)
    residuals = np.empty_like(solutions)
    weights = None
    if design.probed.size:
        shape = (len(design.probed), design.traits, *design.y.shape)
        weights = np.zeros(shape, dtype)

    def solve(lanes: slice) -> None:
        count = lanes.stop - lanes.start
        right = equations.zeros(width)
        right[rows[lanes], np.arange(count)] = 1
        v, progress = solver.solve(right, _ONE_BY_ONE if is_cheap else _IN_BLOCKS)
        if not progress.converged:
            raise BlupFailedError("BLUP did not converge.")
        solutions[:, lanes] = v[:, :count]
        residuals[:, lanes] = right[:, :count]
        if weights is None:
            return
        # The estimates are C⁻¹W'D⁻¹y, so the weights of one are D⁻¹W times its column of C⁻¹.
        on_records = equations.weigh(equations.effects(v)).on_records
        for lane, k in enumerate(range(lanes.start, lanes.stop)):
            for place in np.flatnonzero(design.probed == columns[places[k]]):
                weights[place, traits[k]] = reduced.unsorted(on_records[..., lane])

    in_parallel(solve, lane_groups(len(rows), width))
    # With solutions X and residuals R for the unit vectors E, E'X + X'R is right to second order.
    among_rows = solutions[rows].astype(float) + solutions.T @ residuals
    covariance = np.zeros((len(columns), design.traits, len(columns), design.traits))
    covariance[places[:, None], traits[:, None], places, traits] = (among_rows + among_rows.T) / 2
    by_record = None if weights is None else weights.transpose(2, 3, 0, 1)
    return FixedErrors(columns, covariance, by_record)


def _affordable_columns(design: Design, equations: int) -> np.ndarray:
    """Those with most records come first, as slopes and the levels of small terms do."""
    records = np.bincount(design.x.indices, minlength=design.x.shape[1])[design.tested]
    most = int(max(_FEWEST, _AFFORDABLE / max(equations, 1))) // design.traits
    return np.sort(design.tested[np.argsort(-records, kind="stable")[:most]])
