"""The fit of the effects to the real data, with X'X split into BB' and a weak rest G.

Reading G takes much of an iteration, so it is stored in float32. That changes each entry by under
6e-8 of itself, and G has no eigenvalue above c (see `lowrank`). The strong directions B, whose
rounding would swamp the weak ones, stay in float64, as does all arithmetic.
"""

from typing import NamedTuple

import numpy as np

from mixspec.calibration.methods.bayes.lowrank import add, dot
from mixspec.calibration.methods.bayes.problem import Rotated
from mixspec.runtime.jit import helper
from mixspec.runtime.wide import cross_products

FARTHEST = 8  # distance between two columns that `Split.band` covers


class Split(NamedTuple):
    """|y - Xβ|² = |t - B'β|² + s - 2g'β + β'Gβ."""

    loadings: np.ndarray  # B, columns × r
    observed: np.ndarray  # t
    weak_gram: np.ndarray  # G
    weak_cross: np.ndarray  # g
    weak_squares: float  # s
    band: np.ndarray  # (BB' + G)[j, j + d] at [d, j]


class Residuals(NamedTuple):
    strong: np.ndarray  # t - B'β
    weak: np.ndarray  # g - Gβ


def split(data: Rotated, rank: int) -> Split:
    """The first `rank` directions are the strong ones."""
    columns = len(data.roots)
    loadings = np.ascontiguousarray(data.vectors[:rank].T * data.roots[:rank])
    weak_rows = data.vectors * data.roots[:, None]
    weak_rows[:rank] = 0
    weak_gram = cross_products(weak_rows).astype(np.float32, order="C")
    band = np.zeros((FARTHEST + 1, columns))
    for apart in range(min(FARTHEST + 1, columns)):
        pairs = columns - apart
        strong = np.vecdot(loadings[:pairs], loadings[apart:])
        band[apart, :pairs] = strong + weak_gram.diagonal(apart)
    return Split(
        loadings=loadings,
        observed=data.z[:rank],
        weak_gram=weak_gram,
        weak_cross=data.z @ weak_rows,
        weak_squares=data.rest + float(data.z[rank:] @ data.z[rank:]),
        band=band,
    )


@helper
def _subtract_symmetric(matrix: np.ndarray, vector: np.ndarray, target: np.ndarray) -> None:
    """Subtract the product of the two. It reads only the lower triangle, two rows at a time."""
    first = len(vector) % 2
    if first:
        target[0] -= matrix[0, 0] * vector[0]
    for j in range(first, len(vector), 2):
        k = j + 1
        row_j = matrix[j]
        row_k = matrix[k]
        value_j = vector[j]
        value_k = vector[k]
        total_j = row_j[j] * value_j + row_k[j] * value_k
        total_k = row_k[j] * value_j + row_k[k] * value_k
        for i in range(j):
            total_j += row_j[i] * vector[i]
            total_k += row_k[i] * vector[i]
            target[i] -= row_j[i] * value_j + row_k[i] * value_k
        target[j] -= total_j
        target[k] -= total_k


@helper
def recompute(data: Split, effects: np.ndarray, residuals: Residuals) -> None:
    """Start afresh, so that no rounding passes from one iteration to the next."""
    for i in range(len(data.observed)):
        residuals.strong[i] = data.observed[i]
    for j in range(len(effects)):
        residuals.weak[j] = data.weak_cross[j]
        if effects[j] != 0:
            add(-effects[j], data.loadings[j], residuals.strong)
    _subtract_symmetric(data.weak_gram, effects, residuals.weak)


@helper
def _subtract_rows(
    matrix: np.ndarray, j: int, k: int, scale_j: float, scale_k: float, target: np.ndarray
) -> None:
    row_j = matrix[j]
    row_k = matrix[k]
    for i in range(len(target)):
        target[i] -= scale_j * row_j[i] + scale_k * row_k[i]


@helper
def update(
    data: Split, j: int, k: int, change_j: float, change_k: float, residuals: Residuals
) -> None:
    """Follow a change in effects j and k."""
    if change_j != 0 or change_k != 0:
        _subtract_rows(data.loadings, j, k, change_j, change_k, residuals.strong)
        _subtract_rows(data.weak_gram, j, k, change_j, change_k, residuals.weak)


@helper
def along_column(data: Split, j: int, residuals: Residuals) -> float:
    """Entry j of X'(y - Xβ)."""
    return float(residuals.weak[j] + dot(data.loadings[j], residuals.strong))


@helper
def sum_of_squares(data: Split, effects: np.ndarray, residuals: Residuals) -> float:
    """|y - Xβ|²."""
    weak = data.weak_squares - dot(effects, data.weak_cross) - dot(effects, residuals.weak)
    return weak + dot(residuals.strong, residuals.strong)
