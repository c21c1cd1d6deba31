"""Quotes in delimited text. A stray one must not swallow the rows below it."""

import re

import numpy as np

from mixspec.errors import InputError
from mixspec.io.reading.streams import LONGEST_LINE


def stray_quote(name: str, line: int) -> InputError:
    return InputError(
        f'{name}, line {line}: a quote (") opens a cell, and is not closed within the row. '
        'Remove it, or write the cell in quotes with the inner one doubled, as in "5"" teat".'
    )


def quotes_are_paired(block: bytes, separator: str) -> bool:
    """Whether each quoted cell plainly ends on its line. This is quick, and most blocks pass."""
    if b'"' not in block:
        return True
    characters = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    ends = np.flatnonzero(characters == ord("\n"))
    if (np.searchsorted(quotes, ends) % 2).any():
        return False
    before_opening = characters[quotes[::2] - 1]  # the block ends in a line feed
    return bool(np.isin(before_opening, list(f'\n"{separator}'.encode())).all())


def on_single_lines(
    block: bytes, separator: str, width: int, name: str, lines_before: int
) -> tuple[bytes, bytes]:
    """The block with each row on one line, and any last row that the next block must finish.

    A line break in a quoted cell becomes a space, and an empty line keeps the count.
    """
    left_open = _open_row_pattern(separator)
    lines = block.split(b"\n")[:-1]
    for first, row in enumerate(lines):
        if b'"' not in row:
            continue
        last = first
        # Two lines that each have the cells of a row are two rows, and no wrapped one.
        full_lines = int(row.count(separator.encode()) >= width - 1)
        while left_open.fullmatch(row):
            last += 1
            if last == len(lines):
                unfinished = b"\n".join([*lines[first:], b""])
                return b"".join(line + b"\n" for line in lines[:first]), unfinished
            row = row.removesuffix(b"\r") + b" " + lines[last]
            if lines[last].count(separator.encode()) >= width - 1:
                full_lines += 1
            if full_lines > 1 or len(row) > LONGEST_LINE // 16:
                raise stray_quote(name, lines_before + first + 1)
        lines[first : last + 1] = [row] + [b""] * (last - first)
    return b"\n".join([*lines, b""]), b""


def _open_row_pattern(separator: str) -> re.Pattern[bytes]:
    """It matches a row that ends within a quoted cell, such as: 7,"a, b","lame

    A quote opens a cell only at its start; elsewhere it is text.
    """
    mark = re.escape(separator)
    inside_quotes = '(?:[^"]|"")*+'
    quoted_cell = f'"{inside_quotes}"[^{mark}]*+'
    bare_cell = f'(?!")[^{mark}]*+'
    return re.compile(f'(?:(?:{quoted_cell}|{bare_cell}){mark})*+"{inside_quotes}'.encode())
