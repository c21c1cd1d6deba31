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
    unshared: np.ndarray  # how many of them the column holds by itself
    shared: np.ndarray  # how many its group holds after it

    @property
    def size(self) -> int:
        """The count of packed values."""
        pivots = len(self.unshared)
        unshared = int(self.unshared.sum(dtype=np.int64))
        shared = _GROUP * int(self.shared.sum(dtype=np.int64))
        return pivots + unshared + shared


def packing_of(layout: Layout) -> Packing:
    owner = layout.owner
    width = np.diff(layout.first)
    height = width + np.diff(layout.row_start)
    columns = np.arange(len(owner))
    within = columns - layout.first[owner]
    diagonal = starts(height)[owner] + within

    is_diagonal = np.zeros(height.sum(), bool)
    is_diagonal[diagonal] = True
    rows = np.zeros(len(is_diagonal), np.int32)
    rows[is_diagonal] = columns
    rows[~is_diagonal] = layout.rows

    under = height[owner] - within - 1
    is_grouped = within < (width // _GROUP * _GROUP)[owner]
    unshared = np.where(is_grouped, _GROUP - 1 - within % _GROUP, under)
    shared = np.where(is_grouped & (unshared == 0), under, 0)
    return Packing(rows, diagonal + 1, unshared.astype(np.int32), shared.astype(np.int32))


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
        packed[at] = 1 / values[diagonal]
        least = _NEGLIGIBLE * values[diagonal]
        at += 1
        for i in range(packing.unshared[column]):
            packed[at] = _negated(values[diagonal + 1 + i], least)
            at += 1
        for i in range(packing.shared[column]):
            for k in range(_GROUP):
                packed[at] = _negated(values[diagonal + 1 + i - (_GROUP - 1 - k) * height], least)
                at += 1


@helper
def _four(x: np.ndarray, row: int) -> tuple:
    """Four successive rows of X."""
    at = row * LANES
    return load(x, at), load(x, at + LANES), load(x, at + 2 * LANES), load(x, at + 3 * LANES)


@helper
def _combine(packed: np.ndarray, at: int, four: tuple, total: object) -> object:
    """The total, plus each of four rows times its packed value."""
    total = fused(element(packed, at), four[0], total)
    total = fused(element(packed, at + 1), four[1], total)
    total = fused(element(packed, at + 2), four[2], total)
    return fused(element(packed, at + 3), four[3], total)


@helper
def _accumulate(packed: np.ndarray, at: int, row: object, four: tuple) -> tuple:
    """Each of four rows, plus `row` times its packed value."""
    return (
        fused(element(packed, at), row, four[0]),
        fused(element(packed, at + 1), row, four[1]),
        fused(element(packed, at + 2), row, four[2]),
        fused(element(packed, at + 3), row, four[3]),
    )


@helper
def solve_packed(packing: Packing, packed: np.ndarray, x: np.ndarray) -> None:
    """X = (LL')⁻¹X, for X of equations × LANES in the layout's order."""
    rows = packing.rows
    at = 0
    # Forwards, X = L⁻¹X: each solved row is taken off the later ones.
    for column in range(len(packing.unshared)):
        first = packing.first_row[column]
        unshared = packing.unshared[column]
        shared = packing.shared[column]
        solved = fused(element(packed, at), load(x, column * LANES), 0.0)
        store(x, column * LANES, solved)
        for i in range(unshared):
            row = element(rows, first + i) * LANES
            store(x, row, fused(element(packed, at + 1 + i), solved, load(x, row)))
        if shared:
            low = _four(x, column - 7)
            high = _four(x, column - 3)
            for i in range(shared):
                row = element(rows, first + i) * LANES
                entry = at + 1 + _GROUP * i
                prefetch(packed, entry + _AHEAD)
                updated = _combine(packed, entry, low, load(x, row))
                updated = _combine(packed, entry + 4, high, updated)
                store(x, row, updated)
        at += 1 + unshared + _GROUP * shared

    # Backwards, X = L⁻ᵀX: each row gathers from the later ones, which are solved.
    for column in range(len(packing.unshared) - 1, -1, -1):
        first = packing.first_row[column]
        unshared = packing.unshared[column]
        shared = packing.shared[column]
        at -= 1 + unshared + _GROUP * shared
        if shared:
            low = _four(x, column - 7)
            high = _four(x, column - 3)
            for i in range(shared - 1, -1, -1):
                known = load(x, element(rows, first + i) * LANES)
                entry = at + 1 + _GROUP * i
                prefetch(packed, entry - _AHEAD)
                low = _accumulate(packed, entry, known, low)
                high = _accumulate(packed, entry + 4, known, high)
            for k in range(4):
                store(x, (column - 7 + k) * LANES, low[k])
                store(x, (column - 3 + k) * LANES, high[k])
        total = load(x, column * LANES)
        for i in range(unshared):
            known = load(x, element(rows, first + i) * LANES)
            total = fused(element(packed, at + 1 + i), known, total)
        store(x, column * LANES, fused(element(packed, at), total, 0.0))
