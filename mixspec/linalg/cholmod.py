"""CHOLMOD, through scikit-sparse: its ordering, analysis and factorisation fill our layout."""

import functools
import importlib.util
import warnings

import numpy as np
import scipy.sparse as sp
from threadpoolctl import ThreadpoolController

from mixspec.linalg.layout import Layout
from mixspec.linalg.ordering import node_graph
from mixspec.linalg.pattern import BlockPattern
from mixspec.linalg.transfer import copy_columns


def is_installed() -> bool:
    """Whether scikit-sparse is there with its present interface, which came with `amd` in 0.5."""
    return all(importlib.util.find_spec(name) for name in ("sksparse", "sksparse.amd"))


@functools.cache
def _openmp() -> ThreadpoolController:
    """CHOLMOD's own threads, which would fight those of BLAS."""
    return ThreadpoolController().select(user_api="openmp")


def node_order(pattern: BlockPattern) -> np.ndarray:
    from sksparse.cholmod import CholeskyFactor

    # On animal models METIS, which CHOLMOD would also try, gives over twice AMD's flops.
    analysis = CholeskyFactor(
        node_graph(pattern), lower=True, order="amd", supernodal_mode="simplicial"
    )
    return analysis.get_perm().astype(np.int64)


def _numbered_entries(pattern: BlockPattern, node_column: np.ndarray) -> sp.csc_array:
    """The lower triangle in a layout's order. Each entry is its place in the pattern, plus one."""
    sizes = np.diff(pattern.offset)
    row_node = np.repeat(pattern.indices, sizes)
    column_node = np.repeat(pattern.columns(), sizes)
    entry = np.arange(pattern.offset[-1])
    within = entry - np.repeat(pattern.offset[:-1], sizes)
    down, across = np.divmod(within, np.diff(pattern.start)[column_node])
    rows = node_column[row_node] + down
    columns = node_column[column_node] + across
    once = (row_node != column_node) | (down >= across)  # Diagonal blocks are stored whole.
    lower_rows = np.maximum(rows, columns)[once]
    lower_columns = np.minimum(rows, columns)[once]
    shape = (pattern.equations, pattern.equations)
    return sp.csc_array((entry[once] + 1.0, (lower_rows, lower_columns)), shape=shape)


class CholmodAnalysis:
    """The symbolic analysis of a pattern's equations, taken in the order of a layout."""

    def __init__(self, pattern: BlockPattern, layout: Layout, node_column: np.ndarray) -> None:
        from sksparse.cholmod import CholeskyFactor

        matrix = _numbered_entries(pattern, node_column)
        if layout.value_start[-1] < 2**30:
            matrix.indices, matrix.indptr = sp.safely_cast_index_arrays(matrix, np.int32)

        self._layout = layout
        self._matrix = matrix
        self._entry = matrix.data.astype(np.int64) - 1
        self._symbolic = CholeskyFactor(matrix, lower=True, order="postordered")

    def factorise(self, entries: np.ndarray, values: np.ndarray) -> None:
        """Fill the cleared panels `values` with the factor of the pattern's `entries`."""
        from sksparse.cholmod import CholmodNotPositiveDefiniteError, CholmodWarning

        self._matrix.data = entries[self._entry]
        # Reading a factor turns it simplicial for good, so each one starts from the analysis.
        factor = self._symbolic.copy()
        with warnings.catch_warnings(), _openmp().limit(limits=1):
            warnings.simplefilter("ignore", CholmodWarning)  # its condition test ignores scaling
            try:
                factor.factorize(self._matrix, ldl=False)
            except CholmodNotPositiveDefiniteError as error:
                raise np.linalg.LinAlgError(str(error)) from error
        lower = factor.factor
        column_of = factor.get_perm().astype(np.int64)
        copy_columns(self._layout, values, lower.indptr, lower.indices, lower.data, column_of)
