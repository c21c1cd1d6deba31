"""Principal components, and Mahalanobis distances among them."""

from dataclasses import dataclass

import numpy as np

from mixspec.runtime.wide import cross_products

_NEGLIGIBLE = 1e-13  # of the first component's variance


@dataclass(frozen=True, eq=False)
class Space:
    """Uncorrelated scores (x - mean) · rotation, with their variances in the training set."""

    mean: np.ndarray
    rotation: np.ndarray
    variance: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.asarray((x - self.mean) @ self.rotation)

    def whitened(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.scores(x) / np.sqrt(self.variance))

    def squared_distances(self, x: np.ndarray) -> np.ndarray:
        """Mahalanobis distances from the mean, squared."""
        return np.asarray((self.whitened(x) ** 2).sum(axis=1))


def spreads(x: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 for a constant column."""
    spread = (x - x[0]).std(axis=0, ddof=min(1, len(x) - 1))
    return np.where(spread > 1e-14 * np.abs(x[0]), spread, 1.0)


def principal_components(x: np.ndarray, count: int, scale: bool = False) -> Space:
    """The first `count`, or as many as there are. Each has its largest element positive."""
    import scipy.linalg  # which predicting does not need

    mean = x.mean(axis=0)
    spread = spreads(x) if scale else np.ones(x.shape[1])
    z = (x - mean) / spread
    # With more points than spectra, ZZ' is smaller than Z'Z and has the same eigenvalues.
    wide = z.shape[1] > len(z)
    gram = cross_products(z.T) if wide else cross_products(z)
    wanted = (max(0, len(gram) - count), len(gram) - 1)
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=wanted, overwrite_a=True)
    kept = np.flatnonzero(values > _NEGLIGIBLE * max(values[-1], 0))[::-1]
    values = values[kept]
    vectors = vectors[:, kept]
    if wide:
        vectors = z.T @ vectors / np.sqrt(values)
    largest = np.abs(vectors).argmax(axis=0)
    vectors *= np.sign(vectors[largest, np.arange(len(kept))])
    return Space(mean, rotation=vectors / spread[:, None], variance=values / max(1, len(x) - 1))
