"""The outer iteration: average information steps in a trust region, to the constrained optimum."""

import contextlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixspec.reml.constraints import Constraints, Local
from mixspec.reml.engines.protocol import Likelihood
from mixspec.reml.parameters import Parameters, to_vector
from mixspec.reml.step import constrained_step

_KEEP_RESIDUAL = 0.2  # the least share of a residual matrix that one step leaves
_KEEP_AT_FIRST = 0.1  # likewise for the others in the first steps, which tend to overshoot
_NEAR = 1.0  # predicted gain below which the likelihood is taken as quadratic
_ROUNDOFF = 1e-6  # a predicted gain that the computed likelihood may fail to show
_MOST_DAMPING = 1e8
_USUAL_FALL = 30  # the factor by which an iterate cuts the predicted gain

Secants = deque[tuple[np.ndarray, np.ndarray]]  # recent steps, each with the fall in the score


class Iterate(NamedTuple):
    """What is reported of each point."""

    number: int
    loglik: float
    short: float  # the gain that the next step is predicted to bring
    to_come: int  # an estimate of the iterates still needed, and at least 1


@dataclass(frozen=True, eq=False)
class Optimum:
    vector: np.ndarray
    information: np.ndarray
    curvature: np.ndarray  # the information, corrected by the latest steps and for reduced ranks
    converged: bool
    logliks: list[float]  # of the start and of each accepted step
    remaining_gain: float  # what one more step is predicted to add
    equalities: np.ndarray  # directions in which the estimates are not free


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """The model of the likelihood about a point, and the limits on a step from there."""

    parameters: Parameters
    vector: np.ndarray
    score: np.ndarray
    curvature: np.ndarray
    local: Local

    def step(self, damping: float = 0.0, keep: float = 0.0) -> np.ndarray:
        """The best step that leaves the share `keep` of each term's matrix."""
        room = _room(self.parameters, self.vector, keep) + self.local.slack
        curvature = (1 + damping) * self.curvature if damping else self.curvature
        sizes = self.parameters.sizes
        return constrained_step(self.score, curvature, room, sizes, self.local.equalities)

    def gain(self, step: np.ndarray) -> float:
        return float(self.score @ step - step @ self.curvature @ step / 2)


def maximise(
    likelihood: Likelihood,
    constraints: Constraints,
    start: np.ndarray,
    *,
    tolerance: float,
    max_iterations: int,
    report: Callable[[Iterate], None] | None = None,
) -> Optimum:
    """Stop once a step is predicted to gain under `tolerance`, which is ½ (its length in SEs)²."""
    parameters = constraints.parameters
    vector = start
    damping = 0.0
    secants: Secants = deque(maxlen=6)
    logliks = [likelihood.likelihood(parameters.roots(vector))]
    score, information = likelihood.derivatives(parameters.directions)
    while True:
        model = _quadratic(constraints, vector, score, information, secants)
        equalities = model.local.equalities
        step = model.step()
        gain = model.gain(step)
        if report is not None:
            report(Iterate(len(logliks), logliks[-1], abs(gain), _to_come(gain, tolerance)))
        moved = constraints.retract(vector + step)
        # A step that reaches or leaves the boundary is taken even where it gains little.
        lands = parameters.ranks(moved) != parameters.ranks(vector) and gain > 1e-3 * tolerance
        if (gain < tolerance and not lands) or len(logliks) >= max_iterations:
            return Optimum(
                vector, information, model.curvature, gain < tolerance, logliks, gain, equalities
            )

        # Damp the step until the likelihood does not fall.
        keep = _KEEP_AT_FIRST if len(logliks) < 3 and gain > _NEAR else 0.0
        while True:
            if damping or keep:
                step = model.step(damping, keep)
                moved = constraints.retract(vector + step)
            loglik = _loglik_at(likelihood, parameters, moved)
            realised_share = (loglik - logliks[-1]) / max(model.gain(step), 1e-300)
            damping = _adapted(damping, realised_share)
            if loglik >= logliks[-1]:
                break
            if gain < max(tolerance, _ROUNDOFF) or damping > _MOST_DAMPING:
                converged = damping <= _MOST_DAMPING
                return Optimum(
                    vector, information, model.curvature, converged, logliks, gain, equalities
                )

        vector = moved
        logliks.append(loglik)
        score, information = likelihood.derivatives(parameters.directions)
        if model.gain(step) < _NEAR:
            secants.append((vector - model.vector, model.score - score))
        else:
            secants.clear()


def _quadratic(
    constraints: Constraints,
    vector: np.ndarray,
    score: np.ndarray,
    information: np.ndarray,
    secants: Secants,
) -> _Quadratic:
    parameters = constraints.parameters
    curvature = _with_secants(_definite(information, parameters.uninformed), secants)
    local = constraints.at(vector, score)
    if constraints.structure.ranks:  # only the curvature within the equalities need be positive
        firm = 1e3 * np.median(np.diag(curvature)) * local.equalities.T @ local.equalities
        curvature = _definite(curvature + local.curvature + firm, parameters.uninformed[:0])
    return _Quadratic(parameters, vector, score, curvature, local)


def _to_come(gain: float, tolerance: float) -> int:
    if not tolerance < gain < np.inf:
        return 1
    return int(np.ceil(np.log(gain / tolerance) / np.log(_USUAL_FALL)))


def _loglik_at(likelihood: Likelihood, parameters: Parameters, vector: np.ndarray) -> float:
    try:
        return likelihood.likelihood(parameters.roots(vector))
    except np.linalg.LinAlgError:
        return -np.inf


def _room(parameters: Parameters, vector: np.ndarray, keep: float) -> np.ndarray:
    """How much of each matrix a step may take away."""
    shares = 1 - np.where(parameters.is_residual, _KEEP_RESIDUAL, keep)
    blocks = parameters.blocks(vector)
    return to_vector([share * block for share, block in zip(shares, blocks, strict=True)])


def _adapted(damping: float, realised_share: float) -> float:
    """The damping for the next step, after one that brought this share of its predicted gain."""
    if not realised_share > 0.25:  # it may be NaN
        least = 0.5 if realised_share > 0 else 1.5
        return max(4 * damping, least)
    if realised_share < 0.6:
        return damping
    return damping / 4 if damping > 0.4 else 0.0


def _definite(information: np.ndarray, uninformed: np.ndarray) -> np.ndarray:
    """Few records can leave the average information singular. Elements with no data get a little
    curvature, so that they move only to keep a matrix definite."""
    typical = float(np.median(np.diag(information)))
    information = information + 1e-6 * typical * uninformed.T @ uninformed
    scale = np.sqrt(np.maximum(np.diag(information), 1e-10 * max(typical, 1.0)))
    unit = information / np.outer(scale, scale)
    with contextlib.suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(unit - 1e-12 * np.eye(len(unit)))
        return information
    values, vectors = np.linalg.eigh(unit)
    definite = vectors * np.maximum(np.abs(values), 1e-12) @ vectors.T
    return np.asarray(definite * np.outer(scale, scale))


def _with_secants(curvature: np.ndarray, secants: Secants) -> np.ndarray:
    """BFGS updates, with Powell's damping, turn the average information towards the observed."""
    for step, change in secants:
        modelled = curvature @ step
        expected = step @ modelled
        seen = step @ change
        if expected > 1e-14:
            share = 1.0 if seen >= 0.2 * expected else 0.8 * expected / (expected - seen)
            mixed = share * change + (1 - share) * modelled
            curvature = curvature - np.outer(modelled, modelled) / expected
            curvature += np.outer(mixed, mixed) / (step @ mixed)
    return curvature
