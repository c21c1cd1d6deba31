"""The selected inverse of a very sparse matrix whose blocks all have one width.

Most columns of a pedigree's factor have only a few blocks, too few to repay a call of BLAS. They
are eliminated block by block as C = LDL', and only the dense core goes to LAPACK.
"""

import numpy as np

from mixspec.linalg.blas import LOWER, dpotrf, dpotri
from mixspec.linalg.blocks import add_product, add_transposed_product, invert_block
from mixspec.linalg.cliques import Fill, block_at
from mixspec.runtime.jit import as_bool, as_int, helper, kernel


def core_density(width: int) -> float:
    """The share of the remaining nodes in a column, from which LAPACK is the quicker."""
    return min(0.2 * width, 0.8)


def bytes_to_invert(fill: Fill, width: int) -> float:
    core_nodes = len(fill.start) - 1 - fill.core
    return 8.0 * width**2 * (fill.start[-1] + core_nodes**2)


def invert_blocks(fill: Fill, values: np.ndarray) -> None:
    """Overwrite the blocks of C with those of C⁻¹. Diagonal blocks are stored whole."""
    width = values.shape[1]
    longest = np.diff(fill.start[: fill.core + 1]).max(initial=1)
    work = np.empty((longest, width, width))
    size = width * (len(fill.start) - 1 - fill.core)
    dense = np.empty((size, size))
    if not _invert(tuple(range(width)), fill, values, work, dense):
        raise np.linalg.LinAlgError("The matrix is not positive definite.")


@kernel
def _invert(
    width: tuple, fill: Fill, values: np.ndarray, work: np.ndarray, dense: np.ndarray
) -> bool:
    for column in range(fill.core):
        if not invert_block(width, values[fill.start[column]]):
            return False
        _eliminate(width, fill, column, values, work)
    if len(dense) and not _invert_core(fill, values, dense):
        return False
    for column in range(fill.core - 1, -1, -1):
        _substitute(width, fill, column, values, work)
    return True


@helper
def _eliminate(width: tuple, fill: Fill, column: int, values: np.ndarray, work: np.ndarray) -> None:
    """With D⁻¹ on the diagonal: L_i = C_i D⁻¹, and each later C_ik loses L_i C_k'."""
    first = fill.start[column]
    rows = fill.rows[first : fill.start[column + 1]]
    for i in range(1, len(rows)):
        for a in range(len(width)):
            for b in range(len(width)):
                work[np.uint64(i), b, a] = values[np.uint64(first + i), a, b]
                values[np.uint64(first + i), a, b] = 0.0
        add_transposed_product(width, 1.0, (work, i), (values, first), (values, first + i))
    for k in range(1, len(rows)):
        later = as_int(rows[k])
        block = fill.start[later] - 1
        for i in range(k, len(rows)):
            block = block_at(fill, as_int(rows[i]), later, block + 1)
            add_product(width, -1.0, (values, first + i), (work, k), (values, block))


@helper
def _substitute(
    width: tuple, fill: Fill, column: int, values: np.ndarray, work: np.ndarray
) -> None:
    """Takahashi's equations: Z_i = -Σ Z_ik L_k, and the diagonal block is D⁻¹ - Σ L_i'Z_i."""
    first = fill.start[column]
    rows = fill.rows[first : fill.start[column + 1]]
    for i in range(1, len(rows)):
        for a in range(len(width)):
            for b in range(len(width)):
                work[np.uint64(i), a, b] = values[np.uint64(first + i), a, b]
                values[np.uint64(first + i), a, b] = 0.0
    for k in range(1, len(rows)):
        later = as_int(rows[k])
        block = fill.start[later] - 1
        for i in range(k, len(rows)):
            block = block_at(fill, as_int(rows[i]), later, block + 1)
            add_product(width, -1.0, (values, block), (work, k), (values, first + i))
            if i > k:
                add_transposed_product(width, -1.0, (values, block), (work, i), (values, first + k))
        add_transposed_product(width, -1.0, (work, k), (values, first + k), (values, first))


@helper
def _invert_core(fill: Fill, values: np.ndarray, dense: np.ndarray) -> bool:
    size = len(dense)
    _exchange_core(fill, values, dense, as_bool(True))
    dpotrf((LOWER, size, dense, size, 0))
    for j in range(size):
        if not dense[j, j] > 0:  # LAPACK leaves the failed pivot in place
            return False
    dpotri((LOWER, size, dense, size, 0))
    _exchange_core(fill, values, dense, as_bool(False))
    return True


@helper
def _exchange_core(fill: Fill, values: np.ndarray, dense: np.ndarray, to_dense: bool) -> None:
    """To or from LAPACK's lower triangle, which is the upper one of the row-major `dense`."""
    width = values.shape[1]
    nodes = len(dense) // width
    for column in range(nodes):
        for row in range(column, nodes):
            block = values[fill.start[fill.core + column] + row - column]
            for a in range(width):
                for b in range(width):
                    down = np.uint64(max(row * width + a, column * width + b))
                    across = np.uint64(min(row * width + a, column * width + b))
                    if to_dense:
                        dense[across, down] = block[a, b]
                    else:
                        block[a, b] = dense[across, down]
