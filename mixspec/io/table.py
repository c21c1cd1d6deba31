"""Tables whose cells know where they came from."""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError, examples
from mixspec.io.origin import FrameType, Positions, concatenate_positions
from mixspec.io.reading.types import plain, unambiguous_text
from mixspec.naming import option
from mixspec.runtime.memory import require_memory

_MISSING_WORDS = ("", ".", "*", "NA", "N/A", "#N/A", "NaN", "NULL", "<NA>", "\\N")
MISSING = sorted(
    {*_MISSING_WORDS, *map(str.lower, _MISSING_WORDS), *map(str.upper, _MISSING_WORDS)}
)
_POSITION_BYTES = 12  # a row's file and line


@dataclass(frozen=True, eq=False)
class Column:
    """A named column, with the file and line of each of its values."""

    name: str
    values: pa.Array
    positions: Positions
    conflict: str = ""  # why it must not be used, if it must not
    is_categorical: bool = False  # declared so by pandas or R, even if its levels are numbers
    alias: str = ""  # a second name, such as V2

    @property
    def is_text(self) -> bool:
        return bool(self.values.type == pa.large_string())

    @property
    def frame_type(self) -> FrameType | None:
        """How a DataFrame held it. None if it came from a file."""
        if self.positions.origins[0].frame_index is None:
            return None
        is_number = pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type)
        return "number" if is_number else "text"

    def text(self) -> pa.Array:
        """Trimmed strings, with null for a missing value."""
        if pa.types.is_nested(self.values.type):
            raise InputError(
                f"Column {self.name!r} of {self.positions.name} holds several values in a cell. "
                "Give each a column."
            )
        text = pc.utf8_trim_whitespace(self.values.cast(pa.large_string()))
        is_missing = pc.is_in(text, pa.array(MISSING, pa.large_string()))
        return pc.if_else(is_missing, None, text)

    def error(self, row: int | np.integer, problem: str) -> InputError:
        value = self.values.slice(int(row), 1).cast(pa.large_string())[0].as_py() or ""
        where = self.positions.describe(int(row))
        return InputError(f"{where}: {value!r} in column {self.name!r} {problem}")

    def parsed(self) -> Column:
        return self


class DeferredColumn(Column):
    """A column of a file, which is parsed when its values are first asked for."""

    _parse: Callable[[], Column]

    def __init__(self, name: str, positions: Positions, parse: Callable[[], Column]) -> None:
        vars(self).update(name=name, positions=positions, _parse=parse)  # its fields are frozen

    def parsed(self) -> Column:
        return self._parse()

    @property
    def values(self) -> pa.Array:
        return self.parsed().values

    @property
    def is_categorical(self) -> bool:
        return self.parsed().is_categorical


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length. After a join, they come from different files."""

    columns: tuple[Column, ...]
    positions: Positions  # of the first table of a join

    def __len__(self) -> int:
        return len(self.positions.line)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def _matches(self, name: str) -> list[Column]:
        exact = [column for column in self.columns if name in (column.name, column.alias or None)]
        if exact:
            return exact
        return [column for column in self.columns if column.name.casefold() == name.casefold()]

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def __getitem__(self, name: str) -> Column:
        """The column of that name, in any letter case if none matches exactly."""
        candidates = self._matches(name)
        source = self.positions.name
        if not candidates:
            close = difflib.get_close_matches(name, self.names, 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise InputError(
                f"{source} has no column {name!r}.{hint} Its columns are "
                f"{examples(self.names, 15)}. The first row of a table names them, or "
                f"{option('columns')}."
            )
        if len(candidates) > 1:
            raise InputError(f"{source} has {len(candidates)} columns named {name!r}. Rename one.")
        (column,) = candidates
        if column.conflict:
            raise InputError(column.conflict)
        return column.parsed()

    def take(self, rows: np.ndarray) -> Table:
        """These rows, by number; -1 gives a row of missing values."""
        index = pa.array(rows, mask=rows < 0)
        arrays = [column.values.take(index) for column in self.columns]
        return _rebuild(self, arrays, lambda positions: positions.take(rows))

    def slice(self, start: int, count: int) -> Table:
        rows = np.arange(start, start + count)
        arrays = [column.values.slice(start, count) for column in self.columns]
        return _rebuild(self, arrays, lambda positions: positions.take(rows))

    def with_columns(self, columns: Iterable[Column]) -> Table:
        """With these columns added, in place of any of the same names."""
        added = {column.name: column for column in columns}
        kept = [column for column in self.columns if column.name not in added]
        return Table((*kept, *added.values()), self.positions)


def _rebuild(
    table: Table, arrays: list[pa.Array], moved: Callable[[Positions], Positions]
) -> Table:
    """The table with other rows. Columns that shared their positions still do."""
    sources = {table.positions, *(column.positions for column in table.columns)}
    positions = {source: moved(source) for source in sources}
    columns = (
        replace(column.parsed(), values=values, positions=positions[column.positions])
        for column, values in zip(table.columns, arrays, strict=True)
    )
    return Table(tuple(columns), positions[table.positions])


def make_table(names: list[str], arrays: Iterable[pa.Array], positions: Positions) -> Table:
    columns = (
        Column(name, plain(array), positions, is_categorical=pa.types.is_dictionary(array.type))
        for name, array in zip(names, arrays, strict=True)
    )
    return Table(tuple(columns), positions)


def conformed(table: Table, first: Table) -> tuple[Column, ...]:
    """The columns of a table that continues the first, in the first's order."""
    if table.names == first.names:
        return table.columns
    differing = set(map(str.casefold, table.names)) ^ set(map(str.casefold, first.names))
    if differing:
        raise InputError(
            f"{first.positions.name} and {table.positions.name} stand for one table, but only "
            f"one of them has {examples(sorted(differing))}. Give them the same columns."
        )
    return tuple(table[name] for name in first.names)


def concatenate(tables: list[Table]) -> Table:
    """Stack tables that have the same columns, in any order."""
    first = tables[0]
    if len(tables) == 1:
        return first
    aligned = [conformed(table, first) for table in tables]
    size = sum(map(_bytes_of, tables))
    require_memory(size, f"Holding {first.positions.name}", "Use fewer rows or columns.")

    decimal = first.positions.origins[0].spelling.decimal
    stacked = []
    for pieces in zip(*aligned, strict=True):
        arrays = [column.values for column in pieces]
        if len({array.type for array in arrays}) > 1:
            arrays = [unambiguous_text(array, decimal) for array in arrays]
        stacked.append(pa.concat_arrays(arrays))
    positions = concatenate_positions([table.positions for table in tables])
    return _rebuild(first, stacked, lambda _: positions)


def _bytes_of(table: Table) -> int:
    return _POSITION_BYTES * len(table) + sum(int(column.values.nbytes) for column in table.columns)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which strings match a regular expression; missing ones do not."""
    return flags(pc.match_substring_regex(text, pattern))


def may_hold(text: pa.Array, pattern: str) -> bool:
    """If not, no string has these bytes. One look at all is far quicker than one at each.

    The strings are searched end to end, so the pattern must have no anchors.
    """
    if not len(text):
        return False
    text = text.cast(pa.large_string())
    _, offsets, characters = text.buffers()
    ends = np.frombuffer(offsets, np.int64)[[text.offset, text.offset + len(text)]]
    joined = pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(ends), characters])
    return bool(matches(joined, pattern)[0])


def flags(mask: pa.Array) -> np.ndarray:
    """An Arrow mask for NumPy, with False where it is missing."""
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False))
