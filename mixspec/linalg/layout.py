"""Supernodes: the one layout of the Cholesky factor and of its selected inverse."""

from typing import NamedTuple

import numpy as np

from mixspec.linalg.pattern import BlockPattern, search, starts
from mixspec.linalg.tree import EliminationTree, index_arrays, permuted_lower
from mixspec.runtime.jit import as_int, helper, kernel
from mixspec.runtime.wide import WIDEST


class Layout(NamedTuple):
    """Supernode s owns the columns first[s]:first[s + 1], in elimination order.

    Its panel is column-major, from values[value_start[s]]: the square diagonal block, of which only
    the lower triangle means anything, above the rows rows[row_start[s]:row_start[s + 1]].
    """

    first: np.ndarray  # (supernodes + 1,)
    row_start: np.ndarray  # (supernodes + 1,)
    rows: np.ndarray
    value_start: np.ndarray  # (supernodes + 1,)
    owner: np.ndarray  # (equations,) the supernode of each column


def supernodal_layout(pattern: BlockPattern, tree: EliminationTree) -> tuple[Layout, np.ndarray]:
    """The layout, and the column at which each node of the pattern starts in it."""
    nodes = len(tree.order)
    top = np.arange(nodes)  # the highest node of each node's supernode
    _amalgamate(tree.parent, tree.width.copy(), tree.below, top, heir=np.full(nodes, -1))
    is_top = top == np.arange(nodes)
    group = (np.cumsum(is_top) - 1)[top]
    group_parent = np.append(group, -1)[tree.parent[is_top]]

    regrouped = np.argsort(group, kind="stable")
    order = tree.order[regrouped]
    group = group[regrouped]
    width = tree.width[regrouped]
    column = starts(width)
    group_width = np.bincount(group, width).astype(np.int64)
    below = tree.below[is_top]
    row_start = starts(below)
    rows = np.empty(row_start[-1], np.int32)
    indptr, indices = index_arrays(permuted_lower(pattern, order).tocsr())
    _list_rows(
        indptr,
        indices,
        column,
        group,
        group_parent,
        cursor=row_start[:-1].copy(),
        mark=np.full(len(below), -1),
        rows=rows,
    )
    node_column = np.empty(nodes, np.int64)
    node_column[order] = column[:-1]
    layout = _layout(group_width, below, rows)
    while np.diff(layout.first).max() > max(WIDEST, width.max()):
        layout = _cut_widest(layout, column)
    return layout, node_column


def _layout(widths: np.ndarray, below: np.ndarray, rows: np.ndarray) -> Layout:
    owner = np.repeat(np.arange(len(widths), dtype=np.int32), widths)
    value_start = starts(widths * (widths + below))
    return Layout(starts(widths), starts(below), rows, value_start, owner)


def _cut_widest(layout: Layout, node_starts: np.ndarray) -> Layout:
    """Make the last columns of the widest supernode one of their own, which LAPACK can take."""
    widths = np.diff(layout.first)
    below = np.diff(layout.row_start)
    widest = int(widths.argmax())
    end = layout.first[widest + 1]
    last_node = np.searchsorted(node_starts, end) - 1
    cut = node_starts[min(np.searchsorted(node_starts, end - WIDEST), last_node)]
    moved = end - cut

    # The earlier part has the moved columns as rows, and then all rows of the later part.
    first_row = layout.row_start[widest]
    rows_of_both = layout.rows[first_row : first_row + below[widest]]
    rows = np.insert(layout.rows, first_row, np.append(np.arange(cut, end), rows_of_both))
    below = np.insert(below, widest, moved + below[widest])
    widths = np.insert(widths, widest, widths[widest] - moved)
    widths[widest + 1] = moved
    return _layout(widths, below, rows)


@helper
def panel_shape(layout: Layout, supernode: int) -> tuple[int, int]:
    """Columns, and rows under the diagonal block."""
    width = layout.first[supernode + 1] - layout.first[supernode]
    return width, layout.row_start[supernode + 1] - layout.row_start[supernode]


@helper
def value_index(layout: Layout, row: int, column: int) -> int:
    """Where entry (row ≥ column) is stored, or -1 if it is not."""
    supernode = as_int(layout.owner[column])
    width, below = panel_shape(layout, supernode)
    first = layout.first[supernode]
    place = row - first
    if place >= width:
        low = layout.row_start[supernode]
        high = layout.row_start[supernode + 1]
        position = search(layout.rows, low, high, row)
        if position == high or layout.rows[position] != row:
            return -1
        place = width + position - low
    return layout.value_start[supernode] + (column - first) * (width + below) + place


@kernel
def _amalgamate(
    parent: np.ndarray, width: np.ndarray, below: np.ndarray, top: np.ndarray, heir: np.ndarray
) -> None:
    # Upwards: a node joins its parent where that stores no zeros. `width` grows along such chains.
    nodes = len(parent)
    node_width = top  # Until the second pass, `top` serves to keep each node's own width.
    for node in range(nodes):
        node_width[node] = width[node]
    for node in range(nodes):
        above = parent[node]
        if above >= 0 and heir[above] < 0 and below[node] == node_width[above] + below[above]:
            heir[above] = node
            width[above] += width[node]
    # Downwards: a chain joins its parent's supernode where the flops on the stored zeros cost less
    # than scattering its update. A scattered entry costs about 100 flops of a large BLAS call.
    for node in range(nodes - 1, -1, -1):
        top[node] = node
        above = parent[node]
        if above < 0:
            continue
        root = top[above]
        front = float(width[root] + below[root])
        scattered = float(below[node]) ** 2
        if heir[above] == node:
            top[node] = root
        elif width[node] * (front**2 - scattered) < min(max(front / 32, 0.5), 50.0) * scattered:
            top[node] = root
            width[root] += width[node]


@kernel
def _list_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    column: np.ndarray,
    group: np.ndarray,
    group_parent: np.ndarray,
    cursor: np.ndarray,
    mark: np.ndarray,
    rows: np.ndarray,
) -> None:
    # A node is a row of every supernode on the paths from its earlier neighbours up to its own.
    for node in range(len(group)):
        mark[group[node]] = node
        for entry in range(indptr[node], indptr[node + 1]):
            supernode = group[indices[entry]]
            while mark[supernode] != node:
                mark[supernode] = node
                for equation in range(column[node], column[node + 1]):
                    rows[cursor[supernode]] = equation
                    cursor[supernode] += 1
                supernode = group_parent[supernode]
