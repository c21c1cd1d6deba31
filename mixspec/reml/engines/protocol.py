"""What the outer iteration needs from an engine, and what an engine returns."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from mixspec.model.design import Design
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
    tested_covariance: np.ndarray | None = None  # of the design's tested columns, twice, by trait
    # Records × traits × probed columns × traits: the w for which each estimate is w'y
    probed_weights: np.ndarray | None = None


def iterative_solution(
    design: Design,
    fixed: np.ndarray,
    effects: list[np.ndarray],
    genetic_pev: np.ndarray | None,
    residuals: np.ndarray,
) -> Solution:
    """Without an inverse, the genetic term alone has a PEV. The other variances are NaN."""

    def unknown(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.nan, (*values.shape, values.shape[1]))

    pev = [unknown(values) for values in effects]
    if design.genetic_term is not None and genetic_pev is not None:
        pev[design.genetic_term] = genetic_pev
    return Solution(fixed, unknown(fixed), unknown(fixed), effects, pev, residuals)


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
