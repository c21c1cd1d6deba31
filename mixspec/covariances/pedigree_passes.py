"""Kernels that pass along a pedigree, in which parents come before their offspring."""

import numpy as np

from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import add_scaled, prefetch, rescale

# Animals between the prefetch of a parent's row and its use. At national size each is a cache miss.
_AHEAD = 24


@kernel
def henderson_rules(
    members: np.ndarray,
    variance: np.ndarray,
    cursor: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    # A⁻¹ = Σ ww'/d over animals, with w = (1, -½, -½) on the animal and its known parents.
    for animal in range(len(members)):
        for a in range(3):
            for b in range(3):
                row, column = members[animal, a], members[animal, b]
                if row >= 0 and column >= 0:
                    indices[cursor[row]] = column
                    row_weight = -0.5 if a else 1.0
                    column_weight = -0.5 if b else 1.0
                    data[cursor[row]] = row_weight * column_weight / variance[animal]
                    cursor[row] += 1


@kernel
def pass_up(parents: np.ndarray, v: np.ndarray) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        for side in range(2):
            prefetch(v, parents[max(animal - _AHEAD, 0), side] * v.shape[1])
            if parents[animal, side] >= 0:
                add_scaled(v.shape[1], 0.5, v[animal], v[parents[animal, side]])


@kernel
def pass_down(parents: np.ndarray, scale: np.ndarray, v: np.ndarray) -> None:
    for animal in range(len(parents)):
        rescale(v.shape[1], scale[animal], v[animal])
        for side in range(2):
            prefetch(v, parents[min(animal + _AHEAD, len(v) - 1), side] * v.shape[1])
            if parents[animal, side] >= 0:
                add_scaled(v.shape[1], 0.5, v[parents[animal, side]], v[animal])


@kernel
def mark_ancestors(parents: np.ndarray, marked: np.ndarray) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        if marked[animal]:
            marked[parents[animal, 0]] = marked[parents[animal, 1]] = True
