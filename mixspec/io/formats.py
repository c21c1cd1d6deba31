"""One file or DataFrame, read in batches of rows."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError, TooLargeError
from mixspec.io.dialect import first_table_row, header_row
from mixspec.io.numbers import is_number
from mixspec.io.origin import Origin, Positions, Spelling
from mixspec.io.table import Table, concatenate, flags, make_table
from mixspec.linalg.memory import require_memory

BATCH_BYTES = 1 << 25
PREVIEW_LINES = 200
MOST_ROWS, MOST_COLUMNS = 1_000_000_000, 100_000
_SMALLER = "Use fewer rows or columns, or a machine with more memory."


class Part(ABC):
    """`names` is the header. If `headed` is false, it is not known whether there is one: the
    columns are numbered, and every row of the table's width is returned."""

    origin: Origin
    names: list[str]
    headed: bool = True
    path: Path | None = None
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
        with readable(self.origin.name):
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

    def _locate_header(self, rows: list[list[str]], width: int, headed: bool) -> int:
        """Set the names, and return how many rows come before the body."""
        if width == 0:
            raise InputError(f"{self.origin.name} is empty.")
        place, cells = (header_row if headed else first_table_row)(rows, width)
        self.headed = headed or len(rows[place]) != width
        self.names = cells if self.headed else [str(k + 1) for k in range(width)]
        self._check_limits()
        return place + self.headed


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeDecodeError, pa.ArrowException, OSError) as error:
        if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
            line = re.search(r"Row #(\d+)", str(error))
            where = f"{name}, line {line[1]}," if line else name
            raise InputError(f"{where} is not UTF-8 text. Save the file as CSV UTF-8.") from None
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


def frame_part(frame: pd.DataFrame, name: str, spelling: Spelling) -> Part:
    if any(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index()
    arrays = []
    for _, series in frame.items():
        mixed = series.dtype == object and "mixed" in pd.api.types.infer_dtype(series)
        arrays.append(pa.array(series.astype("string") if mixed else series, from_pandas=True))
    names = [str(column).strip() for column in frame.columns]
    return MemoryPart(Origin(name, "row", spelling), names, arrays)
