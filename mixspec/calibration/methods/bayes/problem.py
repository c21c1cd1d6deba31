"""The regression y = μ + Xβ + e in the eigenbasis of X'X, and what a chain returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixspec.runtime.wide import cross_products

DF = 5.0  # of both scaled inverse χ² priors
R2 = 0.5
SCALE_SHAPE = 1.1  # the scale of Bayes A and B has a gamma prior, with its mode at S₀
PRIOR_INCLUSION = 0.5
INCLUSION_COUNTS = 6.0  # π ~ Beta(6, 6): BGLR's ten prior counts, on top of a uniform
# The columns of a trace, before the watched predictions
RESIDUAL, SCALE, INCLUSION, DEVIANCE, WATCHED = range(5)


@dataclass(frozen=True, eq=False)
class Rotated:
    """|y - Xβ|² = |z - diag(roots) Vβ|² + rest, for centred y and X."""

    vectors: np.ndarray  # V: eigenvectors as rows, largest first
    roots: np.ndarray
    z: np.ndarray
    rest: float
    samples: int


def rotate(x: np.ndarray, y: np.ndarray) -> Rotated:
    values, vectors = np.linalg.eigh(cross_products(x))
    values = values[::-1]
    vectors = np.ascontiguousarray(vectors.T[::-1])
    is_positive = values > 1e-13 * values[0]
    roots = np.sqrt(np.where(is_positive, values, 0))
    z = vectors @ (y @ x) / np.where(is_positive, roots, np.inf)
    rest = max(0.0, float(y @ y - z @ z))
    return Rotated(vectors, roots, z, rest, samples=len(y))


def prior_scales(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """S_e and S₀, which put the modes of the two variances at shares 1 - R² and R² of var(y)."""
    total = float(y.var(ddof=1)) * (DF + 2)
    return total * (1 - R2), total * R2 / float(x.var(axis=0).sum())


@dataclass(frozen=True, eq=False)
class Chain:
    trace: np.ndarray  # kept iterations × quantities
    effects: np.ndarray  # posterior means
    inclusion: np.ndarray


# It runs one chain, given its counts of dropped and of kept draws.
Sampler = Callable[[np.random.Generator, int, int], Chain]
