"""Codes for missing and values in other units, judged with the classes of a model."""

from collections.abc import Iterator

import numpy as np

from mixspec.io.clusters import other_units, repeated_codes
from mixspec.model.formula import Variable
from mixspec.model.specification import Specification
from mixspec.model.variables import Variables

_FEWEST_DISTINCT = 10  # a covariate with fewer values may be a design's doses


def errors_in_bulk(
    variables: Variables,
    spec: Specification,
    variable: Variable,
    rows: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Which of the `values`, those of a trait, covariate or weight on these rows, are such."""
    is_code = repeated_codes(values) & variables.may_hold_codes(variable)
    classes = _classes(variables, spec, rows)
    if variable in spec.traits:
        without_codes = np.where(is_code, np.nan, values)
        residual_classes = _residual_classes(variables, spec, rows)
        return is_code | other_units(without_codes, classes, residual_classes)
    if not is_code.any():
        return is_code
    known = ~np.isnan(values)
    distinct, value_codes = np.unique(values[known], return_inverse=True)
    # The size of one large herd is far from the rest, and repeated in each of its records.
    describes_levels = any(_is_constant_within(value_codes, codes[known]) for codes in classes)
    are_years = distinct[0] >= 1900 and distinct[-1] <= 2100
    if describes_levels or are_years or len(distinct) < _FEWEST_DISTINCT:
        return np.zeros(len(values), bool)
    return is_code


def _classes(variables: Variables, spec: Specification, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The level codes of each class but the animals themselves."""
    for variable in spec.predictors():
        is_class = variable in spec.groupings() or variables.is_class(variable)
        if is_class and variable != spec.record_owner:
            yield variables.levels((variable,), rows).codes


def _residual_classes(
    variables: Variables, spec: Specification, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Their codes, if the model has such classes. They are made only if they are asked for."""
    if spec.residual_classes:
        yield variables.levels(spec.residual_classes, rows).codes


def _is_constant_within(value_codes: np.ndarray, level_codes: np.ndarray) -> bool:
    pairs = level_codes.astype(np.int64) * len(value_codes) + value_codes
    return len(np.unique(pairs)) == len(np.unique(level_codes))
