"""Moving values between a block pattern, compressed columns and a factor's layout."""

import numpy as np

from mixspec.linalg.layout import Layout, panel_shape, value_index
from mixspec.linalg.pattern import BlockPattern
from mixspec.runtime.jit import as_int, kernel


@kernel
def map_entries(
    pattern: BlockPattern, layout: Layout, node_column: np.ndarray, index: np.ndarray
) -> None:
    """The place in the layout of each value of the pattern."""
    for node in range(len(node_column)):
        columns = pattern.start[node + 1] - pattern.start[node]
        for block in range(pattern.indptr[node], pattern.indptr[node + 1]):
            row_node = pattern.indices[block]
            rows = pattern.start[row_node + 1] - pattern.start[row_node]
            row = node_column[row_node]
            column = node_column[node]
            corner = value_index(layout, max(row, column), min(row, column))
            width, below = panel_shape(layout, as_int(layout.owner[min(row, column)]))
            entry = pattern.offset[block]
            for i in range(rows):
                for j in range(columns):
                    stored_as_is = row + i >= column + j
                    down, across = (i, j) if stored_as_is else (j, i)
                    index[entry] = corner + down + across * (width + below)
                    entry += 1


@kernel
def clear_panels(layout: Layout, values: np.ndarray) -> None:
    """Zero the lower trapezoids, leaving the pages above a large diagonal untouched."""
    for s in range(len(layout.first) - 1):
        width, below = panel_shape(layout, s)
        for j in range(width):
            column = values[layout.value_start[s] + j * (width + below + 1) :]
            for i in range(width + below - j):
                column[i] = 0.0


@kernel
def copy_columns(
    layout: Layout,
    values: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    column_of: np.ndarray,
) -> None:
    """Copy in a factor by compressed columns, whose equation k is column_of[k] of the layout.

    Both follow one elimination tree, so the entries that the layout lacks are stored zeros.
    """
    for k in range(len(column_of)):
        column = column_of[k]
        diagonal = value_index(layout, column, column)
        end = layout.first[layout.owner[column] + 1]
        for entry in range(indptr[k], indptr[k + 1]):
            row = column_of[indices[entry]]
            if column <= row < end:
                values[diagonal + row - column] = data[entry]
            elif row >= end and data[entry] != 0:
                values[value_index(layout, row, column)] = data[entry]
