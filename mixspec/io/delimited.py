"""Delimited text, read in batches by pyarrow."""

import io
import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mixspec.errors import InputError, TooLargeError
from mixspec.io.dialect import SPACES, detect_dialect
from mixspec.io.formats import PREVIEW_LINES, Part, readable
from mixspec.io.numbers import decimal_marks
from mixspec.io.origin import Origin, Spelling
from mixspec.io.table import MISSING

_BLOCK_BYTES = 1 << 23  # pyarrow reads dozens of blocks ahead
_PREVIEW_BYTES = 1 << 20


class DelimitedPart(Part):
    def __init__(self, path: Path, spelling: Spelling, headed: bool) -> None:
        self.path = path
        with readable(str(path)), pa.input_stream(path) as stream:
            head = stream.read(_PREVIEW_BYTES)
            lines = head.splitlines()
            whole = lines[:-1] if len(head) == _PREVIEW_BYTES else lines
            if lines and not whole:
                raise TooLargeError(
                    f"{path}, line 1, is over 1 MB long. Save so wide a table as Parquet."
                )
            dialect = detect_dialect([line.decode("utf-8-sig") for line in whole[:PREVIEW_LINES]])
        cells = [cell for row in dialect.rows[-20:] for cell in row]
        seen = decimal_marks(pa.array(cells, pa.large_string()))
        self.origin = Origin(str(path), "line", spelling, seen, dialect.separator == ";")
        self._separator = dialect.separator
        self.least_bytes = path.stat().st_size // (4 if dialect.separator == SPACES else 1)
        self._skip = self._locate_header(dialect.rows, dialect.width, headed)

    def _stream(self) -> pa.NativeFile | io.RawIOBase:
        stream = pa.input_stream(self.path)
        return _Tabbed(stream) if self._separator == SPACES else stream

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
            column_names=keys, skip_rows=self._skip, block_size=_BLOCK_BYTES, use_threads=False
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


class _Tabbed(io.RawIOBase):
    """Text in aligned columns, with a tab for each run of blanks."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self._text = io.TextIOWrapper(io.BufferedReader(stream), "utf-8-sig")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        text = self._text.read(size // 8) + self._text.readline(_PREVIEW_BYTES)
        lines = pc.utf8_trim_whitespace(pa.array(text.removesuffix("\n").split("\n")))
        tabbed = pc.replace_substring_regex(
            pc.binary_join_element_wise(lines, "", " "), r'("[^"]*"|\S+)\s+', "\\1\t"
        )
        rows = pa.ListArray.from_arrays([0, len(lines)], pc.utf8_rtrim_whitespace(tabbed))
        return pc.binary_join(rows, "\n")[0].as_buffer().to_pybytes() + b"\n" if text else b""

    def close(self) -> None:
        self._text.close()
        super().close()
