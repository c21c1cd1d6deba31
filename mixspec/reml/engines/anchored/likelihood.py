"""log|V| + log|X'V⁻¹X|: a reference model's exact value, and Lanczos quadrature from there."""

import functools

import numpy as np

from mixspec.linalg.cg import conjugate_gradients
from mixspec.reml.engines.anchored.covariance import mix
from mixspec.reml.engines.anchored.system import System
from mixspec.reml.projection import FixedProjection
from mixspec.runtime.lanes import LANES

_TOLERANCE, _MOST_ITERATIONS = 1e-3, 1000


def estimate_logdet(system: System, matrices: np.ndarray, seed: list[int]) -> tuple[float, float]:
    """The value and its standard error, in the traits' units, from matrices in the basis."""
    sample = _from_anchor if system.design.is_balanced else _from_independent_records
    samples, control = sample(system, matrices, seed)
    # A control of known mean zero takes out the part of the noise that follows it.
    regressors = np.column_stack([np.ones(LANES), control / max(control.std(), 1e-300)])
    weights = np.linalg.pinv(regressors)
    left = samples - regressors @ (weights @ samples)
    return float(weights[0] @ samples), float(np.linalg.norm(weights[0]) * left.std(ddof=2))


def _from_anchor(
    system: System, matrices: np.ndarray, seed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    # The control for tr log(P₀V) is its first-order term, which the anchor's traces give exactly.
    anchor, design = system.anchor, system.design
    probes = system.covariance.draw(anchor.roots, seed)
    logs, first_order = system.solve(matrices, probes, _TOLERANCE)[1].log_quadrature()
    exact_first_order = np.vdot(matrices.diagonal(0, 1, 2) - anchor.variances, anchor.traces)
    freedom = len(design.y) - design.kept[:, 0].sum()
    in_basis = anchor.logdets.sum() + logs
    return in_basis - 2 * freedom * np.linalg.slogdet(anchor.basis)[
        1
    ], first_order - exact_first_order


def _from_independent_records(
    system: System, matrices: np.ndarray, seed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    # With gaps or unequal fixed effects, the anchor is no reference. This one is further away.
    anchor, covariance = system.anchor, system.covariance
    root = np.linalg.cholesky(matrices.sum(axis=0))
    reference = FixedProjection(system.design, [anchor.inverse_basis @ root])
    roots = np.zeros_like(matrices)
    roots[-1] = root

    def precondition(residual: np.ndarray, out: np.ndarray) -> None:
        by_record = mix(anchor.inverse_basis, residual, out).transpose(1, 0, 2)
        left = reference.residuals(np.ascontiguousarray(by_record, float))
        mix(anchor.basis, left.transpose(1, 0, 2).astype(np.float32), residual)
        mix(
            anchor.inverse_basis.T,
            reference.noise.solve(left).transpose(1, 0, 2).astype(np.float32),
            out,
        )

    probes, x = (
        covariance.draw(roots, seed),
        np.zeros((*covariance.products.shape[1:3], LANES), np.float32),
    )
    multiply = functools.partial(covariance.multiply, matrices)
    progress = conjugate_gradients(multiply, precondition, x, probes, _TOLERANCE, _MOST_ITERATIONS)
    freedom = system.design.observed.sum() - system.design.kept.sum()
    return reference.logdet + progress.log_quadrature()[0], progress.energies[0] - freedom
