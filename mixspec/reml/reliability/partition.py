"""Dividing the records and the pedigree into regions: sets of whole herds, as far as the data show.

A bull can be confounded with the groups that his daughters are in. That is seen only where his
daughters, their groups and their herdmates are in one region. So regions grow along whatever
records share most exclusively: a level of any effect, or a parent.
"""

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.additive import Additive
from mixspec.linalg.pattern import starts
from mixspec.linalg.tree import find_root
from mixspec.model.design import Design, Term
from mixspec.model.fixed import incidence
from mixspec.runtime.jit import kernel

# Ties are used strongest first. Each stage gives the least strength, and the size up to which
# regions join over it, as a multiple of the usual size. Only strong ties make large regions.
_STAGES = ((0.1, 8), (0.03, 8), (0.01, 0.5), (0.003, 0.25))
_PACKED = (
    0.25  # likewise for regions with no tie. Their time for each animal grows with their size.
)
_SAME_ANIMAL = 8  # the weight of that tie, beside 1 for a shared parent or level
_MOST_ROUNDS = 6  # of a stage
_YOUNG_ANIMALS = 40  # with no recorded descendant that a region takes, for each of its usual size


def record_regions(design: Design, usual: int) -> np.ndarray:
    """Each record's region. Sizes are multiples of the records of `usual` animals."""
    genetic = design.genetic
    animal = genetic.by_record(0)[0]
    usual_records = int(usual * len(animal) / np.count_nonzero(np.bincount(animal)))
    group = contemporary_groups(design)
    is_crowded = np.bincount(group + 1)[group + 1] > usual_records
    region = _renumbered(np.where((group < 0) | is_crowded, group.max() + 1 + animal, group))

    largest = int(usual_records * max(size for _, size in _STAGES))
    by_tie = _ties(design, region, largest)
    region_records = np.bincount(region)
    joined_into = np.arange(len(region_records))
    for least_strength, size in _STAGES:
        for _ in range(_MOST_ROUNDS):
            most_records = int(size * usual_records)
            joined = _join_neighbours(region_records, by_tie, least_strength, most_records)
            if joined.max() + 1 == len(joined):
                break
            joined_into = joined[joined_into]
            region_records = np.bincount(joined, region_records).astype(np.int64)
            by_tie = _between_regions(by_tie @ incidence(joined, len(region_records)))
    region = joined_into[region]
    return _packed(_with_whole_cows(region, design, genetic), max(1, int(_PACKED * usual_records)))


def _with_whole_cows(region: np.ndarray, design: Design, genetic: Term) -> np.ndarray:
    """A cow that changed herds takes all her records to the one with most of her half sisters.

    She links the herds through her permanent environment too, which a split would hide.
    """
    animal = genetic.by_record(0)[0]
    permanent = [term for term in design.terms if _is_within(term, animal)]
    if not permanent:
        return region
    sire = pedigree_of(genetic).parents[animal, 0]
    best_last = np.argsort(records_sharing(sire, region), kind="stable")
    cow = permanent[0].by_record(0)[0]
    chosen = np.empty(cow.max() + 1, region.dtype)
    chosen[cow[best_last]] = region[best_last]
    return _renumbered(chosen[cow])


def records_sharing(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each record, how many have the same two codes. A code may be -1."""
    pair = (one.astype(np.int64) + 1) * (int(other.max()) + 2) + other
    _, cell, counts = np.unique(pair, return_inverse=True, return_counts=True)
    return np.asarray(counts[cell])


def is_permanent(term: Term, genetic: Term) -> bool:
    """Whether each of its levels belongs to one animal, or to one dam, as those of pe() do."""
    return any(_is_within(term, genetic.by_record(k)[0]) for k in range(len(genetic.incidences)))


def _is_within(term: Term, animal: np.ndarray) -> bool:
    if not term.relationship.is_independent:
        return False
    level = term.by_record(0)[0]
    owner = np.zeros(term.relationship.size, animal.dtype)
    owner[level] = animal
    return bool((owner[level] == animal).all())


def contemporary_groups(design: Design) -> np.ndarray:
    """For each record, the smallest level that it shares with other animals' records, or -1."""
    levels = shared_levels(design)
    records = np.bincount(levels.indices, minlength=levels.shape[1])
    return _largest_in_rows(levels, 1 / records[levels.indices])[0]


def shared_levels(design: Design) -> sp.csr_array:
    """Records × the levels of fixed classes and of random terms that are not an animal's own."""
    genetic = design.genetic
    is_slope = design.least_squares[0].last
    incidences = [design.x[:, np.flatnonzero(~is_slope)]]
    for term in design.terms:
        if term.relationship.is_independent and not is_permanent(term, genetic):
            incidences.append(term.incidences[0])
    return _as_ones(sp.hstack(incidences, format="csr"))


def _as_ones(matrix: sp.csr_array) -> sp.csr_array:
    return sp.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)


def _renumbered(codes: np.ndarray) -> np.ndarray:
    is_used = np.bincount(codes) > 0
    return np.asarray(np.cumsum(is_used) - 1)[codes]


def members_of(codes: np.ndarray, count: int) -> list[np.ndarray]:
    """For each code, the places that have it."""
    ends = np.cumsum(np.bincount(codes, minlength=count))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def families(design: Design) -> sp.csr_array:
    """Records × animals: a record belongs to the family of its animal and of each parent."""
    return sp.csr_array(_as_ones(design.genetic.incidences[0]) @ _family_members(design))


def _family_members(design: Design) -> sp.csr_array:
    """Animals × animals, with a one for the animal itself and for each of its parents."""
    pedigree = pedigree_of(design.genetic)
    members = np.column_stack([np.arange(pedigree.size, dtype=np.int32), pedigree.parents])
    known = members >= 0
    indptr = starts(known.sum(axis=1))
    return sp.csr_array((np.ones(indptr[-1]), members[known], indptr), (pedigree.size,) * 2)


def pedigree_of(genetic: Term) -> Additive:
    """Only a genetic term on a pedigree is divided into regions."""
    assert genetic.relationship.pedigree is not None
    return genetic.relationship.pedigree


def _ties(design: Design, region: np.ndarray, largest: int) -> sp.csr_array:
    """All that records may share × regions, as weighted counts that sum to at most `largest`."""
    by_region = incidence(region, region.max() + 1)
    animals = _as_ones(design.genetic.incidences[0]).T.tocsr() @ by_region
    levels = shared_levels(design).T.tocsr() @ by_region
    of_families = _family_members(design).T.tocsr() @ animals
    by_tie = sp.vstack([levels, _SAME_ANIMAL * animals, of_families], format="csr")
    by_tie = _between_regions(by_tie)
    return sp.csr_array(by_tie[by_tie.sum(axis=1) <= largest])


def _between_regions(by_tie: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(by_tie[np.diff(by_tie.indptr) > 1])


def _join_neighbours(
    region_records: np.ndarray, by_tie: sp.csr_array, least: float, largest: int
) -> np.ndarray:
    """Each region's new number, once it has joined the one that it is tied to most strongly.

    The strength is the chance that a record, through one of its ties, finds a record of the other
    region, beyond what that region's size explains.
    """
    # Only the region with most of a tie is looked at, which keeps the work linear.
    leader, leaders_count = _largest_in_rows(by_tie, by_tie.data)
    share = leaders_count / np.maximum(by_tie.sum(axis=1), 1)
    excess = (share - region_records[leader] / region_records.sum()).clip(0)
    links = incidence(leader, len(region_records), excess * share).T.tocsr() @ by_tie
    links = sp.csr_array(links + links.T)
    is_other = links.indices != np.repeat(np.arange(links.shape[0]), np.diff(links.indptr))
    neighbour, strength = _largest_in_rows(links, links.data * is_other)
    strength /= region_records

    strongest_first = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength >= least)]
    root = np.arange(len(neighbour))
    _unite(strongest_first, neighbour, region_records.copy(), largest, root)
    return _renumbered(root)


def _packed(region: np.ndarray, usual: int) -> np.ndarray:
    """Small regions share one set of equations, as each set has a cost of its own."""
    sizes = np.bincount(region)
    small = np.where(sizes < usual / 2, sizes, 0)
    with_others = len(sizes) + np.cumsum(small) // usual
    return _renumbered(np.where(small > 0, with_others, np.arange(len(sizes))))[region]


def home_regions(term: Term, record_region: np.ndarray, usual: int) -> np.ndarray:
    """For each level, the region that holds its prior: for an animal, its Mendelian sampling.

    Animals that no record depends on may fill further regions, which have no records.
    """
    home = np.full(term.relationship.size, -1)
    for z in reversed(term.incidences):
        home[z.indices] = np.repeat(record_region, np.diff(z.indptr))
    pedigree = term.relationship.pedigree
    if pedigree is not None:
        _follow_offspring(pedigree.parents, home, np.where(home < 0, 0, len(home)))
        regions = int(record_region.max()) + 1
        capacity = _YOUNG_ANIMALS * usual
        room = np.full(regions + len(home) // capacity + 2, capacity)
        _follow_parents(pedigree.parents, home, room, regions)
    return home.clip(0)


def _largest_in_rows(matrix: sp.csr_array, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column of each row's largest positive value, or -1, and that value."""
    column = np.full(matrix.shape[0], -1)
    largest = np.zeros(matrix.shape[0])
    indptr = matrix.indptr.astype(np.int64)
    _find_largest(indptr, matrix.indices.astype(np.int64), values, column, largest)
    return column, largest


@kernel
def _find_largest(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    column: np.ndarray,
    largest: np.ndarray,
) -> None:
    for row in range(len(column)):
        for entry in range(indptr[row], indptr[row + 1]):
            if values[entry] > largest[row]:
                largest[row] = values[entry]
                column[row] = indices[entry]


@kernel
def _unite(
    order: np.ndarray, neighbour: np.ndarray, size: np.ndarray, largest: int, root: np.ndarray
) -> None:
    for region in order:
        one = find_root(root, region)
        other = find_root(root, neighbour[region])
        if one != other and size[one] + size[other] <= largest:
            root[one] = other
            size[other] += size[one]
    for region in range(len(root)):
        root[region] = find_root(root, region)


@kernel
def _follow_offspring(parents: np.ndarray, home: np.ndarray, lead: np.ndarray) -> None:
    # A parent goes where most of its offspring are, by Boyer and Moore's majority vote.
    for animal in range(len(parents) - 1, -1, -1):
        for parent in parents[animal]:
            if parent < 0 or home[animal] < 0:
                continue
            if lead[parent] == 0:
                home[parent] = home[animal]
            lead[parent] += 1 if home[parent] == home[animal] else -1


@kernel
def _follow_parents(parents: np.ndarray, home: np.ndarray, room: np.ndarray, spare: int) -> None:
    for animal in range(len(parents)):
        if home[animal] >= 0:
            continue
        parent = parents[animal, 1] if parents[animal, 1] >= 0 else parents[animal, 0]
        region = home[parent] if parent >= 0 else 0
        if room[region] == 0:
            if room[spare] == 0:
                spare += 1
            region = spare
        home[animal] = region
        room[region] -= 1
