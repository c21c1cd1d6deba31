"""Workbooks: reading a sheet, and writing a table in which text stays text."""

import io
import re
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.io.formats import PREVIEW_LINES, MemoryPart
from mixspec.io.origin import Origin, Spelling
from mixspec.linalg.memory import require_memory

_ROWS = 1_048_575  # under the header of one sheet
_CELL_BYTES, _MANY_CELLS = 64, 10_000_000


class WorkbookPart(MemoryPart):
    def __init__(self, path: Path, sheet: str, spelling: Spelling, headed: bool) -> None:
        import python_calamine

        try:
            _check_size(path)
            book = python_calamine.CalamineWorkbook.from_path(path)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in [sheet] * bool(sheet) or book.sheet_names
            }
        except (python_calamine.CalamineError, OSError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} cannot be read as a workbook: {error}") from None
        filled = [name for name, found in sheets.items() if found.height]
        if len(filled) > 1:
            raise InputError(f"{path} has several sheets. Name one, as in {path}::{filled[0]}")
        cells = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
        rows = [[_cell_text(cell) for cell in row] for row in cells]
        self.path, self.origin = path, Origin(str(path), "row", spelling)
        skip = self._locate_header(rows[:PREVIEW_LINES], len(rows[0]) if rows else 0, headed)
        body = zip(*rows[skip:], strict=True)
        self._held = [pa.array([cell or None for cell in c], pa.large_string()) for c in body]
        self._first_line = skip + 1


def _cell_text(cell: object) -> str:
    # A spreadsheet keeps 15 digits, so a longer whole number stays in its rounded spelling.
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < 1e15 else f"{cell:.14e}"
    return str(cell).strip()


def _check_size(path: Path) -> None:
    """A sheet is read as a full rectangle, so that one stray cell can make it vast."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        unpacked = sum(member.file_size for member in book.infolist())
        require_memory(4 * unpacked, f"Reading {path}", "Save it as CSV.")
        for name in (name for name in book.namelist() if name.startswith("xl/worksheets/sheet")):
            with book.open(name) as sheet:
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)', sheet.read(4096))
            if stated and _area(stated) < _MANY_CELLS:
                continue
            filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', book.read(name))
            require_memory(
                _CELL_BYTES * _area(filled),
                f"A sheet of {path}",
                "Delete any cells far from its table, or save it as CSV.",
            )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    columns = (
        sum(26**k * (c - 64) for k, c in enumerate(name[::-1])) for name in {n for n, _ in cells}
    )
    return max(columns, default=0) * max((int(row) for _, row in cells), default=0)


def workbook(table: pd.DataFrame, name: str) -> bytes:
    """A long table continues on further sheets."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True}) as book:
        text = book.add_format({"num_format": "@"})  # so that editing an id does not round it
        for number, start in enumerate(range(0, max(1, len(table)), _ROWS), 1):
            sheet = book.add_worksheet(name if number == 1 else f"{name} {number}")
            sheet.freeze_panes(1, 1)
            sheet.set_column(0, 0, 22, text)
            sheet.set_column(1, len(table.columns), 16)
            for column, header in enumerate(table):
                sheet.write_string(0, column, header)
            for row, cells in enumerate(table[start : start + _ROWS].itertuples(index=False), 1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        sheet.write_string(row, column, cell, text)
                    elif cell == cell:  # not NaN
                        sheet.write_number(row, column, cell)
    return buffer.getvalue()
