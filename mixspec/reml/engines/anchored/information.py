"""The average information ½ F'PF, by a solve for each parameter."""

import numpy as np

from mixspec.reml.engines.anchored.probes import require_converged
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.lanes import LANES, lane_groups
from mixspec.runtime.threads import in_parallel

FOR_STEPS, FOR_ERRORS = 0.15, 0.03  # tolerances
_WITHOUT_GUESS = 0.2  # the share of its tolerance that a solve then takes


def solved_information(
    solver: Solver,
    factors: np.ndarray,
    weights: np.ndarray,
    guess: np.ndarray | None,
    tolerance: float,
) -> np.ndarray:
    """For the factors and weights of `reml.working`.

    A `guess` of the information makes the columns nearly orthonormal under P. Small differences
    between them then need no digits, and a loose tolerance serves.
    """
    equations = solver.equations
    count, traits, parameters = weights.shape
    root = np.eye(parameters) if guess is None else _root(guess)
    weights = weights @ np.linalg.inv(root).T
    factors = solver.reduced.sorted(factors).astype(equations.block_type)

    def products(lanes: slice) -> np.ndarray:
        working = equations.empty(LANES, len(factors), traits)
        chosen = equations.as_block(weights[..., lanes])
        np.matmul(factors, chosen.reshape(count, -1), out=working.reshape(len(factors), -1))
        if guess is None:
            _, projected, progress = solver.project(working, _WITHOUT_GUESS * tolerance)
        else:
            _, projected, progress = solver.project(working, tolerance, sizes=np.ones(LANES))
        require_converged(progress)
        on_factors = factors.T @ projected.on_records.reshape(len(factors), -1)
        columns = weights.reshape(-1, parameters).T @ on_factors.reshape(-1, LANES)
        return np.asarray(columns[:, : lanes.stop - lanes.start])

    information = np.hstack(in_parallel(products, lane_groups(parameters)))
    return np.asarray(root @ (information + information.T) @ root.T / 4)


def _root(information: np.ndarray) -> np.ndarray:
    """R with RR' the information, but for directions that have almost none."""
    scale = np.sqrt(np.abs(np.diag(information)) + 1e-12 * np.abs(information).max())
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    return np.asarray(scale[:, None] * vectors * np.sqrt(np.maximum(values, 1e-6)))
