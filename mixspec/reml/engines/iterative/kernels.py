"""Passes over the records and the pedigree, on arrays with one column a trait.

`traits` and `effects` are tuples of those lengths, which makes the counts constants of the compiled
code. Rows are fetched ahead, since at national size each parent or level is a cache miss.
"""

import numpy as np

from mixspec.runtime.jit import helper, kernel
from mixspec.runtime.lanes import prefetch

_AHEAD = 16


@helper
def _fetch(v: np.ndarray, row: int) -> None:
    prefetch(v, row * v.shape[1])
    prefetch(v, (row + 1) * v.shape[1] - 1)


@helper
def _fetch_parents(v: np.ndarray, parents: np.ndarray, animal: int) -> None:
    animal = min(max(animal, 0), len(parents) - 1)
    _fetch(v, parents[animal, 0])
    _fetch(v, parents[animal, 1])


@helper
def _parents_of(parents: np.ndarray, animal: int) -> tuple:
    """Their rows and weights. An unknown parent is the animal itself with no weight."""
    sire, dam = parents[animal, 0], parents[animal, 1]
    rows = np.uint64(sire if sire >= 0 else animal), np.uint64(dam if dam >= 0 else animal)
    return rows[0], rows[1], 0.5 * (sire >= 0), 0.5 * (dam >= 0)


@kernel
def add_to_records(
    traits: tuple,
    effects: tuple,
    codes: np.ndarray,
    scale: np.ndarray | None,
    root: np.ndarray,
    v: np.ndarray,
    total: np.ndarray,
) -> None:
    for record in range(len(codes)):
        _fetch(v, codes[min(record + _AHEAD, len(codes) - 1)])
        level = v[codes[record]]
        for a in range(len(traits)):
            value = 0.0
            for k in range(len(effects)):
                value += root[a, k] * level[k]
            total[record, a] += value if scale is None else scale[record] * value


@kernel
def add_to_levels(
    traits: tuple,
    effects: tuple,
    codes: np.ndarray,
    scale: np.ndarray | None,
    root: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    for record in range(len(codes)):
        _fetch(out, codes[min(record + _AHEAD, len(codes) - 1)])
        level = out[codes[record]]
        for k in range(len(effects)):
            value = 0.0
            for a in range(len(traits)):
                value += root[a, k] * values[record, a]
            level[k] += value if scale is None else scale[record] * value


@kernel
def times_a_inverse(
    traits: tuple, parents: np.ndarray, variance: np.ndarray, v: np.ndarray, out: np.ndarray
) -> None:
    for animal in range(len(parents)):
        _fetch_parents(v, parents, animal + _AHEAD)
        _fetch_parents(out, parents, animal + _AHEAD)
        sire, dam, of_sire, of_dam = _parents_of(parents, animal)
        precision = 1 / variance[animal]
        for k in range(len(traits)):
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
    traits: tuple, parents: np.ndarray, variance: np.ndarray, shrinkage: np.ndarray, v: np.ndarray
) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        _fetch_parents(v, parents, animal - _AHEAD)
        sire, dam, of_sire, of_dam = _parents_of(parents, animal)
        for k in range(len(traits)):
            passed = shrinkage[animal, k] * v[animal, k]
            v[sire, k] += of_sire * passed
            v[dam, k] += of_dam * passed
    for animal in range(len(parents)):
        _fetch_parents(v, parents, animal + _AHEAD)
        sire, dam, of_sire, of_dam = _parents_of(parents, animal)
        for k in range(len(traits)):
            average = of_sire * v[sire, k] + of_dam * v[dam, k]
            v[animal, k] = shrinkage[animal, k] * (variance[animal] * v[animal, k] + average)
