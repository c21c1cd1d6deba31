"""Exact inbreeding coefficients: F is half the relationship between the parents.

For a sire s, the column A·e_s is needed only at his mates, and only their ancestors and his take
part (Colleau 2002; Sargolzaei et al. 2005). Sires of one generation share most ancestors, so they
go through the pedigree together, one to a SIMD lane.
"""

from typing import NamedTuple

import numpy as np

from mixspec.covariances.generations import independent_runs
from mixspec.runtime.jit import kernel
from mixspec.runtime.threads import WORKERS, in_parallel

_LANES = 16
_WORTH_THREADS = 1 << 26  # sires times parents


class _Matings(NamedTuple):
    """The animals with both parents known, by sire. Parents have their numbers among parents."""

    offspring: np.ndarray
    dam: np.ndarray
    sires: np.ndarray  # each once
    family_start: np.ndarray  # where each sire's offspring begin, and where the last one's end


def _matings(parents: np.ndarray, number: np.ndarray) -> _Matings:
    offspring = np.flatnonzero((parents >= 0).all(axis=1))
    sire, dam = number[parents[offspring]].T
    # Either sex may take the lanes; the one with fewer parents is quicker.
    if np.count_nonzero(np.bincount(dam)) < np.count_nonzero(np.bincount(sire)):
        sire, dam = dam, sire
    by_sire = np.argsort(sire, kind="stable")
    sires, family_start = np.unique(sire[by_sire], return_index=True)
    return _Matings(offspring[by_sire], dam[by_sire], sires, np.append(family_start, len(sire)))


def inbreeding_and_mendelian_variance(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For animals in order of generation, with parents as numbers and -1 for unknown."""
    # Only parents pass genes on: number them by themselves.
    is_parent = np.zeros(len(parents) + 1, bool)
    is_parent[parents] = True
    breeders = np.flatnonzero(is_parent[:-1])
    number = np.full(len(parents) + 1, -1, np.int32)
    number[breeders] = np.arange(len(breeders))
    lineage = number[parents[breeders]]
    offspring, dam, sires, family_start = _matings(parents, number)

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
        variance[begin:end] = 0.5 - inbreeding[parents[breeders[begin:end]]].sum(axis=1) / 4
        low, high = np.searchsorted(sires, [begin, end])
        edges = np.append(np.arange(low, high, _LANES), high)
        batches = np.column_stack([edges[:-1], edges[1:]])
        shares = WORKERS if (high - low) * end > _WORTH_THREADS else 1
        in_parallel(relate, [(k, batches[k::shares].copy()) for k in range(shares)])
        done = slice(family_start[low], family_start[high])
        inbreeding[offspring[done]] = kinship[done]
    return inbreeding[:-1], 0.5 - inbreeding[parents].sum(axis=1) / 4


def _workspace(size: int) -> tuple[np.ndarray, ...]:
    flags = np.zeros(size // 8 * 8 + 16, np.uint8)
    visited, slot = np.zeros((2, size + 1), np.int32)
    x = np.zeros((size + 1, _LANES))
    return flags, flags.view(np.uint64), visited, slot, x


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
    flag_words: np.ndarray,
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
            flags[dam[k]] = 1
            youngest = max(youngest, dam[k])
        for k in range(low, high):
            flags[sires[k]] = 2
        count = 0
        for word in range(youngest // 8, -1, -1):
            if flag_words[word]:
                for animal in range(8 * word + 7, 8 * word - 1, -1):
                    if flags[animal]:
                        flags[parents[animal, 0]] |= flags[animal]
                        flags[parents[animal, 1]] |= flags[animal]
                        count += 1
                        visited[count] = animal
                        slot[animal] = count
                        for lane in range(_LANES):
                            x[count, lane] = 0.0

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
            flags[animal] = 0
            of_animal = x[row]
            of_sire = x[slot[parents[animal, 0]]]
            of_dam = x[slot[parents[animal, 1]]]
            share = variance[animal]
            for lane in range(x.shape[1]):
                of_animal[lane] = share * of_animal[lane] + 0.5 * (of_sire[lane] + of_dam[lane])

        for k in range(low, high):
            for mating in range(family_start[k], family_start[k + 1]):
                kinship[mating] = 0.5 * x[slot[dam[mating]], k - low]
