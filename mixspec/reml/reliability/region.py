"""The equations of one region, solved exactly given what the other regions know."""

from typing import NamedTuple

import numpy as np

from mixspec.linalg.block_inverse import core_density, invert_blocks
from mixspec.linalg.blocks import add_transposed_product
from mixspec.linalg.cliques import Fill, block_at, order_cliques
from mixspec.reml.reliability.rows import Chosen, Rows
from mixspec.runtime.jit import as_int, helper, kernel

# A region may be unable to separate its fixed columns. This share of each diagonal lets it factor.
_RIDGE = 1e-9


class _Fixed(NamedTuple):
    """Which equations of a region's fixed columns are in the model."""

    column: np.ndarray  # by place in the order of elimination; -1 for a random level
    kept: np.ndarray  # all fixed columns × width


class Region:
    """Its nodes are numbered by their place in the order of elimination."""

    def __init__(self, rows: Rows, records: np.ndarray, priors: list[np.ndarray]) -> None:
        """`priors` holds, for each term, the rows of its W that belong to the region."""
        chosen = rows.chosen(records, priors)
        nodes, members = np.unique(chosen.node, return_inverse=True)
        density = core_density(rows.width)
        place, self.fill = order_cliques(chosen.indptr, members, len(nodes), density)
        self.nodes = nodes  # all that its equations touch, ascending
        self.places = place  # of those
        self._rows = chosen._replace(node=place[members])
        self._loadings = rows.loadings
        self._fixed = _Fixed(np.empty(len(nodes), np.int32), rows.kept)
        self._fixed.column[place] = np.maximum(nodes - rows.first_node[-2], -1)
        self._longest_row = int(np.diff(chosen.indptr).max(initial=0))

    def coefficients(self, space: np.ndarray) -> np.ndarray:
        """The blocks of C, at the start of `space`. Those of all regions would not fit at once."""
        width = self._loadings.shape[-1]
        values = space[: self.fill.start[-1]]
        values.fill(0)
        touched = np.empty(self._longest_row, np.int64)
        work = np.empty((self._longest_row, width, width))
        arguments = self._rows, self._loadings, self._fixed, self.fill, values, touched, work
        _assemble(tuple(range(width)), *arguments)
        return values

    def diagonal_blocks(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(self.fill.start[places])

    def covariances(
        self, space: np.ndarray, boundary: np.ndarray, outside: np.ndarray
    ) -> np.ndarray:
        """The blocks of C⁻¹, once the diagonal blocks `boundary` gain the precisions `outside`."""
        values = self.coefficients(space)
        values[boundary] += outside
        invert_blocks(self.fill, values)
        return values


@kernel
def _assemble(
    width: tuple,
    rows: Chosen,
    loadings: np.ndarray,
    fixed: _Fixed,
    fill: Fill,
    values: np.ndarray,
    touched: np.ndarray,
    work: np.ndarray,
) -> None:
    for record in range(len(rows.block)):
        count = _whitened_row(width, rows, record, loadings, fixed, touched, work)
        for a in range(count):
            for b in range(count):
                if touched[a] >= touched[b]:
                    block = block_at(fill, touched[a], touched[b], fill.start[touched[b]])
                    add_transposed_product(width, 1.0, (work, a), (work, b), (values, block))
    _add_priors(rows, fill, values)
    _complete_fixed(fixed, fill, values)


@helper
def _whitened_row(
    width: tuple,
    rows: Chosen,
    record: int,
    loadings: np.ndarray,
    fixed: _Fixed,
    touched: np.ndarray,
    work: np.ndarray,
) -> int:
    """List a record's nodes in `touched`, and their loadings in `work`. Returns their count."""
    count = 0
    for entry in range(rows.indptr[record], rows.indptr[record + 1]):
        node = rows.node[entry]
        k = 0
        while k < count and touched[k] != node:
            k += 1
        is_new = k == count
        if is_new:
            touched[k] = node
            count += 1
        loading = loadings[rows.block[record], rows.slot[entry]]
        target = work[k]
        column = fixed.column[node]
        for b in range(len(width)):
            scale = rows.value[entry] * (fixed.kept[column, b] if column >= 0 else 1.0)
            for a in range(len(width)):
                target[a, b] = scale * loading[a, b] + (0.0 if is_new else target[a, b])
    return count


@helper
def _add_priors(rows: Chosen, fill: Fill, values: np.ndarray) -> None:
    """W'W ⊗ I"""
    for row in range(len(rows.block), len(rows.indptr) - 1):
        for one in range(rows.indptr[row], rows.indptr[row + 1]):
            for other in range(rows.indptr[row], rows.indptr[row + 1]):
                column = as_int(rows.node[other])
                if rows.node[one] >= column:
                    at = block_at(fill, as_int(rows.node[one]), column, fill.start[column])
                    block = values[at]
                    product = rows.value[one] * rows.value[other]
                    for a in range(len(block)):
                        block[a, a] += product


@helper
def _complete_fixed(fixed: _Fixed, fill: Fill, values: np.ndarray) -> None:
    """Add the ridge. A fixed equation that a trait lacks reads 1·b = 0."""
    for node in range(len(fixed.column)):
        if fixed.column[node] >= 0:
            block = values[fill.start[node]]
            for a in range(len(block)):
                block[a, a] += _RIDGE * block[a, a] + (1 - fixed.kept[fixed.column[node], a])
