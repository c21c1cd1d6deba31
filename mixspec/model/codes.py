"""Numeric columns that are codes, such as herd numbers, and so make no sense as slopes."""

import re

import numpy as np

from mixspec.errors import InputError
from mixspec.model.formula import Formula, Variable
from mixspec.model.specification import Specification
from mixspec.model.variables import Variables

# The words of a column's name. One of a quantity overrules one of a code, as in herd_size.
_CODE = re.compile(
    r"(test|birth|calving|sample|sampling)?"
    r"(herd|farm|flock|station|site|location|region|hys|htd|hy|ys|cg|group|grp|block|batch|pen"
    r"|plot|trial|breed|sex|season|date|lab|instrument|machine|sire|dam|cow|animal|litter|code|id)"
    r"(year)?(season|testday|testdate)?(id|code|no|nr|num|number)?"
)
_QUANTITY = re.compile(
    r"age|dim|days?|weeks?|months|years|size|count|n|length|interval|weight|wt|bw|yield|milk|fat"
    r"|mean|avg|level|score|pct|percent|share|fraction|prop|temp|temperature|thi|ebv|rel"
    r"|parity|lact|lactation|altitude|inbreeding|heterosis"
)
_YEAR = re.compile(r".*year|yr|yob|generation|gen")
_LIKELY_CLASS = re.compile("parity|lact|month", re.I)
_BY_NAME = "its name is that of a class"
_FEW_LEVELS = 12
_FEWEST_LEVELS = 10  # to judge a column by the means of its levels
_FEWEST_IN_LEVEL = 5  # records, for a level's mean to count
_LEAST_JUMP = 0.08  # the variance between neighbouring levels, over that within a level


def check_slopes(
    variables: Variables, spec: Specification, rows: np.ndarray, trait: np.ndarray
) -> list[str]:
    """Stop where a slope's column is plainly a code. Returns hints on those that may be one.

    `trait` holds the values of one trait on these rows.
    """
    hints = []
    for variable in spec.fixed_variables:
        if variable.arguments or variables.is_class(variable):
            continue
        values = variables.covariate(variable, rows)
        distinct = np.unique(values[~np.isnan(values)])
        if (distinct != distinct.round()).any() or _same_either_way(variable, distinct, spec):
            continue
        evidence = _named_as_code(variable, distinct, spec)
        if not evidence and not _is_quantity(variable, distinct):
            evidence = _behaves_as_code(variables, spec, variable, rows, trait)
        typed = variable.quoted()
        if evidence:
            raise InputError(
                f"{variable} would be fitted as a slope, but its {len(distinct):,} whole numbers "
                f"look like codes: {evidence}. Write C({typed}) for a class effect, or "
                f"slope({typed}) if you do mean a slope."
            )
        may_be_class = len(distinct) <= _FEW_LEVELS or _LIKELY_CLASS.search(variable.name)
        if len(distinct) > 2 and may_be_class:
            hints.append(
                f"{variable} is fitted as a slope, but holds {len(distinct):,} whole numbers. "
                f"If they are classes, write C({typed})."
            )
    return hints


def _same_either_way(variable: Variable, distinct: np.ndarray, spec: Specification) -> bool:
    """A 0/1 dummy; or two values, where the rest of each of its terms is in the formula too."""
    if len(distinct) < 2 or distinct.tolist() == [0, 1]:
        return True
    return len(distinct) == 2 and all(_has_margins(variable, f) for f in spec.formulas)


def _has_margins(variable: Variable, formula: Formula) -> bool:
    terms = [set(term) for term in formula.fixed]
    margins = [term - {variable} for term in terms if variable in term]
    return all(not margin or margin in terms for margin in margins)


def _words(variable: Variable) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", variable.name)]


def _named_as_code(variable: Variable, distinct: np.ndarray, spec: Specification) -> str:
    """What shows that it is a code, apart from the trait; empty if nothing does."""
    id_columns = [term.variables for term in spec.random_terms if term.kind != "independent"]
    if (variable,) in id_columns:
        return "they are the ids of a random term"
    if _are_dates(distinct):
        return "they are dates"
    words = _words(variable)
    spelt_together = "".join(words)  # as in herd_test_day
    if _CODE.fullmatch(spelt_together) or spelt_together == "testday":
        return _BY_NAME
    if any(map(_QUANTITY.fullmatch, words)) or (words and _YEAR.fullmatch(words[-1])):
        return ""
    is_month = words[-1:] == ["month"] and distinct[0] >= 1 and distinct[-1] <= 12
    return _BY_NAME if is_month or any(map(_CODE.fullmatch, words)) else ""


def _are_dates(distinct: np.ndarray) -> bool:
    """As 20240131 or 202401."""
    if distinct[0] > 1e7:
        distinct, day = np.divmod(distinct, 100)
        if day.max() > 31:
            return False
    year, month = np.divmod(distinct, 100)
    return bool(((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12)).all())


def _is_quantity(variable: Variable, distinct: np.ndarray) -> bool:
    is_named = any(_QUANTITY.fullmatch(word) or _YEAR.fullmatch(word) for word in _words(variable))
    return is_named or bool(distinct[0] >= 1900 and distinct[-1] <= 2100)


def _behaves_as_code(
    variables: Variables,
    spec: Specification,
    variable: Variable,
    rows: np.ndarray,
    trait: np.ndarray,
) -> str:
    """Along a covariate the trait's mean changes smoothly. Along a code it jumps about."""
    values = variables.covariate(variable, rows)
    usable = np.flatnonzero(~np.isnan(values + trait))
    # An animal's repeated records would make any covariate of the animal jump.
    for term in spec.random_terms:
        if term.kind in ("animal", "pe"):
            animals = variables.levels(term.variables, rows[usable]).codes
            usable = usable[np.unique(animals, return_index=True)[1]]
    level = np.unique(values[usable], return_inverse=True)[1]
    if not _means_jump(level, trait[usable]):
        return ""

    # The jumps do no harm where another term takes them up, as a herd effect does for its size.
    groupings = [term.variables for term in spec.random_terms if term.kind not in ("animal", "pe")]
    groupings += [term for term in spec.fixed_terms if all(map(variables.is_class, term))]
    for grouping in groupings:
        cell = variables.levels(grouping, rows[usable]).codes
        if len(np.unique(cell * len(level) + level)) == len(np.unique(cell)):
            return ""
    return "the trait's mean jumps about from each to the next"


def _means_jump(level: np.ndarray, trait: np.ndarray) -> bool:
    """By second differences of the levels' means, which a smooth trend leaves near zero."""
    counts = np.bincount(level)
    is_large = counts >= _FEWEST_IN_LEVEL
    if is_large.sum() < _FEWEST_LEVELS:
        return False
    means = np.bincount(level, trait) / counts
    within = np.square(trait - means[level]).sum() / (len(level) - len(counts))
    squared_bends = np.diff(means[is_large], 2) ** 2 / 6
    by_sampling = within * np.convolve(1 / counts[is_large], [1, 4, 1], "valid") / 6
    # The median of χ²(1) is 0.455. A median passes over the one sharp bend of a curve.
    over_sampling = np.median(squared_bends / by_sampling.clip(1e-300)) / 0.455
    is_beyond_chance = over_sampling > np.exp(10 / np.sqrt(len(squared_bends)))
    is_large_jump = (squared_bends - by_sampling).mean() > _LEAST_JUMP * within
    return bool(is_beyond_chance and is_large_jump)
