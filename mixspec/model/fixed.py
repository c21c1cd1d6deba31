"""The fixed effects' design matrix: 0/1 dummies and covariates, sparse, with labelled columns."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from mixspec.errors import InputError
from mixspec.io.cells.labels import Labels, cross
from mixspec.model.formula import Formula, Interaction, Variable, label
from mixspec.model.variables import Variables

INTERCEPT = "(Intercept)"
_LONE = pa.array([""], pa.large_string())
_LARGEST_OFFSET = 1e4  # mean over standard deviation, for a covariate that cannot be centred


@dataclass(frozen=True, eq=False)
class FixedEffects:
    x: sp.csr_array  # records × columns, with `centre` taken off each
    centre: np.ndarray
    is_slope: np.ndarray  # the column is a covariate, which gives way where it is aliased
    labels: pd.DataFrame  # term, level, and column: -1 for a reference level
    summary: dict[str, str]  # for each term, whether it is a slope or how many levels it has
    hints: list[str]  # what the user should know about the terms and their records
    has_constant: bool  # in every formula
    allowed: np.ndarray  # columns × formulas
    terms: list[dict[str, frozenset[Variable]]]  # by formula: each term's variables, by its name

    def with_columns(
        self, name: str, levels: list[str], x: sp.csr_array, formulas: np.ndarray
    ) -> FixedEffects:
        """With a term of covariates. Where they are aliased, the first is set to 0."""
        count = len(levels)
        added = {name: frozenset([Variable(name)])}
        labels = _labels(name, levels, len(self.centre) + np.arange(count)[::-1])
        return replace(
            self,
            x=sp.csr_array(sp.hstack([self.x, x[:, ::-1].sorted_indices()], format="csr")),
            centre=np.append(self.centre, np.zeros(count)),
            is_slope=np.append(self.is_slope, np.ones(count, bool)),
            labels=pd.concat([self.labels, labels], ignore_index=True),
            summary=self.summary | {name: f"{count:,} levels"},
            allowed=np.vstack([self.allowed, np.tile(formulas, (count, 1))]),
            terms=[
                terms | added if has_it else terms
                for terms, has_it in zip(self.terms, formulas, strict=True)
            ],
        )

    def columns_of(self, names: Collection[str]) -> np.ndarray:
        columns = self.labels["column"].to_numpy()
        return np.asarray(columns[self.labels["term"].isin(names).to_numpy() & (columns >= 0)])


def incidence(codes: np.ndarray, levels: int, values: np.ndarray | None = None) -> sp.csr_array:
    """Records × levels, with an empty row where the code is -1."""
    known = codes >= 0
    data = np.ones(known.sum()) if values is None else values[known]
    indptr = np.concatenate([[0], np.cumsum(known)])
    return sp.csr_array((data, codes[known], indptr), shape=(len(codes), levels))


# A formula's terms in order, each with the classes of the earlier terms that have its covariates.
_Coding = dict[Interaction, list[set[Variable]]]


class _Columns(NamedTuple):
    """The columns of one term, or of one of its slopes if it has several."""

    x: sp.csr_array
    centre: float
    is_slope: bool
    levels: list[str]
    places: np.ndarray  # of each level among these columns; -1 for a reference level
    allowed: np.ndarray  # columns × formulas


def _coding(formula: Formula, variables: Variables) -> _Coding:
    terms: list[Interaction] = [()] if formula.intercept else []
    terms += formula.fixed
    classes = {term: set(filter(variables.is_class, term)) for term in terms}
    covariates = {term: set(term) - classes[term] for term in terms}
    terms.sort(key=lambda term: (bool(covariates[term]), len(term)))
    coding = {}
    for k, term in enumerate(terms):
        alike = [earlier for earlier in terms[:k] if covariates[earlier] == covariates[term]]
        coding[term] = [classes[earlier] for earlier in alike]
    return coding


def _has_constant(coding: _Coding, variables: Variables) -> bool:
    """An intercept gives one, and so does any term of classes alone."""
    return any(all(map(variables.is_class, term)) for term in coding)


def fixed_effects(
    formulas: Sequence[Formula], variables: Variables, rows: np.ndarray, notes: list[str]
) -> FixedEffects:
    """The formulas share the columns of the terms that they have in common. A missing value, which
    only traits that do not need it have left in, counts as 0."""
    codings = [_coding(formula, variables) for formula in formulas]
    blocks = [sp.csr_array((len(rows), 0))]
    tables = [_labels("", [], np.empty(0, int))]
    allowed = [np.empty((0, len(formulas)), bool)]
    centres: list[float] = []
    slopes: list[bool] = []
    summary = {}
    for term in dict.fromkeys(itertools.chain(*codings)):
        name = _name(term)
        level_count = 0
        for columns in _term_columns(term, codings, variables, rows):
            places = np.where(columns.places < 0, -1, columns.places + len(centres))
            blocks.append(columns.x)
            tables.append(_labels(name, columns.levels, places))
            allowed.append(columns.allowed)
            centres += [columns.centre] * columns.x.shape[1]
            slopes += [columns.is_slope] * columns.x.shape[1]
            level_count += len(columns.levels)
        if term:
            summary[name] = _size_in_words(level_count, all(map(variables.is_class, term)))
    return FixedEffects(
        x=sp.csr_array(sp.hstack(blocks, format="csr")),
        centre=np.array(centres),
        is_slope=np.array(slopes, bool),
        labels=pd.concat(tables, ignore_index=True),
        summary=summary,
        hints=notes,
        has_constant=all(_has_constant(coding, variables) for coding in codings),
        allowed=np.vstack(allowed),
        terms=[_variables_by_term(coding) for coding in codings],
    )


def _term_columns(
    term: Interaction, codings: list[_Coding], variables: Variables, rows: np.ndarray
) -> Iterator[_Columns]:
    """The cells of the term's classes, times each product of its covariates."""
    covariates = [variable for variable in term if not variables.is_class(variable)]
    factors = {
        variable: variables.levels((variable,), rows)
        for variable in term
        if variable not in covariates
    }
    cells = cross(list(factors.values())) if factors else Labels(np.zeros(len(rows), int), _LONE)
    free = np.column_stack([_free(cells, factors, coding.get(term)) for coding in codings])
    used = free.any(axis=1)
    places = np.where(used, np.cumsum(used) - 1, -1)
    codes = np.append(places, -1)[cells.codes]
    with_constant = [_has_constant(coding, variables) for coding in codings if term in coding]
    may_be_centred = not factors and all(with_constant)
    cell_names = cells.levels.to_pylist()
    factors_of_products = [variables.covariates(variable, rows) for variable in covariates]
    for suffix, values in _products(factors_of_products, len(rows)).items():
        centre = 0.0
        if covariates:
            centre = _centre(values[~np.isnan(values)], _name(term), may_be_centred)
        levels = cell_names
        if suffix:
            levels = [f"{cell}:{suffix}" if cell else suffix for cell in cell_names]
        yield _Columns(
            x=incidence(codes, int(used.sum()), np.nan_to_num(values - centre)),
            centre=centre,
            is_slope=bool(covariates) and not factors,
            levels=levels,
            places=places,
            allowed=free[used],
        )


def _name(term: Interaction) -> str:
    return label(term) if term else INTERCEPT


def _size_in_words(count: int, is_class: bool) -> str:
    if count > 1:
        return f"{count:,} levels" if is_class else f"{count:,} slopes"
    return f"{count} level" if is_class else "slope"


def _variables_by_term(coding: _Coding) -> dict[str, frozenset[Variable]]:
    """C(a:b) has the variables of C(a):C(b)."""
    by_term = {}
    for term in coding:
        plain: list[Variable] = []
        for variable in term:
            if variable.name == "C" and variable.arguments:
                plain += variable.arguments
            else:
                plain.append(variable)
        by_term[_name(term)] = frozenset(plain)
    return by_term


def _labels(term: str, levels: list[str], columns: np.ndarray) -> pd.DataFrame:
    names = pd.Series(levels, dtype="str")
    return pd.DataFrame({"term": term, "level": names.mask(names == ""), "column": columns})


def _free(
    cells: Labels, factors: dict[Variable, Labels], earlier: list[set[Variable]] | None
) -> np.ndarray:
    """Which cells get a column; none, in a formula without the term.

    As in R, a factor loses its first level where the rest of its term is already in the model.
    """
    free = np.full(len(cells.levels), earlier is not None)
    if factors and earlier:
        for factor, labels in factors.items():
            if any(set(factors) - {factor} <= classes for classes in earlier):
                free[cells.codes[(labels.codes == 0) & (cells.codes >= 0)]] = False
        if free.all():
            free[:1] = False
    return free


def _products(covariates: list[dict[str, np.ndarray]], records: int) -> dict[str, np.ndarray]:
    """By label: each product of one column of every covariate."""
    products = {}
    for chosen in itertools.product(*(columns.items() for columns in covariates)):
        name = ":".join(key for key, _ in chosen if key)
        product = np.ones(records)
        for _, values in chosen:
            product *= values
        products[name] = product
    return products


def _centre(values: np.ndarray, name: str, allowed: bool) -> float:
    """What to subtract, so that a large mean does not make a covariate look like the intercept."""
    if not len(values):
        return 0.0
    centre = float(np.median(values))
    if not allowed and 0 < _LARGEST_OFFSET * (values - centre).std() < abs(centre):
        raise InputError(
            f"The covariate of {name} varies too little about its mean of {centre:g} to be fitted "
            "in this term. Subtract a constant from its column."
        )
    return centre if allowed else 0.0
