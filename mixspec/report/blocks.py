"""What a section is made of. The blocks hold plain text, which the templates escape."""

import base64
from dataclasses import dataclass
from typing import ClassVar, Self

import pandas as pd
from matplotlib.figure import Figure

from mixspec.plots.style import png

_MOST_ROWS = 120
_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Paragraph:
    macro: ClassVar[str] = "paragraph"  # of templates/blocks.html

    text: str


@dataclass(frozen=True)
class Heading:
    macro: ClassVar[str] = "heading"

    text: str


@dataclass(frozen=True)
class Picture:
    macro: ClassVar[str] = "picture"

    description: str
    width: int  # in pixels of the page
    base64_png: str

    @classmethod
    def of(cls, figure: Figure, description: str) -> Self:
        width = round(_PIXELS_PER_INCH * figure.get_figwidth())
        return cls(description, width, base64.b64encode(png(figure)).decode())


@dataclass(frozen=True)
class Table:
    macro: ClassVar[str] = "table"

    columns: list[str]
    is_numeric: list[bool]  # by column
    rows: list[list[str]]
    rows_left_out: int

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """Without empty columns, and cut short if it is long."""
        table = table.dropna(axis=1, how="all")
        rows = []
        for row in table.head(_MOST_ROWS).itertuples(index=False):
            rows.append([_cell_text(cell) for cell in row])
        return cls(
            columns=[_cell_text(name) for name in table.columns],
            is_numeric=[dtype.kind in "fi" for dtype in table.dtypes],
            rows=rows,
            rows_left_out=len(table) - len(rows),
        )


Block = Paragraph | Heading | Picture | Table
Sections = dict[str, list[Block]]  # by title


def _cell_text(value: object) -> str:
    """Numbers get four significant digits, and no exponent if they are large."""
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if pd.isna(value):
        return ""
    if value.is_integer() or abs(value) >= 1e3:
        return f"{value:.0f}"
    return f"{value:.4g}"
