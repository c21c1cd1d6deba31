"""REML estimation and BLUP for a design, on the engine that suits it."""

from typing import Any

import numpy as np

from mixspec.model.design import Design
from mixspec.model.moments import Moments
from mixspec.model.structure import Structure
from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.choice import FOR_BLUP, FOR_REML, choose_engine
from mixspec.reml.engines.methods.protocol import Controls, Job
from mixspec.reml.engines.protocol import Blup, Outcome
from mixspec.reml.parameters import Parameters
from mixspec.reml.sampling import sampling_errors, sampling_root, zero_variances

_LEAST_GIVEN_RESIDUAL = 1e-8  # eigenvalue, as a share of the total variance


def estimate(
    design: Design, moments: Moments, structure: Structure, contrast: np.ndarray, controls: Controls
) -> Outcome:
    """REML estimates of the matrices within the structure, and BLUP at them."""
    parameters = Parameters(design, moments.phenotypic, moments.uninformed)
    constraints = Constraints(parameters, structure)
    method, reason = choose_engine(Job(design, contrast, controls, estimating=True), FOR_REML)
    optimum, blup = method.estimate(constraints, moments)

    ranks = parameters.ranks(optimum.vector)
    if not (optimum.converged and blup.converged):
        status = "not_converged"
    elif constraints.on_boundary(ranks):
        status = "boundary"
    else:
        status = "converged"
    details = _details(method.name, reason, blup)
    details["predicted_further_gain"] = max(optimum.remaining_gain, 0.0)
    details["free_parameters"] = constraints.free_parameters
    return Outcome(
        status=status,
        matrices=constraints.with_held(parameters.matrices(optimum.vector)),
        roots=parameters.roots(optimum.vector),
        ranks=ranks,
        loglik=blup.loglik,
        solution=blup.solution,
        details=details,
        errors=sampling_errors(parameters, sampling_root(parameters, optimum)),
        uninformed=moments.uninformed,
        zeros=zero_variances(parameters, optimum.vector),
        structure=structure,
    )


def predict(
    design: Design, matrices: list[np.ndarray], contrast: np.ndarray, controls: Controls
) -> Outcome:
    """BLUP with given positive semi-definite matrices, whose total variances must be positive."""
    phenotypic = np.diag(_total_variances(design, matrices))
    parameters = Parameters(design, phenotypic, floor=_LEAST_GIVEN_RESIDUAL)
    method, reason = choose_engine(Job(design, contrast, controls, estimating=False), FOR_BLUP)
    roots = parameters.exact_roots(matrices)
    blup = method.predict(roots)
    return Outcome(
        status="given" if blup.converged else "not_converged",
        matrices=matrices,
        roots=roots,
        ranks=parameters.ranks(parameters.vector(matrices)),
        loglik=blup.loglik,
        solution=blup.solution,
        details={"iterations": 0} | _details(method.name, reason, blup),
    )


def _total_variances(design: Design, matrices: list[np.ndarray]) -> np.ndarray:
    """By trait: the sum over the terms' effects, plus the mean over the residual classes."""
    total = np.zeros(design.traits)
    classes = len(matrices) - len(design.terms)
    for k, (term, matrix) in enumerate(zip(design.components, matrices, strict=True)):
        share = 1 if k < len(design.terms) else 1 / classes
        traits = [effect.trait for effect in term.effects]
        np.add.at(total, traits, share * np.diag(matrix))
    return total


def _details(engine: str, reason: str, blup: Blup) -> dict[str, Any]:
    return {"engine": engine, "engine_reason": reason, "backend": None} | blup.details
