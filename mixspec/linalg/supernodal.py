"""Factorisation, solves and the selected inverse, as passes over the supernodes of a layout."""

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
    first, end = layout.first[target], layout.first[target + 1]
    low, high = layout.row_start[target], layout.row_start[target + 1]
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
        where, part = places[j:], strip[j * (height + 1) :]
        if gather:
            for i in range(height - j):
                part[i] = column[where[i]]
        else:
            for i in range(height - j):
                column[where[i]] += part[i]
    return located


@kernel
def eliminate(
    layout: Layout, values: np.ndarray, floor: np.ndarray, strip: np.ndarray, places: np.ndarray
) -> None:
    """Right-looking Cholesky: factor each panel, and take L21 L21' off the later ones."""
    for s in range(len(layout.first) - 1):
        width, below = panel_shape(layout, s)
        height, panel = width + below, values[layout.value_start[s] :]
        factor_panel(panel, height, width, floor[layout.first[s] :])
        rows = layout.rows[layout.row_start[s] : layout.row_start[s + 1]]
        located, step = as_int(-1), _strip_width(width)
        for j in range(0, below, step):
            columns, part, rest = min(step, below - j), panel[width + j :], below - j
            shape = (rest, columns, width)
            subtract_product(
                (PLAIN, TRANSPOSED), shape, part, height, part, height, 0.0, strip, rest
            )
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
        height, panel = width + below, values[layout.value_start[s] :]
        for k in range(width):
            source, target = panel[k * height + width :], y[k * below :]
            for i in range(below):
                target[i], source[i] = source[i], 0.0
        if below:
            divide_right(as_int(PLAIN), below, width, panel, height, y, below)
        invert_diagonal_block(panel, height, width, strip, single)

        rows = layout.rows[layout.row_start[s] : layout.row_start[s + 1]]
        located, step = as_int(-1), _strip_width(width)
        for j in range(0, below, step):
            columns, rest, z = min(step, below - j), below - j, panel[width + j :]
            located = _exchange(
                layout, values, rows[j:], columns, strip, places[j:], located, as_bool(True)
            )
            for a in range(columns):
                for b in range(a):
                    strip[b + a * rest] = strip[a + b * rest]
            shape = (rest, width, columns)
            subtract_product((PLAIN, PLAIN), shape, strip, rest, y[j:], below, 1.0, z, height)
            if rest > columns:
                shape, under = (columns, width, rest - columns), y[j + columns :]
                subtract_product(
                    (TRANSPOSED, PLAIN), shape, strip[columns:], rest, under, below, 1.0, z, height
                )
        if below:
            shape, z = (width, width, below), panel[width:]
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
        height, panel = width + below, values[layout.value_start[s] :]
        own, rows = x[layout.first[s] * count :], layout.rows[layout.row_start[s] :]
        if not backward:
            divide_right(as_int(TRANSPOSED), count, width, panel, height, own, count)
        if width <= NARROW and count * width <= 64:
            for k in range(width):
                column, mine = panel[k * height + width :], own[k * count :]
                for i in range(below):
                    other = x[rows[i] * count :]
                    if backward:
                        add_scaled(count, -column[i], other, mine)
                    else:
                        add_scaled(count, -column[i], mine, other)
        else:
            for j in range(0, below, STRIP):
                part, some = panel[width + j :], min(STRIP, below - j)
                if backward:
                    for i in range(some):
                        for c in range(count):
                            strip[i * count + c] = x[rows[j + i] * count + c]
                    shape, flip = (count, width, some), (PLAIN, PLAIN)
                    subtract_product(flip, shape, strip, count, part, height, 1.0, own, count)
                else:
                    shape, flip = (count, some, width), (PLAIN, TRANSPOSED)
                    subtract_product(flip, shape, own, count, part, height, 0.0, strip, count)
                    for i in range(some):
                        add_scaled(count, 1.0, strip[i * count :], x[rows[j + i] * count :])
        if backward:
            divide_right(as_int(PLAIN), count, width, panel, height, own, count)
