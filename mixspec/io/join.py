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
    named, on = bool(on), list(on) or shared_columns(left, right)
    names = left.positions.name, right.positions.name
    if not on:
        raise InputError(f"{names[0]} and {names[1]} share no column. Give both the sample's id.")
    left_keys, right_keys = _unique_keys(left, on), _unique_keys(right, on)
    found = index_of(left_keys, right_keys)
    matched, used = found >= 0, np.zeros(len(right), bool)
    used[found[matched]] = True

    lost = np.flatnonzero(~matched)
    places, twins = near_misses(left_keys.take(lost), right_keys.filter(~used))
    if len(places):
        row = lost[places[0]]
        raise InputError(
            f"{left.positions.describe(row)}: the key {left_keys[row].as_py()!r} matches "
            f"{twins[0].as_py()!r} in {names[1]} only without letter case or leading zeros, or "
            "spaces. Spell the keys alike in both files."
        )
    if not matched.any():
        raise InputError(
            f"No row of {names[0]} ({examples(left_keys[:2].to_pylist())}) has its {', '.join(on)} "
            f"in {names[1]} ({examples(right_keys[:2].to_pylist())}). Name the key with --on, and "
            "the order of day and month, if it holds dates, with --dates."
        )

    if not named and len(on) > 1 and len(lost) and not used.all():
        raise InputError(
            f"{names[0]} and {names[1]} share the columns {examples(on)}, and both have rows that "
            "do not match on all of them. Name the key with --on."
        )

    columns = list(left.columns)
    for column in right.take(found).columns:
        if not column.name or column.name not in left:
            columns.append(column)
        elif column.name.casefold() not in map(str.casefold, on):
            place = [name.casefold() for name in left.names].index(column.name.casefold())
            columns[place] = _merged(columns[place], column)
    return Join(
        Table(tuple(columns), left.positions),
        matched,
        _listing(left, left_keys, ~matched, names[1]),
        _listing(right, right_keys, ~used, names[0]),
    )


def _unique_keys(table: Table, on: list[str]) -> pa.Array:
    joined = row_keys(table, on)
    first = index_of(joined, joined)
    if (repeated := (first >= 0) & (first != np.arange(len(first)))).any():
        row = int(repeated.argmax())
        raise InputError(
            f"{table.positions.describe(row)} repeats the {', '.join(on)} {joined[row].as_py()!r} "
            f"of {table.positions.describe(first[row])}. Remove one, or add a column to --on."
        )
    return joined


def _merged(mine: Column, theirs: Column) -> Column:
    """A column that both tables have. It may be used unless they disagree."""
    if mine.values.null_count == len(mine.values):
        return replace(theirs, name=mine.name)
    one, other = mine.text(), theirs.text()
    differ = flags(pc.not_equal(one, other))
    if differ.any():
        differ &= flags(pc.not_equal(keys(mine), keys(theirs)))
        differ &= try_numbers(mine)[0] != try_numbers(theirs)[0]
    if differ.any():
        row = int(differ.argmax())
        return replace(
            mine,
            conflict=f"Column {mine.name!r} is {one[row].as_py()!r} in "
            f"{mine.positions.describe(row)} but {other[row].as_py()!r} in "
            f"{theirs.positions.describe(row)}. Rename or remove it in one of the files.",
        )
    gaps = ~is_present(one) & is_present(other)
    return replace(mine, values=pc.coalesce(one, other)) if gaps.any() else mine


def _listing(table: Table, key: pa.Array, rows: np.ndarray, absent_from: str) -> pd.DataFrame:
    where = table.positions.take(np.flatnonzero(rows)).columns()
    return pd.DataFrame(where | {"key": key.filter(rows).to_pandas(), "absent_from": absent_from})
