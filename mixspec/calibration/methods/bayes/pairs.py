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
def _evidence(pair: tuple[float, ...], prior_j: float, prior_k: float) -> float:
    """Twice the log-likelihood of two prior variances, with both effects integrated out.

    `pair` holds the two effects' equations: the matrix [[a, c], [c, b]] and the right-hand sides.
    """
    a, b, c, right_j, right_k = pair
    determinant = (1 + a * prior_j) * (1 + b * prior_k) - c * c * prior_j * prior_k
    fit = prior_j * right_j**2 * (1 + b * prior_k) + prior_k * right_k**2 * (1 + a * prior_j)
    fit = fit - 2 * c * prior_j * prior_k * right_j * right_k
    return float(fit / determinant - np.log(determinant))


@helper
def _offer_priors(
    rng: np.random.Generator,
    pair: tuple[float, ...],
    prior_j: float,
    prior_k: float,
    scale: float,
    share: float,
) -> tuple[float, float]:
    """Three Metropolis steps: a new prior variance for each effect, and an exchange of the two."""
    evidence = _evidence(pair, prior_j, prior_k)
    for move in range(3):
        if move == 0:
            new_j = draw_prior(rng, scale, share)
            new_k = prior_k
        elif move == 1:
            new_j = prior_j
            new_k = draw_prior(rng, scale, share)
        else:
            new_j, new_k = prior_k, prior_j
        if new_j != prior_j or new_k != prior_k:
            offered = _evidence(pair, new_j, new_k)
            if offered - evidence > -2 * rng.standard_exponential():
                prior_j, prior_k = new_j, new_k
                evidence = offered
    return prior_j, prior_k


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
            listed[count] = j
            count += 1
    apart = 1 + int(rng.random() ** 2 * _FARTHEST)
    shift = int(rng.random() * 2 * apart)
    for j in range(len(effects) - apart):
        if (j + shift) // apart % 2:
            continue
        k = j + apart

        # The equations are X'X and X'(y - the other effects) over σ², in the units of the priors.
        size_j = np.sqrt(units[j])
        size_k = np.sqrt(units[k])
        a = gram[j, j] * units[j] / variance
        b = gram[k, k] * units[k] / variance
        c = gram[j, k] * size_j * size_k / variance
        effects[j] = 0.0
        effects[k] = 0.0
        right_j = (cross[j] - _row_times(gram[j], effects, listed[:count])) * size_j / variance
        right_k = (cross[k] - _row_times(gram[k], effects, listed[:count])) * size_k / variance
        pair = (a, b, c, right_j, right_k)

        prior_j, prior_k = _offer_priors(rng, pair, priors[j], priors[k], scale, share)
        for column, prior in (j, prior_j), (k, prior_k):
            if priors[column] == 0 and prior > 0:
                listed[count] = column
                count += 1
            priors[column] = prior

        # Effect j is drawn with k integrated out, and then k given j.
        if prior_j + prior_k > 0:
            var_k = prior_k / (1 + b * prior_k)
            var_j = prior_j / (1 + prior_j * (a - c * c * var_k))
            draw_j = (
                var_j * (right_j - c * var_k * right_k) + np.sqrt(var_j) * rng.standard_normal()
            )
            effects[j] = size_j * draw_j
            draw_k = var_k * (right_k - c * draw_j) + np.sqrt(var_k) * rng.standard_normal()
            effects[k] = size_k * draw_k
