"""Conditions on records, such as `5 <= dim <= 65 and breed in [HOL, JER]`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mixspec.io.cells.dates import readings
from mixspec.io.cells.numbers import is_number
from mixspec.model.formula import Variable
from mixspec.model.syntax import Tokens
from mixspec.model.variables import Variables

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
}
_TRUTH_VALUES = {"0": "false", "1": "true"}


def satisfied(condition: str, variables: Variables) -> np.ndarray:
    """Which rows meet it. A missing value meets no comparison. `and` binds before `or`."""
    tokens = Tokens(condition, "condition")
    met = np.zeros(len(variables.table), bool)  # by the alternatives before the last `or`
    alternative = _comparison(tokens, variables)
    while joiner := tokens.accept("and", "&", "or", "|"):
        following = _comparison(tokens, variables)
        if joiner in ("and", "&"):
            alternative &= following
        else:
            met |= alternative
            alternative = following
    tokens.pop("end", "'and', 'or' or the end")
    return met | alternative


def _comparison(tokens: Tokens, variables: Variables) -> np.ndarray:
    if tokens.next.kind != "name":  # 5 <= dim, perhaps going on with <= 65
        value = _value(tokens)
        compare = _operator(tokens)
        name = tokens.pop("name", "a column name")
        met = _compare(tokens, variables, name, lambda cell, limit: compare(limit, cell), value)
        if tokens.next.value in _COMPARISONS:
            met &= _compare(tokens, variables, name, _operator(tokens), _value(tokens))
        return met
    name = tokens.pop("name", "a column name")
    excluded = tokens.accept("not")
    if not tokens.accept("in"):
        if excluded:
            tokens.fail("expected 'in'")
        return _compare(tokens, variables, name, _operator(tokens), _value(tokens))
    tokens.expect("[")
    values = [_value(tokens)]
    while tokens.accept(","):
        values.append(_value(tokens))
    tokens.expect("]")
    if excluded:
        differs = [_compare(tokens, variables, name, operator.ne, value) for value in values]
        return np.asarray(np.all(differs, axis=0))
    equals = [_compare(tokens, variables, name, operator.eq, value) for value in values]
    return np.asarray(np.any(equals, axis=0))


def _operator(tokens: Tokens) -> Callable[[Any, Any], Any]:
    symbol = tokens.accept(*_COMPARISONS)
    if not symbol:
        tokens.fail("expected a comparison, as in dim >= 5")
    return _COMPARISONS[symbol]


def _value(tokens: Tokens) -> str:
    sign = tokens.accept("-")
    if not sign and tokens.next.kind in ("text", "name"):
        return tokens.pop(tokens.next.kind, "a value")
    return sign + tokens.pop("number", "a value")


def _compare(
    tokens: Tokens, variables: Variables, name: str, compare: Callable[[Any, Any], Any], value: str
) -> np.ndarray:
    rows = np.arange(len(variables.table))
    column = Variable(name)
    if is_number(value) and not variables.is_class(column):
        cells = variables.covariate(column, rows)
        (limit,) = variables.in_precision_of(column, [float(value)])
        return np.asarray(compare(cells, limit) & ~np.isnan(cells))
    if variables.holds_dates(name):
        meanings = readings([value], None)
        if len(meanings) != 1:
            tokens.fail(f"write the date {value!r} as 2024-03-31")
        days = variables.dates(name)
        return np.asarray(compare(days, np.datetime64(meanings[0][0])) & ~np.isnat(days))
    asks_for_order = compare(0, 1) != compare(1, 0)
    if asks_for_order:
        tokens.fail(f"{name!r} and {value!r} must both be numbers or dates to be put in order")
    labels = variables.levels((column,), rows)
    levels = np.array([level.casefold() for level in labels.levels.to_pylist()], object)
    if set(levels) <= set(_TRUTH_VALUES.values()):
        value = _TRUTH_VALUES.get(value, value)
    if value.casefold() not in levels and value in variables.table:
        tokens.fail("a column can be compared with a value, not with another column")
    met_by_level = np.append(compare(levels, value.casefold()), False)  # the last is for missing
    return np.asarray(met_by_level[labels.codes], bool)
