"""The fixed effects' design matrix: 0/1 dummies and covariates, sparse, with labelled columns."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mixspec.errors import InputError
from mixspec.io.labels import Labels, cross
from mixspec.model.formula import Formula, Variable, label
from mixspec.model.variables import Variables

_LIKELY_CLASS = re.compile("herd|farm|parity|lact|sex|breed|season|month|hys|htd|group|block", re.I)
_LARGEST_OFFSET = 1e4  # mean over standard deviation, for a covariate that cannot be centred


@dataclass(frozen=True, eq=False)
class FixedEffects:
    x: sp.csr_array  # records × columns, with `centre` taken off each
    centre: np.ndarray
    is_slope: np.ndarray  # the column is a covariate over all records
    labels: pd.DataFrame  # term, level, and column: -1 for a reference level
    summary: dict[str, str]  # for each term, whether it is a slope or how many levels it has
    hints: list[str]
    has_constant: bool


def incidence(codes: np.ndarray, levels: int, values: np.ndarray | None = None) -> sp.csr_array:
    """Records × levels, with an empty row where the code is -1."""
    known = codes >= 0
    data = np.ones(known.sum()) if values is None else values[known]
    indptr = np.concatenate([[0], np.cumsum(known)])
    return sp.csr_array((data, codes[known], indptr), shape=(len(codes), levels))


def fixed_effects(formula: Formula, variables: Variables, rows: np.ndarray) -> FixedEffects:
    terms = [()] * formula.intercept + list(formula.fixed)
    parts = [({v for v in term if variables.is_class(v)}, term) for term in terms]
    parts.sort(key=lambda part: (len(part[1]) > len(part[0]), len(part[1])))
    has_constant = any(len(classes) == len(term) for classes, term in parts)

    blocks, tables = [sp.csr_array((len(rows), 0))], [_labels("", [], np.empty(0, int))]
    centres: list[float] = []
    slopes: list[bool] = []
    summary, hints = {}, []
    for k, (classes, term) in enumerate(parts):
        name, numeric = label(term) or "(Intercept)", set(term) - classes
        earlier = [other for other, whole in parts[:k] if set(whole) - other == numeric]
        factors = {v: variables.levels((v,), rows) for v in term if v in classes}
        cells, names, free = _cells(factors, earlier, len(rows))
        products = _products(
            [variables.covariates(v, rows) for v in term if v in numeric], len(rows)
        )
        for suffix, values in products.items():
            centre = _centre(values, name, has_constant and not classes) if numeric else 0.0
            column = np.where(free, np.cumsum(free) - 1, -1)
            blocks.append(incidence(column[cells], int(free.sum()), values - centre))
            levels = [":".join(filter(None, (cell, suffix))) for cell in names]
            tables.append(_labels(name, levels, np.where(free, column + len(centres), -1)))
            centres += [centre] * int(free.sum())
            slopes += [bool(numeric) and not classes] * int(free.sum())
        count = len(names) * len(products)
        if term:
            noun = "slope" if numeric else "level"
            summary[name] = (
                "slope" if count == 1 and numeric else f"{count:,} {noun}{'s' * (count > 1)}"
            )
        hints += [hint for v in term if v in numeric and (hint := _slip(v, variables, rows))]
    return FixedEffects(
        sp.csr_array(sp.hstack(blocks, format="csr")),
        np.array(centres),
        np.array(slopes, bool),
        pd.concat(tables, ignore_index=True),
        summary,
        list(dict.fromkeys(hints)),
        has_constant,
    )


def _labels(term: str, levels: list[str], columns: np.ndarray) -> pd.DataFrame:
    names = pd.Series(levels, dtype="str")
    return pd.DataFrame({"term": term, "level": names.mask(names == ""), "column": columns})


def _cells(
    factors: dict[Variable, Labels], earlier: list[set[Variable]], records: int
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each record's cell, the cells' names, and which of them get a column.

    As in R, a factor loses its first level where the rest of its term is already in the model.
    """
    if not factors:
        return np.zeros(records, int), [""], np.ones(1, bool)
    cells = cross(list(factors.values()))
    free = np.ones(len(cells.levels), bool)
    for factor, labels in factors.items():
        if any(set(factors) - {factor} <= other for other in earlier):
            free[cells.codes[labels.codes == 0]] = False
    if earlier and free.all():
        free[0] = False
    return cells.codes, cells.levels.to_pylist(), free


def _products(covariates: list[dict[str, np.ndarray]], records: int) -> dict[str, np.ndarray]:
    return {
        ":".join(key for key, _ in chosen if key): np.prod(
            [np.ones(records), *(c for _, c in chosen)], 0
        )
        for chosen in itertools.product(*(columns.items() for columns in covariates))
    }


def _centre(values: np.ndarray, name: str, allowed: bool) -> float:
    """What to subtract, so that a large mean does not make a covariate look like the intercept."""
    centre = float(np.median(values))
    if not allowed and 0 < _LARGEST_OFFSET * (values - centre).std() < abs(centre):
        raise InputError(
            f"The covariate of {name} varies too little about its mean of {centre:g} to be fitted "
            "in this term. Subtract a constant from its column."
        )
    return centre if allowed else 0.0


def _slip(variable: Variable, variables: Variables, rows: np.ndarray) -> str:
    if variable.arguments:
        return ""
    distinct = np.unique(variables.covariate(variable, rows))
    likely = len(distinct) <= 12 or _LIKELY_CLASS.search(variable.name)
    if len(distinct) <= 2 or not likely or (distinct != distinct.round()).any():
        return ""
    return (
        f"{variable} is fitted as a slope, but holds {len(distinct):,} whole numbers. "
        f"If they are classes, write C({variable})."
    )
