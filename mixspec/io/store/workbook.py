"""A table as an xlsx workbook in which text stays text."""

import io
import tempfile
from typing import Any

import pandas as pd

from mixspec.errors import InputError

_ROWS = 1_048_575  # under the header of one sheet


def workbook(table: pd.DataFrame, name: str) -> bytes:
    """A long table continues on further sheets."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        return _workbook_bytes(table, name)
    except (OSError, FileCreateError) as error:
        cause = error if isinstance(error, OSError) else error.args[0]
        raise InputError(
            f"The workbook's temporary files in {tempfile.gettempdir()} cannot be written: "
            f"{cause.strerror}. Free some space there, or name another folder in TMPDIR."
        ) from None


def _workbook_bytes(table: pd.DataFrame, name: str) -> bytes:
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True}) as book:
        text = book.add_format({"num_format": "@"})  # so that editing an id does not round it
        for number, start in enumerate(range(0, max(1, len(table)), _ROWS), 1):
            sheet_name = name if number == 1 else f"{name} {number}"
            _write_sheet(book.add_worksheet(sheet_name), table[start : start + _ROWS], text)
    return buffer.getvalue()


def _write_sheet(sheet: Any, table: pd.DataFrame, text_format: Any) -> None:
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, 0, width=22, cell_format=text_format)
    sheet.set_column(1, len(table.columns), width=16)
    for column, header in enumerate(table):
        sheet.write_string(0, column, header)
    for row, cells in enumerate(table.itertuples(index=False), 1):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                sheet.write_string(row, column, cell, text_format)
            elif cell == cell:  # not NaN
                sheet.write_number(row, column, cell)
