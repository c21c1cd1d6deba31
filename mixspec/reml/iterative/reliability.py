"""Approximate PEV blocks from one pass up the pedigree and one down.

This is Gaussian belief propagation on matings, for any matrices and missing traits. It ignores
loops of the pedigree, and what a mate's other relatives tell about her. Shared effects, such as
herd test day, enter as extra noise on each record. The population mean counts as known.
"""

import numpy as np

from mixspec.linalg.stacks import (
    TINY,
    chunks,
    inverses,
    loose_inverses,
    sandwich,
    summed,
    symmetric_root,
)
from mixspec.model.design import Design
from mixspec.relationship.matrices import Additive
from mixspec.relationship.order import independent_runs
from mixspec.reml.iterative.records import add_record_information


def approximate_pev(design: Design, matrices: list[np.ndarray]) -> np.ndarray:
    """Animals × effects × effects, in float32, for the design's genetic term. Under a given matrix,
    animals count as unrelated."""
    genetic = design.genetic_term
    assert genetic is not None
    relationship, total = design.terms[genetic].relationship, np.zeros(design.traits)
    traits = [[effect.trait for effect in term.effects] for term in design.components]
    for own, matrix in zip(traits, matrices, strict=True):
        np.add.at(total, own, np.diag(matrix))
    scales = [np.sqrt(total[own]) for own in traits]
    roots = [symmetric_root(m / np.outer(s, s)) for m, s in zip(matrices, scales, strict=True)]

    # With u = root·v, every founder's prior is the identity.
    size = len(roots[genetic])
    precision = np.zeros((relationship.size, size, size), np.float32)
    add_record_information(design, roots, precision)
    if isinstance(relationship, Additive):
        _propagate(relationship, precision)
    else:
        precision += np.eye(size) / relationship.diagonal[:, None, None]
    for part in chunks(0, len(precision), size):
        precision[part] = sandwich(
            scales[genetic][:, None] * roots[genetic], inverses(precision[part])
        )
    return precision  # now the covariances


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
    parts = [part for run in independent_runs(parents) for part in chunks(*run, traits)]
    on_mating = np.zeros((len(first), traits, traits), np.float32)  # about the parents' average

    def to_mating(part: slice) -> np.ndarray:
        return np.asarray((eye - inverses(eye + variance[part] * precision[part])) / variance[part])

    def matings_of(part: slice) -> slice:
        return slice(*np.searchsorted(first, [part.start, part.stop]))

    def to_parent(matings: slice) -> np.ndarray:
        """The other parent, if known, adds its prior variance to the noise."""
        other = (parents[first[matings]].min(axis=1) >= 0)[:, None, None] * eye
        return inverses(4 * loose_inverses(on_mating[matings]) + other)

    def add(target: np.ndarray, codes: np.ndarray, stack: np.ndarray) -> None:
        present, compact = np.unique(codes[codes >= 0], return_inverse=True)
        if len(present):
            target[present] += summed(compact, len(present), stack[codes >= 0])

    for part in reversed(parts):
        add(on_mating, np.where(known[part], mating[part], -1), to_mating(part))
        messages = to_parent(matings := matings_of(part))
        for side in parents[first[matings]].T:
            add(precision, side, messages)

    for part in parts:
        messages, average = to_parent(matings := matings_of(part)), TINY * eye
        for side in parents[first[matings]].T:
            without = np.where((side >= 0)[:, None, None], precision[side] - messages, eye)
            average = average + inverses(without) * (side >= 0)[:, None, None] / 4
        on_mating[matings] += inverses(average)
        from_parents = inverses(on_mating[mating[part]] - to_mating(part))
        precision[part] += inverses(from_parents + variance[part] * eye)
