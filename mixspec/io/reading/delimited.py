"""Delimited text, parsed by pyarrow in blocks of whole lines."""

import codecs
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mixspec.errors import InputError
from mixspec.io.cells.numbers import decimal_marks
from mixspec.io.origin import Origin, Spelling
from mixspec.io.reading.comments import (
    COMMENT_LINE,
    CommentedRows,
    find_comments,
    is_comment,
    may_hold_comments,
)
from mixspec.io.reading.dialect import SPACES, detect_dialect, split_line
from mixspec.io.reading.formats import PREVIEW_LINES, Part, readable
from mixspec.io.reading.quotes import on_single_lines, quotes_are_paired, stray_quote
from mixspec.io.reading.streams import LONGEST_LINE, whole_lines
from mixspec.io.table import MISSING
from mixspec.runtime.threads import read_ahead

_BLOCK_BYTES = 1 << 23
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)")  # with any of the three line ends
_CELL_AND_BLANKS = r'("[^"]*"|\S+)\s+'  # a quoted cell or a word, and the blanks after it


class DelimitedPart(Part):
    """`name` is what messages call the file, if not its path."""

    def __init__(
        self, path: Path, spelling: Spelling, headed: bool, encoding: str = "utf-8", name: str = ""
    ) -> None:
        self.path = path
        self.encoding = encoding
        name = name or str(path)
        lines = self._first_lines(name)
        comments = find_comments(lines)
        uncommented = ["" if k in comments else line for k, line in enumerate(lines)]
        dialect = detect_dialect(uncommented[: _preview_length(uncommented)])
        marks_seen = _decimal_marks_in(dialect.rows[-20:])
        self.origin = Origin(
            name, "line", spelling, decimal_seen=marks_seen, semicolons=dialect.separator == ";"
        )
        self._separator = dialect.separator
        self._delimiter = "\t" if dialect.separator == SPACES else dialect.separator
        self._ids_start_with_hash = not comments and any(map(is_comment, lines))
        self._commented = CommentedRows(self.origin)
        self.least_bytes = path.stat().st_size
        if dialect.separator == SPACES:  # much of the file may be padding
            self.least_bytes //= 4
        self._locate_header(dialect, {k: lines[k] for k in sorted(comments)}, headed)

    def _first_lines(self, name: str) -> list[str]:
        assert self.path is not None
        with (
            readable(name, self.encoding),
            closing(whole_lines(self.path, self.encoding, LONGEST_LINE)) as blocks,
        ):
            head = next(blocks, b"")
            if b"\0" in head[:4]:
                raise UnicodeError("UTF-16 with no byte order mark")
            return [line.decode("utf-8-sig") for line in head.splitlines()[: 10 * PREVIEW_LINES]]

    def _blocks(self) -> Iterator[bytes]:
        """The text below the header."""
        assert self.path is not None
        blocks = whole_lines(self.path, self.encoding, _BLOCK_BYTES)
        first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        start = 0
        for line in islice(_LINE.finditer(first), self._skip):
            start = line.end()
        yield first[start:]
        yield from blocks

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        """pyarrow converts numbers quickest. From the first block that defeats it, all is text."""
        mark = self._decimal_mark()
        as_text = self._conversion(columns, numeric=0, mark=".")
        conversion = as_text
        if numeric and len(mark) == 1:
            conversion = self._conversion(columns, numeric, mark)
        done = self._skip  # lines
        unfinished = b""
        for block, is_plain in read_ahead(map(self._prepared, self._blocks())):
            if unfinished or not is_plain:
                block, unfinished = self._plain_rows(unfinished, block, done)
            if not block:
                continue
            try:
                arrays, lines, line_count = self._parsed(block, conversion, done)
            except pa.ArrowInvalid:
                conversion = as_text
                self._require_utf8(block, done)
                arrays, lines, line_count = self._parsed(block, conversion, done)
            done += line_count
            yield arrays, lines
        if unfinished:
            raise stray_quote(self.origin.name, done + 1)
        self._commented.report(done)

    def _decimal_mark(self) -> str:
        """It is none or both marks if the first lines leave it open."""
        if self.origin.spelling.decimal:
            return self.origin.spelling.decimal
        if self.origin.decimal_seen:
            return self.origin.decimal_seen
        return "" if self.origin.semicolons else "."

    def _plain_rows(self, unfinished: bytes, block: bytes, done: int) -> tuple[bytes, bytes]:
        """One row a line, without comments, and the start of any row that the block cuts."""
        first_line = done + unfinished.count(b"\n")
        if not self._ids_start_with_hash and may_hold_comments(block):
            block = self._without_comments(block, first_line)
        if self._separator == SPACES and block:
            self._require_utf8(block, first_line)
            block = _tabbed(block)
        block = unfinished + block
        if quotes_are_paired(block, self._delimiter):
            return block, b""
        return on_single_lines(
            block, self._delimiter, width=len(self.names), name=self.origin.name, lines_before=done
        )

    def _prepared(self, block: bytes) -> tuple[bytes, bool]:
        """The quick work on a block, and whether pyarrow can take it then."""
        if may_hold_comments(block):
            return block, False
        if self._separator == SPACES and block:
            if not block.isascii():
                return block, False
            block = _tabbed(block)
        return block, quotes_are_paired(block, self._delimiter)

    def _without_comments(self, block: bytes, done: int) -> bytes:
        """A comment leaves an empty line, so that the count holds."""
        kept = []
        start = 0
        line = done + 1
        for comment in COMMENT_LINE.finditer(block):
            kept.append(block[start : comment.start()])
            start = comment.end()
            line += kept[-1].count(b"\n")
            text = comment[0].decode(errors="replace")
            if self._has_cells_of_a_row(text):
                self._commented.rows[line] = text
        return b"".join([*kept, block[start:]])

    def _has_cells_of_a_row(self, comment: str) -> bool:
        readings = [comment, comment.lstrip("# ")]
        return any(len(split_line(text, self._separator)) == len(self.names) for text in readings)

    def _require_utf8(self, block: bytes, done: int) -> None:
        try:
            block.decode()
        except UnicodeDecodeError as error:
            line = done + block.count(b"\n", 0, error.start) + 1
            with readable(f"{self.origin.name}, line {line},"):
                raise

    def _conversion(self, columns: list[int], numeric: int, mark: str) -> Any:
        types = {str(k): pa.large_string() for k in columns}
        types |= {str(k): pa.float64() for k in columns[len(columns) - numeric :]}
        return pyarrow.csv.ConvertOptions(
            column_types=types,
            decimal_point=mark,
            null_values=MISSING,
            strings_can_be_null=True,
            include_columns=[str(k) for k in columns],
        )

    def _parsed(
        self, block: bytes, conversion: Any, done: int
    ) -> tuple[list[pa.Array], np.ndarray, int]:
        """The columns of a block, the line of each row, and how many lines the block has."""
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
            column_names=keys, block_size=len(block) + 1, use_threads=False
        )
        parse = pyarrow.csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False)
        parse.invalid_row_handler = on_ragged_row
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(block), read, parse, conversion)
        except pa.ArrowInvalid:
            if ragged:
                raise self._ragged_row(ragged[0], done) from None
            raise
        rows = np.arange(len(table)) + 1
        # Each row moves down by the blank lines that were skipped above it.
        gaps = np.array(blank_lines, int) - np.arange(len(blank_lines))
        lines = done + rows + np.searchsorted(gaps, rows, "right")
        line_count = len(table) + len(blank_lines)
        return table.columns, lines, line_count

    def _ragged_row(self, row: Any, done: int) -> InputError:
        return InputError(
            f"{self.origin.name}, line {done + row.number}: {row.actual_columns} cells where the "
            f"table has {len(self.names)} ({row.text[:60]!r}). Give every row the same number, "
            "with NA for a missing value and quotes around text with a separator."
        )


def _decimal_marks_in(rows: list[list[str]]) -> str:
    cells = list(chain.from_iterable(rows))
    return decimal_marks(pa.array(cells, pa.large_string()))


def _preview_length(lines: list[str]) -> int:
    """Comments and empty lines at the top do not count."""
    first = next((k for k, line in enumerate(lines) if line.strip()), 0)
    return first + PREVIEW_LINES


def _tabbed(block: bytes) -> bytes:
    """Text in aligned columns, with a tab for each run of blanks."""
    lines = pc.split_pattern(pa.array([block[:-1]], pa.string()), "\n").flatten()
    padded = pc.binary_join_element_wise(pc.utf8_trim_whitespace(lines), "", " ")
    tabbed = pc.replace_substring_regex(padded, _CELL_AND_BLANKS, "\\1\t")
    rows = pa.ListArray.from_arrays([0, len(lines)], pc.utf8_rtrim_whitespace(tabbed))
    return bytes(pc.binary_join(rows, "\n")[0].as_buffer()) + b"\n"
