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
    within, length = halves.var(axis=1, ddof=1).mean(), halves.shape[1]
    return within, within * (length - 1) / length + halves.mean(axis=1).var(ddof=1)


def r_hat(draws: np.ndarray) -> float:
    """For chains × iterations: the larger of the values for location and for spread."""
    folded = np.abs(draws - np.median(draws))
    parts = (_variances(_normalised_halves(values)) for values in (draws, folded))
    return float(max(np.sqrt(total / within) for within, total in parts))


def effective_size(draws: np.ndarray) -> float:
    """Autocorrelations are summed in pairs, while these are positive and falling (Geyer 1992)."""
    halves = _normalised_halves(draws)
    (within, total), length = _variances(halves), halves.shape[1]
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(axis=0) / (length - 1)
    correlation = 1 - (within - covariance) / total
    pairs = np.minimum.accumulate(correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    return float(halves.size / max(2 * pairs[pairs > 0].sum() - 1, 1 / np.log10(halves.size)))
