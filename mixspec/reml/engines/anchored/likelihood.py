"""log|V| + log|X'V⁻¹X|: a reference model's exact value, and Lanczos quadrature from there."""

import functools

import numpy as np

from mixspec.linalg.cg import conjugate_gradients
from mixspec.reml.engines.anchored.covariance import mix
from mixspec.reml.engines.anchored.system import System
from mixspec.reml.projection import FixedProjection
from mixspec.runtime.lanes import LANES

_TOLERANCE = 1e-3
_MOST_ITERATIONS = 1000


def estimate_logdet(system: System, matrices: np.ndarray, seed: list[int]) -> tuple[float, float]:
    """The value and its standard error, in the traits' units, from matrices in the basis."""
    sample = _from_anchor if system.design.is_balanced else _from_independent_records
    samples, control = sample(system, matrices, seed)
    # A control of known mean zero takes out the part of the noise that follows it.
    regressors = np.column_stack([np.ones(LANES), control / max(control.std(), 1e-300)])
    weights = np.linalg.pinv(regressors)
    unexplained = samples - regressors @ (weights @ samples)
    error = np.linalg.norm(weights[0]) * unexplained.std(ddof=2)
    return float(weights[0] @ samples), float(error)


def _from_anchor(
    system: System, matrices: np.ndarray, seed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    # The control for tr log(P₀V) is its first-order term, which the anchor's traces give exactly.
    anchor = system.anchor
    design = system.design
    probes = system.covariance.draw(anchor.roots, seed)
    _, progress = system.solve(matrices, probes, _TOLERANCE)
    logs, first_order = progress.log_quadrature()
    exact_first_order = np.vdot(matrices.diagonal(0, 1, 2) - anchor.variances, anchor.traces)
    freedom = len(design.y) - design.kept[:, 0].sum()
    in_basis = anchor.logdets.sum() + logs
    _, basis_logdet = np.linalg.slogdet(anchor.basis)
    return in_basis - 2 * freedom * basis_logdet, first_order - exact_first_order


def _from_independent_records(
    system: System, matrices: np.ndarray, seed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    # With gaps or unequal fixed effects, the anchor is no reference. This one is further away.
    anchor = system.anchor
    covariance = system.covariance
    root = np.linalg.cholesky(matrices.sum(axis=0))
    reference = FixedProjection(system.design, [anchor.inverse_basis @ root])
    roots = np.zeros_like(matrices)
    roots[-1] = root

    def precondition(residual: np.ndarray, out: np.ndarray) -> None:
        by_record = mix(anchor.inverse_basis, residual, out).transpose(1, 0, 2)
        without_fixed = reference.residuals(np.ascontiguousarray(by_record, float))
        mix(anchor.basis, _as_block(without_fixed), residual)
        mix(anchor.inverse_basis.T, _as_block(reference.noise.solve(without_fixed)), out)

    probes = covariance.draw(roots, seed)
    x = np.zeros(probes.shape, np.float32)
    multiply = functools.partial(covariance.multiply, matrices)
    progress = conjugate_gradients(multiply, precondition, x, probes, _TOLERANCE, _MOST_ITERATIONS)
    freedom = system.design.observed.sum() - system.design.kept.sum()
    logs, _ = progress.log_quadrature()
    return reference.logdet + logs, progress.energies[0] - freedom


def _as_block(by_record: np.ndarray) -> np.ndarray:
    return by_record.transpose(1, 0, 2).astype(np.float32)
