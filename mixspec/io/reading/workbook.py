"""A sheet of a workbook, read as a table of text."""

import datetime
import re
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.origin import Origin, Spelling
from mixspec.io.reading.comments import CommentedRows, find_comments
from mixspec.io.reading.dialect import Dialect
from mixspec.io.reading.formats import PREVIEW_LINES, MemoryPart
from mixspec.io.reading.formulas import require_saved_values
from mixspec.io.reading.header import header_row, kind_of_row
from mixspec.io.reading.types import LIKE_THOUSANDS
from mixspec.runtime.memory import require_memory

_CELL_BYTES = 64
_MANY_CELLS = 10_000_000
# In a sheet's XML. The groups are a cell's column and row.
_STATED_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)')  # <dimension ref="A1:C9"
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')  # <c r="C9">
_MERGED_OVER_ROWS = re.compile(rb'number-rows-spanned="(?!1")')  # in an ods file


class WorkbookPart(MemoryPart):
    def __init__(self, path: Path, sheet: str, spelling: Spelling, headed: bool) -> None:
        self.path = path
        self.origin = Origin(str(path), "row", spelling)
        self.sheet, cells, merged = _read_sheet(path, sheet)
        rows = [_row_text(row, spelling) for row in cells]
        width = len(rows[0]) if rows else 0
        commented = CommentedRows(self.origin)
        comments = {}
        for place in sorted(find_comments([row[0] for row in rows])):
            comments[place] = "\t".join(rows[place])
            if any(rows[place][1:]):
                commented.rows[place + 1] = " ".join(rows[place])
            rows[place] = [""] * width
        self._columns = [_text_array(column) for column in zip(*rows, strict=True)]
        top = Dialect("\t", rows[:PREVIEW_LINES], width)
        if not any(map(any, top.rows)):
            raise InputError(f"{path} is empty, or its table starts below row {PREVIEW_LINES}.")
        self._locate_header(top, comments, headed)
        self._refuse_merged(merged, rows, top)
        commented.rows = {row: text for row, text in commented.rows.items() if row > self._skip}
        commented.report(len(rows))

    def _start_body(self, skip: int) -> None:
        self._skip = skip
        self._first_line = skip + 1
        self._held = [column[skip:] for column in self._columns]

    def _refuse_merged(self, merged: list[Any], rows: list[list[str]], top: Dialect) -> None:
        """A merged cell shows its value in several places, but holds it only in the first."""
        from xlsxwriter.utility import xl_range

        place, cells = header_row(top.rows, top.width)
        first_body_row = place
        if kind_of_row(cells, top.rows[place + 1 :]) != "data":
            first_body_row += 1
        for (row, column), last in sorted(merged):
            in_body = first_body_row <= row < len(rows) and column < top.width
            if in_body and rows[row][column]:
                raise InputError(
                    f"{self.path}: the cells {xl_range(row, column, *last)} are merged, and only "
                    f"the first holds {rows[row][column]!r}. Unmerge them, and fill in each."
                )


def _read_sheet(path: Path, sheet: str) -> tuple[str, list[Any], list[Any]]:
    """The name of the sheet, its rows of cells, and its ranges of merged cells."""
    import python_calamine

    is_ods = path.suffix.lower() == ".ods"  # calamine cannot list its merged cells
    try:
        _check_size(path)
        book = python_calamine.CalamineWorkbook.from_path(path)
        names = [sheet] if sheet else book.sheet_names
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names
        }
    except (python_calamine.CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    filled = [name for name, content in sheets.items() if content.height]
    if len(filled) > 1:
        raise InputError(
            f"{path} has several sheets: {examples(filled)}. Name one, as in {path}::{filled[0]}"
        )
    if not filled:
        raise InputError(f"{path} is empty.")
    require_saved_values(path, filled[0])
    content = sheets[filled[0]]
    cells = content.to_python(skip_empty_area=False, preserve_errors=True)
    if not is_ods:
        return filled[0], cells, content.merged_cell_ranges
    with zipfile.ZipFile(path) as archive:
        if _MERGED_OVER_ROWS.search(archive.read("content.xml")):
            raise InputError(f"{path} has cells merged over rows. Unmerge them, and fill in each.")
    return filled[0], cells, []


def _text_array(cells: tuple[str, ...]) -> pa.Array:
    """With null for an empty cell."""
    return pa.array([cell if cell else None for cell in cells], pa.large_string())


def _row_text(row: list[object], spelling: Spelling) -> list[str]:
    return [_cell_text(cell, spelling) for cell in row]


def _cell_text(cell: object, spelling: Spelling) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, datetime.timedelta):
        cell = cell / datetime.timedelta(days=1)
    if not isinstance(cell, float):
        return str(getattr(cell, "value", cell))  # an error's value is its text, such as #REF!
    if cell.is_integer():
        # A spreadsheet keeps 15 digits, so a longer whole number stays in its rounded spelling.
        return f"{cell:.0f}" if abs(cell) < 1e15 else f"{cell:.14e}"
    if spelling.decimal == "," and re.fullmatch(LIKE_THOUSANDS, str(cell)):
        return f"{cell}0"  # 1.2340 cannot be taken for thousands
    return str(cell)


def _check_size(path: Path) -> None:
    """A sheet is read as a full rectangle, so that one stray cell can make it vast."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        unpacked = sum(member.file_size for member in book.infolist())
        require_memory(4 * unpacked, f"Reading {path}", "Save it as CSV.")
        for name in book.namelist():
            if not name.startswith("xl/worksheets/sheet"):
                continue
            with book.open(name) as sheet:
                stated = _STATED_LAST_CELL.findall(sheet.read(4096))
            if stated and _area(stated) < _MANY_CELLS:
                continue
            filled = _FILLED_CELL.findall(book.read(name))
            require_memory(
                _CELL_BYTES * _area(filled),
                f"A sheet of {path}",
                "Delete any cells far from its table, or save it as CSV.",
            )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """The cells of the rectangle from A1 that holds all of these, each a column and a row."""
    columns = {column for column, _ in cells}
    width = max(map(_column_number, columns), default=0)
    height = max((int(row) for _, row in cells), default=0)
    return width * height


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
