"""BLUP, PEV blocks and the log-likelihood at given matrices, with the anchor as preconditioner."""

import logging
from collections.abc import Callable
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

    tasks: list[Callable[[System], Any]] = [
        lambda system: _solve(system, matrices, start),
        lambda system: estimate_logdet(system, in_basis, [seed, 0, 1]),
    ]
    (q, converged), (logdet, logdet_error) = systems.map(lambda system, task: task(system), tasks)
    systems.release()

    residuals = q @ matrices[-1] / design.weight[:, None]
    effects = []
    random_fit = np.zeros(design.y.shape)
    for term, matrix in zip(design.terms, matrices, strict=False):
        effects.append(term.predict(q, matrix))
        term.operator.add_to_records(effects[-1], random_fit)
    fixed_fit = design.y - residuals - random_fit
    del random_fit
    by_trait = zip(design.least_squares, fixed_fit.T, strict=True)
    fixed = np.column_stack([fit.coefficients(column) for fit, column in by_trait])

    pev, details = genetic_pev(AbsorbedEquations(design, roots), roots, seed)
    details |= {"loglik_error": logdet_error / 2, "cg_converged": converged}
    loglik = -0.5 * float(logdet + np.vdot(q, design.y))
    return Blup(iterative_solution(design, fixed, effects, pev, residuals), loglik, details)


def _solve(
    system: System, matrices: list[np.ndarray], start: np.ndarray | None
) -> tuple[np.ndarray, bool]:
    """Py in float64 by iterative refinement, and whether that converged."""
    design = system.design
    basis = system.anchor.basis
    in_basis = system.anchor.to_basis(np.array(matrices))
    right = system.covariance.block()
    right.fill(0)
    q = np.zeros_like(design.y) if start is None else _constrained(design, start @ basis)
    for _ in range(_MOST_REFINEMENTS):
        by_component = zip(design.components, matrices, strict=True)
        product = sum(term.kernel_times(q) @ matrix for term, matrix in by_component)
        right[..., 0] = basis @ _constrained(design, design.y - product).T
        solved, progress = system.solve(in_basis, right, _TOLERANCE)
        q = _constrained(design, q + solved[..., 0].T @ basis)
        if progress.energies[-1, 0] <= _REFINED**2 * np.vdot(q, design.y):
            return q, True
    return q, False


def _constrained(design: Design, values: np.ndarray) -> np.ndarray:
    """Zero where not observed, and orthogonal to each trait's fixed effects."""
    by_trait = zip(design.least_squares, values.T, strict=True)
    return np.hstack([fit.residuals(column[:, None]) for fit, column in by_trait])
