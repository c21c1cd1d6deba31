"""The covariance operator: what a solver may ask of the covariance K of a term's levels."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
import scipy.sparse as sp

if TYPE_CHECKING:
    from mixspec.covariances.additive import Additive


class Relationship(Protocol):
    """Every covariance can multiply and sample. It says which of the other parts it has."""

    @property
    def size(self) -> int:
        """The number of levels."""

    def multiply(self, v: np.ndarray) -> None:
        """v = K·v in place, for contiguous v of levels × columns."""

    def multiply_by_root(self, v: np.ndarray) -> None:
        """Likewise, by a root of K: standard normals then have the covariance K."""

    def needed_for(self, levels: np.ndarray) -> np.ndarray:
        """Which levels must stay for `restrict` to keep the covariance of these."""

    def restrict(self, kept: np.ndarray) -> Relationship:
        """The covariance of the levels that are marked as kept."""

    @property
    def diagonal(self) -> np.ndarray:
        """The variance of each level."""

    @property
    def is_independent(self) -> bool:
        """Whether K = I."""

    @property
    def is_local(self) -> bool:
        """Whether each level depends on a few others at most, as an animal does on its parents.

        K·v is then one pass over the levels in any precision, and K can be divided into regions.
        """

    @property
    def pedigree(self) -> Additive | None:
        """The parents and Mendelian variances, if they alone define K."""

    @property
    def has_inverse(self) -> bool:
        """Whether K⁻¹ is at hand as a sparse matrix. The members below need that."""

    @property
    def inverse(self) -> sp.csr_array:
        """K⁻¹."""

    @property
    def logdet(self) -> float:
        """log|K|."""
