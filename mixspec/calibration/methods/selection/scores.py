"""Each column's own relation to the trait."""

import numpy as np
from scipy.special import fdtrc

from mixspec.calibration.methods.extraction import centred

_LEVEL = 0.05
_KNOTS = (0.05, 0.35, 0.65, 0.95)


def _basis(y: np.ndarray) -> np.ndarray:
    vectors, sizes, _ = np.linalg.svd(centred(y), full_matrices=False)
    return np.asarray(vectors[:, sizes > 1e-10 * sizes[0]])


def fisher_scores(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Squares between classes over those within; for a measured trait, r² / (1 - r²)."""
    x = centred(x)
    total = np.einsum("ij,ij->j", x, x)
    between = ((_basis(y).T @ x) ** 2).sum(axis=0)
    return np.asarray(between / np.maximum(total - between, 1e-15 * total + 1e-300))


def best_columns(scores: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def _spline_bases(x: np.ndarray) -> np.ndarray:
    """Columns × samples × 3: the centred basis of a natural cubic spline of each column."""
    x = centred(x).T
    x = x / np.maximum(np.abs(x).max(axis=1, keepdims=True), 1e-300)
    knots = np.quantile(x, _KNOTS, axis=1)[..., None]
    cubes = np.maximum(x - knots, 0) ** 3
    slopes = (cubes[:-1] - cubes[-1]) / np.maximum(knots[-1] - knots[:-1], 1e-12)
    curves = slopes[:-1] - slopes[-1]
    return centred(np.stack([x, *curves], axis=2))


def _spline_p_values(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """F-tests of the trait on a spline of each column; the least over traits."""
    vectors, sizes, _ = np.linalg.svd(_spline_bases(x), full_matrices=False)
    is_independent = sizes > 1e-8 * sizes[:, :1]
    rank = np.maximum(is_independent.sum(axis=1, keepdims=True), 1)
    freedom = np.maximum(len(y) - 1 - rank, 1)
    y = centred(y)
    total = (y**2).sum(axis=0)
    explained = ((vectors.mT @ y) ** 2 * is_independent[..., None]).sum(axis=1)
    residual = np.maximum(total - explained, 1e-15 * total + 1e-300)
    f_ratio = explained / rank / (residual / freedom)
    return np.asarray(fdtrc(rank, freedom, f_ratio).min(axis=1))


def significant_columns(x: np.ndarray, y: np.ndarray, classes: bool) -> np.ndarray:
    """At the 5% level, by a spline or, for classes, analysis of variance. At least one stays."""
    if classes:
        between = max(1, _basis(y).shape[1])
        within = max(1, len(x) - 1 - between)
        p_values = fdtrc(between, within, fisher_scores(x, y) * within / between)
    else:
        blocks = np.array_split(x, min(x.shape[1], 1 + x.size // 200_000), axis=1)
        p_values = np.concatenate([_spline_p_values(block, y) for block in blocks])
    return np.flatnonzero(p_values <= max(_LEVEL, p_values.min()))
