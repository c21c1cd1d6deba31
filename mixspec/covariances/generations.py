"""Generations of a pedigree, and the loops that prevent them."""

import itertools
from collections import deque

import numpy as np
import scipy.sparse as sp

from mixspec.runtime.jit import kernel


def generations(parents: np.ndarray) -> np.ndarray | None:
    """The longest line of ancestors of each animal, or None if the pedigree has a loop."""
    depth = np.full(len(parents) + 1, -1, np.int32)
    offspring = np.bincount(parents.ravel() + 1, minlength=len(depth))[1:].copy()
    queue = np.empty_like(depth)
    ordered = _peel(np.ascontiguousarray(parents, np.int32), offspring, queue, depth)
    return depth[:-1] if ordered else None


@kernel
def _peel(parents: np.ndarray, offspring: np.ndarray, queue: np.ndarray, depth: np.ndarray) -> bool:
    # Kahn's algorithm from the young end; read backwards, the queue has parents first.
    count = 0
    for animal in range(len(parents)):
        if offspring[animal] == 0:
            queue[count] = animal
            count += 1
    head = 0
    while head < count:
        for side in range(2):
            parent = parents[queue[head], side]
            if parent >= 0:
                offspring[parent] -= 1
                if offspring[parent] == 0:
                    queue[count] = parent
                    count += 1
        head += 1
    for k in range(count - 1, -1, -1):
        animal = queue[k]
        depth[animal] = 1 + max(depth[parents[animal, 0]], depth[parents[animal, 1]])
    return count == len(parents)


def independent_runs(parents: np.ndarray) -> list[tuple[int, int]]:
    """Consecutive runs of animals whose parents all come before the run."""
    latest = np.maximum.accumulate(parents.max(axis=1, initial=-1)).astype(np.int64)
    edges = [0]
    while edges[-1] < len(parents):
        edges.append(int(np.searchsorted(latest, edges[-1])))
    return list(itertools.pairwise(edges))


def loops(parents: np.ndarray) -> list[list[tuple[int, int]]]:
    """One loop from each knot of the pedigree, as links (animal, side) towards the ancestors."""
    from scipy.sparse.csgraph import connected_components

    animal, side = np.nonzero(parents >= 0)
    parent = parents[animal, side]
    size = len(parents)
    links = sp.csr_array((np.ones(len(animal)), (animal, parent)), shape=(size, size))
    knot = connected_components(links, connection="strong")[1]
    inside = animal[knot[animal] == knot[parent]]
    _, first_of_knot = np.unique(knot[inside], return_index=True)
    starts = inside[first_of_knot]
    return [_shortest_loop(parents, knot, int(start)) for start in np.sort(starts)]


def _shortest_loop(parents: np.ndarray, knot: np.ndarray, start: int) -> list[tuple[int, int]]:
    reached_by: dict[int, tuple[int, int]] = {}
    queue = deque([start])
    while start not in reached_by:
        animal = queue.popleft()
        for side, parent in enumerate(parents[animal].tolist()):
            if parent >= 0 and knot[parent] == knot[start] and parent not in reached_by:
                reached_by[parent] = animal, side
                queue.append(parent)
    loop = [reached_by[start]]
    while loop[-1][0] != start:
        loop.append(reached_by[loop[-1][0]])
    return loop[::-1]
