"""A mixed model as arrays alone: y = Xb + Σ Z u + e, with var(u) = K ⊗ G for each term."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.operators import Additive, Independent, Relationship
from mixspec.model.fixed import incidence
from mixspec.model.rank import LeastSquares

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
    is_genetic: bool = False  # its levels get breeding values

    def is_plain(self, traits: int) -> bool:
        """One effect a trait, through one level on every record."""
        one_each = self.effects == tuple(Effect(trait, 0) for trait in range(traits))
        return one_each and self.by_record(0)[1] is None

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

    def by_record(self, k: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Incidence k as each record's level and covariate; None if all are 1, 0 for no level."""
        z = self.incidences[k]
        if z.nnz == z.shape[0]:
            return z.indices, None if (z.data == 1).all() else z.data
        codes, values, has = (
            np.zeros(z.shape[0], z.indices.dtype),
            np.zeros(z.shape[0]),
            np.diff(z.indptr) > 0,
        )
        codes[has], values[has] = z.indices, z.data
        return codes, values

    @cached_property
    def records_by_level(self) -> np.ndarray:
        """Through the first incidence."""
        return np.bincount(self.incidences[0].indices, minlength=self.relationship.size)

    def needed_levels(self) -> np.ndarray:
        return self.relationship.needed_for(np.concatenate([z.indices for z in self.incidences]))

    def restrict(self, kept: np.ndarray) -> "Term":
        columns = np.flatnonzero(kept)
        incidences = tuple(z[:, columns] for z in self.incidences)
        return replace(self, relationship=self.relationship.restrict(kept), incidences=incidences)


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
    tested: np.ndarray  # fixed columns whose joint covariance is wanted
    # Those of them whose estimates are also wanted as weights on the records
    probed: np.ndarray = field(default_factory=lambda: np.empty(0, int))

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
        return next((k for k, term in enumerate(self.terms) if term.is_genetic), None)

    @cached_property
    def is_plain(self) -> bool:
        """V = Σ G_k ⊗ K_k, on the pedigree or on independent levels."""
        return not self.residual_class.any() and all(
            term.is_plain(self.traits) and isinstance(term.relationship, Additive | Independent)
            for term in self.terms
        )

    @property
    def shares_fixed(self) -> bool:
        return len({fit.allowed.tobytes() for fit in self.least_squares}) == 1

    @property
    def is_balanced(self) -> bool:
        """Every trait has all records, and the same fixed effects."""
        return self.shares_fixed and bool(self.observed.all())

    def single_trait(self) -> "Design":
        """For a plain design: one trait of zeros on all records, with the fixed columns that all
        traits have."""
        common = np.logical_and.reduce([fit.allowed for fit in self.least_squares])
        whole = (f for f in self.least_squares if f.observed.all() and (f.allowed == common).all())
        fit = next(whole, None) or LeastSquares(
            self.x, np.ones(len(self.y), bool), self.least_squares[0].last, common
        )
        terms = tuple(replace(term, effects=(Effect(0, 0),)) for term in self.terms)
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
    allowed: np.ndarray | None = None,
    tested: np.ndarray | None = None,
) -> tuple[Design, np.ndarray]:
    """From y with NaN where missing. Also returns the fixed effects that were taken off y.

    `allowed`, of columns × traits, marks each trait's fixed effects. REML and BLUP do not change
    when Xb is subtracted, and a large mean then costs no digits.
    """
    fits: dict[bytes, LeastSquares] = {}
    by_trait, residuals, offset = [], np.nan_to_num(y), np.zeros((x.shape[1], y.shape[1]))
    allowed = np.ones(offset.shape, bool) if allowed is None else allowed
    for trait, (observed, own) in enumerate(zip(~np.isnan(y.T), allowed.T, strict=True)):
        key = observed.tobytes() + own.tobytes()
        fit = fits[key] = fits.get(key) or LeastSquares(x, observed, is_slope, own)
        by_trait.append(fit)
        for _ in range(2):  # the second round refines the first
            step = fit.coefficients(residuals[:, trait])
            offset[:, trait] += step
            residuals[:, trait] -= observed * (x @ step)
    residual_class = np.zeros(len(y), int) if residual_class is None else residual_class
    weight = np.ones(len(y)) if weight is None else weight
    tested = np.empty(0, int) if tested is None else tested
    return Design(residuals, x, tuple(by_trait), terms, residual_class, weight, tested), offset
