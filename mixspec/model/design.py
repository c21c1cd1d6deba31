"""A mixed model as arrays alone: y = Xb + Σ Z u + e, with var(u) = K ⊗ G for each term."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.independent import Independent
from mixspec.covariances.protocol import Relationship
from mixspec.model.fixed import incidence
from mixspec.model.rank import LeastSquares
from mixspec.model.term_operator import Effect, TermOperator, by_record

# Pruning means a second analysis for the final BLUP, which only this many levels repay.
_FEWEST_PRUNED = 5000
_LEAST_PRUNED_SHARE = 0.05
_ENTRIES_A_VALUE = 20
_TRAITS_A_KEY = 30  # whose missing pattern fits in an integer beside a number for each record


@dataclass(frozen=True, eq=False)
class Term:
    """A random term: the covariance K of its levels, and how its effects reach the records."""

    relationship: Relationship
    incidences: tuple[sp.csr_array, ...]  # records × levels: a level column times a covariate
    effects: tuple[Effect, ...]
    is_genetic: bool = False  # its levels get breeding values

    @cached_property
    def operator(self) -> TermOperator:
        """Z·u and Z'·v."""
        return TermOperator(self.incidences, self.effects)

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

    def on_average_record(self, matrix: np.ndarray, traits: int) -> np.ndarray:
        """Roughly what the term's matrix adds to the traits' covariance on a record."""
        loadings = self.loadings(traits)
        by_incidence = loadings @ matrix @ loadings.mT
        return np.tensordot(self._mean_squares, by_incidence, 1)

    @cached_property
    def _mean_squares(self) -> np.ndarray:
        return np.array([z.data @ z.data / z.shape[0] for z in self.incidences])

    def kernel_times(self, v: np.ndarray, left: int = 0, right: int = 0) -> np.ndarray:
        """Z K Z'·v for v of records × columns, with these incidences on either side."""
        levels = self.operator.incidences[right].on_levels(v)
        self.relationship.multiply(levels)
        return self.operator.incidences[left].on_records(levels)

    def predict(self, py: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """û = K Z'Py G, as levels × effects."""
        levels = self.operator.on_levels(py) @ matrix
        self.relationship.multiply(levels)
        return np.asarray(levels)

    def by_record(self, k: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Incidence k as each record's level and covariate; None if all are 1, 0 for no level."""
        return by_record(self.incidences[k])

    @cached_property
    def records_by_level(self) -> np.ndarray:
        """Through the first incidence."""
        return np.bincount(self.incidences[0].indices, minlength=self.relationship.size)

    def needed_levels(self) -> np.ndarray:
        return self.relationship.needed_for(np.concatenate([z.indices for z in self.incidences]))

    def restrict(self, kept: np.ndarray) -> Term:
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
        residuals = []
        for k in range(self.residual_class.max() + 1):
            codes = np.where(self.residual_class == k, records, -1)
            z = incidence(codes, len(records), self.weight**-0.5)
            residuals.append(plain_term(Independent(len(records)), z, self.traits))
        return *self.terms, *residuals

    @cached_property
    def patterns(self) -> tuple[np.ndarray, np.ndarray]:
        """Each record's residual block, by missing pattern and class, and one record of each."""
        key = self.residual_class.astype(np.int64)
        for start in range(0, self.traits, _TRAITS_A_KEY):
            bits = self.observed[:, start : start + _TRAITS_A_KEY]
            key = (key << _TRAITS_A_KEY) + bits @ (1 << np.arange(bits.shape[1]))
            _, example, key = np.unique(key, return_index=True, return_inverse=True)
        return key, example

    @cached_property
    def observed_pairs(self) -> np.ndarray:
        """Residual blocks × traits × traits: whether the block has both traits."""
        observed = self.observed[self.patterns[1]]
        return np.asarray(observed[:, :, None] & observed[:, None, :])

    @property
    def genetic(self) -> Term:
        """The term whose levels get breeding values, for a design that has one."""
        return next(term for term in self.terms if term.is_genetic)

    @property
    def genetic_term(self) -> int | None:
        return next((k for k, term in enumerate(self.terms) if term.is_genetic), None)

    @cached_property
    def is_plain(self) -> bool:
        """V = Σ G_k ⊗ K_k, where each K_k is local, as a pedigree's and the identity are."""
        if self.residual_class.any():
            return False
        return all(term.is_plain(self.traits) and term.relationship.is_local for term in self.terms)

    @property
    def has_inverses(self) -> bool:
        """Whether every term has the sparse K⁻¹ that Henderson's equations need."""
        return all(term.relationship.has_inverse for term in self.terms)

    @property
    def given_entries(self) -> int:
        """Those of K⁻¹ ⊗ I in the terms that are not local, all of which an iteration reads."""
        given = [term for term in self.terms if not term.relationship.is_local]
        return sum(term.relationship.inverse.nnz * len(term.effects) for term in given)

    @property
    def workload(self) -> int:
        """The work of one iteration on the equations, as a count of values that takes as long."""
        return self.y.size + self.given_entries // _ENTRIES_A_VALUE

    @property
    def shares_fixed(self) -> bool:
        return len({fit.allowed.tobytes() for fit in self.least_squares}) == 1

    @property
    def is_balanced(self) -> bool:
        """Every trait has all records, and the same fixed effects."""
        return self.shares_fixed and bool(self.observed.all())

    def single_trait(self) -> Design:
        """Of a plain design: one trait of zeros on all records, with the shared fixed columns."""
        y = np.zeros((len(self.y), 1))
        terms = tuple(replace(term, effects=(Effect(0, 0),)) for term in self.terms)
        return replace(self, y=y, least_squares=(self._shared_least_squares(),), terms=terms)

    def _shared_least_squares(self) -> LeastSquares:
        shared = np.logical_and.reduce([fit.allowed for fit in self.least_squares])
        for fit in self.least_squares:
            if fit.observed.all() and (fit.allowed == shared).all():
                return fit
        every_record = np.ones(len(self.y), bool)
        return LeastSquares(self.x, every_record, self.least_squares[0].last, shared)

    def pruned(self) -> Design:
        """The same likelihood without the levels that no record needs, if they are many."""
        needed = [term.needed_levels() for term in self.terms]
        if not any(_is_worth_pruning(kept) for kept in needed):
            return self
        terms = tuple(term.restrict(kept) for term, kept in zip(self.terms, needed, strict=True))
        return replace(self, terms=terms)


def _is_worth_pruning(kept: np.ndarray) -> bool:
    return bool((~kept).sum() >= max(_FEWEST_PRUNED, _LEAST_PRUNED_SHARE * len(kept)))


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
    offset = np.zeros((x.shape[1], y.shape[1]))
    if allowed is None:
        allowed = np.ones(offset.shape, bool)
    fits = _least_squares_by_trait(x, ~np.isnan(y.T), is_slope, allowed.T)
    residuals = np.nan_to_num(y)
    for trait, fit in enumerate(fits):
        for _ in range(2):  # the second round refines the first
            step = fit.coefficients(residuals[:, trait])
            offset[:, trait] += step
            residuals[:, trait] -= fit.observed * (x @ step)

    if residual_class is None:
        residual_class = np.zeros(len(y), int)
    if weight is None:
        weight = np.ones(len(y))
    if tested is None:
        tested = np.empty(0, int)
    return Design(residuals, x, fits, terms, residual_class, weight, tested), offset


def _least_squares_by_trait(
    x: sp.csr_array, observed: np.ndarray, is_slope: np.ndarray, allowed: np.ndarray
) -> tuple[LeastSquares, ...]:
    """The masks have a row for each trait. Traits with equal rows share one fit."""
    distinct: dict[bytes, LeastSquares] = {}
    fits = []
    for records, columns in zip(observed, allowed, strict=True):
        key = records.tobytes() + columns.tobytes()
        if key not in distinct:
            distinct[key] = LeastSquares(x, records, is_slope, columns)
        fits.append(distinct[key])
    return tuple(fits)
