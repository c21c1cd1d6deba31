"""BLUP by conjugate gradients, in time and memory linear in the animals."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from mixspec.linalg.stacks import by_block
from mixspec.model.design import Design
from mixspec.reml.engines.protocol import Blup, Solution
from mixspec.reml.reduced.fixed_errors import FixedErrors, fixed_errors
from mixspec.reml.reduced.solutions import all_effects
from mixspec.reml.reduced.solver import Projected, Solver
from mixspec.reml.reliability.approximate import genetic_pev
from mixspec.runtime.threads import in_parallel

log = logging.getLogger(__name__)

_TOLERANCE = 1e-7  # relative residual


def iterative_blup(
    solver: Solver, contrast: np.ndarray, seed: int, start: np.ndarray | None = None
) -> tuple[Blup, float]:
    """`start` is a nearby solution of the reduced equations. Also returns y'Py."""
    design = solver.design
    tasks: list[Callable[[], Any]] = [lambda: _solve(solver, start), lambda: fixed_errors(solver)]
    solved, errors = in_parallel(lambda task: task(), tasks)
    equations = solver.equations
    effects = all_effects(
        equations, equations.effects(solved.solution)[:, 0], solved.py.on_units[..., 0]
    )
    py = solver.reduced.unsorted(solved.py.on_records[..., 0])
    progress = solved.progress
    del solved
    log.info("  conjugate gradients: %d iterations", len(progress.steps))
    genetic_blocks, details = genetic_pev(solver, solver.roots, seed)

    pev = [_unknown(values) for values in effects.random]
    if design.genetic_term is not None and genetic_blocks is not None:
        pev[design.genetic_term] = genetic_blocks
    fixed_covariance, contrast_covariance = _fixed_blocks(design, errors, contrast)
    solution = Solution(
        fixed=effects.fixed,
        fixed_covariance=fixed_covariance,
        contrast_covariance=contrast_covariance,
        effects=effects.random,
        pev=pev,
        residuals=_residuals(solver, py),
        tested=errors.columns,
        tested_covariance=errors.covariance.diagonal(0, 1, 3),
        probed_weights=errors.probed_weights,
    )
    details |= {"cg_iterations": len(progress.steps), "cg_converged": progress.converged}
    return Blup(solution, None, details), float(np.vdot(py, design.y))


def _solve(solver: Solver, start: np.ndarray | None = None) -> Projected:
    y = solver.reduced.sorted(solver.design.y)
    return solver.project(y[..., None], _TOLERANCE, start=start)


def _residuals(solver: Solver, py: np.ndarray) -> np.ndarray:
    """R·Py."""
    design = solver.design
    roots = np.array(solver.roots[len(design.terms) :])
    return by_block(roots @ roots.mT, design.residual_class, py) / design.weight[:, None]


def _unknown(values: np.ndarray) -> np.ndarray:
    """A block of NaN for each row of the values."""
    return np.broadcast_to(np.nan, (*values.shape, values.shape[1]))


def _fixed_blocks(
    design: Design, errors: FixedErrors, contrast: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each fixed column's covariance with itself and with the contrast, or NaN if not known."""
    own = _unknown(design.kept).copy()
    own[errors.columns] = errors.covariance.diagonal(0, 0, 2).transpose(2, 0, 1)
    with_contrast = np.zeros_like(own)
    with_contrast[errors.columns] = np.tensordot(
        errors.covariance, contrast[errors.columns], (2, 0)
    )
    if np.delete(contrast, errors.columns).any():
        with_contrast.fill(np.nan)
    return own, with_contrast


def residual_squares(design: Design, roots: list[np.ndarray]) -> float:
    """y'Py, or NaN if the iteration does not converge."""
    solver = Solver.of(design, roots)
    _, py, progress = _solve(solver)
    if not progress.converged:
        return np.nan
    return float(np.vdot(py.on_records, solver.reduced.sorted(design.y)))
