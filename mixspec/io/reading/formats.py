"""One file or DataFrame, read in batches of rows."""

import hashlib
import lzma
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError, TooLargeError
from mixspec.io.cells.numbers import is_number
from mixspec.io.origin import Origin, Positions, Spelling
from mixspec.io.reading.dialect import Dialect
from mixspec.io.reading.header import (
    RowKind,
    commented_header,
    first_table_row,
    header_row,
    kind_of_row,
    short_row,
)
from mixspec.io.reading.types import series_array
from mixspec.io.table import Column, Table, concatenate, flags, make_table
from mixspec.naming import option
from mixspec.runtime.memory import require_memory

BATCH_BYTES = 1 << 25
PREVIEW_LINES = 200
MOST_ROWS = 1_000_000_000
MOST_COLUMNS = 100_000
_UNCHECKED_BATCHES = 4  # so many are read without a look at the free memory
_READ_ERRORS = (
    pa.ArrowException, OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error
)  # fmt: skip
_SMALLER = "Use fewer rows or columns, or a machine with more memory."


class Part(ABC):
    """One file, sheet or DataFrame of an input.

    `names` is the header. If `headed` is false, it is not known whether there is one: the columns
    are numbered, and every row of the table's width is returned.
    """

    origin: Origin
    names: list[str]
    headed: bool = True
    path: Path | None = None
    sheet = ""
    encoding = "utf-8"
    first_row: RowKind = "names"  # what the row that gave the names looks like
    commented_names: Sequence[str] = ()  # of a comment above the table that could be its header
    header_may_be_prose = False  # whether that comment could as well be a sentence
    _top: Dialect | None = None  # the first rows, where a file does not say what its header is
    unknown_units: str | None = None  # of spectra, if they are no absorbance or transmittance
    least_bytes = 0  # that it takes in memory, as far as is known before reading

    @abstractmethod
    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        """The columns of each batch, and its line numbers."""

    def batches(self, columns: Sequence[int] | None = None, numeric: int = 0) -> Iterator[Table]:
        """These columns, or all, without empty rows and repeated headers.

        The last `numeric` ones will be taken as numbers, and so may come as such.
        """
        if columns is None:
            columns = range(len(self.names))
        for table in self._unfiltered_batches(list(columns), numeric):
            yield without_fillers(table, self.headed)

    def _unfiltered_batches(self, chosen: list[int], numeric: int = 0) -> Iterator[Table]:
        names = [self.names[k] for k in chosen]
        with readable(self.origin.name, self.encoding):
            for count, (arrays, lines) in enumerate(self._arrays(chosen, numeric)):
                self._check_limits(int(lines.max(initial=0)))
                if count >= _UNCHECKED_BATCHES:
                    require_memory(8 * BATCH_BYTES, f"Reading more of {self.origin.name}", _SMALLER)
                yield make_table(names, arrays, Positions.within(self.origin, lines))

    def _check_limits(self, rows: int = 0) -> None:
        if rows > MOST_ROWS or len(self.names) > MOST_COLUMNS:
            raise TooLargeError(
                f"{self.origin.name} is over the limit of {MOST_ROWS:,} rows or {MOST_COLUMNS:,} "
                "columns. Split it."
            )

    def read(self) -> Table:
        require_memory(2 * self.least_bytes, f"Reading {self.origin.name}", _SMALLER)
        return self._stacked(list(self.batches()), self.names)

    def read_columns(self, columns: list[int]) -> Table:
        """These columns of every row, even of one that is empty or repeats the header."""
        names = [self.names[k] for k in columns]
        return self._stacked(list(self._unfiltered_batches(columns)), names)

    def _stacked(self, batches: list[Table], names: list[str]) -> Table:
        if batches:
            return concatenate(batches)
        no_values = [pa.nulls(0) for _ in names]
        return make_table(names, no_values, Positions.within(self.origin, np.empty(0, int)))

    def checksum(self) -> str:
        assert self.path is not None
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def name_columns(self, names: list[str]) -> None:
        """Say that the table has no header, and that these are its columns."""
        if self._top is not None:
            self._start_body(self._first_data_row())
        self.names = names
        self.headed = True
        self.first_row = "names"
        self.header_may_be_prose = False
        self.commented_names = []

    def _start_body(self, skip: int) -> None:
        """So many rows come before the body."""
        self._skip = skip

    def _first_data_row(self) -> int:
        assert self._top is not None
        rows = self._top.rows
        width = self._top.width
        first = next(k for k, row in enumerate(rows) if len(row) == width and any(row))
        place = short_row(rows, first)
        if place is not None:
            raise InputError(
                f"{self.origin.name}, {self.origin.unit} {place + 1}: {len(rows[place])} cells "
                f"where the table has {width}. Give every row the same number, with NA for a "
                "missing value, or start the line with # if it is a title."
            )
        return first

    def _locate_header(self, top: Dialect, comments: dict[int, str], headed: bool) -> None:
        """Set the names and the start of the body. In `top`, comments are empty rows."""
        rows = top.rows
        width = top.width
        if width == 0:
            raise InputError(f"{self.origin.name} is empty.")
        self._top = top
        find_row = header_row if headed else first_table_row
        place, cells = find_row(rows, width)
        above = [text for line, text in comments.items() if line < place]
        self.commented_names, may_be_prose = commented_header(above, top)
        row_kind = kind_of_row(cells, rows[place + 1 :])
        needs_names = row_kind == "data" or (row_kind == "unclear" and not may_be_prose)
        if not headed and (len(rows[place]) == width or row_kind == "data"):
            self.names = [str(k + 1) for k in range(width)]
            self.headed = False
            self.header_may_be_prose = may_be_prose
            self._start_body(self._first_data_row())
        elif self.commented_names and needs_names:
            self.name_columns(self.commented_names)
            self.header_may_be_prose = may_be_prose
        else:
            self.names = cells
            self.first_row = row_kind
            self._start_body(place + 1)
        self._check_limits()


@contextmanager
def readable(name: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turns the errors of reading a file into messages."""
    try:
        yield
    except UnicodeError:
        if encoding == "utf-8":
            usual = f"{option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}"
            remedy = f"Name its encoding, as in {usual}"
        else:
            for_one_file = option("encoding", f"FILE={encoding}")
            remedy = f"Check {option('encoding')}, or give it to one table, as in {for_one_file}"
        raise InputError(
            f"{name} is not {encoding.upper()} text. {remedy}, or save the file as CSV UTF-8."
        ) from None
    except _READ_ERRORS as error:
        raise InputError(f"{name} cannot be read: {error}") from None


def without_fillers(table: Table, headed: bool) -> Table:
    """Without empty rows and, if it has a header, without rows that repeat it."""
    is_empty = np.ones(len(table), bool)
    is_header = np.full(len(table), headed)
    for column in table.columns:
        if not (is_empty.any() or is_header.any()):
            return table
        is_empty &= flags(column.values.is_null(nan_is_null=True))
        is_header &= _repeats_name(column)
    return table.take(np.flatnonzero(~(is_empty | is_header)))


def _repeats_name(column: Column) -> np.ndarray | bool:
    if column.is_text:
        return flags(pc.equal(column.values, pa.scalar(column.name, pa.large_string())))
    name = column.name.replace(",", ".")
    if column.values.type == pa.float64() and is_number(name):
        return flags(pc.equal(column.values, float(name)))
    return False


class MemoryPart(Part):
    """Columns that are already arrays."""

    def __init__(self, origin: Origin, names: list[str], arrays: list[pa.Array]) -> None:
        self.origin = origin
        self.names = names
        self._held = arrays
        self._first_line = 1

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        rows = len(self._held[0]) if self._held else 0
        size = max(1024, BATCH_BYTES // max(1, len(columns)))
        for done in range(0, rows, size):
            lines = np.arange(done, min(rows, done + size)) + self._first_line
            yield [self._held[k][done : done + size] for k in columns], lines

    def checksum(self) -> str:
        if self.path:
            return super().checksum()
        digest = hashlib.sha256(repr(self.names).encode())
        for array in self._held:
            sink = pa.BufferOutputStream()
            table = pa.table([array], ["values"])
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write(table)
            digest.update(sink.getvalue())
        return digest.hexdigest()


def _is_labelled_square(frame: pd.DataFrame) -> bool:
    """Whether it is a matrix whose rows and columns bear the same ids."""
    rows, columns = frame.shape
    if rows != columns or any(frame.index.names) or frame.index.equals(pd.RangeIndex(rows)):
        return False
    return set(map(str, frame.index)) == set(map(str, frame.columns))


def frame_part(frame: pd.DataFrame, name: str, spelling: Spelling) -> Part:
    """The named levels of the index come first, as columns. So do the ids of a square matrix."""
    origin = Origin(name, "row", spelling, frame_index=frame.index)
    if _is_labelled_square(frame):
        frame = frame.rename_axis(index="")
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    if levels:
        frame = frame.reset_index(levels)
    arrays = [series_array(series) for _, series in frame.items()]
    names = [str(column).strip() for column in frame.columns]
    return MemoryPart(origin, names, arrays)
