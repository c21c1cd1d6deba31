"""How a result shows itself: one list of sections gives both plain text and a notebook's HTML."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape

import pandas as pd

_LINE_WIDTH = 100
_MOST_DIGITS = 6  # of an estimate, however small its standard error


@dataclass(frozen=True, eq=False)
class ShownTable:
    """A table as a result shows it, with any text above and below it."""

    table: pd.DataFrame
    caption: str = ""
    footnote: str = ""
    row_labels: bool = False  # whether the index is shown, as it is for a matrix

    def text(self) -> str:
        body = _in_panels(self.table) if self.row_labels else show(self.table)
        lines = [self.caption, body, self.footnote]
        return "\n".join(line for line in lines if line)

    def html(self) -> str:
        table = self.table.to_html(
            index=self.row_labels, na_rep="", float_format=_five_digits, border=0, escape=True
        )
        return _paragraph(self.caption) + str(table) + _paragraph(self.footnote)


Section = str | ShownTable  # a string is a line of text


class Displayed:
    """Gives a class its `repr` and its display in a notebook, both from `_sections`."""

    def _sections(self) -> Iterator[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        """Lines of text follow each other, and blank lines set the tables apart."""
        lines: list[str] = []
        after_table = False
        for section in self._sections():
            is_table = isinstance(section, ShownTable)
            if lines and (is_table or after_table):
                lines.append("")
            lines.append(section if isinstance(section, str) else section.text())
            after_table = is_table
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        blocks = [
            _paragraph(section) if isinstance(section, str) else section.html()
            for section in self._sections()
        ]
        # These classes stop Jupyter from typesetting the text between two dollar signs.
        return '<div class="mixspec tex2jax_ignore mathjax_ignore">' + "\n".join(blocks) + "</div>"


def note_lines(notes: Iterable[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def show(table: pd.DataFrame, row_labels: bool = False) -> str:
    """A table for the terminal, to five significant digits."""
    return str(table.to_string(index=row_labels, na_rep="", float_format=_five_digits))


def _in_panels(table: pd.DataFrame) -> str:
    """A wide table is cut into panels of columns, each of which repeats the row labels."""
    if table.empty:
        return show(table, row_labels=True)
    panels = []
    start = 0
    while start < table.shape[1]:
        end = start + 1
        while end < table.shape[1] and _fits(table.iloc[:, start : end + 1]):
            end += 1
        panel = table.iloc[:, start:end]
        if panel.shape[1] < table.shape[1]:  # a later panel of a triangle has empty rows
            panel = panel[(panel != "").any(axis=1)]
        lines = show(panel, row_labels=True).splitlines()
        panels.append("\n".join(line.rstrip() for line in lines))
        start = end
    return "\n\n".join(panels)


def _fits(table: pd.DataFrame) -> bool:
    header = show(table, row_labels=True).partition("\n")[0]
    return len(header) <= _LINE_WIDTH


def with_error(estimate: float, error: float, decimals: int | None = None) -> str:
    """An estimate with any standard error in brackets, as in 12.35 (0.42).

    Unless `decimals` are given, the error has two digits, and the estimate ends where it does.
    """
    if not math.isfinite(estimate):
        return "-"
    has_error = math.isfinite(error) and error > 0
    if decimals is None:
        if not has_error:
            return _five_digits(estimate)
        magnitude = _exponent(max(abs(estimate), error))
        last_digit = max(_exponent(error) - 1, magnitude - _MOST_DIGITS + 1)
        if not -4 <= magnitude < 9:
            return f"{estimate:.{magnitude - last_digit}e} ({error:.1e})"
        decimals = -last_digit
    if not has_error:
        return _rounded(estimate, decimals)
    if round(error, decimals) == 0:
        return f"{_rounded(estimate, decimals)} ({error:.1g})"
    return f"{_rounded(estimate, decimals)} ({_rounded(error, decimals)})"


def _exponent(value: float) -> int:
    """The power of ten of the first digit, once the value is rounded to two digits."""
    return int(f"{value:.1e}".partition("e")[2])


def _rounded(value: float, decimals: int) -> str:
    """Negative decimals round to tens, hundreds and so on."""
    return f"{round(value, decimals):z.{max(decimals, 0)}f}"


def _five_digits(value: float) -> str:
    return f"{value:.5g}"


def _paragraph(text: str) -> str:
    if not text:
        return ""
    return f'<p style="white-space: pre-wrap">{escape(text)}</p>'
