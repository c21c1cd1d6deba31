"""Kernels between records and Henderson's equations.

A record touches a few nodes, each through a *slot*: one incidence of one term. For residual block
p, `loadings[p]` (traits × the slots' effects side by side) is the record's design row after
whitening by R_p. `alive` is 0 for a fixed equation that its trait does not have.
"""

from typing import NamedTuple

import numpy as np

from mixspec.linalg.pattern import BlockPattern, block_offset
from mixspec.runtime.jit import as_int, kernel


class Touches(NamedTuple):
    """By record, in compressed rows."""

    indptr: np.ndarray
    node: np.ndarray
    slot_start: np.ndarray  # the slot's first column in the loadings
    value: np.ndarray  # the covariate, times the root of the record's weight
    block: np.ndarray  # (records,) residual block


@kernel
def exchange_products(
    pattern: BlockPattern,
    touches: Touches,
    alive: np.ndarray,
    entries: np.ndarray,
    products: np.ndarray,
    gather: bool,
) -> None:
    """Add each record's W'R⁻¹W, from products[p] = loadings[p]'loadings[p], to `entries`.

    With `gather`, the adjoint: sum the entries that each record touches into products[p], whose
    symmetric part is then the sum over both triangles.
    """
    for record in range(len(touches.block)):
        product = products[touches.block[record]]
        for a in range(touches.indptr[record], touches.indptr[record + 1]):
            row = as_int(touches.node[a])
            for b in range(touches.indptr[record], touches.indptr[record + 1]):
                column = as_int(touches.node[b])
                if column > row:
                    continue
                entry = block_offset(pattern, row, column)
                triangles = 2 if gather and row > column else 1
                scale = touches.value[a] * touches.value[b] * triangles
                first_row = pattern.start[row]
                first_column = pattern.start[column]
                for i in range(pattern.start[row + 1] - first_row):
                    for j in range(pattern.start[column + 1] - first_column):
                        weight = scale * alive[first_row + i] * alive[first_column + j]
                        down = touches.slot_start[a] + i
                        across = touches.slot_start[b] + j
                        if gather:
                            product[down, across] += weight * entries[entry]
                        else:
                            entries[entry] += weight * product[down, across]
                        entry += 1


@kernel
def add_right_sides(
    start: np.ndarray,
    touches: Touches,
    alive: np.ndarray,
    loadings: np.ndarray,
    whitened: np.ndarray,
    row_of: np.ndarray,
    right: np.ndarray,
) -> None:
    """Add W'R⁻¹F to `right`, from whitened F of records × traits × columns.

    Equation e is row row_of[e] of `right`.
    """
    for record in range(len(touches.block)):
        loading = loadings[touches.block[record]]
        for a in range(touches.indptr[record], touches.indptr[record + 1]):
            first = start[touches.node[a]]
            for i in range(start[touches.node[a] + 1] - first):
                target = right[row_of[first + i]]
                for trait in range(len(loading)):
                    source = whitened[record, trait]
                    weight = touches.value[a] * alive[first + i]
                    scale = weight * loading[trait, touches.slot_start[a] + i]
                    for k in range(len(source)):
                        target[k] += scale * source[k]
