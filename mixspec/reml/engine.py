"""What the outer iteration needs from an engine, and what BLUP returns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True, eq=False)
class Solution:
    fixed: np.ndarray  # columns × traits, on top of the design's least squares fit
    fixed_covariance: np.ndarray  # columns × traits × traits
    contrast_covariance: np.ndarray  # likewise, of each column (rows) with Σ contrast·b (columns)
    effects: list[np.ndarray]  # by term: levels × effects
    pev: list[np.ndarray]  # by term: levels × effects × effects
    residuals: np.ndarray  # records × traits, meaningless where not observed


class Engine(Protocol):
    def likelihood(self, roots: list[np.ndarray]) -> float:
        """Move to the matrices ΛΛ', one for each of the design's components.

        The columns of each Λ are independent directions of any positive length, however small.
        """

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Score and average information there, along (count, size, size) directions a matrix."""
