"""BLUP by preconditioned conjugate gradients, in time and memory linear in the animals."""

import logging

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.iterative.equations import AbsorbedEquations
from mixspec.reml.engines.protocol import Blup, iterative_solution
from mixspec.reml.reliability.approximate import genetic_pev
from mixspec.runtime.memory import require_memory

log = logging.getLogger(__name__)

_TOLERANCE = 1e-7  # relative residual


def cg_blup(design: Design, roots: list[np.ndarray], seed: int) -> Blup:
    size = sum(term.relationship.size * len(term.effects) for term in design.terms)
    widest = max((len(term.effects) for term in design.terms), default=0)
    require_memory(
        8 * size * (10 + 2.5 * widest), f"BLUP on {size:,} equations", "Take fewer traits together."
    )
    equations = AbsorbedEquations(design, roots)
    right = equations.on_levels(equations.fixed.project(design.y), equations.zeros())
    v, progress = equations.solve(right, _TOLERANCE)
    log.info("  conjugate gradients: %d iterations", len(progress.steps))
    left = design.y - equations.on_records(v)
    effects = [
        part @ root.T for part, root in zip(equations.split(v), equations.roots, strict=True)
    ]
    del v, right

    pev, details = genetic_pev(equations, roots, seed)
    details |= {"cg_iterations": len(progress.steps), "cg_converged": progress.converged}
    fixed, residuals = equations.fixed.coefficients(left), equations.fixed.residuals(left)
    return Blup(iterative_solution(design, fixed, effects, pev, residuals), None, details)


def residual_squares(design: Design, roots: list[np.ndarray]) -> float:
    """y'Py."""
    equations = AbsorbedEquations(design, roots)
    projected = equations.fixed.project(design.y)
    if not design.terms:
        return float(np.vdot(projected, design.y))
    progress = equations.solve(equations.on_levels(projected, equations.zeros()), _TOLERANCE)[1]
    return (
        float(np.vdot(projected, design.y) - progress.quadratic_forms()[0])
        if progress.converged
        else np.nan
    )
