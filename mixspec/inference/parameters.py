"""Tables of the variance components, and of the ratios and correlations made from them."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixspec.inference.estimates import Estimates
from mixspec.inference.variances import Record, correlation, has_curves, residual_blocks, weighted

COMPONENT_COLUMNS = ["term", "trait1", "trait2", "effect1", "effect2", "class", "estimate", "se"]
_PARAMETER_COLUMNS = ["parameter", *COMPONENT_COLUMNS]
_LABELS = ["effect1", "effect2", "class"]

Row = tuple[object, ...]


def labelled_table(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    """Text, and then an estimate with its standard error."""
    types = dict.fromkeys(columns[:-2], "str") | dict.fromkeys(columns[-2:], "float64")
    return pd.DataFrame(rows, columns=columns).astype(types)


def _element_labels(estimates: Estimates, name: str) -> dict[tuple[int, int], Row]:
    """For the upper triangle of a block: the columns from `term` to `class`, by row and column."""
    block = estimates.blocks[name]
    numbered = list(enumerate(block.labels(estimates.traits)))
    labels: dict[tuple[int, int], Row] = {}
    for first, second in itertools.combinations_with_replacement(numbered, 2):
        row, (trait1, effect1) = first
        column, (trait2, effect2) = second
        labels[row, column] = block.term, trait1, trait2, effect1, effect2, block.residual_class
    return labels


def components_table(estimates: Estimates) -> pd.DataFrame:
    rows: list[Row] = []
    for name in estimates.blocks:
        matrix = estimates.matrices[name]
        is_zero = estimates.zeros[name]
        has_no_error = (
            estimates.uninformed[name] | estimates.held[name] | is_zero | is_zero[:, None]
        )
        errors = np.where(has_no_error, np.nan, np.linalg.norm(estimates.errors[name], axis=0))
        for place, labels in _element_labels(estimates, name).items():
            rows.append((*labels, matrix[place], errors[place]))
    return labelled_table(rows, COMPONENT_COLUMNS)


def _records(estimates: Estimates) -> dict[str | None, Record]:
    """By residual class. With a random regression, ratios belong to the curve instead."""
    names = [] if has_curves(estimates) else residual_blocks(estimates)
    return {estimates.blocks[name].residual_class: Record(estimates, name) for name in names}


def parameters_table(estimates: Estimates) -> pd.DataFrame:
    """The columns of effects and classes come last, and only if the model has any."""
    outcome = estimates.outcome
    on_boundary = outcome.status == "boundary" or bool(outcome.structure.ranks)
    rows = list(_ratio_rows(estimates))
    for name in estimates.blocks:
        rows += _correlation_rows(estimates, name, on_boundary)
    rows += _phenotypic_rows(estimates, on_boundary)
    table = labelled_table(rows, _PARAMETER_COLUMNS)
    if table[_LABELS].notna().any(axis=None):
        return table[[*table.columns.drop(_LABELS), *_LABELS]]
    return table.drop(columns=_LABELS)


def _ratio_rows(estimates: Estimates) -> Iterator[Row]:
    for residual_class, record in _records(estimates).items():
        for ratio in record.ratios():
            trait = estimates.traits[ratio.trait]
            labels = ratio.term, trait, trait, ratio.effect, ratio.effect, residual_class
            yield ratio.parameter, *labels, ratio.estimate, ratio.se


def _correlation_rows(estimates: Estimates, name: str, on_boundary: bool) -> Iterator[Row]:
    """Between the effects of one block."""
    units = np.eye(len(estimates.blocks[name].effects))
    variances = [weighted(estimates, name, np.diag(unit)) for unit in units]
    held = estimates.held[name]
    for (row, column), labels in _element_labels(estimates, name).items():
        if row == column:
            continue
        covariance = weighted(estimates, name, np.outer(units[row], units[column]))
        value, error = correlation(variances[row], variances[column], covariance, on_boundary)
        variances_are_held = held[row, row] and held[column, column]
        if held[row, column] and (value == 0 or variances_are_held):
            error = np.nan
        yield "correlation", *labels, value, error


def _phenotypic_rows(estimates: Estimates, on_boundary: bool) -> Iterator[Row]:
    traits = estimates.traits
    numbers = range(len(traits))
    for residual_class, record in _records(estimates).items():
        variances = [record.phenotypic(trait, trait) for trait in numbers]
        for first, second in itertools.combinations(numbers, 2):
            covariance = record.phenotypic(first, second)
            value, error = correlation(variances[first], variances[second], covariance, on_boundary)
            labels = "phenotypic", traits[first], traits[second], None, None, residual_class
            yield "correlation", *labels, value, error


def heritability_within(estimates: Estimates) -> pd.DataFrame:
    """With one independent term, such as herd test day, left out of the denominator.

    A term that stands for the animal's permanent environment is never left out.
    """
    frame = estimates.model.frame
    groups = [name for name, term in frame.random.items() if term.kind == "independent"]
    cases = itertools.product(groups, _records(estimates).items(), enumerate(estimates.traits))
    rows: list[Row] = []
    for group, (residual_class, record), (trait, trait_name) in cases:
        genetic, multiple = record.additive(trait)
        is_shared = (group, "") in record.parts(trait) and (group, "") not in record.lasting(trait)
        if genetic and is_shared:
            value, error = record.share(genetic, trait, multiple, without=group)
            rows.append((group, trait_name, residual_class, value, error))
    table = labelled_table(rows, ["within", "trait", "class", "estimate", "se"])
    return table if frame.classes else table.drop(columns="class")
