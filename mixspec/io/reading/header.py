"""The top of a table: its titles, and whether its first row names the columns."""

import re
from typing import Literal

import numpy as np

from mixspec.io.cells.dates import is_date
from mixspec.io.cells.numbers import is_number
from mixspec.io.reading.dialect import SPACES, Dialect, split_line
from mixspec.io.table import MISSING

RowKind = Literal["names", "data", "unclear"]
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")  # with either decimal mark: 1.234,5 or 2e-3
_WIDE = 20  # columns; no sentence splits into just as many cells by chance


def first_table_row(rows: list[list[str]], width: int) -> tuple[int, list[str]]:
    """The first row that has the table's width, and its cells.

    R writes a header one cell short of the rows, which start with their names. So does a file
    whose rows end in a separator. That header is padded.
    """
    first = next(k for k, row in enumerate(rows) if len(row) == width and any(row))
    above = rows[first - 1] if first else []
    if len(above) == width - 1 > 1 and all(above) and any(map(is_number, rows[first])):
        rows_end_in_separator = not any(row[-1] for row in rows[first:] if len(row) == width)
        padded = [*above, ""] if rows_end_in_separator else ["", *above]
        return first - 1, padded
    return first, rows[first]


def header_row(rows: list[list[str]], width: int) -> tuple[int, list[str]]:
    """The header and its place. A title, even one padded with separators, fills few cells."""
    first, cells = first_table_row(rows, width)
    table = {first: cells}
    for k in range(first + 1, len(rows)):
        if len(rows[k]) == width:
            table[k] = rows[k]
    # The first cell always counts, as a header may leave it empty.
    filled = {k: sum(map(bool, row[1:])) + 1 for k, row in table.items()}
    most = max(filled.values())
    place = next(k for k, row in table.items() if any(row) and filled[k] >= 0.75 * most)
    return place, table[place]


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or is_date(cell)


def kind_of_row(cells: list[str], below: list[list[str]]) -> RowKind:
    """A name stands out from its column: a word above numbers, dates or ids with digits."""
    numbering = [cell for cell in cells if cell]
    if len(numbering) > 1 and numbering == [str(k) for k in range(len(numbering))]:
        return "names"  # as pandas numbers its columns
    if _is_series([float(cell) for cell in cells[-6:] if is_number(cell)]):
        return "names"
    rows = [row for row in below if len(row) == len(cells) and row != cells][:50]
    if not cells[0] and len(cells) > 3 and rows and {row[0] for row in rows} <= set(cells[1:]):
        return "names"  # the ids along the top of a square matrix
    has_data = False
    for k, cell in enumerate(cells[:_WIDE]):
        column = [row[k] for row in rows if row[k] not in MISSING]
        if cell in MISSING:
            continue
        if _is_value(cell) or cell in column:
            has_data = True
        elif _stands_out(cell, column):
            return "names"
    return "data" if has_data else "unclear"


def _is_series(values: list[float]) -> bool:
    """Wavenumbers, days or years in even steps, which head columns of their own."""
    if len(values) < 4 or min(values) < 10:
        return False
    steps = np.diff(values)
    return bool(np.ptp(steps) < 0.3 * np.abs(steps).max())


def _stands_out(word: str, column: list[str]) -> bool:
    if 2 * sum(map(_is_value, column)) > len(column):
        return True
    return bool(column) and all(map(_DIGIT.search, column)) and not _DIGIT.search(word)


def commented_header(comments: list[str], dialect: Dialect) -> tuple[list[str], bool]:
    """The names in the last comment that could be a header, and whether it could be prose too."""
    for comment in reversed(comments):
        for text in comment.lstrip("# "), comment.strip():
            cells = split_line(text, dialect.separator)
            if len(cells) == dialect.width and _could_be_names(cells, dialect.rows):
                # Where blanks separate the cells, only one straight after the # hints at prose.
                telling = comment.strip()[:2] if dialect.separator == SPACES else text
                has_spaces = " " in telling
                return cells, has_spaces and dialect.width <= _WIDE
    return [], False


def _could_be_names(cells: list[str], rows: list[list[str]]) -> bool:
    if not all(cells[1:]):
        return False
    row_kind = kind_of_row(cells, rows)
    if any(map(_is_value, cells)):  # wavenumbers, or else a row that is commented out
        return len(cells) > 8 and row_kind == "names"
    return row_kind == "names" or (row_kind == "unclear" and not all(map(_DIGIT.search, cells)))


def short_row(rows: list[list[str]], first: int) -> int | None:
    """The place of a row above a table with no header that is a faulty row, and no title."""
    row_kind = kind_of_row(rows[first], rows[first + 1 :])
    if row_kind == "names":
        return None
    ids = set()
    for row in rows[first:]:
        ids.update(row[:3])
    id_shapes = {_shape(row[0]) for row in rows[first:] if row}
    for place, row in enumerate(rows[:first]):
        if not row or not row[0]:
            continue
        has_digit = bool(_DIGIT.search(row[0]))
        if has_digit and any(map(_DIGIT.search, row[1:])):
            return place
        looks_like_an_id = _shape(row[0]) in id_shapes and (has_digit or row_kind == "data")
        if row[0] in ids or looks_like_an_id:
            return place
    return None


def _shape(cell: str) -> str:
    """cow17 has the shape a9."""
    without_letters = re.sub(r"[^\W\d]+", "a", cell)
    return re.sub(r"\d+", "9", without_letters)
