"""BLUP, PEV blocks and the log-likelihood at given matrices, with the anchor as preconditioner."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from mixspec.linalg.lanes import LANES
from mixspec.linalg.stacks import symmetric_root
from mixspec.model.design import Design
from mixspec.reml.anchored.anchor import Anchor
from mixspec.reml.anchored.likelihood import estimate_logdet
from mixspec.reml.anchored.system import System, Systems
from mixspec.reml.engine import Blup, iterative_solution
from mixspec.reml.iterative.checks import ReliabilityCheck
from mixspec.reml.iterative.equations import AbsorbedEquations
from mixspec.reml.iterative.reliability import approximate_pev
from mixspec.reml.iterative.shared import SharedUncertainty

log = logging.getLogger(__name__)

_TOLERANCE = 1e-4  # of one float32 solve
_MOST_REFINEMENTS = 8
_LIKE_ANCHOR = 0.5  # share of the records that have a trait
_REFINED = 1e-6  # of the whole solution, after corrections from float64 residuals


def anchored_blup(
    systems: Systems, matrices: list[np.ndarray], seed: int, start: np.ndarray | None = None
) -> Blup:
    """`start` is a nearby Py, as records × traits in the anchor's basis."""
    design, anchor, genetic = systems.design, systems.anchor, systems.design.genetic_term
    in_basis = anchor.to_basis(np.array(matrices))
    check = (
        None if genetic is None else ReliabilityCheck(design, matrices[genetic], LANES - 1, seed)
    )
    log.info("Breeding values, reliabilities and the log-likelihood.")

    def job(system: System, name: str) -> Any:
        if name == "solve":
            return _solve(system, matrices, check, start)
        return estimate_logdet(system, in_basis, [seed, 0, 1])

    (q, explained, converged), (logdet, logdet_error) = systems.map(job, ["solve", "logdet"])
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

    details: dict[str, Any] = {"loglik_error": logdet_error / 2, "cg_converged": converged}
    pev = None
    if check is not None:
        pev = _pev(design, anchor, matrices, seed)
        details |= check.report(pev, explained)
    loglik = -0.5 * float(logdet + np.vdot(q, design.y))
    return Blup(iterative_solution(design, fixed, effects, pev, residuals), loglik, details)


def _solve(
    system: System,
    matrices: list[np.ndarray],
    check: ReliabilityCheck | None,
    start: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Py in float64 by iterative refinement. The other lanes give the checked animals' var(û)."""
    design, basis = system.design, system.anchor.basis
    in_basis, right = system.anchor.to_basis(np.array(matrices)), system.covariance.block()
    right.fill(0)
    if check is not None:
        right[..., 1:] = np.einsum("ab,ibc->aic", basis, check.covariances(), optimize=True)
    q = np.zeros_like(design.y) if start is None else _constrained(design, start @ basis)
    explained = None
    for _ in range(_MOST_REFINEMENTS):
        product = sum(
            term.kernel_times(q) @ matrix
            for term, matrix in zip(design.components, matrices, strict=True)
        )
        right[..., 0] = basis @ _constrained(design, design.y - product).T
        solved, progress = system.solve(in_basis, right, _TOLERANCE)
        q = _constrained(design, q + solved[..., 0].T @ basis)
        if explained is None:
            explained = progress.quadratic_forms()[1:]
            right.fill(0)
        if converged := bool(progress.energies[-1, 0] <= _REFINED**2 * np.vdot(q, design.y)):
            break
    assert explained is not None
    return q, explained, converged


def _constrained(design: Design, values: np.ndarray) -> np.ndarray:
    """Zero where not observed, and orthogonal to each trait's fixed effects."""
    return np.hstack(
        [fit.residuals(v[:, None]) for fit, v in zip(design.least_squares, values.T, strict=True)]
    )


def _pev(design: Design, anchor: Anchor, matrices: list[np.ndarray], seed: int) -> np.ndarray:
    """The pedigree approximation, less its error on the anchor, whose PEVs are exact.

    The anchor has every trait on every record, so it is no guide to a rarely recorded trait,
    nor to one with fixed effects of its own.
    """
    genetic = design.genetic_term
    assert genetic is not None
    if not design.shares_fixed or design.observed.mean(axis=0).min() < _LIKE_ANCHOR:
        scale = np.sqrt(np.diag(sum(matrices)))
        roots = [scale[:, None] * symmetric_root(m / np.outer(scale, scale)) for m in matrices]
        return SharedUncertainty(AbsorbedEquations(design, roots), roots, genetic).pev(seed)
    complete = replace(design, least_squares=anchor.single.design.least_squares * design.traits)
    on_anchor = approximate_pev(complete, list(anchor.roots**2)).diagonal(0, 1, 2)
    shares = (np.column_stack(anchor.pev) - on_anchor) / anchor.variances[genetic]
    root = anchor.inverse_basis @ symmetric_root(anchor.to_basis(matrices[genetic]))
    pev = approximate_pev(design, matrices)
    pev += (shares @ np.einsum("ak,bk->kab", root, root).reshape(len(root), -1)).reshape(pev.shape)
    return pev
