"""REML estimation and BLUP for a design."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.model.design import Design
from mixspec.model.moments import Element, Moments
from mixspec.reml.engine import Solution
from mixspec.reml.exact import ExactEngine
from mixspec.reml.iteration import maximise
from mixspec.reml.parameters import Parameters, to_vector
from mixspec.reml.sampling import sampling_errors

log = logging.getLogger(__name__)

_COSTLY = 1e9  # flops of a factorisation from which every iterate counts
# Predicted gains, for steps of 0.00014 and 0.0045 standard errors.
_TIGHT, _LOOSE = 1e-8, 1e-5
_LEAST_GIVEN_RESIDUAL = 1e-8  # eigenvalue, as a share of the total variance


@dataclass(frozen=True, eq=False)
class Outcome:
    status: str  # converged, boundary, not_converged or given
    matrices: list[np.ndarray]  # for each of the design's components
    ranks: list[int]
    loglik: float
    solution: Solution
    details: dict[str, Any]  # how it was computed
    errors: list[np.ndarray] | None = None  # see sampling_errors
    uninformed: list[Element] = field(default_factory=list)


def estimate(
    design: Design, moments: Moments, contrast: np.ndarray, backend: Backend, max_iterations: int
) -> Outcome:
    parameters = Parameters(design, moments.phenotypic)
    uninformed = np.array([parameters.element(*e) for e in moments.uninformed])
    uninformed = uninformed.reshape(-1, parameters.first[-1])
    pruned = design.pruned()
    engine = _exact_engine(pruned, backend)
    costly = engine.cholesky.flops > _COSTLY
    start = (
        parameters.vector(moments.estimates, 0.02) if costly else _even_start(parameters, moments)
    )
    found = maximise(
        engine, parameters, start, uninformed, _LOOSE if costly else _TIGHT, max_iterations
    )

    details = _details(engine) | {
        "iterations": len(found.logliks),
        "loglik_by_iteration": found.logliks,
        "predicted_further_gain": max(found.remaining_gain, 0.0),
    }
    if pruned is not design:
        del engine  # its factor must go before the whole pedigree's is allocated
        engine = _exact_engine(design, backend)
        engine.likelihood(parameters.roots(found.vector))
    ranks = parameters.ranks(found.vector)
    status = "converged" if ranks == parameters.sizes else "boundary"
    return Outcome(
        status if found.converged else "not_converged",
        parameters.matrices(found.vector),
        ranks,
        found.logliks[-1],
        engine.solution(contrast, at_derivatives=pruned is design),
        details,
        sampling_errors(parameters, found.vector, found.information, uninformed),
        moments.uninformed,
    )


def _even_start(parameters: Parameters, moments: Moments) -> np.ndarray:
    """Half of the variance to the residual. Moment estimates are too noisy on small data."""
    shares = np.where(parameters.is_residual, 0.5, 0.5 / max(1, (~parameters.is_residual).sum()))
    return to_vector(
        [share * np.eye(size) for share, size in zip(shares, parameters.sizes, strict=True)]
    )


def predict(
    design: Design, matrices: list[np.ndarray], contrast: np.ndarray, backend: Backend
) -> Outcome:
    """BLUP with given positive semi-definite matrices, whose total variances must be positive."""
    total = np.zeros(design.traits)
    for term, matrix in zip(design.components, matrices, strict=True):
        np.add.at(total, [effect.trait for effect in term.effects], np.diag(matrix))
    parameters = Parameters(design, np.diag(total), _LEAST_GIVEN_RESIDUAL)
    engine = _exact_engine(design, backend)
    loglik = engine.likelihood(parameters.exact_roots(matrices))
    ranks = parameters.ranks(parameters.vector(matrices))
    details = _details(engine) | {"iterations": 0}
    return Outcome("given", matrices, ranks, loglik, engine.solution(contrast, False), details)


def _exact_engine(design: Design, backend: Backend) -> ExactEngine:
    engine = ExactEngine(design, backend)
    log.info(
        "Exact engine (%s): %s equations, %.1g flops a factorisation.",
        engine.cholesky.backend,
        f"{engine.equations.pattern.equations:,}",
        engine.cholesky.flops,
    )
    return engine


def _details(engine: ExactEngine) -> dict[str, Any]:
    return {
        "engine": "exact",
        "backend": engine.cholesky.backend,
        "equations": engine.equations.pattern.equations,
        "factorisation_flops": engine.cholesky.flops,
    }
