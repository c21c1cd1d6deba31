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
from mixspec.io.table import Table, concatenate, flags, make_table
from mixspec.runtime.memory import require_memory

BATCH_BYTES = 1 << 25
PREVIEW_LINES = 200
MOST_ROWS, MOST_COLUMNS = 1_000_000_000, 100_000
_READ_ERRORS = (
    pa.ArrowException, OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error
)  # fmt: skip
_SMALLER = "Use fewer rows or columns, or a machine with more memory."


class Part(ABC):
    """`names` is the header. If `headed` is false, it is not known whether there is one: the
    columns are numbered, and every row of the table's width is returned."""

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
        chosen = list(range(len(self.names)) if columns is None else columns)
        names = [self.names[k] for k in chosen]
        with readable(self.origin.name, self.encoding):
            for count, (arrays, lines) in enumerate(self._arrays(chosen, numeric)):
                self._check_limits(int(lines.max(initial=0)))
                if count > 3:
                    require_memory(8 * BATCH_BYTES, f"Reading more of {self.origin.name}", _SMALLER)
                table = make_table(names, arrays, Positions.within(self.origin, lines))
                yield _without_fillers(table, self.headed)

    def _check_limits(self, rows: int = 0) -> None:
        if rows > MOST_ROWS or len(self.names) > MOST_COLUMNS:
            raise TooLargeError(
                f"{self.origin.name} is over the limit of {MOST_ROWS:,} rows or {MOST_COLUMNS:,} "
                "columns. Split it."
            )

    def read(self) -> Table:
        require_memory(2 * self.least_bytes, f"Reading {self.origin.name}", _SMALLER)
        empty = [pa.nulls(0)] * len(self.names), Positions.within(self.origin, np.empty(0, int))
        return concatenate(list(self.batches()) or [make_table(self.names, *empty)])

    def checksum(self) -> str:
        assert self.path is not None
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def name_columns(self, names: list[str]) -> None:
        """Say that the table has no header, and that these are its columns."""
        if self._top is not None:
            self._start_body(self._first_data_row())
        self.names, self.headed = names, True
        self.first_row, self.header_may_be_prose = "names", False
        self.commented_names = []

    def _start_body(self, skip: int) -> None:
        """So many rows come before the body."""
        self._skip = skip

    def _first_data_row(self) -> int:
        assert self._top is not None
        rows, width = self._top.rows, self._top.width
        first = next(k for k, row in enumerate(rows) if len(row) == width and any(row))
        if (place := short_row(rows, first)) is not None:
            raise InputError(
                f"{self.origin.name}, {self.origin.unit} {place + 1}: {len(rows[place])} cells "
                f"where the table has {width}. Give every row the same number, with NA for a "
                "missing value, or start the line with # if it is a title."
            )
        return first

    def _locate_header(self, top: Dialect, comments: dict[int, str], headed: bool) -> None:
        """Set the names and the start of the body. In `top`, comments are empty rows."""
        rows, width = top.rows, top.width
        if width == 0:
            raise InputError(f"{self.origin.name} is empty.")
        self._top = top
        place, cells = (header_row if headed else first_table_row)(rows, width)
        above = [text for line, text in comments.items() if line < place]
        self.commented_names, may_be_prose = commented_header(above, top)
        kind = kind_of_row(cells, rows[place + 1 :])
        if not headed and (len(rows[place]) == width or kind == "data"):
            self.names = [str(k + 1) for k in range(width)]
            self.headed, self.header_may_be_prose = False, may_be_prose
            self._start_body(self._first_data_row())
        elif self.commented_names and (kind == "data" or (kind == "unclear" and not may_be_prose)):
            self.name_columns(self.commented_names)
            self.header_may_be_prose = may_be_prose
        else:
            self.names, self.first_row = cells, kind
            self._start_body(place + 1)
        self._check_limits()


@contextmanager
def readable(name: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turns the errors of reading a file into messages."""
    try:
        yield
    except UnicodeError:
        remedy = "Name its encoding, as in --encoding cp1252 or --encoding utf-16"
        if encoding != "utf-8":
            remedy = f"Check --encoding, or give it to one table, as in --encoding FILE={encoding}"
        raise InputError(
            f"{name} is not {encoding.upper()} text. {remedy}, or save the file as CSV UTF-8."
        ) from None
    except _READ_ERRORS as error:
        raise InputError(f"{name} cannot be read: {error}") from None


def _without_fillers(table: Table, headed: bool) -> Table:
    empty, repeated = np.ones(len(table), bool), np.full(len(table), headed)
    for column in table.columns:
        if not (empty.any() or repeated.any()):
            return table
        empty &= flags(column.values.is_null(nan_is_null=True))
        if column.is_text:
            repeated &= flags(pc.equal(column.values, pa.scalar(column.name, pa.large_string())))
        elif column.values.type == pa.float64() and is_number(
            name := column.name.replace(",", ".")
        ):
            repeated &= flags(pc.equal(column.values, float(name)))
        else:
            repeated[:] = False
    return table.take(np.flatnonzero(~(empty | repeated)))


class MemoryPart(Part):
    """Columns that are already arrays."""

    def __init__(self, origin: Origin, names: list[str], arrays: list[pa.Array]) -> None:
        self.origin, self.names, self._held, self._first_line = origin, names, arrays, 1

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
    rows, columns = frame.shape
    if rows != columns or any(frame.index.names) or frame.index.equals(pd.RangeIndex(rows)):
        return False
    return set(map(str, frame.index)) == set(map(str, frame.columns))


def frame_part(frame: pd.DataFrame, name: str, spelling: Spelling) -> Part:
    """The named levels of the index come first, as columns. So do the ids of a square matrix."""
    if _is_labelled_square(frame):
        frame = frame.rename_axis(index="")
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    if levels:
        frame = frame.reset_index(levels)
    arrays = [series_array(series) for _, series in frame.items()]
    names = [str(column).strip() for column in frame.columns]
    return MemoryPart(Origin(name, "row", spelling), names, arrays)
