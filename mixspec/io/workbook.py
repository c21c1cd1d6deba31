"""Writing a table as a workbook in which text stays text."""

import io

import pandas as pd

_ROWS = 1_048_575  # under the header of one sheet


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
