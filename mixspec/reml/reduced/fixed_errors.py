"""The sampling covariances of the smaller fixed terms, at one solve for each equation."""

from dataclasses import dataclass

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.errors import BlupFailedError
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.lanes import LANES, lane_groups
from mixspec.runtime.threads import in_parallel

_TOLERANCE = 0.01  # relative residual, whose square is about the relative error of a variance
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
    solutions = np.empty((reduced.size, len(rows)), equations.block_type)
    residuals = np.empty_like(solutions)
    weights = None
    if design.probed.size:
        shape = (len(design.probed), design.traits, *design.y.shape)
        weights = np.zeros(shape, equations.block_type)

    def solve(lanes: slice) -> None:
        count = lanes.stop - lanes.start
        right = equations.zeros(LANES)
        right[rows[lanes], np.arange(count)] = 1
        v, progress = solver.solve(right, _TOLERANCE)
        if not progress.converged:
            raise BlupFailedError("BLUP did not converge.")
        solutions[:, lanes] = v[:, :count]
        residuals[:, lanes] = right[:, :count]
        if weights is None:
            return
        # The estimates are C⁻¹W'D⁻¹y, so the weights of one are D⁻¹W times its column of C⁻¹.
        on_records = equations.weigh(equations.effects(v)).on_records
        for lane, (column, trait) in enumerate(
            zip(columns[places[lanes]], traits[lanes], strict=True)
        ):
            if column in design.probed:
                place = np.searchsorted(design.probed, column)
                weights[place, trait] = reduced.unsorted(on_records[..., lane])

    in_parallel(solve, lane_groups(len(rows)))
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
