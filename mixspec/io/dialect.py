"""How a delimited file is laid out, from its first lines: separator, titles and header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from mixspec.io.numbers import is_number

SPACES = " "  # stands for any run of blanks
_CELL = re.compile(r'"[^"]*"|\S+')
_OPEN_CELL = re.compile(r'(^|[,;|\t])"[^"]*$')


@dataclass(frozen=True)
class Dialect:
    separator: str
    rows: list[list[str]]  # the first lines, split
    width: int


def detect_dialect(lines: list[str]) -> Dialect:
    """The separator that gives the most lines one number of cells; blanks come last."""
    lines = _unwrapped(lines)
    candidates = [_split(lines, separator) for separator in ("\t", ";", "|", ",")]
    filled = sum(bool(line.strip()) for line in lines)
    best, agreeing = max(candidates, key=lambda c: c[1] * (c[0].width > 1))
    spaced, spaced_agreeing = _split(lines, SPACES)
    only_decimal_commas = best.separator == "," and not any(
        re.search(r"(?<!\d),|,(?!\d)", line) for line in lines[-agreeing:]
    )
    if best.width < 2 or 3 * agreeing < filled <= 3 * spaced_agreeing * (spaced.width > 1):
        return spaced
    if only_decimal_commas and spaced.width > 1 and spaced_agreeing > agreeing:
        return spaced
    return best


def _unwrapped(lines: list[str]) -> list[str]:
    """A row with line breaks in quoted cells moves to its last line, so that the count holds."""
    lines = list(lines)
    for k in range(len(lines) - 1):
        if lines[k].count('"') % 2 and _OPEN_CELL.search(lines[k]) and '"' in lines[k + 1]:
            lines[k : k + 2] = "", f"{lines[k]} {lines[k + 1]}"
    return lines


def _split(lines: list[str], separator: str) -> tuple[Dialect, int]:
    if separator == SPACES:
        rows = [[cell.strip('"') for cell in _CELL.findall(line)] for line in lines]
    else:
        rows = [_cells(line, separator) for line in lines]
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda w: (widths[w], w), default=0)
    return Dialect(separator, rows, width), widths[width]


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator)) if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells]


def first_table_row(rows: list[list[str]], width: int) -> tuple[int, list[str]]:
    """The first row that has the table's width, and its cells.

    R writes a header one cell short of the rows, which start with their names. So does a file
    whose rows end in a separator. That header is padded.
    """
    first = next(k for k, row in enumerate(rows) if len(row) == width and any(row))
    above = rows[first - 1] if first else []
    if len(above) == width - 1 > 1 and all(above) and any(map(is_number, rows[first])):
        trailing = not any(row[-1] for row in rows[first:] if len(row) == width)
        return first - 1, [*above, ""] if trailing else ["", *above]
    return first, rows[first]


def header_row(rows: list[list[str]], width: int) -> tuple[int, list[str]]:
    """The header and its place. A title, even one padded with separators, fills few cells."""
    first, cells = first_table_row(rows, width)
    table = {first: cells} | {
        k: row for k, row in enumerate(rows) if k > first and len(row) == width
    }
    filled = {k: sum(map(bool, row[1:])) + 1 for k, row in table.items()}
    most = max(filled.values())
    place = next(k for k, row in table.items() if any(row) and filled[k] >= 0.75 * most)
    return place, table[place]
