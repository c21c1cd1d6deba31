"""The outer iteration: average information steps in a trust region, to the constrained optimum."""

import contextlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.protocol import Engine
from mixspec.reml.parameters import Parameters, to_vector
from mixspec.reml.step import constrained_step

_KEEP_RESIDUAL = 0.2  # the least share of a residual matrix that one step leaves
_KEEP_AT_FIRST = 0.1  # likewise for the others in the first steps, which tend to overshoot
_NEAR = 1.0  # predicted gain below which the likelihood is taken as quadratic
_ROUNDOFF = 1e-6  # a predicted gain that the computed likelihood may fail to show
_MOST_DAMPING = 1e8


@dataclass(frozen=True, eq=False)
class Optimum:
    vector: np.ndarray
    information: np.ndarray
    converged: bool
    logliks: list[float]  # of the start and of each accepted step
    remaining_gain: float  # what one more step is predicted to add
    equalities: np.ndarray  # directions in which the estimates are not free


def maximise(
    engine: Engine,
    constraints: Constraints,
    start: np.ndarray,
    tolerance: float,
    max_iterations: int,
    report: Callable[[int, float, float], None],
) -> Optimum:
    """Stop once a step is predicted to gain under `tolerance`, which is ½ (its length in SEs)².

    `report` gets each iterate's number, log-likelihood and predicted gain.
    """
    parameters, vector, damping = constraints.parameters, start, 0.0
    logliks = [engine.likelihood(parameters.roots(vector))]
    score, information = engine.derivatives(parameters.directions)
    secants: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=6)
    while True:
        curvature = _with_secants(_definite(information, parameters.uninformed), secants)
        local = constraints.at(vector, score)
        if constraints.structure.ranks:  # only the curvature within the equalities need be positive
            firm = 1e3 * np.median(np.diag(curvature)) * local.equalities.T @ local.equalities
            curvature = _definite(curvature + local.curvature + firm, parameters.uninformed[:0])
        room = _room(parameters, vector, 0.0) + local.slack
        step = constrained_step(score, curvature, room, parameters.sizes, local.equalities)
        gain = _gain(score, curvature, step)
        report(len(logliks), logliks[-1], abs(gain))
        moved = constraints.retract(vector + step)
        lands = parameters.ranks(moved) != parameters.ranks(vector) and gain > 1e-3 * tolerance
        if (gain < tolerance and not lands) or len(logliks) >= max_iterations:
            return Optimum(vector, information, gain < tolerance, logliks, gain, local.equalities)

        keep = _KEEP_AT_FIRST if len(logliks) < 3 and gain > _NEAR else 0.0
        while True:
            if damping or keep:
                room = _room(parameters, vector, keep) + local.slack
                step = constrained_step(
                    score, (1 + damping) * curvature, room, parameters.sizes, local.equalities
                )
                moved = constraints.retract(vector + step)
            loglik = _likelihood(engine, parameters, moved)
            ratio = (loglik - logliks[-1]) / max(_gain(score, curvature, step), 1e-300)
            damping = _adapted(damping, ratio)
            if loglik >= logliks[-1]:
                break
            if gain < max(tolerance, _ROUNDOFF) or damping > _MOST_DAMPING:
                return Optimum(
                    vector, information, damping <= _MOST_DAMPING, logliks, gain, local.equalities
                )

        vector, before, change = moved, score, moved - vector
        logliks.append(loglik)
        score, information = engine.derivatives(parameters.directions)
        if _gain(before, curvature, step) < _NEAR:
            secants.append((change, before - score))
        else:
            secants.clear()


def _gain(score: np.ndarray, curvature: np.ndarray, step: np.ndarray) -> float:
    return float(score @ step - step @ curvature @ step / 2)


def _likelihood(engine: Engine, parameters: Parameters, vector: np.ndarray) -> float:
    try:
        return engine.likelihood(parameters.roots(vector))
    except np.linalg.LinAlgError:
        return -np.inf


def _room(parameters: Parameters, vector: np.ndarray, keep: float) -> np.ndarray:
    """How much of each matrix a step may take away."""
    shares = 1 - np.where(parameters.is_residual, _KEEP_RESIDUAL, keep)
    return to_vector(
        [share * block for share, block in zip(shares, parameters.blocks(vector), strict=True)]
    )


def _adapted(damping: float, ratio: float) -> float:
    if not ratio > 0.25:
        return max(4 * damping, 0.5 if ratio > 0 else 1.5)
    return damping if ratio < 0.6 else damping / 4 * (damping > 0.4)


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
    return np.asarray(
        vectors * np.maximum(np.abs(values), 1e-12) @ vectors.T * np.outer(scale, scale)
    )


def _with_secants(
    curvature: np.ndarray, secants: deque[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """BFGS updates, with Powell's damping, turn the average information towards the observed."""
    for step, change in secants:
        modelled = curvature @ step
        expected, seen = step @ modelled, step @ change
        if expected > 1e-14:
            share = 1.0 if seen >= 0.2 * expected else 0.8 * expected / (expected - seen)
            mixed = share * change + (1 - share) * modelled
            curvature = curvature - np.outer(modelled, modelled) / expected
            curvature += np.outer(mixed, mixed) / (step @ mixed)
    return curvature
