"""Recognising a calibration's own samples, and spectra on another scale than theirs."""

from dataclasses import dataclass

import numpy as np


def signatures(spectra: np.ndarray) -> np.ndarray:
    """A few fixed projections that tell samples apart, without keeping their spectra."""
    phase = np.outer(np.arange(spectra.shape[1]) ** 2, np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]))
    return np.asarray(spectra @ np.cos(phase))


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    mean: np.ndarray  # absorbance
    spread: float
    signatures: np.ndarray
    values: np.ndarray  # samples × traits

    def is_off_scale(self, absorbance: np.ndarray) -> np.ndarray:
        """Which spectra are far from the mean one, beside both its size and the samples' spread."""
        squares = ((absorbance - self.mean) ** 2).sum(axis=1)
        by_spread = 16 * self.spread**2 * len(self.mean)
        by_size = 0.16 * (self.mean @ self.mean)
        return np.asarray(squares > max(by_spread, by_size))

    def holds(self, signature: np.ndarray, values: np.ndarray, trait: int) -> np.ndarray:
        """Which samples have, but for rounding, the spectrum and value of a training sample."""
        from scipy.spatial import KDTree

        tree = KDTree(self.signatures)
        distances, _ = tree.query(self.signatures, 2)  # The nearest is the sample itself.
        radius = 0.05 * np.median(distances[:, 1]) + 1e-6 * np.abs(self.signatures).max()
        trained = self.values[:, trait]
        tolerance = 0.01 * trained.std()
        usable = np.flatnonzero(~np.isnan(signature[:, 0] + values))
        is_held = np.zeros(len(values), bool)
        for row, near in zip(usable, tree.query_ball_point(signature[usable], radius), strict=True):
            is_held[row] = (np.abs(trained[near] - values[row]) <= tolerance).any()
        return is_held
