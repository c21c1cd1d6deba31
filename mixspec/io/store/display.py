"""How a result shows itself: one list of sections gives both plain text and a notebook's HTML."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape

import pandas as pd


@dataclass(frozen=True, eq=False)
class ShownTable:
    """A table as a result shows it, with any text above and below it."""

    table: pd.DataFrame
    caption: str = ""
    footnote: str = ""
    row_labels: bool = False  # whether the index is shown, as it is for a matrix

    def text(self) -> str:
        lines = [self.caption, show(self.table, self.row_labels), self.footnote]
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


def _five_digits(value: float) -> str:
    return f"{value:.5g}"


def _paragraph(text: str) -> str:
    if not text:
        return ""
    return f'<p style="white-space: pre-wrap">{escape(text)}</p>'
