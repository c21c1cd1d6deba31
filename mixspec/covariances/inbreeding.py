"""Exact inbreeding coefficients: F is half the relationship between the parents.

For a sire s, the column A·e_s is needed only at his mates, and only their ancestors and his take
part (Colleau 2002; Sargolzaei et al. 2005). Sires of one generation share most ancestors, so they
go through the pedigree together, one to a SIMD lane.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from mixspec.covariances.generations import independent_runs
from mixspec.covariances.pedigree_passes import mark_ancestors
from mixspec.runtime.jit import as_int, helper, kernel
from mixspec.runtime.threads import WORKERS, in_parallel

_LANES = 16
_WORTH_THREADS = 10_000  # matings


class _Matings(NamedTuple):
    """The animals with both parents known, by sire. Parents have their numbers among parents."""

    offspring: np.ndarray
    dam: np.ndarray
    sires: np.ndarray  # each once
    family_start: np.ndarray  # where each sire's offspring begin, and where the last one's end


def _mates(parents: np.ndarray, offspring: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Either sex may take the lanes as the sires; the one with fewer parents is quicker."""
    sire = parents[offspring, 0]
    dam = parents[offspring, 1]
    if np.count_nonzero(np.bincount(dam)) < np.count_nonzero(np.bincount(sire)):
        return dam, sire
    return sire, dam


def _breeders(parents: np.ndarray, sires: np.ndarray) -> np.ndarray:
    """All parents, each after its own. The sires and their ancestors come first.

    They are few and are visited over and over, so together they stay in the processor's cache.
    """
    leads_to_sire = np.zeros(len(parents) + 1, bool)  # the last place is for unknown parents
    leads_to_sire[sires] = True
    mark_ancestors(parents, leads_to_sire)
    is_other = np.zeros(len(parents) + 1, bool)
    is_other[parents] = True
    is_other &= ~leads_to_sire
    return np.append(np.flatnonzero(leads_to_sire[:-1]), np.flatnonzero(is_other[:-1]))


def _matings(offspring: np.ndarray, sire: np.ndarray, dam: np.ndarray) -> _Matings:
    by_sire = np.argsort(sire, kind="stable")
    sires, family_start = np.unique(sire[by_sire], return_index=True)
    return _Matings(offspring[by_sire], dam[by_sire], sires, np.append(family_start, len(sire)))


def inbreeding_and_mendelian_variance(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For animals in order of generation, with parents as numbers and -1 for unknown."""
    offspring = np.flatnonzero((parents[:, 0] >= 0) & (parents[:, 1] >= 0))
    sire, dam = _mates(parents, offspring)
    # Only parents pass genes on: number them by themselves.
    breeders = _breeders(parents, sire)
    number = np.full(len(parents) + 1, -1, np.int32)
    number[breeders] = np.arange(len(breeders))
    lineage = number[parents[breeders]]
    offspring, dam, sires, family_start = _matings(offspring, number[sire], number[dam])

    # With F = -1 for an unknown parent, d = ½ - (F_sire + F_dam) / 4 always holds.
    inbreeding = np.append(np.zeros(len(parents)), -1.0)
    variance = np.zeros(len(breeders))
    kinship = np.zeros(len(offspring))
    workers = [_workspace(len(breeders)) for _ in range(WORKERS)]

    def relate(job: tuple[int, np.ndarray]) -> None:
        worker, batches = job
        _relate_mates(
            lineage, variance, sires, family_start, dam, batches, kinship, *workers[worker]
        )

    for begin, end in independent_runs(lineage):
        if not len(sires) or begin > sires[-1]:
            break
        variance[begin:end] = _mendelian_variance(parents[breeders[begin:end]], inbreeding)
        low, high = np.searchsorted(sires, [begin, end])
        edges = np.append(np.arange(low, high, _LANES), high)
        batches = np.column_stack([edges[:-1], edges[1:]])
        shares = WORKERS if family_start[high] - family_start[low] > _WORTH_THREADS else 1
        in_parallel(relate, [(k, batches[k::shares].copy()) for k in range(shares)])
        done = slice(family_start[low], family_start[high])
        inbreeding[offspring[done]] = kinship[done]
    return inbreeding[:-1], _mendelian_variance(parents, inbreeding)


def _mendelian_variance(parents: np.ndarray, inbreeding: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 - (inbreeding[parents[:, 0]] + inbreeding[parents[:, 1]]) / 4)


def _workspace(size: int) -> tuple[np.ndarray, ...]:
    """The last place of `flags`, `waiting` and `slot` is for unknown parents."""
    flags = np.zeros(size + 1, np.uint8)
    waiting = np.zeros(size // 64 + 2, np.int64)
    visited, slot = np.zeros((2, size + 1), np.int32)
    x = np.zeros((size + 1, _LANES))
    return flags, waiting, visited, slot, x


@kernel
def _relate_mates(
    parents: np.ndarray,
    variance: np.ndarray,
    sires: np.ndarray,
    family_start: np.ndarray,
    dam: np.ndarray,
    batches: np.ndarray,
    kinship: np.ndarray,
    flags: np.ndarray,
    waiting: np.ndarray,
    visited: np.ndarray,
    slot: np.ndarray,
    x: np.ndarray,
) -> None:
    # Flag 1 marks ancestors of a mate and 2 those of a sire. Visited animals get consecutive rows
    # of x from 1; row 0 stays zero, and slot[-1] points there for unknown parents.
    for batch in range(len(batches)):
        low, high = batches[batch, 0], batches[batch, 1]
        youngest = sires[high - 1]
        for k in range(family_start[low], family_start[high]):
            _flag(as_int(dam[k]), as_int(1), flags, waiting)
            youngest = max(youngest, dam[k])
        for k in range(low, high):
            _flag(as_int(sires[k]), as_int(2), flags, waiting)
        count = _flag_ancestors(parents, youngest, flags, waiting, visited)
        for row in range(1, count + 1):
            slot[visited[row]] = row
            for lane in range(_LANES):
                x[row, lane] = 0.0

        # x = T'e for each sire, from the young to the old
        for k in range(low, high):
            x[slot[sires[k]], k - low] = 1.0
        for row in range(1, count + 1):
            animal = visited[row]
            if flags[animal] >= 2:
                for side in range(2):
                    if parents[animal, side] >= 0:
                        of_animal = x[row]
                        of_parent = x[slot[parents[animal, side]]]
                        for lane in range(x.shape[1]):
                            of_parent[lane] += 0.5 * of_animal[lane]
        # x = TDx, from the old to the young
        for row in range(count, 0, -1):
            animal = visited[row]
            share = variance[animal] if flags[animal] >= 2 else 0.0
            flags[animal] = 0
            of_animal = x[row]
            of_sire = x[slot[parents[animal, 0]]]
            of_dam = x[slot[parents[animal, 1]]]
            for lane in range(x.shape[1]):
                of_animal[lane] = share * of_animal[lane] + 0.5 * (of_sire[lane] + of_dam[lane])

        for k in range(low, high):
            for mating in range(family_start[k], family_start[k + 1]):
                kinship[mating] = 0.5 * x[slot[dam[mating]], k - low]


@helper
def _flag(animal: int, flag: int, flags: np.ndarray, waiting: np.ndarray) -> None:
    """`waiting` has a bit for each animal, so that a search passes over 64 at once."""
    flags[animal] |= flag
    waiting[animal >> 6] |= 1 << (animal & 63)


@helper
def _flag_ancestors(
    parents: np.ndarray, youngest: int, flags: np.ndarray, waiting: np.ndarray, visited: np.ndarray
) -> int:
    """Pass the flags up the pedigree. Lists and counts the flagged animals, the youngest first."""
    count = 0
    for word in range(youngest >> 6, -1, -1):
        while waiting[np.uint64(word)]:
            bit = 63 - leading_zeros(waiting[word])
            waiting[word] ^= 1 << bit
            animal = 64 * word + bit
            for side in range(2):
                _flag(as_int(parents[animal, side]), as_int(flags[animal]), flags, waiting)
            count += 1
            visited[count] = animal
    return count
