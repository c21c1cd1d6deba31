"""Dense steps on one column-major panel: plain loops where it is small, LAPACK where it is not.

Matrices are flat arrays that start at their first element, with a leading dimension. As in BLAS,
that of A is called `lda`, and op(A) is A or its transpose, as a `flip` says.
"""

import numpy as np

from mixspec.linalg.blas import (
    LOWER,
    PLAIN,
    RIGHT,
    TRANSPOSED,
    dgemm,
    dpotrf,
    dpotri,
    dtrsm,
    spotri,
)
from mixspec.runtime.jit import helper
from mixspec.runtime.lanes import add_scaled, rescale

NARROW = 12  # columns up to which loops beat the cost of a LAPACK call
_NEGLIGIBLE = 1e-15  # in equations of unit scale; float32 products of less could be slow denormals
_TINY = 128  # likewise for the multiplications of a product


@helper
def subtract_product(
    flip: tuple[int, int],
    shape: tuple[int, int, int],
    a: np.ndarray,
    lda: int,
    b: np.ndarray,
    ldb: int,
    keep: float,
    c: np.ndarray,
    ldc: int,
) -> None:
    """C = keep·C - op(A) op(B), for op(A) of m × k and op(B) of k × n; `keep` is 0 or 1."""
    m, n, k = shape
    if m * n * k > _TINY:
        dgemm((flip[0], flip[1], m, n, k, -1.0, a, lda, b, ldb, keep, c, ldc))
        return
    a_row, a_inner = (1, lda) if flip[0] == PLAIN else (lda, 1)
    b_inner, b_column = (1, ldb) if flip[1] == PLAIN else (ldb, 1)
    for j in range(n):
        for i in range(m):
            total = c[np.uint64(i + j * ldc)] if keep else 0.0
            inner = 0
            while inner < k:
                left = a[np.uint64(i * a_row + inner * a_inner)]
                total -= left * b[np.uint64(inner * b_inner + j * b_column)]
                inner += 1
            c[np.uint64(i + j * ldc)] = total


@helper
def factor_panel(panel: np.ndarray, height: int, width: int, floor: np.ndarray) -> None:
    """Overwrite [C11; C21] with [L11; L21]. A failed pivot leaves NaN on the diagonal.

    Where `floor` is not empty, a column whose pivot does not exceed it is dropped instead: its
    diagonal is infinite, so that solves give it zero.
    """
    if width > NARROW and len(floor) == 0:
        dpotrf((LOWER, width, panel, height, 0))
        for j in range(width):
            if not panel[j * (height + 1)] > 0:  # LAPACK leaves the failed pivot in place
                panel[0] = np.nan
        below = height - width
        l21 = panel[width:]
        dtrsm((RIGHT, LOWER, TRANSPOSED, PLAIN, below, width, 1.0, panel, height, l21, height))
        return
    for j in range(width):
        column = panel[j * (height + 1) :]
        for k in range(j):
            earlier = panel[k * height + j :]
            add_scaled(height - j, -earlier[0], earlier, column)
        is_dropped = len(floor) > 0 and column[0] <= floor[j]
        pivot = np.inf if is_dropped else np.sqrt(column[0])
        rescale(height - j, 1 / pivot, column)
        column[0] = pivot


@helper
def divide_right(
    flip: int, rows: int, width: int, factor: np.ndarray, ldl: int, b: np.ndarray, ldb: int
) -> None:
    """B = B op(L)⁻¹, for B of rows × width."""
    if width > NARROW:
        dtrsm((RIGHT, LOWER, flip, PLAIN, rows, width, 1.0, factor, ldl, b, ldb))
        return
    for step in range(width):
        j = width - 1 - step if flip == PLAIN else step
        for done in range(step):
            k = width - 1 - done if flip == PLAIN else done
            entry = factor[max(j, k) + min(j, k) * ldl]
            add_scaled(rows, -entry, b[k * ldb :], b[j * ldb :])
        rescale(rows, 1 / factor[j * (ldl + 1)], b[j * ldb :])


@helper
def _copy_lower(width: int, source: np.ndarray, lds: int, target: np.ndarray, ldt: int) -> None:
    for j in range(width):
        old = source[j * (lds + 1) :]
        new = target[j * (ldt + 1) :]
        for i in range(width - j):
            new[i] = old[i] if abs(old[i]) > _NEGLIGIBLE else 0.0


@helper
def invert_diagonal_block(
    panel: np.ndarray, height: int, width: int, work: np.ndarray, single: np.ndarray
) -> None:
    """Overwrite L11 with the lower triangle of (L11 L11')⁻¹: in float32, if `single` has room."""
    if width > NARROW and width * width <= len(single):
        _copy_lower(width, panel, height, single, width)
        spotri((LOWER, width, single, width, 0))
        _copy_lower(width, single, width, panel, height)
        return
    if width > NARROW:
        dpotri((LOWER, width, panel, height, 0))
        return
    for j in range(width - 1, -1, -1):
        pivot = panel[j * (height + 1)]
        for i in range(j + 1, width):
            work[i] = panel[i + j * height] / pivot
        diagonal = 1 / pivot**2
        for i in range(j + 1, width):
            total = 0.0
            for k in range(j + 1, width):
                total -= panel[max(i, k) + min(i, k) * height] * work[k]
            panel[i + j * height] = total
            diagonal -= total * work[i]
        panel[j * (height + 1)] = diagonal
