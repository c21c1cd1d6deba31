"""A user's own relationship matrix or its inverse, such as a genomic or single-step one."""

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.pattern import block_pattern

_SINGULAR = 1e-8  # the share of a level's variance that the others must leave


class Given:
    """K, held as its sparse inverse and a factor of that."""

    is_independent = False
    is_local = False
    has_inverse = True
    pedigree = None

    def __init__(self, inverse: sp.csr_array) -> None:
        self.inverse = inverse
        self.size = int(inverse.shape[0])
        pattern = block_pattern(abs(inverse), np.ones(self.size, int))
        entries = inverse[pattern.indices, pattern.columns()]
        self._factor = Cholesky(pattern, "numba")
        self.logdet = -self._factor.factorise(entries)
        diagonal_places = pattern.offset[pattern.indptr[:-1]]
        self.diagonal = self._factor.selected_inverse()[diagonal_places]
        if (self.diagonal * inverse.diagonal()).max() > 1 / _SINGULAR:
            raise np.linalg.LinAlgError("The matrix is singular but for rounding.")
        self._factor.factorise(entries)  # again, as the selected inverse took the factor's place

    def multiply(self, v: np.ndarray) -> None:
        v[:] = self._factor.solve(v)

    def multiply_by_root(self, v: np.ndarray) -> None:
        v[:] = self._factor.draw(v)

    def needed_for(self, levels: np.ndarray) -> np.ndarray:
        return np.ones(self.size, bool)

    def restrict(self, kept: np.ndarray) -> Given:
        return self
