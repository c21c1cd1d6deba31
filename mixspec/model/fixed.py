"""The fixed effects' design matrix: 0/1 dummies and covariates, sparse, with labelled columns."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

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
    ) -> "FixedEffects":
        """With a term of covariates. Where they are aliased, the first is set to 0."""
        count, own = len(levels), {name: frozenset([Variable(name)])}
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
                terms | own if has else terms
                for terms, has in zip(self.terms, formulas, strict=True)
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


def _coding(formula: Formula, variables: Variables) -> dict[Interaction, list[set[Variable]]]:
    """Its terms in order, each with the classes of the earlier terms that have its covariates."""
    terms = [()] * formula.intercept + list(formula.fixed)
    parts = [({v for v in term if variables.is_class(v)}, term) for term in terms]
    parts.sort(key=lambda part: (len(part[1]) > len(part[0]), len(part[1])))
    return {
        term: [other for other, whole in parts[:k] if set(whole) - other == set(term) - classes]
        for k, (classes, term) in enumerate(parts)
    }


def fixed_effects(
    formulas: Sequence[Formula], variables: Variables, rows: np.ndarray, notes: list[str]
) -> FixedEffects:
    """The formulas share the columns of the terms that they have in common. A missing value, which
    only traits that do not need it have left in, counts as 0."""
    codings = [_coding(formula, variables) for formula in formulas]
    constant = [any(all(map(variables.is_class, term)) for term in coding) for coding in codings]
    blocks, tables = [sp.csr_array((len(rows), 0))], [_labels("", [], np.empty(0, int))]
    allowed = [np.empty((0, len(formulas)), bool)]
    centres: list[float] = []
    slopes: list[bool] = []
    summary = {}
    for term in dict.fromkeys(itertools.chain(*codings)):
        name, numeric = label(term) or INTERCEPT, [v for v in term if not variables.is_class(v)]
        factors = {v: variables.levels((v,), rows) for v in term if v not in numeric}
        cells = (
            cross(list(factors.values())) if factors else Labels(np.zeros(len(rows), int), _LONE)
        )
        names = cells.levels.to_pylist()
        free = np.column_stack([_free(cells, factors, coding.get(term)) for coding in codings])
        used = free.any(axis=1)
        column, count = np.where(used, np.cumsum(used) - 1, -1), int(used.sum())
        centred = not factors and all(
            has for has, c in zip(constant, codings, strict=True) if term in c
        )
        products = _products([variables.covariates(v, rows) for v in numeric], len(rows))
        for suffix, values in products.items():
            centre = _centre(values[~np.isnan(values)], name, centred) if numeric else 0.0
            codes = np.append(column, -1)[cells.codes]
            blocks.append(incidence(codes, count, np.nan_to_num(values - centre)))
            levels = [":".join(filter(None, (cell, suffix))) for cell in names]
            tables.append(_labels(name, levels, np.where(used, column + len(centres), -1)))
            allowed.append(free[used])
            centres += [centre] * count
            slopes += [bool(numeric) and not factors] * count
        if term:
            count, noun = len(names) * len(products), "slope" if numeric else "level"
            summary[name] = (
                "slope" if count == 1 and numeric else f"{count:,} {noun}{'s' * (count > 1)}"
            )
    return FixedEffects(
        sp.csr_array(sp.hstack(blocks, format="csr")),
        np.array(centres),
        np.array(slopes, bool),
        pd.concat(tables, ignore_index=True),
        summary,
        notes,
        all(constant),
        np.vstack(allowed),
        [{label(term) or INTERCEPT: _parts(term) for term in coding} for coding in codings],
    )


def _parts(term: Interaction) -> frozenset[Variable]:
    """C(a:b) has the parts of C(a):C(b)."""
    return frozenset(
        w for v in term for w in (v.arguments if v.name == "C" and v.arguments else (v,))
    )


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
            if any(set(factors) - {factor} <= other for other in earlier):
                free[cells.codes[(labels.codes == 0) & (cells.codes >= 0)]] = False
        free[:1] &= ~free.all()
    return free


def _products(covariates: list[dict[str, np.ndarray]], records: int) -> dict[str, np.ndarray]:
    return {
        ":".join(key for key, _ in chosen if key): np.prod(
            [np.ones(records), *(c for _, c in chosen)], 0
        )
        for chosen in itertools.product(*(columns.items() for columns in covariates))
    }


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
