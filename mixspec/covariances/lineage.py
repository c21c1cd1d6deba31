"""A pedigree without the animals that only one other depends on.

A dam with no record and one daughter matters only through that daughter, who may as well descend
from the dam's parents, with a quarter from each. Most animals of a dairy pedigree fold away so.
What is left is a lineage: x = P x + deviations, for a sparse lower triangular P.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.additive import Additive
from mixspec.linalg.rows import SparseRows
from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import add_scaled, rescale


@dataclass(frozen=True, eq=False)
class Lineage:
    """K = (I - P)⁻¹ D (I - P)⁻ᵀ."""

    parents: sp.csr_array  # P
    variance: np.ndarray  # D, of the deviations

    @cached_property
    def parent_rows(self) -> SparseRows:
        return SparseRows.of(self.parents)

    @cached_property
    def deviations(self) -> sp.csr_array:
        """I - P."""
        return sp.csr_array(sp.eye_array(len(self.variance)) - self.parents)

    @cached_property
    def inverse(self) -> sp.csr_array:
        scaled = sp.diags_array(1 / self.variance) @ self.deviations
        return sp.csr_array(self.deviations.T @ scaled)

    @property
    def logdet(self) -> float:
        return float(np.log(self.variance).sum())

    def multiply(self, v: np.ndarray) -> None:
        """v = K·v in place, for contiguous v of levels × columns."""
        _pass_up(self.parent_rows, v)
        _pass_down(self.parent_rows, self.variance, v)

    def multiply_by_root(self, v: np.ndarray) -> None:
        _pass_down(self.parent_rows, np.sqrt(self.variance), v)


@dataclass(frozen=True, eq=False)
class Folding:
    """The pedigree's part in some members, each of which takes the value of one animal.

    Each animal's Mendelian sampling goes to the deviation of one *owner*, or of none if nothing
    depends on it. The owners are the levels of the lineage, and then the members.
    """

    pedigree: Additive
    lineage: Lineage
    level_of: np.ndarray  # by animal: its level in the lineage, or -1
    member_parents: sp.csr_array  # members × levels
    member_variance: np.ndarray  # of their deviations; 0 where the animal is itself a level
    shares: sp.csr_array  # animals × owners: the regression of its sampling on their deviations

    def unfolded(self, deviations: np.ndarray, sampling: np.ndarray | None = None) -> np.ndarray:
        """Every animal's expected value given the owners' deviations, plus that of `sampling`."""
        values = self.shares @ deviations
        if sampling is not None:
            values += sampling
        self.pedigree.inherit(values)
        return np.asarray(values)


def fold(pedigree: Additive, members: np.ndarray, must_stay: np.ndarray) -> Folding:
    """`members` holds each one's animal, or -1, and no animal twice. `must_stay` is a mask."""
    has_animal = np.flatnonzero(members >= 0)
    animals = members[has_animal]
    dependants = 2 * must_stay.astype(np.int64)
    dependants[animals] += 1
    _count_dependants(pedigree.parents, dependants)
    stays = dependants > 1
    levels = int(stays.sum())
    level_of = np.where(stays, np.cumsum(stays) - 1, -1)

    owner = level_of.copy()
    is_folded = ~stays[animals]
    owner[animals[is_folded]] = levels + has_animal[is_folded]
    weight = (owner >= 0).astype(float)
    _hand_on_owners(pedigree.parents, stays, owner, weight)

    owners = levels + len(members)
    owned = np.flatnonzero(owner >= 0)
    covariance = weight[owned] * pedigree.mendelian_variance[owned]
    variance = np.bincount(owner[owned], weight[owned] * covariance, owners)
    regressions = covariance / variance[owner[owned]]
    shares = sp.csr_array((regressions, (owned, owner[owned])), (pedigree.size, owners))

    parent_levels = np.append(level_of, -1)[pedigree.parents[owned]]
    child, side = np.nonzero(parent_levels >= 0)
    rows = np.append(owner[owned[child]], levels + has_animal[~is_folded])
    columns = np.append(parent_levels[child, side], level_of[animals[~is_folded]])
    weights = np.append(weight[owned[child]] / 2, np.ones((~is_folded).sum()))
    parents = sp.csr_array((weights, (rows, columns)), (owners, levels))
    return Folding(
        pedigree=pedigree,
        lineage=Lineage(parents[:levels], variance[:levels]),
        level_of=level_of,
        member_parents=parents[levels:],
        member_variance=variance[levels:],
        shares=shares,
    )


@kernel
def _count_dependants(parents: np.ndarray, dependants: np.ndarray) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        for parent in parents[animal]:
            if parent >= 0 and dependants[animal] > 0:
                dependants[parent] += 1


@kernel
def _hand_on_owners(
    parents: np.ndarray, stays: np.ndarray, owner: np.ndarray, weight: np.ndarray
) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        for parent in parents[animal]:
            if parent >= 0 and owner[animal] >= 0 and not stays[parent]:
                owner[parent] = owner[animal]
                weight[parent] = weight[animal] / 2


@kernel
def _pass_up(parents: SparseRows, v: np.ndarray) -> None:
    for level in range(len(v) - 1, -1, -1):
        for entry in range(parents.indptr[level], parents.indptr[level + 1]):
            add_scaled(v.shape[1], parents.data[entry], v[level], v[parents.indices[entry]])


@kernel
def _pass_down(parents: SparseRows, scale: np.ndarray, v: np.ndarray) -> None:
    for level in range(len(v)):
        rescale(v.shape[1], scale[level], v[level])
        for entry in range(parents.indptr[level], parents.indptr[level + 1]):
            add_scaled(v.shape[1], parents.data[entry], v[parents.indices[entry]], v[level])
