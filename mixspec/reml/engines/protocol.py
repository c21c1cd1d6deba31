"""What the outer iteration needs from an engine, and what an engine returns."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from mixspec.model.moments import Element
from mixspec.model.structure import Structure


class Likelihood(Protocol):
    """The restricted likelihood, as a function that the outer iteration can climb."""

    def likelihood(self, roots: list[np.ndarray]) -> float:
        """Move to the matrices ΛΛ', one for each of the design's components.

        The columns of each Λ are independent directions of any positive length, however small.
        """

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Score and average information there, along (count, size, size) directions a matrix."""


@dataclass(frozen=True, eq=False)
class Solution:
    fixed: np.ndarray  # columns × traits, on top of the design's least squares fit
    fixed_covariance: np.ndarray  # columns × traits × traits
    contrast_covariance: np.ndarray  # likewise, of each column (rows) with Σ contrast·b (columns)
    effects: list[np.ndarray]  # by term: levels × effects
    pev: list[np.ndarray]  # by term: levels × effects × effects
    residuals: np.ndarray  # records × traits, meaningless where not observed
    tested: np.ndarray  # the design's tested columns, or as many as the engine can afford
    tested_covariance: np.ndarray  # those columns, twice, by trait
    # Records × traits × probed columns × traits: the w for which each estimate is w'y
    probed_weights: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Blup:
    """BLUP at given matrices."""

    solution: Solution
    loglik: float | None
    details: dict[str, Any]  # how it was computed, and the size of any approximation

    @property
    def converged(self) -> bool:
        return bool(self.details.get("cg_converged", True))


@dataclass(frozen=True, eq=False)
class Outcome:
    status: str  # converged, boundary, not_converged or given
    matrices: list[np.ndarray]  # for each of the design's components
    roots: list[np.ndarray]  # of the matrices as the equations had them
    ranks: list[int]
    loglik: float | None
    solution: Solution
    details: dict[str, Any]
    errors: list[np.ndarray] | None = None  # see sampling_errors
    uninformed: list[Element] = field(default_factory=list)
    zeros: list[np.ndarray] | None = None  # see zero_variances
    structure: Structure = field(default_factory=Structure)
