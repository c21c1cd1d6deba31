"""BLUP by preconditioned conjugate gradients, in time and memory linear in the animals."""

import logging

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.iterative.equations import AbsorbedEquations
from mixspec.reml.engines.protocol import Blup, iterative_solution
from mixspec.reml.reliability.approximate import genetic_pev

log = logging.getLogger(__name__)

_TOLERANCE = 1e-7  # relative residual


def cg_blup(design: Design, roots: list[np.ndarray], seed: int) -> Blup:
    equations = AbsorbedEquations(design, roots)
    v, progress = equations.solve(equations.right_side(design.y), _TOLERANCE)
    log.info("  conjugate gradients: %d iterations", len(progress.steps))
    without_random = design.y - equations.on_records(v)
    effects = equations.effects(v)
    del v

    pev, details = genetic_pev(equations, roots, seed)
    details |= {"cg_iterations": len(progress.steps), "cg_converged": progress.converged}
    fixed = equations.fixed.coefficients(without_random)
    residuals = equations.fixed.residuals(without_random)
    return Blup(iterative_solution(design, fixed, effects, pev, residuals), None, details)


def residual_squares(design: Design, roots: list[np.ndarray]) -> float:
    """y'Py, or NaN if the iteration does not converge."""
    equations = AbsorbedEquations(design, roots)
    projected = equations.fixed.project(design.y)
    squares = float(np.vdot(projected, design.y))
    if not design.terms:
        return squares
    right = equations.on_levels(projected, equations.zeros())
    _, progress = equations.solve(right, _TOLERANCE)
    if not progress.converged:
        return np.nan
    return squares - float(progress.quadratic_forms()[0])
