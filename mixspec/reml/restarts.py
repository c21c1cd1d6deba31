"""With few records for each parameter, a maximum on the boundary may be one of several."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.protocol import Likelihood
from mixspec.reml.iteration import Optimum, maximise
from mixspec.reml.parameters import Parameters, to_vector
from mixspec.runtime.progress import tracked

_FEW = 15  # observations a parameter
_RANDOM_STARTS = 7
_TRIAL_ITERATIONS = 30
_ROUGH = 1e-4  # the predicted gain at which a trial ends
_HIGHER = 1e-4  # the rise in the log-likelihood that marks another maximum


def may_be_local(optimum: Optimum, constraints: Constraints, observations: int) -> bool:
    parameters = constraints.parameters
    singular = parameters.ranks(optimum.vector) != parameters.sizes
    return optimum.converged and singular and observations < _FEW * constraints.free_parameters


def highest_maximum(
    likelihood: Likelihood,
    constraints: Constraints,
    best: Optimum,
    tolerance: float,
    max_iterations: int,
) -> tuple[Optimum, dict[str, Any]]:
    """The best that converges, from this and further starts; and what a result says of them."""

    def climb(start: np.ndarray, gain: float, iterations: int) -> Optimum:
        return maximise(likelihood, constraints, start, tolerance=gain, max_iterations=iterations)

    highest = best.logliks[-1]
    starts = list(_starts(constraints.parameters))
    for start in tracked(starts, "Other starts", len(starts)):
        trial = climb(constraints.start(start), _ROUGH, min(_TRIAL_ITERATIONS, max_iterations))
        if trial.logliks[-1] > highest + _HIGHER:
            trial = climb(trial.vector, tolerance, max_iterations)
            highest = trial.logliks[-1]
            if trial.converged:
                best = trial
    details: dict[str, Any] = {"starts": 1 + len(starts)}
    if highest > best.logliks[-1]:
        details["higher_without_maximum"] = highest - best.logliks[-1]
    return best, details


def _starts(parameters: Parameters) -> Iterator[np.ndarray]:
    """No correlations; then random ones, unless some must stay near 0 for want of data."""
    count = len(parameters.sizes)
    variances = [(basis**2).sum(axis=1) for basis in parameters.bases]
    yield parameters.vector([np.diag(diagonal) / count for diagonal in variances])
    if len(parameters.uninformed):
        return
    rng = np.random.default_rng(0)
    for shares in rng.dirichlet(np.ones(count), _RANDOM_STARTS):
        matrices = []
        for share, size in zip(shares, parameters.sizes, strict=True):
            root = rng.normal(size=(size, size))
            matrices.append(share * (root @ root.T / size + np.eye(size) / 100))
        yield to_vector(matrices)
