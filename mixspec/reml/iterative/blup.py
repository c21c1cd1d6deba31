"""BLUP by preconditioned conjugate gradients, in time and memory linear in the animals."""

import logging
from typing import Any

import numpy as np

from mixspec.linalg.memory import require_memory
from mixspec.linalg.threads import in_parallel
from mixspec.model.design import Design
from mixspec.reml.engine import Blup, iterative_solution
from mixspec.reml.iterative.checks import ReliabilityCheck
from mixspec.reml.iterative.equations import AbsorbedEquations
from mixspec.reml.iterative.sampled import sampled_pev
from mixspec.reml.iterative.shared import SharedUncertainty

log = logging.getLogger(__name__)

_TOLERANCE, _FOR_VARIANCES = 1e-7, 5e-3  # relative residuals
_CHECKED = 6  # animals, each of which costs a solve


def cg_blup(design: Design, roots: list[np.ndarray], seed: int) -> Blup:
    sizes, genetic = (
        [term.relationship.size * len(term.effects) for term in design.terms],
        design.genetic_term,
    )
    widest = max((len(term.effects) for term in design.terms), default=0)
    require_memory(
        8 * sum(sizes) * (10 + 2.5 * widest),
        f"BLUP on {sum(sizes):,} equations",
        "Take fewer traits together.",
    )
    equations = AbsorbedEquations(design, roots)
    check = None
    if genetic is not None:
        check = ReliabilityCheck(design, roots[genetic] @ roots[genetic].T, _CHECKED, seed)

    def solve(sample: int | None) -> Any:
        """For the data or, on the other cores meanwhile, for the PEV of a checked animal."""
        right = equations.zeros()
        if check is None or genetic is None or sample is None:
            return equations.solve(
                equations.on_levels(equations.fixed.project(design.y), right), _TOLERANCE
            )
        equations.split(right)[genetic][check.animals[sample]] = equations.roots[genetic][
            check.effects[sample]
        ]
        return equations.solve(right, _FOR_VARIANCES)[1].quadratic_forms()[0]

    (v, progress), *exact = in_parallel(solve, [None, *range(_CHECKED if check else 0)])
    log.info("  conjugate gradients: %d iterations", len(progress.steps))
    details: dict[str, Any] = {
        "cg_iterations": len(progress.steps),
        "cg_converged": progress.converged,
    }
    left = design.y - equations.on_records(v)
    effects = [
        part @ root.T for part, root in zip(equations.split(v), equations.roots, strict=True)
    ]
    del v

    pev = None
    if check is not None and genetic is not None:
        log.info("Approximate reliabilities.")
        if design.is_plain:
            pev = SharedUncertainty(equations, roots, genetic).pev(seed)
        else:
            pev = sampled_pev(equations, roots, genetic, seed)
        details |= check.report(pev, check.prior - exact)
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
