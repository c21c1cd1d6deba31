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
        return np.asarray(
            squares > max(16 * self.spread**2 * len(self.mean), 0.16 * (self.mean @ self.mean))
        )

    def holds(self, signature: np.ndarray, values: np.ndarray, trait: int) -> np.ndarray:
        """Which samples have, but for rounding, the spectrum and value of a training sample."""
        from scipy.spatial import KDTree

        tree, trained = KDTree(self.signatures), self.values[:, trait]
        nearest = np.median(tree.query(self.signatures, 2)[0][:, 1])
        radius = 0.05 * nearest + 1e-6 * np.abs(self.signatures).max()
        shared, usable = (
            np.zeros(len(values), bool),
            np.flatnonzero(~np.isnan(signature[:, 0] + values)),
        )
        for row, near in zip(usable, tree.query_ball_point(signature[usable], radius), strict=True):
            shared[row] = (np.abs(trained[near] - values[row]) <= 0.01 * trained.std()).any()
        return shared
