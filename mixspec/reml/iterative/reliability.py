"""Approximate PEV blocks from one pass up the pedigree and one down.

This is Gaussian belief propagation on matings, for any matrices and missing traits. It ignores
loops of the pedigree, and what a mate's other relatives tell about her. Shared effects, such as
herd test day, enter as extra noise on each record. The population mean counts as known.
"""

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.stacks import inverses, sandwich, symmetric_root
from mixspec.model.design import Design
from mixspec.model.fixed import incidence
from mixspec.relationship.matrices import Additive
from mixspec.relationship.order import independent_runs

_TINY = 1e-7  # beside unit variances: lets singular information be inverted
_CHUNK = 1 << 22  # matrix elements handled at once


def approximate_pev(design: Design, matrices: list[np.ndarray]) -> np.ndarray:
    """Animals × traits × traits, in float32, for the design's genetic term."""
    genetic = design.genetic_term
    assert genetic is not None
    additive = design.terms[genetic].relationship
    assert isinstance(additive, Additive)
    scale = np.sqrt(np.diagonal(sum(matrices)))
    scaled = [matrix / np.outer(scale, scale) for matrix in matrices]
    root = symmetric_root(scaled[genetic])

    # With u = root·v, every founder's prior is the identity.
    precision = np.zeros((additive.size, design.traits, design.traits), np.float32)
    recorded, own = _own_information(design, scaled, genetic)
    precision[recorded] = sandwich(root, own)
    del own
    _propagate(additive, precision)
    for part in _chunks(0, len(precision), design.traits):
        precision[part] = sandwich(scale[:, None] * root, inverses(precision[part]))
    return precision  # now the covariances


def _chunks(begin: int, end: int, traits: int) -> list[slice]:
    size = max(1, _CHUNK // traits**2)
    return [slice(first, min(end, first + size)) for first in range(begin, end, size)]


def _summed(codes: np.ndarray, levels: int, stack: np.ndarray) -> np.ndarray:
    return np.asarray(incidence(codes, levels).T @ stack.reshape(len(stack), -1)).reshape(
        -1, *stack.shape[1:]
    )


def _loose_inverses(stack: np.ndarray) -> np.ndarray:
    ridge = _TINY * (1 + np.trace(stack, axis1=1, axis2=2))
    return inverses(stack + ridge[:, None, None] * np.eye(stack.shape[1]))


def _own_information(
    design: Design, matrices: list[np.ndarray], genetic: int
) -> tuple[np.ndarray, np.ndarray]:
    """The recorded animals, and the precision of their genetic values from their records."""
    codes = [term.incidences[0].indices for term in design.terms]
    recorded, animal = np.unique(codes[genetic], return_inverse=True)
    own = own_terms(design)
    permanent = sum((matrices[k] for k in own if k != genetic), np.zeros_like(matrices[-1]))
    shared = [
        (codes[k], _loose_inverses(matrices[k][None])) for k in range(len(codes)) if k not in own
    ]
    if design.x.shape[1]:
        shared.append((_finest_fixed_level(design.x), np.zeros((1, *permanent.shape))))

    block, example = design.patterns
    both = design.observed_pairs
    eye = np.eye(design.traits)
    # A level is told by the other records in it, each with its animal's whole variance as noise.
    telling = inverses(np.where(both, matrices[-1] + permanent + matrices[genetic], eye)) * both
    patterns = incidence(block, len(example))
    of_levels = [
        (
            incidence(levels, levels.max() + 1).T @ patterns @ telling.reshape(len(telling), -1)
        ).reshape(-1, *eye.shape)
        + prior
        for levels, prior in shared
    ]
    from_records = np.empty((len(block), *eye.shape), np.float32)
    for part in _chunks(0, len(block), design.traits):
        noise, seen = matrices[-1] + _TINY * eye, both[block[part]]
        for (levels, _), information in zip(shared, of_levels, strict=True):
            noise = noise + _loose_inverses(information[levels[part]] - telling[block[part]])
        from_records[part] = inverses(np.where(seen, noise, eye)) * seen
    summed = _summed(animal, len(recorded), from_records)
    for part in _chunks(0, len(summed), design.traits):
        summed[part] = inverses(_loose_inverses(summed[part]) + permanent)
    return recorded, summed


def own_terms(design: Design) -> list[int]:
    """The genetic term, and those like `pe` that have a level for each recorded animal."""
    assert design.genetic_term is not None
    codes = [term.incidences[0].indices for term in design.terms]
    return [
        k for k, levels in enumerate(codes) if _same_partition(levels, codes[design.genetic_term])
    ]


def _same_partition(one: np.ndarray, other: np.ndarray) -> bool:
    partner = np.zeros(one.max() + 1, other.dtype)
    partner[one] = other
    same_count = np.count_nonzero(np.bincount(one)) == np.count_nonzero(np.bincount(other))
    return bool(same_count and (partner[one] == other).all())


def _finest_fixed_level(x: sp.csr_array) -> np.ndarray:
    """For each record, its fixed column with the fewest records; one more stands for none."""
    counts = np.bincount(x.indices, minlength=x.shape[1])
    by_rarity = np.argsort(-counts, kind="stable")
    rank = np.argsort(by_rarity) + 1
    ranks = sp.csr_array((rank[x.indices], x.indices, x.indptr), shape=x.shape)
    return np.asarray(ranks.max(axis=1).toarray()).ravel()


def _propagate(additive: Additive, precision: np.ndarray) -> None:
    """Turn the precision from each animal's own records into that from all records."""
    parents, variance, traits = (
        additive.parents,
        additive.mendelian_variance[:, None, None],
        precision.shape[1],
    )
    eye = np.eye(traits)
    known = parents.max(axis=1) >= 0
    # Full sibs are one mating. It is handled with its oldest member, when all have been seen.
    key = np.where(
        known, (parents[:, 0] + 1).astype(np.int64) * (len(parents) + 1) + parents[:, 1] + 1, 0
    )
    first, mating = np.unique(key, return_index=True, return_inverse=True)[1:]
    mating = np.argsort(np.argsort(first))[mating]
    first = np.sort(first)
    parts = [part for run in independent_runs(parents) for part in _chunks(*run, traits)]
    on_mating = np.zeros((len(first), traits, traits), np.float32)  # about the parents' average

    def to_mating(part: slice) -> np.ndarray:
        return np.asarray((eye - inverses(eye + variance[part] * precision[part])) / variance[part])

    def matings_of(part: slice) -> slice:
        return slice(*np.searchsorted(first, [part.start, part.stop]))

    def to_parent(matings: slice) -> np.ndarray:
        """The other parent, if known, adds its prior variance to the noise."""
        other = (parents[first[matings]].min(axis=1) >= 0)[:, None, None] * eye
        return inverses(4 * _loose_inverses(on_mating[matings]) + other)

    def add(target: np.ndarray, codes: np.ndarray, stack: np.ndarray) -> None:
        present, compact = np.unique(codes[codes >= 0], return_inverse=True)
        if len(present):
            target[present] += _summed(compact, len(present), stack[codes >= 0])

    for part in reversed(parts):
        add(on_mating, np.where(known[part], mating[part], -1), to_mating(part))
        messages = to_parent(matings := matings_of(part))
        for side in parents[first[matings]].T:
            add(precision, side, messages)

    for part in parts:
        messages, average = to_parent(matings := matings_of(part)), _TINY * eye
        for side in parents[first[matings]].T:
            without = np.where((side >= 0)[:, None, None], precision[side] - messages, eye)
            average = average + inverses(without) * (side >= 0)[:, None, None] / 4
        on_mating[matings] += inverses(average)
        from_parents = inverses(on_mating[mating[part]] - to_mating(part))
        precision[part] += inverses(from_parents + variance[part] * eye)
