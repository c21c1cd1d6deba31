"""Products with sparse matrices and with many small dense ones, on rows of 1 or LANES columns.

Kernels take the arrays as `as_rows` gives them.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from mixspec.runtime.jit import inlined, kernel
from mixspec.runtime.lanes import as_rows, element, fused, row, set_row, widened, zero_row


class SparseRows(NamedTuple):
    """A sparse matrix, as kernels take it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array, dtype: DTypeLike = float) -> Self:
        return cls(
            matrix.indptr.astype(np.int64, copy=False),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(dtype, copy=False),
        )


@inlined
def combined(matrices: np.ndarray, start: int, size: int, x: np.ndarray, first: int) -> object:
    """`size` successive rows of x, weighted by as many elements of the matrices from `start`."""
    total = zero_row(x)
    for k in range(size):
        total = fused(element(matrices, start + k), row(x, first + k), total)
    return total


def mix_effects(matrix: np.ndarray, x: np.ndarray, out: np.ndarray) -> np.ndarray:
    """out = matrix · x at each level, for arrays of levels × effects × columns."""
    return mix_by_group(matrix[None], np.empty(0, int), x, out)


def mix_by_group(
    matrices: np.ndarray, group: np.ndarray, x: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Likewise, with the matrix of each level's group. With no groups, all take the first."""
    _mix(np.ascontiguousarray(matrices, x.dtype), group, len(x), as_rows(x), as_rows(out))
    return out


@kernel
def _mix(
    matrices: np.ndarray, group: np.ndarray, levels: int, x: np.ndarray, out: np.ndarray
) -> None:
    _, targets, sources = matrices.shape
    for level in range(levels):
        first = group[level] * targets if len(group) else 0
        for i in range(targets):
            mixed = combined(matrices, (first + i) * sources, sources, x, level * sources)
            set_row(out, level * targets + i, mixed)


def add_combinations(vectors: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += vectors · weights, for a few vectors side by side."""
    _add_combinations(vectors, as_rows(np.ascontiguousarray(weights, out.dtype)), as_rows(out))


@kernel
def _add_combinations(vectors: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    count = vectors.shape[1]
    for i in range(len(out)):
        set_row(out, i, fused(1.0, combined(vectors, i * count, count, weights, 0), row(out, i)))


def add_product(matrix: SparseRows, x: np.ndarray, out: np.ndarray) -> None:
    """out += matrix · x, for arrays of levels × effects × columns."""
    _add_product(matrix, x.shape[1], as_rows(x), as_rows(out))


@kernel
def _add_product(matrix: SparseRows, effects: int, x: np.ndarray, out: np.ndarray) -> None:
    for level in range(len(matrix.indptr) - 1):
        for k in range(effects):
            total = row(out, level * effects + k)
            for entry in range(matrix.indptr[level], matrix.indptr[level + 1]):
                source = row(x, element(matrix.indices, entry) * effects + k)
                total = fused(element(matrix.data, entry), source, total)
            set_row(out, level * effects + k, total)


def cross_products(
    left: np.ndarray, right: np.ndarray, weight: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Σ weight · left · right' over each group's levels, where that sum is symmetric.

    From levels × effects × columns to groups × columns × effects × effects, in float64.
    """
    _, effects, columns = left.shape
    sums = np.zeros((group.max(initial=0) + 1, effects, effects, columns))
    _add_lower_products(effects, weight, group, as_rows(left), as_rows(right), as_rows(sums))
    lower = np.moveaxis(sums, -1, 1)
    return np.asarray(lower + np.tril(lower, -1).mT)


@kernel
def _add_lower_products(
    effects: int,
    weight: np.ndarray,
    group: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    sums: np.ndarray,
) -> None:
    for level in range(len(weight)):
        for a in range(effects):
            weighted = fused(weight[level], widened(row(left, level * effects + a)), 0.0)
            first = (group[level] * effects + a) * effects
            for b in range(a + 1):
                other = widened(row(right, level * effects + b))
                set_row(sums, first + b, fused(weighted, other, row(sums, first + b)))
