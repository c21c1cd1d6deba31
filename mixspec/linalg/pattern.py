"""The sparsity pattern of a symmetric matrix made of small dense blocks."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mixspec.runtime.jit import helper, kernel


class BlockPattern(NamedTuple):
    """Lower triangle by columns of nodes. A node is a level; its width is its equation count.

    Values live in one flat array. Block b, at row node `indices[b]`, is row-major and starts at
    `offset[b]`. Each column starts with its diagonal block, which is stored whole.
    """

    start: np.ndarray  # (nodes + 1,) first equation of each node
    indptr: np.ndarray  # (nodes + 1,)
    indices: np.ndarray  # (blocks,) ascending in each column
    offset: np.ndarray  # (blocks + 1,)

    @property
    def equations(self) -> int:
        return int(self.start[-1])

    def columns(self) -> np.ndarray:
        """The column node of each block."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.indptr))

    def block_offsets(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the blocks (rows ≥ columns), which must be in the pattern, start."""
        offsets = np.empty(len(rows), np.int64)
        _block_offsets(self, rows.astype(np.int64), columns.astype(np.int64), offsets)
        return offsets


def block_pattern(graph: sp.sparray, widths: np.ndarray) -> BlockPattern:
    """From a symmetric matrix of nodes with no negative entry."""
    lower = sp.csc_array(sp.tril(graph) + sp.eye_array(len(widths)))
    lower.sort_indices()
    sizes = widths[lower.indices] * np.repeat(widths, np.diff(lower.indptr))
    return BlockPattern(
        start=starts(widths),
        indptr=lower.indptr.astype(np.int64),
        indices=lower.indices.astype(np.int32),
        offset=starts(sizes),
    )


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs starts, and then their total."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


@helper
def search(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first place in the ascending values[low:high] that is not below `wanted`."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def block_offset(pattern: BlockPattern, row: int, column: int) -> int:
    block = search(pattern.indices, pattern.indptr[column], pattern.indptr[column + 1], row)
    return pattern.offset[block]


@kernel
def _block_offsets(
    pattern: BlockPattern, rows: np.ndarray, columns: np.ndarray, offsets: np.ndarray
) -> None:
    for k in range(len(rows)):
        offsets[k] = block_offset(pattern, rows[k], columns[k])
