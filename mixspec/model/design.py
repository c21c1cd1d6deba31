"""A mixed model as arrays alone: y = Xb + Σ Z u + e, with var(u) = K ⊗ G for each term."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mixspec.model.fixed import incidence
from mixspec.model.rank import LeastSquares
from mixspec.relationship.matrices import Additive, Independent, Relationship

# Pruning means a second analysis for the final BLUP, which only this many levels repay.
_FEWEST_PRUNED, _LEAST_SHARE = 5000, 0.05


class Effect(NamedTuple):
    """One row of a term's matrix: a trait, reached through one of the term's incidences."""

    trait: int
    incidence: int


@dataclass(frozen=True, eq=False)
class Term:
    relationship: Relationship
    incidences: tuple[sp.csr_array, ...]  # records × levels: a level column times a covariate
    effects: tuple[Effect, ...]

    def loadings(self, traits: int) -> np.ndarray:
        """For each incidence, the traits × effects matrix that says which effect enters where."""
        loadings = np.zeros((len(self.incidences), traits, len(self.effects)))
        for k, effect in enumerate(self.effects):
            loadings[effect.incidence, effect.trait, k] = 1
        return loadings

    def on_records(self, values: np.ndarray, traits: int) -> np.ndarray:
        """Z·u, as records × traits, for u of levels × effects."""
        parts = zip(self.incidences, self.loadings(traits), strict=True)
        return np.asarray(sum((z @ values) @ loading.T for z, loading in parts))

    def on_levels(self, values: np.ndarray) -> np.ndarray:
        """Z'·v, as levels × effects, for v of records × traits."""
        parts = zip(self.incidences, self.loadings(values.shape[1]), strict=True)
        return np.asarray(sum(z.T @ (values @ loading) for z, loading in parts))

    def kernel_times(self, v: np.ndarray, left: int = 0, right: int = 0) -> np.ndarray:
        """Z K Z'·v for v of records × columns, with these incidences on either side."""
        levels = np.ascontiguousarray(self.incidences[right].T @ v)
        self.relationship.multiply(levels)
        return np.asarray(self.incidences[left] @ levels)

    def predict(self, py: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """û = K Z'Py G, as levels × effects."""
        levels = self.on_levels(py) @ matrix
        self.relationship.multiply(levels)
        return np.asarray(levels)

    def needed_levels(self) -> np.ndarray:
        return self.relationship.needed_for(np.concatenate([z.indices for z in self.incidences]))

    def restrict(self, kept: np.ndarray) -> "Term":
        columns = np.flatnonzero(kept)
        incidences = tuple(z[:, columns] for z in self.incidences)
        return Term(self.relationship.restrict(kept), incidences, self.effects)


def plain_term(relationship: Relationship, z: sp.csr_array, traits: int) -> Term:
    """One effect a trait."""
    return Term(relationship, (z,), tuple(Effect(trait, 0) for trait in range(traits)))


@dataclass(frozen=True, eq=False)
class Design:
    y: np.ndarray  # records × traits, less their least squares fit, and 0 where not observed
    x: sp.csr_array  # records × fixed columns
    least_squares: tuple[LeastSquares, ...]  # by trait; traits with the same records share one
    terms: tuple[Term, ...]
    residual_class: np.ndarray  # by record; each class has its own residual matrix
    weight: np.ndarray  # by record, whose residual matrix it divides

    @property
    def traits(self) -> int:
        return int(self.y.shape[1])

    @cached_property
    def observed(self) -> np.ndarray:
        return np.column_stack([fit.observed for fit in self.least_squares])

    @cached_property
    def kept(self) -> np.ndarray:
        """Fixed columns × traits: whether the column is in that trait's model."""
        return np.column_stack([fit.kept for fit in self.least_squares])

    @cached_property
    def components(self) -> tuple[Term, ...]:
        """Everything that has a covariance matrix: the terms, then each residual class."""
        records = np.arange(len(self.y))
        residuals = (
            incidence(
                np.where(self.residual_class == k, records, -1), len(records), self.weight**-0.5
            )
            for k in range(self.residual_class.max() + 1)
        )
        return *self.terms, *(
            plain_term(Independent(len(records)), z, self.traits) for z in residuals
        )

    @cached_property
    def patterns(self) -> tuple[np.ndarray, np.ndarray]:
        """Each record's residual block, by missing pattern and class, and one record of each."""
        key = self.residual_class.astype(np.int64)
        for start in range(0, self.traits, 30):
            bits = self.observed[:, start : start + 30]
            key = (key << 30) + bits @ (1 << np.arange(bits.shape[1]))
            _, example, key = np.unique(key, return_index=True, return_inverse=True)
        return key, example

    @cached_property
    def observed_pairs(self) -> np.ndarray:
        """Residual blocks × traits × traits: whether the block has both traits."""
        observed = self.observed[self.patterns[1]]
        return np.asarray(observed[:, :, None] & observed[:, None, :])

    @property
    def genetic_term(self) -> int | None:
        """The first term on the pedigree."""
        kinds = [isinstance(term.relationship, Additive) for term in self.terms]
        return kinds.index(True) if any(kinds) else None

    def single_trait(self) -> "Design":
        """One trait of zeros on all records, for a design with one effect a trait in each term."""
        fit = next((fit for fit in self.least_squares if fit.observed.all()), None)
        fit = fit or LeastSquares(self.x, np.ones(len(self.y), bool), self.least_squares[0].last)
        terms = tuple(plain_term(term.relationship, term.incidences[0], 1) for term in self.terms)
        return replace(self, y=np.zeros((len(self.y), 1)), least_squares=(fit,), terms=terms)

    def pruned(self) -> "Design":
        """The same likelihood without the levels that no record needs, if they are many."""
        needed = [term.needed_levels() for term in self.terms]
        if all((~kept).sum() < max(_FEWEST_PRUNED, _LEAST_SHARE * len(kept)) for kept in needed):
            return self
        return replace(self, terms=tuple(map(Term.restrict, self.terms, needed)))


def make_design(
    y: np.ndarray,
    x: sp.csr_array,
    is_slope: np.ndarray,
    terms: tuple[Term, ...],
    residual_class: np.ndarray | None = None,
    weight: np.ndarray | None = None,
) -> tuple[Design, np.ndarray]:
    """From y with NaN where missing. Also returns the fixed effects that were taken off y.

    REML and BLUP do not change when Xb is subtracted, and a large mean then costs no digits.
    """
    fits: dict[bytes, LeastSquares] = {}
    by_trait, residuals, offset = [], np.nan_to_num(y), np.zeros((x.shape[1], y.shape[1]))
    for trait, observed in enumerate(~np.isnan(y.T)):
        key = observed.tobytes()
        fit = fits[key] = fits.get(key) or LeastSquares(x, observed, is_slope)
        by_trait.append(fit)
        for _ in range(2):  # the second round refines the first
            step = fit.coefficients(residuals[:, trait])
            offset[:, trait] += step
            residuals[:, trait] -= observed * (x @ step)
    residual_class = np.zeros(len(y), int) if residual_class is None else residual_class
    weight = np.ones(len(y)) if weight is None else weight
    return Design(residuals, x, tuple(by_trait), terms, residual_class, weight), offset
