"""Exact inbreeding coefficients: F is half the relationship between the parents.

For a sire s, the column A·e_s is needed only at his mates, and only their ancestors and his take
part (Colleau 2002; Sargolzaei et al. 2005). Sires of one generation share most ancestors, so they
go through the pedigree together, one to a SIMD lane.
"""

import numpy as np

from mixspec.covariances.generations import independent_runs
from mixspec.runtime.jit import kernel
from mixspec.runtime.threads import WORKERS, in_parallel

_LANES = 16
_WORTH_THREADS = 1 << 26  # sires times parents


def inbreeding_and_mendelian_variance(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For animals in order of generation, with parents as numbers and -1 for unknown."""
    # Only parents pass genes on: number them by themselves.
    is_parent = np.zeros(len(parents) + 1, bool)
    is_parent[parents] = True
    breeders = np.flatnonzero(is_parent[:-1])
    number = np.full(len(parents) + 1, -1, np.int32)
    number[breeders] = np.arange(len(breeders))
    lineage = number[parents[breeders]]

    # Either sex may take the lanes; the one with fewer parents is quicker.
    offspring = np.flatnonzero((parents >= 0).all(axis=1))
    sire, dam = sorted(number[parents[offspring]].T, key=lambda p: np.count_nonzero(np.bincount(p)))
    by_sire = np.argsort(sire, kind="stable")
    offspring, sire, dam = offspring[by_sire], sire[by_sire], dam[by_sire]
    sires, family_start = np.unique(sire, return_index=True)
    family_start = np.append(family_start, len(sire))

    # With F = -1 for an unknown parent, d = ½ - (F_sire + F_dam) / 4 always holds.
    inbreeding = np.append(np.zeros(len(parents)), -1.0)
    variance, kinship = np.zeros(len(breeders)), np.zeros(len(offspring))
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
    lists = np.zeros((2, size + 1), np.int32)
    return flags, flags.view(np.uint64), *lists, np.zeros((size + 1, _LANES))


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
                        visited[count], slot[animal] = animal, count
                        for lane in range(_LANES):
                            x[count, lane] = 0.0

        for k in range(low, high):
            x[slot[sires[k]], k - low] = 1.0
        for row in range(1, count + 1):
            animal = visited[row]
            if flags[animal] >= 2:
                for side in range(2):
                    if parents[animal, side] >= 0:
                        own, parent = x[row], x[slot[parents[animal, side]]]
                        for lane in range(x.shape[1]):
                            parent[lane] += 0.5 * own[lane]
        for row in range(count, 0, -1):
            animal = visited[row]
            flags[animal] = 0
            own, first, second = x[row], x[slot[parents[animal, 0]]], x[slot[parents[animal, 1]]]
            share = variance[animal]
            for lane in range(x.shape[1]):
                own[lane] = share * own[lane] + 0.5 * (first[lane] + second[lane])

        for k in range(low, high):
            for mating in range(family_start[k], family_start[k + 1]):
                kinship[mating] = 0.5 * x[slot[dam[mating]], k - low]
