"""Joining tables of samples on their key columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import index_of, is_present, keys, near_misses, row_keys
from mixspec.io.cells.numbers import try_numbers
from mixspec.io.table import Column, Table, flags
from mixspec.naming import option

UNMATCHED_COLUMNS = ["file", "line", "key", "absent_from"]


@dataclass(frozen=True, eq=False)
class Join:
    table: Table  # every row of the left table, with the right one's columns
    matched: np.ndarray  # by left row
    unmatched_left: pd.DataFrame
    unmatched_right: pd.DataFrame


def shared_columns(left: Table, right: Table) -> list[str]:
    return [name for name in right.names if name and name in left]


def left_join(left: Table, right: Table, on: Sequence[str]) -> Join:
    """Without `on`, the key is every column that the two share."""
    key_columns = list(on) if on else shared_columns(left, right)
    left_name = left.positions.name
    right_name = right.positions.name
    if not key_columns:
        raise InputError(
            f"{left_name} and {right_name} share no column. Give both the sample's id."
        )
    left_keys = _unique_keys(left, key_columns)
    right_keys = _unique_keys(right, key_columns)
    right_rows = index_of(left_keys, right_keys)
    matched = right_rows >= 0
    used = np.zeros(len(right), bool)
    used[right_rows[matched]] = True

    lost = np.flatnonzero(~matched)
    places, twins = near_misses(left_keys.take(lost), right_keys.filter(~used))
    if len(places):
        row = lost[places[0]]
        raise InputError(
            f"{left.positions.describe(row)}: the key {left_keys[row].as_py()!r} matches "
            f"{twins[0].as_py()!r} in {right_name} only without letter case or leading zeros, or "
            "spaces. Spell the keys alike in both files."
        )
    if not matched.any():
        raise InputError(
            f"No row of {left_name} ({examples(left_keys[:2].to_pylist())}) has its "
            f"{', '.join(key_columns)} in {right_name} ({examples(right_keys[:2].to_pylist())}). "
            f"Name the key with {option('on')}, and the order of day and month, if it holds dates, "
            f"with {option('dates')}."
        )
    if not on and len(key_columns) > 1 and len(lost) and not used.all():
        raise InputError(
            f"{left_name} and {right_name} share the columns {examples(key_columns)}, and both "
            f"have rows that do not match on all of them. Name the key with {option('on')}."
        )
    return Join(
        table=_side_by_side(left, right.take(right_rows), key_columns),
        matched=matched,
        unmatched_left=_listing(left, left_keys, ~matched, absent_from=right_name),
        unmatched_right=_listing(right, right_keys, ~used, absent_from=left_name),
    )


def _side_by_side(left: Table, right: Table, key_columns: list[str]) -> Table:
    """The columns of two tables whose rows correspond."""
    columns = list(left.columns)
    left_names = [name.casefold() for name in left.names]
    for column in right.columns:
        if not column.name or column.name not in left:
            columns.append(column)
        elif column.name.casefold() not in map(str.casefold, key_columns):
            place = left_names.index(column.name.casefold())
            columns[place] = _merged(columns[place], column)
    return Table(tuple(columns), left.positions)


def _unique_keys(table: Table, on: list[str]) -> pa.Array:
    joined = row_keys(table, on)
    first = index_of(joined, joined)
    repeated = (first >= 0) & (first != np.arange(len(first)))
    if repeated.any():
        row = int(repeated.argmax())
        raise InputError(
            f"{table.positions.describe(row)} repeats the {', '.join(on)} {joined[row].as_py()!r} "
            f"of {table.positions.describe(first[row])}. Remove one, or add a column to "
            f"{option('on')}."
        )
    return joined


def _merged(left: Column, right: Column) -> Column:
    """A column that both tables have. It may be used unless they disagree."""
    if left.values.null_count == len(left.values):
        return replace(right, name=left.name)
    left_text = left.text()
    right_text = right.text()
    differ = flags(pc.not_equal(left_text, right_text))
    if differ.any():
        differ &= flags(pc.not_equal(keys(left), keys(right)))
        differ &= try_numbers(left)[0] != try_numbers(right)[0]
    if differ.any():
        row = int(differ.argmax())
        return replace(
            left,
            conflict=f"Column {left.name!r} is {left_text[row].as_py()!r} in "
            f"{left.positions.describe(row)} but {right_text[row].as_py()!r} in "
            f"{right.positions.describe(row)}. Rename or remove it in one of the files.",
        )
    gaps = ~is_present(left_text) & is_present(right_text)
    return replace(left, values=pc.coalesce(left_text, right_text)) if gaps.any() else left


def _listing(table: Table, key: pa.Array, rows: np.ndarray, absent_from: str) -> pd.DataFrame:
    where = table.positions.take(np.flatnonzero(rows)).columns()
    return pd.DataFrame(where | {"key": key.filter(rows).to_pandas(), "absent_from": absent_from})
