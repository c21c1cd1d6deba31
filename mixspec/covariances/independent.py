"""Independent levels, such as herds or permanent environments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True, eq=False)
class Independent:
    """K = I."""

    size: int

    is_independent = True
    is_local = True
    has_inverse = True
    pedigree = None
    logdet = 0.0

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

    def restrict(self, kept: np.ndarray) -> Independent:
        return Independent(int(kept.sum()))
