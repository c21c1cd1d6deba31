"""Kernels that pass along a pedigree, in which parents come before their offspring.

`effects` is a tuple as long as a row, which makes that length a constant of the compiled code.
Rows are fetched ahead, since at national size each parent is a cache miss.
"""

import numpy as np

from mixspec.runtime.jit import helper, kernel
from mixspec.runtime.lanes import add_scaled, prefetch, rescale

# Animals between the prefetch of a parent's row and its use
_AHEAD = 16
_AHEAD_ON_COLUMNS = 24


@helper
def prefetch_row(v: np.ndarray, row: int) -> None:
    prefetch(v, row * v.shape[1])
    prefetch(v, (row + 1) * v.shape[1] - 1)


@helper
def _fetch_parents(v: np.ndarray, parents: np.ndarray, animal: int) -> None:
    animal = min(max(animal, 0), len(parents) - 1)
    prefetch_row(v, parents[animal, 0])
    prefetch_row(v, parents[animal, 1])


@helper
def _parents_of(parents: np.ndarray, animal: int) -> tuple:
    """Their rows and weights. An unknown parent is the animal itself with no weight."""
    sire, dam = parents[animal, 0], parents[animal, 1]
    sire_row = np.uint64(sire if sire >= 0 else animal)
    dam_row = np.uint64(dam if dam >= 0 else animal)
    return sire_row, dam_row, 0.5 * (sire >= 0), 0.5 * (dam >= 0)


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
            prefetch(v, parents[max(animal - _AHEAD_ON_COLUMNS, 0), side] * v.shape[1])
            if parents[animal, side] >= 0:
                add_scaled(v.shape[1], 0.5, v[animal], v[parents[animal, side]])


@kernel
def pass_down(parents: np.ndarray, scale: np.ndarray, v: np.ndarray) -> None:
    for animal in range(len(parents)):
        rescale(v.shape[1], scale[animal], v[animal])
        for side in range(2):
            prefetch(v, parents[min(animal + _AHEAD_ON_COLUMNS, len(v) - 1), side] * v.shape[1])
            if parents[animal, side] >= 0:
                add_scaled(v.shape[1], 0.5, v[parents[animal, side]], v[animal])


@kernel
def mark_ancestors(parents: np.ndarray, marked: np.ndarray) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        if marked[animal]:
            marked[parents[animal, 0]] = marked[parents[animal, 1]] = True


@kernel
def times_a_inverse(
    effects: tuple, parents: np.ndarray, variance: np.ndarray, v: np.ndarray, out: np.ndarray
) -> None:
    for animal in range(len(parents)):
        _fetch_parents(v, parents, animal + _AHEAD)
        _fetch_parents(out, parents, animal + _AHEAD)
        sire, dam, of_sire, of_dam = _parents_of(parents, animal)
        precision = 1 / variance[animal]
        for k in range(len(effects)):
            sampled = (v[animal, k] - of_sire * v[sire, k] - of_dam * v[dam, k]) * precision
            out[animal, k] = sampled
            out[sire, k] -= of_sire * sampled
            out[dam, k] -= of_dam * sampled


@kernel
def incomplete_factor(parents: np.ndarray, variance: np.ndarray, information: np.ndarray) -> None:
    # Of A⁻¹ + diag(b), from the young to the old. An animal shrinks towards its parents' average
    # by α = 1 / (1 + d·b), and passes bα/4 to each; only the link that this makes between the two
    # parents is dropped. α takes b's place.
    for animal in range(len(parents) - 1, -1, -1):
        sire, dam, of_sire, of_dam = _parents_of(parents, animal)
        for k in range(information.shape[1]):
            shrinkage = 1 / (1 + variance[animal] * information[animal, k])
            passed = information[animal, k] * shrinkage / 2
            information[sire, k] += of_sire * passed
            information[dam, k] += of_dam * passed
            information[animal, k] = shrinkage


@kernel
def solve_incomplete(
    effects: tuple, parents: np.ndarray, variance: np.ndarray, shrinkage: np.ndarray, v: np.ndarray
) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        _fetch_parents(v, parents, animal - _AHEAD)
        sire, dam, of_sire, of_dam = _parents_of(parents, animal)
        for k in range(len(effects)):
            passed = shrinkage[animal, k] * v[animal, k]
            v[sire, k] += of_sire * passed
            v[dam, k] += of_dam * passed
    for animal in range(len(parents)):
        _fetch_parents(v, parents, animal + _AHEAD)
        sire, dam, of_sire, of_dam = _parents_of(parents, animal)
        for k in range(len(effects)):
            average = of_sire * v[sire, k] + of_dam * v[dam, k]
            v[animal, k] = shrinkage[animal, k] * (variance[animal] * v[animal, k] + average)
