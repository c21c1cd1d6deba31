"""The random terms on the records: their levels, and the ways in which they reach a record."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from mixspec.covariances.independent import Independent
from mixspec.covariances.protocol import Relationship
from mixspec.io.cells.labels import Labels, index_of
from mixspec.model.design import Effect, Term
from mixspec.model.fixed import incidence
from mixspec.model.formula import Interaction, RandomTerm, Variable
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
        if self.polynomial is None:
            return self.role
        degree = str(self.polynomial.degree)
        return f"{self.role}:{degree}" if self.role else degree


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
    formulas = _formulas_by_path(members, variables, rows)
    paths = list(formulas)
    columns = dict.fromkeys(path.term.variables for path in paths)
    labels = {ids: variables.levels(ids, rows) for ids in columns}
    codes: dict[Interaction, np.ndarray]
    if related:
        levels, relationship = related
        codes = {ids: _codes_among(labels[ids], levels) for ids in columns}
    else:
        (ids,) = columns
        levels = labels[ids].levels
        relationship = Independent(len(levels))
        codes = {ids: labels[ids].codes}
    stand_ins = unknown_parents.stand_ins([path.term for path in paths], relationship)

    incidences = []
    stand_in_incidences = []
    for path in paths:
        values = None
        if path.polynomial:
            covariate = variables.covariate(path.polynomial.covariate, rows)
            values = np.nan_to_num(path.polynomial.at(covariate))
        ids = path.term.variables
        incidences.append(incidence(codes[ids], len(levels), values))
        stand_in_incidences.append(incidence(stand_ins.codes[ids], len(stand_ins), values))
    return RandomEffects(
        levels=levels,
        relationship=relationship,
        paths=paths,
        formulas=list(formulas.values()),
        codes=[codes[path.term.variables] for path in paths],
        incidences=incidences,
        stand_ins=stand_ins,
        stand_in_incidences=stand_in_incidences,
    )


def _formulas_by_path(
    members: list[tuple[int, RandomTerm]], variables: Variables, rows: np.ndarray
) -> dict[Path, list[int]]:
    """Each path, with the formulas that have it. Direct effects come before maternal ones."""
    formulas: dict[Path, list[int]] = {}
    _, first_term = members[0]
    for formula, term in sorted(members, key=lambda member: member[1].kind == "maternal"):
        if not term.is_genetic:  # a:b in one formula is b:a in another
            term = replace(term, variables=first_term.variables)
        polynomials: list[Polynomial | None] = [None]
        if term.curve:
            covariate = term.curve.arguments[0]
            degree = int(term.curve.numbers[0])
            low, high = variables.limits(term.curve, rows)
            polynomials = [Polynomial(covariate, k, low, high) for k in range(degree + 1)]
        for polynomial in polynomials:
            path = Path(replace(term, curve=None), polynomial)
            formulas.setdefault(path, []).append(formula)
    return formulas


def _codes_among(labels: Labels, levels: pa.Array) -> np.ndarray:
    """Each record's place among these levels, or -1."""
    places = np.append(index_of(labels.levels, levels), -1)
    return np.asarray(places[labels.codes])
