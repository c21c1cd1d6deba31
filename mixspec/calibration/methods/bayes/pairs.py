"""Gibbs steps on pairs of nearby columns, on the real data alone.

These suit what added observations hold back: nearly independent columns, as in water bands, and a
large effect that either of two neighbours could carry.
"""

import numpy as np

from mixspec.calibration.methods.bayes.lowrank import dot
from mixspec.calibration.methods.bayes.problem import DF
from mixspec.runtime.jit import helper

_FARTHEST = 8
SPARSE = 0.1  # share of the effects under which it pays to list them


@helper
def chi_square(rng: np.random.Generator, freedom: float) -> float:
    return float(2 * rng.standard_gamma(freedom / 2))


@helper
def draw_prior(rng: np.random.Generator, scale: float, share: float) -> float:
    """An effect's prior variance, or 0 if it is left out."""
    return scale / chi_square(rng, DF) if rng.random() < share else 0.0


@helper
def _evidence(pair: tuple[float, ...], one: float, other: float) -> float:
    """Twice the log-likelihood of two prior variances, with both effects integrated out."""
    a, b, c, first, second = pair
    size = (1 + a * one) * (1 + b * other) - c * c * one * other
    fit = one * first**2 * (1 + b * other) + other * second**2 * (1 + a * one)
    return float((fit - 2 * c * one * other * first * second) / size - np.log(size))


@helper
def _row_times(row: np.ndarray, effects: np.ndarray, listed: np.ndarray) -> float:
    if len(listed) > SPARSE * len(effects):
        return dot(row, effects)
    total = 0.0
    for j in listed:
        total += row[j] * effects[j]
    return total


@helper
def sweep_pairs(
    rng: np.random.Generator,
    gram: np.ndarray,
    cross: np.ndarray,
    units: np.ndarray,
    priors: np.ndarray,
    variance: float,
    scale: float,
    share: float,
    effects: np.ndarray,
    listed: np.ndarray,
) -> None:
    """Each pair is offered two new prior variances and an exchange; then its effects are drawn."""
    count = 0  # of the effects that are, or during this sweep were, in the model
    for j in range(len(effects)):
        if priors[j] > 0:
            listed[count], count = j, count + 1
    apart = 1 + int(rng.random() ** 2 * _FARTHEST)
    shift = int(rng.random() * 2 * apart)
    for j in range(len(effects) - apart):
        if (j + shift) // apart % 2:
            continue
        k = j + apart
        # X'X and X'(y - the other effects) over σ², in the units of the priors
        size_j, size_k = np.sqrt(units[j]), np.sqrt(units[k])
        a, b = gram[j, j] * units[j] / variance, gram[k, k] * units[k] / variance
        c, effects[j], effects[k] = gram[j, k] * size_j * size_k / variance, 0.0, 0.0
        first = (cross[j] - _row_times(gram[j], effects, listed[:count])) * size_j / variance
        second = (cross[k] - _row_times(gram[k], effects, listed[:count])) * size_k / variance
        pair, one, other = (a, b, c, first, second), priors[j], priors[k]
        evidence = _evidence(pair, one, other)
        for move in range(3):
            trial = draw_prior(rng, scale, share) if move < 2 else 0.0
            new = (trial, other) if move == 0 else (one, trial) if move == 1 else (other, one)
            if new[0] != one or new[1] != other:
                offered = _evidence(pair, new[0], new[1])
                if offered - evidence > -2 * rng.standard_exponential():
                    one, other, evidence = new[0], new[1], offered
        for column, prior in (j, one), (k, other):
            if priors[column] == 0 and prior > 0:
                listed[count], count = column, count + 1
            priors[column] = prior
        if one + other > 0:
            given = other / (1 + b * other)  # the variance of the second, given the first
            alone = one / (1 + one * (a - c * c * given))
            drawn = alone * (first - c * given * second) + np.sqrt(alone) * rng.standard_normal()
            effects[j] = size_j * drawn
            effects[k] = size_k * (
                given * (second - c * drawn) + np.sqrt(given) * rng.standard_normal()
            )
