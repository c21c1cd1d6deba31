"""How a delimited file is laid out, from its first lines: its separator and width."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

SPACES = " "  # stands for any run of blanks
_LONGEST_CELL = 10  # lines
_CELL = re.compile(r'"[^"]*"|\S+')  # a quoted cell or a word
_OPEN_CELL = re.compile(r'(^|[,;|\t])"[^"]*$')  # a quoted cell that the line leaves unclosed
_SEPARATING_COMMA = re.compile(r"(?<!\d),|,(?!\d)")  # any but one between two digits


@dataclass(frozen=True)
class Dialect:
    separator: str
    rows: list[list[str]]  # the first lines, split
    width: int


def detect_dialect(lines: list[str]) -> Dialect:
    """The separator that gives the most lines one number of cells; blanks come last."""
    lines = _unwrapped(lines)
    candidates = [_split(lines, separator) for separator in ("\t", ";", "|", ",")]
    best, agreeing = max(candidates, key=_support)
    spaced, spaced_agreeing = _split(lines, SPACES)
    if best.width < 2:
        return spaced
    if spaced.width < 2:
        return best
    filled = sum(bool(line.strip()) for line in lines)
    only_blanks_suit_a_third = 3 * agreeing < filled <= 3 * spaced_agreeing
    if only_blanks_suit_a_third:
        return spaced
    if best.separator == "," and spaced_agreeing > agreeing:
        only_decimal_commas = not any(map(_SEPARATING_COMMA.search, lines[-agreeing:]))
        if only_decimal_commas:
            return spaced
    return best


def _support(candidate: tuple[Dialect, int]) -> int:
    """A separator that splits nothing has none."""
    dialect, agreeing = candidate
    return agreeing if dialect.width > 1 else 0


def _unwrapped(lines: list[str]) -> list[str]:
    """A row with line breaks in quoted cells moves to its last line, so that the count holds."""
    lines = list(lines)
    for first in range(len(lines) - 1):
        if lines[first].count('"') % 2 and _OPEN_CELL.search(lines[first]):
            below = range(first + 1, min(len(lines), first + _LONGEST_CELL))
            last = next((k for k in below if '"' in lines[k]), first)
            row = " ".join(lines[first : last + 1])
            lines[first:last] = [""] * (last - first)
            lines[last] = row
    return lines


def _split(lines: list[str], separator: str) -> tuple[Dialect, int]:
    """The lines split so, and how many of them have the commonest number of cells."""
    rows = [split_line(line, separator) for line in lines]
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda cells: (widths[cells], cells), default=0)
    return Dialect(separator, rows, width), widths[width]


def split_line(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"') for cell in _CELL.findall(line)]
    cells = next(csv.reader([line], delimiter=separator)) if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells]
