"""With few records for each parameter, a maximum on the boundary may be one of several."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.protocol import Engine
from mixspec.reml.iteration import Optimum, maximise
from mixspec.reml.parameters import Parameters, to_vector

_FEW = 15  # observations a parameter
_RANDOM_STARTS, _TRIAL_ITERATIONS = 7, 30
_ROUGH, _HIGHER = 1e-4, 1e-4  # gains in the log-likelihood


def may_be_local(found: Optimum, constraints: Constraints, observations: int) -> bool:
    parameters = constraints.parameters
    singular = parameters.ranks(found.vector) != parameters.sizes
    return found.converged and singular and observations < _FEW * constraints.free_parameters


def highest_maximum(
    engine: Engine, constraints: Constraints, found: Optimum, tolerance: float, max_iterations: int
) -> tuple[Optimum, dict[str, Any]]:
    """The best that converges, from this and further starts; and what a result says of them."""

    def climb(start: np.ndarray, tolerance: float, iterations: int) -> Optimum:
        return maximise(engine, constraints, start, tolerance, iterations, lambda *_: None)

    highest, starts = found.logliks[-1], list(_starts(constraints.parameters))
    for start in starts:
        trial = climb(constraints.start(start), _ROUGH, min(_TRIAL_ITERATIONS, max_iterations))
        if trial.logliks[-1] > highest + _HIGHER:
            trial = climb(trial.vector, tolerance, max_iterations)
            highest, found = trial.logliks[-1], trial if trial.converged else found
    details: dict[str, Any] = {"starts": 1 + len(starts)}
    if highest > found.logliks[-1]:
        details["higher_without_maximum"] = highest - found.logliks[-1]
    return found, details


def _starts(parameters: Parameters) -> Iterator[np.ndarray]:
    """No correlations; then random ones, unless some must stay near 0 for want of data."""
    count, rng = len(parameters.sizes), np.random.default_rng(0)
    yield parameters.vector([np.diag((b**2).sum(axis=1)) / count for b in parameters.bases])
    for shares in rng.dirichlet(
        np.ones(count), 0 if len(parameters.uninformed) else _RANDOM_STARTS
    ):
        roots = (rng.normal(size=(size, size)) for size in parameters.sizes)
        yield to_vector(
            [
                share * (r @ r.T / len(r) + np.eye(len(r)) / 100)
                for share, r in zip(shares, roots, strict=True)
            ]
        )
