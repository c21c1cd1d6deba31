"""A Cholesky factor copied to float32, for preconditioning blocks of 16 right-hand sides.

It takes a quarter of the memory, and is read once from end to end in each half of a solve. Wide
supernodes are cut into groups of 8 columns. Each column holds its rows within the group; after the
last comes the group's remainder, row by row, so that one row of X serves 8 multiplications.
"""

from typing import NamedTuple

import numpy as np

from mixspec.linalg.layout import Layout, panel_shape
from mixspec.linalg.pattern import starts
from mixspec.runtime.jit import as_int, helper, kernel
from mixspec.runtime.lanes import LANES, element, fused, load, prefetch, store

_GROUP = 8
_AHEAD = 1024  # values between a prefetch and their use
_NEGLIGIBLE = 1e-15  # beside the pivot; products with less could be slow denormals


class Packing(NamedTuple):
    """By column. Values are the pivot's reciprocal, and then the negated entries."""

    rows: np.ndarray  # for each supernode, all rows of its panel
    first_row: np.ndarray  # where the rows under the column's diagonal start
    own: np.ndarray  # how many of them the column holds by itself
    shared: np.ndarray  # how many its group holds after it

    @property
    def size(self) -> int:
        return len(self.own) + int(
            self.own.sum(dtype=np.int64) + _GROUP * self.shared.sum(dtype=np.int64)
        )


def packing_of(layout: Layout) -> Packing:
    width, below, owner = np.diff(layout.first), np.diff(layout.row_start), layout.owner
    columns = np.arange(len(owner))
    within = columns - layout.first[owner]
    diagonal = starts(width + below)[owner] + within
    rows, is_diagonal = (np.zeros((width + below).sum(), kind) for kind in (np.int32, bool))
    is_diagonal[diagonal] = True
    rows[is_diagonal], rows[~is_diagonal] = columns, layout.rows
    under = (width + below)[owner] - within - 1
    grouped = within < (width // _GROUP * _GROUP)[owner]
    own = np.where(grouped, _GROUP - 1 - within % _GROUP, under)
    shared = np.where(grouped & (own == 0), under, 0)
    return Packing(rows, diagonal + 1, own.astype(np.int32), shared.astype(np.int32))


@helper
def _negated(value: float, least: float) -> float:
    return -value if abs(value) > least else 0.0


@kernel
def pack(layout: Layout, values: np.ndarray, packing: Packing, packed: np.ndarray) -> None:
    at = 0
    for column in range(len(layout.owner)):
        supernode = as_int(layout.owner[column])
        width, below = panel_shape(layout, supernode)
        height = width + below
        diagonal = layout.value_start[supernode] + (column - layout.first[supernode]) * (height + 1)
        packed[at], least = 1 / values[diagonal], _NEGLIGIBLE * values[diagonal]
        at += 1
        for i in range(packing.own[column]):
            packed[at] = _negated(values[diagonal + 1 + i], least)
            at += 1
        for i in range(packing.shared[column]):
            for k in range(_GROUP):
                packed[at] = _negated(values[diagonal + 1 + i - (_GROUP - 1 - k) * height], least)
                at += 1


@helper
def _four(x: np.ndarray, row: int) -> tuple:
    at = row * LANES
    return load(x, at), load(x, at + LANES), load(x, at + 2 * LANES), load(x, at + 3 * LANES)


@helper
def _combine(packed: np.ndarray, at: int, four: tuple, total: object) -> object:
    total = fused(element(packed, at), four[0], total)
    total = fused(element(packed, at + 1), four[1], total)
    total = fused(element(packed, at + 2), four[2], total)
    return fused(element(packed, at + 3), four[3], total)


@helper
def _accumulate(packed: np.ndarray, at: int, row: object, four: tuple) -> tuple:
    return (
        fused(element(packed, at), row, four[0]),
        fused(element(packed, at + 1), row, four[1]),
        fused(element(packed, at + 2), row, four[2]),
        fused(element(packed, at + 3), row, four[3]),
    )


@helper
def solve_packed(packing: Packing, packed: np.ndarray, x: np.ndarray) -> None:
    """X = (LL')⁻¹X, for X of equations × LANES in the layout's order."""
    at, rows = 0, packing.rows
    for column in range(len(packing.own)):
        first, own, shared = packing.first_row[column], packing.own[column], packing.shared[column]
        solved = fused(element(packed, at), load(x, column * LANES), 0.0)
        store(x, column * LANES, solved)
        for i in range(own):
            row = element(rows, first + i) * LANES
            store(x, row, fused(element(packed, at + 1 + i), solved, load(x, row)))
        if shared:
            low, high = _four(x, column - 7), _four(x, column - 3)
            for i in range(shared):
                row, entry = element(rows, first + i) * LANES, at + 1 + _GROUP * i
                prefetch(packed, entry + _AHEAD)
                store(
                    x,
                    row,
                    _combine(packed, entry + 4, high, _combine(packed, entry, low, load(x, row))),
                )
        at += 1 + own + _GROUP * shared

    for column in range(len(packing.own) - 1, -1, -1):
        first, own, shared = packing.first_row[column], packing.own[column], packing.shared[column]
        at -= 1 + own + _GROUP * shared
        if shared:
            low, high = _four(x, column - 7), _four(x, column - 3)
            for i in range(shared - 1, -1, -1):
                known, entry = load(x, element(rows, first + i) * LANES), at + 1 + _GROUP * i
                prefetch(packed, entry - _AHEAD)
                low = _accumulate(packed, entry, known, low)
                high = _accumulate(packed, entry + 4, known, high)
            for k in range(4):
                store(x, (column - 7 + k) * LANES, low[k])
                store(x, (column - 3 + k) * LANES, high[k])
        total = load(x, column * LANES)
        for i in range(own):
            total = fused(
                element(packed, at + 1 + i), load(x, element(rows, first + i) * LANES), total
            )
        store(x, column * LANES, fused(element(packed, at), total, 0.0))
