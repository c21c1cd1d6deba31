"""The units of a design, and each random term divided into a shared part and a private one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.additive import Additive
from mixspec.covariances.lineage import Folding, Lineage, fold
from mixspec.covariances.protocol import Relationship
from mixspec.linalg.rows import SparseRows
from mixspec.model.design import Design, Term


def record_units(design: Design) -> np.ndarray:
    """Each record's unit. Units of one contemporary group get neighbouring numbers."""
    records = np.arange(len(design.y))
    if not design.terms:
        return records
    leading = max(design.terms, key=lambda term: (term.is_genetic, term.relationship.size))
    level = _levels(leading.incidences[0])
    label = np.where(level >= 0, level, leading.relationship.size + records)
    group = np.full(label.max() + 1, -1)
    group[label] = _finest_group(design, leading)
    used = np.flatnonzero(group >= 0)
    number = np.empty(len(group), int)
    number[used[np.argsort(group[used], kind="stable")]] = np.arange(len(used))
    return np.asarray(number[label])


def _levels(z: sp.csr_array) -> np.ndarray:
    """Each record's last column, or -1."""
    return np.where(np.diff(z.indptr) > 0, np.append(z.indices, -1)[z.indptr[1:] - 1], -1)


def _finest_group(design: Design, leading: Term) -> np.ndarray:
    """By record: its level of the effect with most levels, of those that units share."""
    column_records = np.bincount(design.x.indices, minlength=design.x.shape[1])
    matrices = [design.x[:, np.flatnonzero(column_records**2 < len(design.y))]]
    recorded = np.count_nonzero(leading.records_by_level)
    matrices += [term.incidences[0] for term in design.terms if term.relationship.size < recorded]
    return _levels(max(matrices, key=lambda z: z.shape[1])) + 1


@dataclass(frozen=True, eq=False)
class DividedTerm:
    """A term as levels that have equations, and a deviation that is private to each unit."""

    term: Term
    folding: Folding  # its members are the units, or none if the term has no own incidence
    covariance: Lineage | Relationship  # of the levels that have equations
    is_own: list[bool]  # by incidence: whether it reaches the unit's own level

    @property
    def levels(self) -> int:
        return len(self.folding.lineage.variance)

    @property
    def effects(self) -> int:
        return len(self.term.effects)

    @property
    def has_private(self) -> bool:
        return any(self.is_own)

    @property
    def effect_is_own(self) -> np.ndarray:
        return np.array([self.is_own[effect.incidence] for effect in self.term.effects])

    @cached_property
    def inverse_rows(self) -> SparseRows:
        return SparseRows.of(self.covariance.inverse)

    def on_shared(self, incidence: int) -> sp.csr_array:
        """An incidence that is not the unit's own, as records × levels that have equations."""
        z = self.term.incidences[incidence]
        columns = self.folding.level_of[z.indices]
        return sp.csr_array((z.data, columns, z.indptr), (z.shape[0], self.levels))


def divide(term: Term, unit: np.ndarray) -> DividedTerm:
    relationship = term.relationship
    members = _own_levels(term, unit)
    is_own = [
        relationship.is_local and bool((members[unit][_levels(z) >= 0] == z.indices).all())
        for z in term.incidences
    ]
    must_stay = np.full(relationship.size, not relationship.is_local)
    for z, own in zip(term.incidences, is_own, strict=True):
        if not own:
            must_stay[z.indices] = True
    folding = fold(_as_pedigree(relationship), members if any(is_own) else members[:0], must_stay)
    covariance = folding.lineage if relationship.is_local else relationship
    return DividedTerm(term, folding, covariance, is_own)


def _own_levels(term: Term, unit: np.ndarray) -> np.ndarray:
    """By unit: a level that its records have, or -1. All are -1 if two units would share one."""
    members = np.full(unit.max() + 1, -1)
    level = _levels(term.incidences[0])
    members[unit[level >= 0]] = level[level >= 0]
    if np.bincount(members + 1)[1:].max(initial=0) > 1:
        members[:] = -1
    return members


def _as_pedigree(relationship: Relationship) -> Additive:
    """Without a pedigree, the levels count as founders. That serves to precondition any matrix."""
    if relationship.pedigree is not None:
        return relationship.pedigree
    size = relationship.size
    no_parents = np.full((size, 2), -1, np.int32)
    return Additive(no_parents, np.zeros(size), 1 / relationship.inverse.diagonal())
