"""Gibbs steps on pairs of nearby columns, on the real data alone.

These suit what added observations hold back: nearly independent columns, as in water bands, and a
large effect that either of two neighbours could carry.
"""

import numpy as np

from mixspec.calibration.methods.bayes.problem import DF
from mixspec.calibration.methods.bayes.residuals import (
    FARTHEST,
    Residuals,
    Split,
    along_column,
    update,
)
from mixspec.runtime.jit import helper

# The added observations tie each draw to the last. A negative correlation here offsets that.
_OVERRELAXATION = -0.5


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
    """Three Metropolis steps: a new prior variance for each effect, and an exchange of the two.

    Bayes A needs only the exchange, and only for a large effect. The test for that is the same
    before and after an exchange, so the step stays reversible.
    """
    selects = share < 1
    if not selects and max(prior_j, prior_k) < scale:
        return prior_j, prior_k
    evidence = _evidence(pair, prior_j, prior_k)
    for move in range(0 if selects else 2, 3):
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
def _draw_pair(
    rng: np.random.Generator,
    pair: tuple[float, ...],
    prior_j: float,
    prior_k: float,
    old_j: float,
    old_k: float,
    correlation: float,
) -> tuple[float, float]:
    """Effect j with k integrated out, and then k given j.

    Each deviation from its mean has this `correlation` with the old one (Adler 1981). Unless that
    is 0, the old effects must belong to the same prior variances.
    """
    if prior_j + prior_k == 0:
        return 0.0, 0.0
    a, b, c, right_j, right_k = pair
    var_k = prior_k / (1 + b * prior_k)
    var_j = prior_j / (1 + prior_j * (a - c * c * var_k))
    noise_j = np.sqrt((1 - correlation**2) * var_j) * rng.standard_normal()
    noise_k = np.sqrt((1 - correlation**2) * var_k) * rng.standard_normal()
    mean_j = var_j * (right_j - c * var_k * right_k)
    new_j = mean_j + correlation * (old_j - mean_j) + noise_j
    old_mean_k = var_k * (right_k - c * old_j)
    mean_k = var_k * (right_k - c * new_j)
    new_k = mean_k + correlation * (old_k - old_mean_k) + noise_k
    return new_j, new_k


@helper
def sweep_pairs(
    rng: np.random.Generator,
    data: Split,
    units: np.ndarray,
    priors: np.ndarray,
    variance: float,
    scale: float,
    share: float,
    effects: np.ndarray,
    residuals: Residuals,
) -> None:
    """Each pair is offered other prior variances; then its effects are drawn.

    The `residuals` must be those of the effects, and are kept so.
    """
    apart = 1 + int(rng.random() ** 2 * FARTHEST)
    shift = int(rng.random() * 2 * apart)
    for j in range(len(effects) - apart):
        if (j + shift) // apart % 2:
            continue
        k = j + apart

        # The equations are X'X and X'(y - the other effects) over σ², in the units of the priors.
        size_j = np.sqrt(units[j])
        size_k = np.sqrt(units[k])
        a = data.band[0, j] * units[j] / variance
        b = data.band[0, k] * units[k] / variance
        c = data.band[apart, j] * size_j * size_k / variance
        old_j = effects[j] / size_j
        old_k = effects[k] / size_k
        right_j = along_column(data, j, residuals) * size_j / variance + a * old_j + c * old_k
        right_k = along_column(data, k, residuals) * size_k / variance + c * old_j + b * old_k
        pair = (a, b, c, right_j, right_k)

        prior_j, prior_k = _offer_priors(rng, pair, priors[j], priors[k], scale, share)
        has_same_priors = prior_j == priors[j] and prior_k == priors[k]
        correlation = _OVERRELAXATION if has_same_priors else 0.0
        new_j, new_k = _draw_pair(rng, pair, prior_j, prior_k, old_j, old_k, correlation)

        change_j = size_j * new_j - effects[j]
        change_k = size_k * new_k - effects[k]
        update(data, j, k, change_j, change_k, residuals)
        effects[j] = size_j * new_j
        effects[k] = size_k * new_k
        priors[j] = prior_j
        priors[k] = prior_k
