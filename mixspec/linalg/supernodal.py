"""Factorisation, solves and the selected inverse, as passes over the supernodes of a layout.

The panel of supernode s is [L11; L21]: its diagonal block, above the rows under it. Its update to
the later panels is made in strips of a few columns.
"""

import numpy as np

from mixspec.linalg.blas import PLAIN, TRANSPOSED
from mixspec.linalg.layout import Layout, panel_shape
from mixspec.linalg.panels import (
    NARROW,
    divide_right,
    factor_panel,
    invert_diagonal_block,
    subtract_product,
)
from mixspec.linalg.pattern import search
from mixspec.runtime.jit import as_bool, as_int, helper, kernel
from mixspec.runtime.lanes import add_scaled

STRIP = 256  # the most columns of an update that are held at once


@helper
def _strip_width(width: int) -> int:
    # A narrow panel's update is bound by memory, so its strips must stay in the cache.
    return min(STRIP, 16 * width)


@helper
def _locate(layout: Layout, target: int, rows: np.ndarray, places: np.ndarray) -> None:
    """The place of each of the ascending rows within the target's panel."""
    first = layout.first[target]
    end = layout.first[target + 1]
    low = layout.row_start[target]
    high = layout.row_start[target + 1]
    cursor = low
    for i in range(len(rows)):
        if rows[i] < end:
            places[i] = rows[i] - first
        else:
            if layout.rows[cursor] != rows[i]:
                cursor = search(layout.rows, cursor, high, as_int(rows[i]))
            places[i] = end - first + cursor - low
            cursor += 1


@helper
def _exchange(
    layout: Layout,
    values: np.ndarray,
    rows: np.ndarray,
    columns: int,
    strip: np.ndarray,
    places: np.ndarray,
    located: int,
    gather: bool,
) -> int:
    """Add the strip's lower trapezoid, rows × rows[:columns], to its panels, or read it from them.

    `places` holds the rows' places in supernode `located`, which is returned for the next strip.
    """
    height = len(rows)
    for j in range(columns):
        target = as_int(layout.owner[rows[j]])
        if target != located:
            _locate(layout, target, rows[j:], places[j:])
            located = target
        width, below = panel_shape(layout, target)
        column = values[layout.value_start[target] + as_int(places[j]) * (width + below) :]
        row_places = places[j:]
        strip_column = strip[j * (height + 1) :]
        if gather:
            for i in range(height - j):
                strip_column[i] = column[row_places[i]]
        else:
            for i in range(height - j):
                column[row_places[i]] += strip_column[i]
    return located


@kernel
def eliminate(
    layout: Layout, values: np.ndarray, floor: np.ndarray, strip: np.ndarray, places: np.ndarray
) -> None:
    """Right-looking Cholesky: factor each panel, and take L21 L21' off the later ones."""
    for s in range(len(layout.first) - 1):
        width, below = panel_shape(layout, s)
        height = width + below
        panel = values[layout.value_start[s] :]
        factor_panel(panel, height, width, floor[layout.first[s] :])
        rows = layout.rows[layout.row_start[s] : layout.row_start[s + 1]]
        located = as_int(-1)
        step = _strip_width(width)
        for j in range(0, below, step):
            rest = below - j
            columns = min(step, rest)
            l21 = panel[width + j :]
            shape = (rest, columns, width)
            subtract_product((PLAIN, TRANSPOSED), shape, l21, height, l21, height, 0.0, strip, rest)
            located = _exchange(
                layout, values, rows[j:], columns, strip, places[j:], located, as_bool(False)
            )


@kernel
def invert(
    layout: Layout,
    values: np.ndarray,
    y: np.ndarray,
    single: np.ndarray,
    strip: np.ndarray,
    places: np.ndarray,
) -> None:
    """Overwrite the panels of L with those of Z = (LL')⁻¹, from the last to the first.

    Takahashi's equations: with Y = L21 L11⁻¹, Z21 = -Z22 Y and Z11 = (L11 L11')⁻¹ - Y'Z21.
    """
    for s in range(len(layout.first) - 2, -1, -1):
        width, below = panel_shape(layout, s)
        height = width + below
        panel = values[layout.value_start[s] :]
        # Move L21 to Y, and leave zeros in which Z21 is summed.
        for k in range(width):
            source = panel[k * height + width :]
            target = y[k * below :]
            for i in range(below):
                target[i] = source[i]
                source[i] = 0.0
        if below:
            divide_right(as_int(PLAIN), below, width, panel, height, y, below)
        invert_diagonal_block(panel, height, width, strip, single)

        rows = layout.rows[layout.row_start[s] : layout.row_start[s + 1]]
        located = as_int(-1)
        step = _strip_width(width)
        for j in range(0, below, step):
            rest = below - j
            columns = min(step, rest)
            z = panel[width + j :]
            located = _exchange(
                layout, values, rows[j:], columns, strip, places[j:], located, as_bool(True)
            )
            # The strip holds a lower trapezoid of Z22. Mirror its square top.
            for a in range(columns):
                for b in range(a):
                    strip[b + a * rest] = strip[a + b * rest]
            shape = (rest, width, columns)
            subtract_product((PLAIN, PLAIN), shape, strip, rest, y[j:], below, 1.0, z, height)
            if rest > columns:
                shape = (columns, width, rest - columns)
                under = y[j + columns :]
                subtract_product(
                    (TRANSPOSED, PLAIN), shape, strip[columns:], rest, under, below, 1.0, z, height
                )
        if below:
            shape = (width, width, below)
            z = panel[width:]
            subtract_product((TRANSPOSED, PLAIN), shape, y, below, z, height, 1.0, panel, height)


@kernel
def substitute(
    layout: Layout, values: np.ndarray, x: np.ndarray, count: int, backward: bool, strip: np.ndarray
) -> None:
    """X = L⁻¹X, or L⁻ᵀX if `backward`, for a flat row-major X with `count` columns."""
    supernodes = len(layout.first) - 1
    for step in range(supernodes):
        s = supernodes - 1 - step if backward else step
        width, below = panel_shape(layout, s)
        height = width + below
        panel = values[layout.value_start[s] :]
        x1 = x[layout.first[s] * count :]  # the supernode's own rows of X
        rows = layout.rows[layout.row_start[s] :]
        if not backward:
            divide_right(as_int(TRANSPOSED), count, width, panel, height, x1, count)
        if width <= NARROW and count * width <= 64:
            for k in range(width):
                column = panel[k * height + width :]
                x1_row = x1[k * count :]
                for i in range(below):
                    later_row = x[rows[i] * count :]
                    if backward:
                        add_scaled(count, -column[i], later_row, x1_row)
                    else:
                        add_scaled(count, -column[i], x1_row, later_row)
        else:
            for j in range(0, below, STRIP):
                l21 = panel[width + j :]
                strip_rows = min(STRIP, below - j)
                if backward:
                    for i in range(strip_rows):
                        for c in range(count):
                            strip[i * count + c] = x[rows[j + i] * count + c]
                    shape = (count, width, strip_rows)
                    flip = (PLAIN, PLAIN)
                    subtract_product(flip, shape, strip, count, l21, height, 1.0, x1, count)
                else:
                    shape = (count, strip_rows, width)
                    flip = (PLAIN, TRANSPOSED)
                    subtract_product(flip, shape, x1, count, l21, height, 0.0, strip, count)
                    for i in range(strip_rows):
                        add_scaled(count, 1.0, strip[i * count :], x[rows[j + i] * count :])
        if backward:
            divide_right(as_int(PLAIN), count, width, panel, height, x1, count)
