"""Options of where and how a command runs."""

from typing import Annotated

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import PathLike

Seed = Annotated[
    int, Option("Seed of the random numbers.", Heading.COMPUTING, limits=(0, 2**32 - 1))
]
Scheduler = Annotated[
    str | None,
    Option("Spread the work over this Dask cluster.", Heading.COMPUTING, metavar="ADDRESS"),
]

Out = Annotated[
    PathLike | None,
    Option(
        "Folder for the results.",
        Heading.OUTPUT,
        metavar="DIR",
        required_flag=True,
        in_python="Without it, nothing is written.",
    ),
]
OutFile = Annotated[
    PathLike | None,
    Option(
        "A CSV or Parquet file for the predictions.",
        Heading.OUTPUT,
        metavar="FILE",
        required_flag=True,
        in_python="Without it, nothing is written.",
    ),
]
OptionalOut = Annotated[
    PathLike | None,
    Option("Also save the comparison in this folder.", Heading.OUTPUT, metavar="DIR"),
]

StudyFile = Annotated[
    PathLike, Option("A study file in TOML, with a table for each step.", Heading.ARGUMENTS)
]

StudyOut = Annotated[
    PathLike | None,
    Option(
        "Folder for the results (default: the one that the file names, or else one named like it).",
        Heading.OUTPUT,
        metavar="DIR",
    ),
]
