"""Partial least squares for one trait, equal to NIPALS but without deflating X."""

from dataclasses import dataclass

import numpy as np

_EXHAUSTED = 1e-13  # a score this small beside the first one is roundoff


@dataclass(frozen=True, eq=False)
class Pls:
    """Scores are T = (X - x̄) W (P'W)⁻¹, so that the prediction is ȳ + Tq."""

    x_mean: np.ndarray
    rotation: np.ndarray  # W (P'W)⁻¹, points × factors, for unscaled columns
    x_loadings: np.ndarray  # P, likewise
    y_mean: float
    y_loadings: np.ndarray  # q

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.asarray((x - self.x_mean) @ self.rotation)

    def predictions(self, x: np.ndarray) -> np.ndarray:
        """Samples × factors: with the first 1, 2, ... factors."""
        return np.asarray(self.y_mean + np.cumsum(self.scores(x) * self.y_loadings, axis=1))


def fit_pls(x: np.ndarray, y: np.ndarray, factors: int, scale: bool = False) -> Pls:
    """Factors beyond what the data hold are all zeros."""
    x_mean, y_mean = x.mean(axis=0), float(y.mean())
    x, residual = x - x_mean, y - y_mean
    spread = np.ones(len(x_mean))
    if scale:
        spread = np.sqrt(np.einsum("ij,ij->j", x, x) / (len(x) - 1))
        spread[spread <= 1e-14 * np.abs(x_mean)] = 1
        x /= spread

    rotation, loadings = np.zeros((2, factors, len(x_mean)))
    scores, squares, q = np.zeros((factors, len(x))), np.zeros(factors), np.zeros(factors)
    covariance = residual @ x
    least = _EXHAUSTED * np.linalg.norm(covariance)
    for k in range(factors):
        if (length := np.linalg.norm(covariance)) <= least:
            break
        weight = covariance / length
        direction = weight - (loadings[:k] @ weight) @ rotation[:k]
        score = x @ direction
        drift = scores[:k] @ score / squares[:k]  # zero but for roundoff, which would build up
        score -= drift @ scores[:k]
        squares[k] = score @ score
        if squares[k] <= _EXHAUSTED**2 * squares[0]:
            break
        scores[k], rotation[k] = score, direction - drift @ rotation[:k]
        q[k] = score @ residual / squares[k]
        residual = residual - q[k] * score
        loadings[k], covariance = np.array([score / squares[k], residual]) @ x
    return Pls(x_mean, (rotation / spread).T, (loadings * spread).T, y_mean, q)
