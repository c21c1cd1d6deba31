"""What each animal's own records, and those of its offspring as a dam, tell about its effects.

Terms with a level for each such animal, like `pe`, are absorbed. Any other effect is extra noise on
a record, as far as the other records of its level leave it unknown.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.stacks import TINY, chunks, inverses, loose_inverses, sandwich, summed
from mixspec.model.design import Design


@dataclass(frozen=True, eq=False)
class _Reach:
    """The incidences of a term that share one level column, with u = root·v."""

    term: int
    codes: np.ndarray
    parts: list[tuple[np.ndarray | None, np.ndarray]]  # covariate, and traits × effects of v

    def loadings(self, rows: slice | np.ndarray) -> np.ndarray:
        """Records, or one for all, × traits × effects."""
        return np.asarray(
            sum(part[None] if x is None else x[rows, None, None] * part for x, part in self.parts)
        )

    def variance(self, rows: slice) -> np.ndarray:
        loadings = self.loadings(rows)
        return np.asarray(loadings @ loadings.mT)


def _reaches(design: Design, roots: list[np.ndarray]) -> list[_Reach]:
    found: list[_Reach] = []
    for k, (term, root) in enumerate(zip(design.terms, roots, strict=False)):
        for path, part in enumerate(term.loadings(design.traits) @ root):
            codes, covariate = term.by_record(path)
            if not (found and found[-1].term == k and np.array_equal(found[-1].codes, codes)):
                found.append(_Reach(k, codes, []))
            found[-1].parts.append((covariate, part))
    return found


def own_terms(design: Design) -> list[int]:
    """Of a plain design: the genetic term, and those with a level for each recorded animal."""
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


def add_record_information(design: Design, roots: list[np.ndarray], precision: np.ndarray) -> None:
    """To animals × effects × effects of the genetic v, whose prior is the identity."""
    reaches = _reaches(design, roots)
    for reach in (r for r in reaches if r.term == design.genetic_term):
        own = [
            reach,
            *(r for r in reaches if r.term != reach.term and _same_partition(r.codes, reach.codes)),
        ]
        recorded, animal = np.unique(reach.codes, return_inverse=True)
        weights = _record_precisions(design, roots, own, [r for r in reaches if r not in own])
        order, size = np.argsort(animal, kind="stable"), precision.shape[1]
        first = np.searchsorted(animal[order], np.arange(len(recorded) + 1))
        width = sum(r.parts[0][1].shape[1] for r in own)
        for part in chunks(
            0, len(recorded), width * int(np.ceil(np.sqrt(len(animal) / len(recorded))))
        ):
            rows = order[first[part.start] : first[part.stop]]
            codes, count, loadings = (
                animal[rows] - part.start,
                part.stop - part.start,
                [r.loadings(rows) for r in own],
            )
            if all(len(h) == 1 for h in loadings):  # the same on every record, so sum first
                lasting = sum((h @ h.mT for h in loadings[1:]), np.zeros((1, *weights.shape[1:])))
                total = inverses(loose_inverses(summed(codes, count, weights[rows])) + lasting)
                precision[recorded[part]] += sandwich(loadings[0][0].T, total)
                continue
            joint = np.concatenate(
                [np.broadcast_to(h, (len(rows), *h.shape[1:])) for h in loadings], axis=2
            )
            total = summed(codes, count, joint.mT @ weights[rows] @ joint)
            cross, rest = total[:, :size, size:], total[:, size:, size:] + np.eye(width - size)
            precision[recorded[part]] += total[:, :size, :size] - (
                cross @ inverses(rest) @ cross.mT if width > size else 0
            )


def _record_precisions(
    design: Design, roots: list[np.ndarray], own: list[_Reach], others: list[_Reach]
) -> np.ndarray:
    """Records × traits × traits: of the residual and the other effects together."""
    (block, _), eye, records = design.patterns, np.eye(design.traits), len(design.y)
    residuals = np.array([root @ root.T for root in roots[len(design.terms) :]])
    shared: list[tuple[np.ndarray, _Reach | None]] = [(reach.codes, reach) for reach in others]
    if design.x.shape[1]:
        shared.append((_finest_fixed_level(design.x, design.least_squares[0].last), None))

    def inverse(noise: np.ndarray, rows: slice) -> np.ndarray:
        seen = design.observed_pairs[block[rows]]
        noise = noise + residuals[design.residual_class[rows]] / design.weight[rows, None, None]
        return np.asarray(inverses(np.where(seen, noise + TINY * eye, eye)) * seen)

    # A level is told by the other records in it, each with its animal's whole variance as noise.
    parts, result = chunks(0, records, design.traits), np.empty((records, *eye.shape), np.float32)
    for rows in parts if shared else ():
        result[rows] = inverse(np.asarray(sum(reach.variance(rows) for reach in own)), rows)
    of_levels = [summed(codes, codes.max() + 1, result) for codes, _ in shared]
    for rows in parts:
        noise = np.zeros((1, *eye.shape))
        for (codes, reach), information in zip(shared, of_levels, strict=True):
            prior = loose_inverses(reach.variance(rows)) if reach else 0
            noise = noise + loose_inverses(information[codes[rows]] - result[rows] + prior)
        result[rows] = inverse(noise, rows)
    return result


def _finest_fixed_level(x: sp.csr_array, is_slope: np.ndarray) -> np.ndarray:
    """For each record, its fixed class with the fewest records; one more stands for none."""
    counts = np.bincount(x.indices, minlength=x.shape[1])
    rank = np.where(is_slope, 0, np.argsort(np.argsort(-counts, kind="stable")) + 1)
    ranks = sp.csr_array((rank[x.indices], x.indices, x.indptr), x.shape, copy=True)
    return np.asarray(ranks.max(axis=1).toarray()).ravel()
