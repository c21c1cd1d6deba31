"""How a delimited file is laid out, from its first lines: its separator and width."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

SPACES = " "  # stands for any run of blanks
_LONGEST_CELL = 10  # lines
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
    for first in range(len(lines) - 1):
        if lines[first].count('"') % 2 and _OPEN_CELL.search(lines[first]):
            below = range(first + 1, min(len(lines), first + _LONGEST_CELL))
            last = next((k for k in below if '"' in lines[k]), first)
            lines[first : last + 1] = [""] * (last - first) + [" ".join(lines[first : last + 1])]
    return lines


def _split(lines: list[str], separator: str) -> tuple[Dialect, int]:
    rows = [split_line(line, separator) for line in lines]
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda w: (widths[w], w), default=0)
    return Dialect(separator, rows, width), widths[width]


def split_line(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"') for cell in _CELL.findall(line)]
    cells = next(csv.reader([line], delimiter=separator)) if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells]
