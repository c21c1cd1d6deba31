"""Options for reading tables, and for gross errors in them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Texts

Missing = Annotated[
    str | float | Sequence[str | float] | Mapping[str, str | float] | None,
    Option(
        "A code for missing values, in all columns or as COL=CODE; or 'none' if a spike of 0 or "
        "-99 is data.",
        Heading.TABLES,
        metavar="[COL=]CODE",
        repeatable=True,
    ),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    Option("The decimal mark, where a file leaves it open.", Heading.TABLES),
]
Encoding = Annotated[
    Texts | Mapping[str, str] | None,
    Option(
        "The encoding of text files, such as cp1252 or utf-16 (default UTF-8), or of one as "
        "TABLE=NAME.",
        Heading.TABLES,
        metavar="[TABLE=]NAME",
        repeatable=True,
    ),
]
Columns = Annotated[
    Texts | Mapping[str, Texts] | None,
    Option(
        "Column names for a table with no header (default V1,V2,...), or for one as TABLE=A,B,C.",
        Heading.TABLES,
        metavar="[TABLE=]A,B,C",
        repeatable=True,
    ),
]
Dates = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    Option("The order of day, month and year, where a file leaves it open.", Heading.TABLES),
]

ExtremeValues = Annotated[
    Literal["stop", "keep", "drop"],
    Option("What to do with a few values far beyond the rest.", Heading.GROSS_ERRORS),
]
KeepDuplicates = Annotated[
    bool, Option("Use rows that look like copies of earlier ones.", Heading.GROSS_ERRORS)
]
KeepRuinedSpectra = Annotated[
    bool, Option("Use spectra that lie far beyond all the others.", Heading.GROSS_ERRORS)
]
