"""One file or DataFrame, read in batches of rows."""

import hashlib
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mixspec.errors import InputError
from mixspec.io.dialect import SPACES, detect_dialect, first_table_row, header_row
from mixspec.io.numbers import decimal_marks, is_number
from mixspec.io.origin import Origin, Positions, Spelling
from mixspec.io.table import MISSING, Table, concatenate, flags, make_table

_BATCH_BYTES = 1 << 25
_TEXT_SHARE = 4  # of that for text, of which pyarrow reads dozens of blocks ahead
_PREVIEW_BYTES, _PREVIEW_LINES = 1 << 20, 200


class Part(ABC):
    """`names` is the header. If `headed` is false, it is not known whether there is one: the
    columns are numbered, and every row of the table's width is returned."""

    origin: Origin
    names: list[str]
    headed: bool = True
    path: Path | None = None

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
        with _readable(self.origin.name):
            for arrays, lines in self._arrays(chosen, numeric):
                table = make_table(names, arrays, Positions.within(self.origin, lines))
                yield _without_fillers(table, self.headed)

    def read(self) -> Table:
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
        return place + self.headed


@contextmanager
def _readable(name: str) -> Iterator[None]:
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


class DelimitedPart(Part):
    def __init__(self, path: Path, spelling: Spelling, headed: bool) -> None:
        self.path = path
        with _readable(str(path)), pa.input_stream(path) as stream:
            head = stream.read(_PREVIEW_BYTES)
            lines = head.splitlines()
            whole = lines[:-1] if len(head) == _PREVIEW_BYTES else lines
            dialect = detect_dialect([line.decode("utf-8-sig") for line in whole[:_PREVIEW_LINES]])
        cells = [cell for row in dialect.rows[-20:] for cell in row]
        seen = decimal_marks(pa.array(cells, pa.large_string()))
        self.origin = Origin(str(path), "line", spelling, seen, dialect.separator == ";")
        self._separator = dialect.separator
        self._skip = self._locate_header(dialect.rows, dialect.width, headed)

    def _stream(self) -> pa.NativeFile:
        stream = pa.input_stream(self.path)
        if self._separator != SPACES:
            return stream
        with stream:
            lines = pa.array(stream.read().decode("utf-8-sig").splitlines(), pa.large_string())
        blank, newline = (pa.scalar(text, lines.type) for text in (" ", "\n"))
        padded = pc.binary_join_element_wise(pc.utf8_trim_whitespace(lines), blank, blank)
        tabbed = pc.replace_substring_regex(padded, r'("[^"]*"|\S+)\s+', "\\1\t")
        rows = pa.LargeListArray.from_arrays([0, len(lines)], pc.utf8_rtrim_whitespace(tabbed))
        return pa.BufferReader(pc.binary_join(rows, newline)[0].as_buffer())

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        """pyarrow converts numbers quickest. From the first batch that defeats it, all is text."""
        origin, done = self.origin, 0
        mark = origin.spelling.decimal or origin.decimal_seen or ("" if origin.semicolons else ".")
        if numeric and len(mark) == 1:
            with suppress(pa.ArrowInvalid):
                for batch in self._parsed(columns, numeric, mark):
                    yield batch
                    done += 1
                return
        yield from itertools.islice(self._parsed(columns, 0, "."), done, None)

    def _parsed(
        self, columns: list[int], numeric: int, mark: str
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        blank_lines: list[int] = []
        ragged: list[Any] = []

        def on_ragged_row(row: Any) -> str:
            if row.text.strip(f" \t{self._separator}\x1a"):
                ragged.append(row)
                return "error"
            blank_lines.append(row.number)
            return "skip"

        keys = [str(k) for k in range(len(self.names))]
        read = pyarrow.csv.ReadOptions(
            column_names=keys,
            skip_rows=self._skip,
            block_size=_BATCH_BYTES // _TEXT_SHARE,
            use_threads=False,
        )
        parse = pyarrow.csv.ParseOptions(
            delimiter="\t" if self._separator == SPACES else self._separator,
            ignore_empty_lines=False,
            newlines_in_values=True,
            invalid_row_handler=on_ragged_row,
        )
        convert = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.large_string())
            | {keys[k]: pa.float64() for k in columns[len(columns) - numeric :]},
            decimal_point=mark,
            null_values=MISSING,
            strings_can_be_null=True,
            include_columns=[keys[k] for k in columns],
        )
        done = self._skip
        try:
            with self._stream() as stream:
                for batch in pyarrow.csv.open_csv(stream, read, parse, convert):
                    lines = np.arange(done, done + len(batch)) + 1
                    done += len(batch)
                    gaps = np.array(blank_lines, int) - np.arange(len(blank_lines))
                    yield batch.columns, lines + np.searchsorted(gaps, lines, "right")
        except pa.ArrowInvalid as error:
            if ragged:
                raise InputError(
                    f"{self.path}, line {ragged[0].number}: {ragged[0].actual_columns} cells where "
                    f"the table has {len(keys)} ({ragged[0].text[:60]!r}). Give every row the same "
                    "number, with NA for a missing value and quotes around text with a separator."
                ) from None
            if "Empty CSV" not in str(error) and "Could not skip" not in str(error):
                raise


class ParquetPart(Part):
    def __init__(self, path: Path, spelling: Spelling) -> None:
        import pyarrow.parquet

        self.path, self.origin = path, Origin(str(path), "row", spelling)
        with _readable(str(path)):
            self._file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
        self._fields = [
            n for n in self._file.schema_arrow.names if not n.startswith("__index_level")
        ]
        self.names = [name.strip() for name in self._fields]

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        done, size = 0, max(1024, _BATCH_BYTES // (4 * max(1, len(columns))))
        for batch in self._file.iter_batches(size, columns=[self._fields[k] for k in columns]):
            yield batch.columns, np.arange(done, done + len(batch)) + 1
            done += len(batch)


class MemoryPart(Part):
    """Columns that are already arrays."""

    def __init__(self, origin: Origin, names: list[str], arrays: list[pa.Array]) -> None:
        self.origin, self.names, self._held, self._first_line = origin, names, arrays, 1

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        rows = len(self._held[0]) if self._held else 0
        size = max(1024, _BATCH_BYTES // max(1, len(columns)))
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


class WorkbookPart(MemoryPart):
    def __init__(self, path: Path, sheet: str, spelling: Spelling, headed: bool) -> None:
        import python_calamine

        try:
            book = python_calamine.CalamineWorkbook.from_path(path)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in [sheet] * bool(sheet) or book.sheet_names
            }
        except (python_calamine.CalamineError, OSError) as error:
            raise InputError(f"{path} cannot be read as a workbook: {error}") from None
        filled = [name for name, found in sheets.items() if found.height]
        if len(filled) > 1:
            raise InputError(f"{path} has several sheets. Name one, as in {path}::{filled[0]}")
        cells = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
        rows = [[_cell_text(cell) for cell in row] for row in cells]
        self.path, self.origin = path, Origin(str(path), "row", spelling)
        skip = self._locate_header(rows[:_PREVIEW_LINES], len(rows[0]) if rows else 0, headed)
        body = zip(*rows[skip:], strict=True)
        self._held = [pa.array([cell or None for cell in c], pa.large_string()) for c in body]
        self._first_line = skip + 1


def _cell_text(cell: object) -> str:
    # A spreadsheet keeps 15 digits, so a longer whole number stays in its rounded spelling.
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < 1e15 else f"{cell:.14e}"
    return str(cell).strip()
