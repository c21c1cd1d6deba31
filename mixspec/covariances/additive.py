"""The additive genetic covariance of the animals in a pedigree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from mixspec.covariances import pedigree_passes as passes
from mixspec.covariances.inbreeding import inbreeding_and_mendelian_variance


@dataclass(frozen=True, eq=False)
class Additive:
    """K = A = TDT', the numerator relationship matrix, with inbreeding (Henderson 1976)."""

    parents: np.ndarray  # (animals, 2) int32, each before its offspring; -1 if unknown
    inbreeding: np.ndarray
    mendelian_variance: np.ndarray  # D

    is_independent = False
    is_local = True
    has_inverse = True

    @classmethod
    def from_parents(cls, parents: np.ndarray) -> Additive:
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

    @property
    def pedigree(self) -> Additive:
        return self

    @cached_property
    def inverse(self) -> sp.csr_array:
        """Each animal with its known parents is a family, whose members are all linked."""
        members = np.column_stack([np.arange(self.size, dtype=np.int32), self.parents])
        family_size = 1 + (self.parents >= 0).sum(axis=1)
        row_lengths = np.bincount(members.ravel() + 1, np.repeat(family_size, 3))[1:]
        indptr = np.concatenate([[0], np.cumsum(row_lengths)]).astype(np.int64)
        indices = np.empty(indptr[-1], np.int32)
        data = np.empty(indptr[-1])
        passes.henderson_rules(members, self.mendelian_variance, indptr[:-1].copy(), indices, data)
        inverse = sp.csr_array((data, indices, indptr), shape=(self.size, self.size))
        inverse.sum_duplicates()
        return inverse

    def multiply(self, v: np.ndarray) -> None:
        """Colleau (2002): T'v from the young to the old, then TD back."""
        passes.pass_up(self.parents, v)
        passes.pass_down(self.parents, self.mendelian_variance, v)

    def multiply_by_root(self, v: np.ndarray) -> None:
        passes.pass_down(self.parents, np.sqrt(self.mendelian_variance), v)

    def bequeath(self, v: np.ndarray) -> None:
        """v = T'·v in place: weights on the animals become those on their Mendelian sampling."""
        passes.pass_up(self.parents, v)

    def inherit(self, v: np.ndarray) -> None:
        """v = T·v in place: each animal gains its parents' average."""
        passes.pass_down(self.parents, np.ones(self.size), v)

    def needed_for(self, levels: np.ndarray) -> np.ndarray:
        needed = np.zeros(self.size + 1, bool)  # the last place is for unknown parents
        needed[levels] = True
        passes.mark_ancestors(self.parents, needed)
        return needed[:-1]

    def restrict(self, kept: np.ndarray) -> Additive:
        number = np.append(np.cumsum(kept) - 1, -1).astype(np.int32)
        parents = number[self.parents[kept]]
        return Additive(parents, self.inbreeding[kept], self.mendelian_variance[kept])
