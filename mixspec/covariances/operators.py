"""The covariance K between the levels of a random term, held so that K⁻¹ and K·v are cheap."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.inbreeding import inbreeding_and_mendelian_variance
from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import add_scaled, prefetch, rescale

_AHEAD = 24  # animals between the prefetch of a parent's row and its use


class Relationship(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def diagonal(self) -> np.ndarray: ...

    @property
    def logdet(self) -> float: ...

    @property
    def inverse(self) -> sp.csr_array: ...

    def multiply(self, v: np.ndarray) -> None:
        """v = K·v in place, for contiguous v of levels × columns."""

    def multiply_by_root(self, v: np.ndarray) -> None:
        """Likewise, by a root of K: standard normals then have the covariance K."""

    def needed_for(self, levels: np.ndarray) -> np.ndarray:
        """Which levels must stay for `restrict` to keep the covariance of these."""

    def restrict(self, kept: np.ndarray) -> "Relationship": ...


@dataclass(frozen=True, eq=False)
class Independent:
    """K = I."""

    size: int
    logdet: float = 0.0

    @property
    def diagonal(self) -> np.ndarray:
        return np.ones(self.size)

    @cached_property
    def inverse(self) -> sp.csr_array:
        return sp.eye_array(self.size, format="csr")

    def multiply(self, v: np.ndarray) -> None:
        pass

    def multiply_by_root(self, v: np.ndarray) -> None:
        pass

    def needed_for(self, levels: np.ndarray) -> np.ndarray:
        return np.bincount(levels, minlength=self.size) > 0

    def restrict(self, kept: np.ndarray) -> "Independent":
        return Independent(int(kept.sum()))


@dataclass(frozen=True, eq=False)
class Additive:
    """K = A = TDT', the numerator relationship matrix, with inbreeding (Henderson 1976)."""

    parents: np.ndarray  # (animals, 2) int32, each before its offspring; -1 if unknown
    inbreeding: np.ndarray
    mendelian_variance: np.ndarray  # D

    @classmethod
    def from_parents(cls, parents: np.ndarray) -> "Additive":
        parents = np.ascontiguousarray(parents, np.int32)
        return cls(parents, *inbreeding_and_mendelian_variance(parents))

    @property
    def size(self) -> int:
        return len(self.parents)

    @property
    def diagonal(self) -> np.ndarray:
        return 1 + self.inbreeding

    @property
    def logdet(self) -> float:
        return float(np.log(self.mendelian_variance).sum())

    @cached_property
    def inverse(self) -> sp.csr_array:
        members = np.column_stack([np.arange(self.size, dtype=np.int32), self.parents])
        family = 1 + (self.parents >= 0).sum(axis=1)
        entries = np.bincount(members.ravel() + 1, np.repeat(family, 3))[1:]
        indptr = np.concatenate([[0], np.cumsum(entries)]).astype(np.int64)
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        _henderson_rules(members, self.mendelian_variance, indptr[:-1].copy(), indices, data)
        inverse = sp.csr_array((data, indices, indptr), shape=(self.size, self.size))
        inverse.sum_duplicates()
        return inverse

    def multiply(self, v: np.ndarray) -> None:
        """Colleau (2002): T'v from the young to the old, then TD back."""
        _pass_up(self.parents, v)
        _pass_down(self.parents, self.mendelian_variance, v)

    def multiply_by_root(self, v: np.ndarray) -> None:
        _pass_down(self.parents, np.sqrt(self.mendelian_variance), v)

    def inherit(self, v: np.ndarray) -> None:
        """v = T·v in place: each animal gains its parents' average."""
        _pass_down(self.parents, np.ones(self.size), v)

    def needed_for(self, levels: np.ndarray) -> np.ndarray:
        needed = np.zeros(self.size + 1, bool)
        needed[levels] = True
        _mark_ancestors(self.parents, needed)
        return needed[:-1]

    def restrict(self, kept: np.ndarray) -> "Additive":
        number = np.append(np.cumsum(kept) - 1, -1).astype(np.int32)
        parents = number[self.parents[kept]]
        return Additive(parents, self.inbreeding[kept], self.mendelian_variance[kept])


@kernel
def _henderson_rules(
    members: np.ndarray,
    variance: np.ndarray,
    cursor: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    # A⁻¹ = Σ ww'/d over animals, with w = (1, -½, -½) on the animal and its known parents.
    for animal in range(len(members)):
        for a in range(3):
            for b in range(3):
                row, column = members[animal, a], members[animal, b]
                if row >= 0 and column >= 0:
                    indices[cursor[row]] = column
                    data[cursor[row]] = (
                        (-0.5 if a else 1.0) * (-0.5 if b else 1.0) / variance[animal]
                    )
                    cursor[row] += 1


@kernel
def _pass_up(parents: np.ndarray, v: np.ndarray) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        for side in range(2):
            prefetch(v, parents[max(animal - _AHEAD, 0), side] * v.shape[1])
            if parents[animal, side] >= 0:
                add_scaled(v.shape[1], 0.5, v[animal], v[parents[animal, side]])


@kernel
def _pass_down(parents: np.ndarray, scale: np.ndarray, v: np.ndarray) -> None:
    for animal in range(len(parents)):
        rescale(v.shape[1], scale[animal], v[animal])
        for side in range(2):
            prefetch(v, parents[min(animal + _AHEAD, len(v) - 1), side] * v.shape[1])
            if parents[animal, side] >= 0:
                add_scaled(v.shape[1], 0.5, v[parents[animal, side]], v[animal])


@kernel
def _mark_ancestors(parents: np.ndarray, marked: np.ndarray) -> None:
    for animal in range(len(parents) - 1, -1, -1):
        if marked[animal]:
            marked[parents[animal, 0]] = marked[parents[animal, 1]] = True
