"""Variance components and the ratios made from them, with delta-method standard errors."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mixspec.evaluation.estimates import Estimates

COMPONENT_COLUMNS = ["term", "trait1", "trait2", "effect1", "effect2", "class", "estimate", "se"]
PARAMETER_COLUMNS = ["parameter", "term", "trait1", "trait2", "estimate", "se"]
_AT_LIMIT = 1e-5  # a ratio this near 0 or 1, or correlation near ±1, on a boundary has no SE


def _element(
    estimates: Estimates, terms: Iterable[str], i: int, j: int
) -> tuple[float, np.ndarray]:
    """The sum of one element over these terms, and its sampling errors."""
    parts = [(estimates.matrices[term][i, j], estimates.errors[term][:, i, j]) for term in terms]
    return sum(value for value, _ in parts), np.sum([errors for _, errors in parts], axis=0)


def _standard_error(errors: np.ndarray, held: bool) -> float:
    return np.nan if held else float(np.linalg.norm(errors))


def _is_zero(estimates: Estimates, term: str, trait: int) -> bool:
    """On the boundary, where no standard error applies."""
    share = (
        estimates.matrices[term][trait, trait]
        / _element(estimates, estimates.matrices, trait, trait)[0]
    )
    return bool(share < _AT_LIMIT and estimates.outcome.status == "boundary")


def _table(rows: list[tuple[object, ...]], columns: list[str]) -> pd.DataFrame:
    types = dict.fromkeys(columns[:-2], "str") | dict.fromkeys(columns[-2:], "float64")
    return pd.DataFrame(rows, columns=columns).astype(types)


def components_table(estimates: Estimates) -> pd.DataFrame:
    rows: list[tuple[object, ...]] = []
    pairs = list(itertools.combinations_with_replacement(range(len(estimates.traits)), 2))
    for term, (i, j) in itertools.product(estimates.matrices, pairs):
        value, errors = _element(estimates, [term], i, j)
        held = (term, i, j) in estimates.uninformed or any(
            _is_zero(estimates, term, k) for k in (i, j)
        )
        traits = estimates.traits[i], estimates.traits[j]
        rows.append((term, *traits, None, None, None, value, _standard_error(errors, held)))
    return _table(rows, COMPONENT_COLUMNS)


def _ratio(
    estimates: Estimates, above: list[str], below: Iterable[str], trait: int
) -> tuple[float, float]:
    (top, top_errors), (bottom, bottom_errors) = (
        _element(estimates, t, trait, trait) for t in (above, below)
    )
    if bottom <= 0:
        return np.nan, np.nan
    rest = [term for term in below if term not in above]
    held = any(all(_is_zero(estimates, term, trait) for term in side) for side in (above, rest))
    return top / bottom, _standard_error((top_errors - top / bottom * bottom_errors) / bottom, held)


def _correlation(estimates: Estimates, terms: list[str], i: int, j: int) -> tuple[float, float]:
    (a, da), (b, db), (c, dc) = (_element(estimates, terms, *at) for at in ((i, i), (j, j), (i, j)))
    no_variance = any(all(_is_zero(estimates, term, k) for term in terms) for k in (i, j))
    if a * b <= 0 or no_variance or any((term, i, j) in estimates.uninformed for term in terms):
        return np.nan, np.nan
    value = float(np.clip(c / np.sqrt(a) / np.sqrt(b), -1, 1))
    errors = dc / np.sqrt(a) / np.sqrt(b) - value / 2 * (da / a + db / b)
    return value, _standard_error(
        errors, 1 - abs(value) < _AT_LIMIT and estimates.outcome.status == "boundary"
    )


def parameters_table(estimates: Estimates) -> pd.DataFrame:
    terms = list(estimates.matrices)
    lasting: list[str] = [term for term in ("animal", "pe") if term in terms]
    ratios = [("heritability", ["animal"])] * ("animal" in terms) + [("repeatability", lasting)] * (
        "pe" in terms
    )
    rows: list[tuple[object, ...]] = []
    for parameter, above in ratios + [("ratio", [term]) for term in terms]:
        for k, trait in enumerate(estimates.traits):
            rows.append(
                (parameter, "+".join(above), trait, trait, *_ratio(estimates, above, terms, k))
            )
    for name, summed in [*((term, [term]) for term in terms), ("phenotypic", terms)]:
        for (i, one), (j, other) in itertools.combinations(enumerate(estimates.traits), 2):
            rows.append(("correlation", name, one, other, *_correlation(estimates, summed, i, j)))
    return _table(rows, PARAMETER_COLUMNS)


def heritability_within(estimates: Estimates) -> pd.DataFrame:
    """With one independent term, such as herd test day, left out of the denominator."""
    terms = list(estimates.matrices)
    groups = [
        term.name for term in estimates.model.frame.formula.random if term.kind == "independent"
    ]
    rows: list[tuple[object, ...]] = [
        (group, trait, *_ratio(estimates, ["animal"], [t for t in terms if t != group], k))
        for group in groups * ("animal" in terms)
        for k, trait in enumerate(estimates.traits)
    ]
    return _table(rows, ["within", "trait", "estimate", "se"])
