"""BLUP, PEV blocks and the log-likelihood at given matrices, with the anchor as preconditioner."""

import logging
from typing import Any

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.anchored.likelihood import estimate_logdet
from mixspec.reml.engines.anchored.system import System, Systems
from mixspec.reml.engines.iterative.equations import AbsorbedEquations
from mixspec.reml.engines.protocol import Blup, iterative_solution
from mixspec.reml.reliability.approximate import genetic_pev

log = logging.getLogger(__name__)

_TOLERANCE = 1e-4  # of one float32 solve
_MOST_REFINEMENTS = 8
_REFINED = 1e-6  # of the whole solution, after corrections from float64 residuals


def anchored_blup(
    systems: Systems, roots: list[np.ndarray], seed: int, start: np.ndarray | None = None
) -> Blup:
    """`start` is a nearby Py, as records × traits in the anchor's basis."""
    design = systems.design
    matrices = [root @ root.T for root in roots]
    in_basis = systems.anchor.to_basis(np.array(matrices))
    log.info("Breeding values and the log-likelihood.")

    def job(system: System, name: str) -> Any:
        if name == "solve":
            return _solve(system, matrices, start)
        return estimate_logdet(system, in_basis, [seed, 0, 1])

    (q, converged), (logdet, logdet_error) = systems.map(job, ["solve", "logdet"])
    systems.release()
    residuals = q @ matrices[-1] / design.weight[:, None]
    effects = [
        term.predict(q, matrix) for term, matrix in zip(design.terms, matrices, strict=False)
    ]
    left = (
        design.y
        - residuals
        - sum(t.on_records(u, design.traits) for t, u in zip(design.terms, effects, strict=True))
    )
    fixed = np.column_stack(
        [fit.coefficients(v) for fit, v in zip(design.least_squares, left.T, strict=True)]
    )

    pev, details = genetic_pev(AbsorbedEquations(design, roots), roots, seed)
    details |= {"loglik_error": logdet_error / 2, "cg_converged": converged}
    loglik = -0.5 * float(logdet + np.vdot(q, design.y))
    return Blup(iterative_solution(design, fixed, effects, pev, residuals), loglik, details)


def _solve(
    system: System, matrices: list[np.ndarray], start: np.ndarray | None
) -> tuple[np.ndarray, bool]:
    """Py in float64 by iterative refinement."""
    design, basis = system.design, system.anchor.basis
    in_basis, right = system.anchor.to_basis(np.array(matrices)), system.covariance.block()
    right.fill(0)
    q = np.zeros_like(design.y) if start is None else _constrained(design, start @ basis)
    for _ in range(_MOST_REFINEMENTS):
        product = sum(
            term.kernel_times(q) @ matrix
            for term, matrix in zip(design.components, matrices, strict=True)
        )
        right[..., 0] = basis @ _constrained(design, design.y - product).T
        solved, progress = system.solve(in_basis, right, _TOLERANCE)
        q = _constrained(design, q + solved[..., 0].T @ basis)
        if converged := bool(progress.energies[-1, 0] <= _REFINED**2 * np.vdot(q, design.y)):
            break
    return q, converged


def _constrained(design: Design, values: np.ndarray) -> np.ndarray:
    """Zero where not observed, and orthogonal to each trait's fixed effects."""
    return np.hstack(
        [fit.residuals(v[:, None]) for fit, v in zip(design.least_squares, values.T, strict=True)]
    )
