"""Options for reading spectra, joining them to other tables, and standardising instruments."""

from typing import Annotated, Literal

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import PathLike, Standardisation, Table, Texts

Spectra = Annotated[
    Table,
    Option(
        "The spectra, with a row for each sample and a column for each point.",
        Heading.ARGUMENTS,
        repeatable=True,
    ),
]

JoinedRecords = Annotated[
    Table | None,
    Option(
        "Test-day records to join to the spectra.", Heading.INPUTS, metavar="FILE", repeatable=True
    ),
]
Reference = Annotated[
    Table | None,
    Option(
        "Laboratory values to join to the spectra.", Heading.INPUTS, metavar="FILE", repeatable=True
    ),
]
On = Annotated[
    Texts | None,
    Option(
        "The key of the joins (default: the shared columns).", Heading.INPUTS, metavar="COL[,COL]"
    ),
]

Transmittance = Annotated[
    bool | None,
    Option(
        "Whether the spectra hold transmittance or absorbance.",
        Heading.SPECTRA,
        in_python="True is transmittance. By default they hold absorbance or, with a calibration, "
        "what its spectra held.",
    ),
]
Axis = Annotated[
    Literal["auto", "pins", "as-given"],
    Option("How to read the spectral headers.", Heading.SPECTRA),
]
SpectralColumns = Annotated[
    str | None,
    Option(
        "The prefix of one of several blocks of points, such as 'Milk_'.",
        Heading.SPECTRA,
        metavar="PREFIX",
    ),
]
Interpolate = Annotated[
    bool, Option("Accept spectra on another grid, by cubic interpolation.", Heading.SPECTRA)
]
Replicates = Annotated[
    Texts | None,
    Option("Average the spectra that share these columns.", Heading.SPECTRA, metavar="COL[,COL]"),
]

SavedStandardisation = Annotated[
    Standardisation | PathLike | None,
    Option(
        "Transfer the spectra to the master instrument of this standardisation; or 'none' if they "
        "need no transfer.",
        Heading.INSTRUMENTS,
        metavar="DIR",
    ),
]
Instrument = Annotated[
    str | None, Option("The column of instruments.", Heading.INSTRUMENTS, metavar="COL")
]
Date = Annotated[str | None, Option("The column of dates.", Heading.INSTRUMENTS, metavar="COL")]

RingInstrument = Annotated[
    str, Option("The column of instruments in the ring test.", Heading.INPUTS, metavar="COL")
]
Master = Annotated[
    str | int, Option("The instrument to transfer to.", Heading.INPUTS, metavar="NAME")
]
Sample = Annotated[
    Texts,
    Option(
        "The columns that identify a sample on all instruments.",
        Heading.INPUTS,
        metavar="COL[,COL]",
    ),
]
RingDate = Annotated[
    str | None,
    Option(
        "The column of dates: each ring test then holds until the next.",
        Heading.INPUTS,
        metavar="COL",
    ),
]

ValidDays = Annotated[
    int | None,
    Option("Most days for which a ring test holds.", Heading.METHOD, limits=(1, 100_000)),
]
Window = Annotated[
    int,
    Option(
        "Points on either side of the one that is transferred.", Heading.METHOD, limits=(0, 100)
    ),
]
WindowFactors = Annotated[
    int, Option("PLS factors in each window.", Heading.METHOD, limits=(1, 201))
]
