"""The check that no records were given twice."""

import re

import numpy as np
import pyarrow as pa

from mixspec.io.cells.duplicates import (
    may_hold_copies,
    refuse_copies,
    repeats,
    row_hashes,
    seldom_agree,
    wholesale_copies,
)
from mixspec.io.table import Column, DeferredColumn, Table
from mixspec.model.formula import Variable
from mixspec.model.specification import Specification
from mixspec.model.variables import Variables

_LABEL = re.compile(
    r"(sample|batch|record|rec|row|vial|bottle|barcode|delivery|file)[ _.]?(id|no|nr|num|number)?",
    re.I,
)


def check_no_copies(variables: Variables, spec: Specification, rows: np.ndarray) -> None:
    """Stop if these rows hold wholesale copies.

    A copy may have got a new sample or batch number. Fine measurements show it all the same, in
    the model's columns. Scores and counts need every other column too, apart from such labels.
    """
    traits = (variables.covariate(trait, rows, is_trait=True) for trait in spec.traits)
    measured = row_hashes(traits, len(rows))
    effects = (_values(variables, spec, variable, rows) for variable in spec.predictors())
    design = row_hashes(effects, len(rows))
    in_model = row_hashes([measured, design], len(rows))
    if not may_hold_copies(in_model):
        return
    copies = wholesale_copies(in_model, measured, design) if seldom_agree(measured) else None
    if copies is None:
        whole_rows = _with_all_columns(in_model, variables.table, rows)
        copies = wholesale_copies(whole_rows, measured, design)
    refuse_copies(copies, variables.table.positions.take(rows))


def _values(
    variables: Variables, spec: Specification, variable: Variable, rows: np.ndarray
) -> np.ndarray:
    if variable in spec.groupings() or variables.is_class(variable):
        return variables.levels((variable,), rows).codes
    return variables.covariate(variable.without_curve(), rows)


def _with_all_columns(hashes: np.ndarray, table: Table, rows: np.ndarray) -> np.ndarray:
    """Each further column is read only on the rows that are still equal to another."""
    hashes = hashes.copy()
    tied = np.arange(len(rows))
    parsed_first = sorted(table.columns, key=lambda column: isinstance(column, DeferredColumn))
    for column in parsed_first:
        is_tied = np.zeros(len(tied), bool)
        is_tied[np.concatenate(repeats(hashes[tied]))] = True
        tied = tied[is_tied]
        if len(tied) == 0:
            break
        if isinstance(column, DeferredColumn) and not may_hold_copies(hashes):
            break
        is_label = _LABEL.fullmatch(column.name) or _numbers_the_rows(column)
        if not (is_label or pa.types.is_nested(column.values.type)):
            cells = column.values.take(rows[tied]).dictionary_encode(null_encoding="encode")
            hashes[tied] = row_hashes([hashes[tied], cells.indices.to_numpy()], len(tied))
    return hashes


def _numbers_the_rows(column: Column) -> bool:
    """As R and pandas do when they save a table. A copy then has a number of its own."""
    if not column.name:
        return True
    try:
        column.values[:1].cast(pa.int64())  # most text fails here, at no cost
        numbers = column.values.cast(pa.int64())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return False
    return bool((np.diff(numbers.to_numpy(zero_copy_only=False)) == 1).all())
