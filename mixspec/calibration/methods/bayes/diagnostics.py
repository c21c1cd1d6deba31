"""Split R-hat and bulk effective sample size, on rank-normalised draws (Vehtari et al. 2021)."""

import numpy as np
import pandas as pd
from scipy.special import ndtri


def _normalised_halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    ranks = pd.Series(halves.ravel()).rank().to_numpy().reshape(halves.shape)
    return np.asarray(ndtri((ranks - 3 / 8) / (ranks.size + 1 / 4)))


def _variances(halves: np.ndarray) -> tuple[float, float]:
    """Within the chains, and in all."""
    length = halves.shape[1]
    within = halves.var(axis=1, ddof=1).mean()
    between = halves.mean(axis=1).var(ddof=1)
    return within, within * (length - 1) / length + between


def _split_r_hat(draws: np.ndarray) -> float:
    within, total = _variances(_normalised_halves(draws))
    return float(np.sqrt(total / within))


def r_hat(draws: np.ndarray) -> float:
    """For chains × iterations: the larger of the values for location and for spread."""
    folded = np.abs(draws - np.median(draws))
    return max(_split_r_hat(draws), _split_r_hat(folded))


def effective_size(draws: np.ndarray) -> float:
    """Autocorrelations are summed in pairs, while these are positive and falling (Geyer 1992)."""
    halves = _normalised_halves(draws)
    length = halves.shape[1]
    within, total = _variances(halves)
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(axis=0) / (length - 1)
    correlation = 1 - (within - covariance) / total
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    pairs = np.minimum.accumulate(pairs)
    autocorrelation_time = 2 * pairs[pairs > 0].sum() - 1
    return float(halves.size / max(autocorrelation_time, 1 / np.log10(halves.size)))
