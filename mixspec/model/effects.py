"""The random terms on the records: their levels, and the ways in which they reach a record."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from mixspec.covariances.operators import Independent, Relationship
from mixspec.io.cells.labels import index_of
from mixspec.model.design import Effect, Term
from mixspec.model.fixed import incidence
from mixspec.model.formula import RandomTerm, Variable
from mixspec.model.parents import StandIns, UnknownParents
from mixspec.model.variables import Variables, legendre


@dataclass(frozen=True)
class Polynomial:
    """One normalised Legendre polynomial."""

    covariate: Variable
    degree: int
    low: float
    high: float

    def at(self, values: np.ndarray) -> np.ndarray:
        return legendre(values, self.degree, self.low, self.high)[:, -1]


@dataclass(frozen=True)
class Path:
    """A level column, perhaps times a polynomial: one incidence of a term."""

    term: RandomTerm  # without its curve
    polynomial: Polynomial | None = None

    @property
    def role(self) -> str:
        return "maternal" if self.term.kind == "maternal" else ""

    @property
    def label(self) -> str:
        """The `effect` of results."""
        return ":".join(
            filter(None, (self.role, str(self.polynomial.degree) if self.polynomial else ""))
        )


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """All that shares one covariance matrix. The lists run over its paths."""

    levels: pa.Array
    relationship: Relationship
    paths: list[Path]
    formulas: list[list[int]]
    codes: list[np.ndarray]  # each record's level, or -1
    incidences: list[sp.csr_array]
    stand_ins: StandIns  # for unknown parents; they are not among the levels
    stand_in_incidences: list[sp.csr_array]

    @property
    def kind(self) -> str:
        return "animal" if self.paths[0].role else self.paths[0].term.kind

    @property
    def recorded(self) -> np.ndarray:
        """Which levels the first path reaches."""
        return np.bincount(self.codes[0] + 1, minlength=len(self.levels) + 1)[1:] > 0

    def term(self, formula_of: list[int], is_genetic: bool) -> Term:
        effects = (
            Effect(trait, k)
            for k, formulas in enumerate(self.formulas)
            for trait, formula in enumerate(formula_of)
            if formula in formulas
        )
        incidences = self.incidences
        if len(self.stand_ins):
            halves = zip(self.stand_in_incidences, self.incidences, strict=True)
            incidences = [sp.csr_array(sp.hstack(pair, format="csr")) for pair in halves]
        return Term(self._with_stand_ins, tuple(incidences), tuple(effects), is_genetic)

    @cached_property
    def _with_stand_ins(self) -> Relationship:
        return self.stand_ins.added_to(self.relationship)


def random_effects(
    members: list[tuple[int, RandomTerm]],
    related: tuple[pa.Array, Relationship] | None,
    variables: Variables,
    rows: np.ndarray,
    unknown_parents: UnknownParents,
) -> RandomEffects:
    """`related` holds the levels and their relationship, unless they are independent."""
    formulas: dict[Path, list[int]] = {}
    for formula, term in sorted(members, key=lambda member: member[1].kind == "maternal"):
        term = term if term.is_genetic else replace(term, variables=members[0][1].variables)
        polynomials: list[Polynomial | None] = [None]
        if curve := term.curve:
            limits = variables.limits(curve, rows)
            polynomials = [
                Polynomial(curve.arguments[0], k, *limits) for k in range(int(curve.numbers[0]) + 1)
            ]
        for polynomial in polynomials:
            formulas.setdefault(Path(replace(term, curve=None), polynomial), []).append(formula)

    labels = {
        ids: variables.levels(ids, rows)
        for ids in dict.fromkeys(p.term.variables for p in formulas)
    }
    if related:
        levels, relationship = related
        codes = {
            ids: np.append(index_of(own.levels, levels), -1)[own.codes]
            for ids, own in labels.items()
        }
    else:
        ((ids, own),) = labels.items()
        levels, relationship, codes = own.levels, Independent(len(own.levels)), {ids: own.codes}
    stand_ins = unknown_parents.stand_ins([path.term for path in formulas], relationship)
    incidences, stand_in_incidences = [], []
    for path in formulas:
        curved = path.polynomial
        values = (
            np.nan_to_num(curved.at(variables.covariate(curved.covariate, rows)))
            if curved
            else None
        )
        incidences.append(incidence(codes[path.term.variables], len(levels), values))
        stand_in_codes = stand_ins.codes[path.term.variables]
        stand_in_incidences.append(incidence(stand_in_codes, len(stand_ins), values))
    by_path = [codes[path.term.variables] for path in formulas]
    return RandomEffects(
        levels,
        relationship,
        list(formulas),
        list(formulas.values()),
        by_path,
        incidences,
        stand_ins,
        stand_in_incidences,
    )
