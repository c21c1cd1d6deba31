"""Options for publishing and validating breeding values."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Calibration, Fit, PathLike, Result, Table, Texts

PublishedFit = Annotated[
    Fit | PathLike,
    Option("A fit of an animal model, or one route of an evaluation.", Heading.ARGUMENTS),
]

FitPedigree = Annotated[
    Table, Option("The fit's pedigree.", Heading.INPUTS, metavar="FILE", repeatable=True)
]
FitRecords = Annotated[
    Table | None,
    Option("The fit's records, to count herds.", Heading.INPUTS, metavar="FILE", repeatable=True),
]
Herd = Annotated[str, Option("The column of herds in `records`.", Heading.INPUTS, metavar="COL")]

Base = Annotated[
    str | int | Sequence[int] | None,
    Option(
        "The birth year of the genetic base, or its first and last (default: all recorded "
        "animals).",
        Heading.LISTS,
        metavar="YEAR[,YEAR]",
    ),
]
Index = Annotated[
    Texts | Mapping[str, float] | None,
    Option(
        "A selection index, with weights in the traits' units, as in milk=1,fat=25.",
        Heading.LISTS,
        metavar="TRAIT=W,...",
    ),
]
Mean = Annotated[
    float,
    Option(
        "The mean of relative values in the base.", Heading.LISTS, limits=(-1_000_000, 1_000_000)
    ),
]
Sd = Annotated[
    float,
    Option(
        "Relative points for one genetic standard deviation.",
        Heading.LISTS,
        limits=(1e-6, 1_000_000),
    ),
]
Reverse = Annotated[
    Texts | None,
    Option(
        "Traits for which less is better; their index weights are negative.",
        Heading.LISTS,
        metavar="TRAIT,...",
    ),
]
MinReliability = Annotated[
    float,
    Option(
        "The least reliability of the index or, without one, of the first trait.",
        Heading.LISTS,
        limits=(0, 1),
    ),
]
MinDaughters = Annotated[
    int, Option("Fewest offspring with records.", Heading.LISTS, limits=(0, None))
]
MinHerds = Annotated[
    int, Option("Fewest herds with such offspring.", Heading.LISTS, limits=(0, None))
]
Xlsx = Annotated[
    bool, Option("Also save the list as a workbook, which is slow for a long one.", Heading.LISTS)
]

ValidatedRecords = Annotated[
    Table,
    Option(
        "All records, earlier and later. With `calibration`, its predictions or the spectra.",
        Heading.ARGUMENTS,
        repeatable=True,
    ),
]

ValidatedModel = Annotated[
    Texts,
    Option(
        "The model that the components are of, as in 'milk ~ C(parity) + animal(cow) + pe(cow)'. "
        "With `calibration`, leave out the traits and start with '~'.",
        Heading.MODEL,
        metavar="FORMULA",
        repeatable=True,
    ),
]

ValidatedComponents = Annotated[
    Table | Result,
    Option(
        "The variance components: a table like components.csv, a fit or an evaluation.",
        Heading.COMPONENTS,
        metavar="CSV",
    ),
]

From = Annotated[
    str,
    Option(
        "Where the later records start, as in date=2024-07-01.",
        Heading.VALIDATION,
        metavar="COL=VALUE",
    ),
]

OptionalCalibration = Annotated[
    Calibration | PathLike | None,
    Option(
        "The calibration, for traits that are predicted from spectra.",
        Heading.INPUTS,
        metavar="DIR",
    ),
]
Join = Annotated[
    Table | None,
    Option(
        "A table with further columns, to join to the records.",
        Heading.INPUTS,
        metavar="FILE",
        repeatable=True,
    ),
]
