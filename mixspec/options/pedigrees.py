"""Options for giving and reading a pedigree."""

from collections.abc import Sequence
from typing import Annotated

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Table

PedigreeToCheck = Annotated[
    Table,
    Option(
        "The pedigree: animal, sire and dam, with any sex and birth date.",
        Heading.ARGUMENTS,
        repeatable=True,
    ),
]

Pedigree = Annotated[
    Table | None,
    Option("The pedigree: animal, sire and dam.", Heading.INPUTS, metavar="FILE", repeatable=True),
]

PedigreeColumns = Annotated[
    str | Sequence[str | int] | None,
    Option(
        "Names or positions of animal, sire and dam, where the header does not settle them.",
        Heading.PEDIGREE,
        metavar="ID,SIRE,DAM",
    ),
]
Repair = Annotated[
    bool,
    Option("Cut each loop of the pedigree at the link that breaks birth order.", Heading.PEDIGREE),
]
Monoecious = Annotated[bool, Option("Allow one id as both sire and dam.", Heading.PEDIGREE)]
Groups = Annotated[
    str | None,
    Option(
        "Unknown parent groups: negative, a pattern such as 'UPG*', or year.",
        Heading.PEDIGREE,
        metavar="RULE",
    ),
]
GroupYears = Annotated[
    int | None,
    Option("Birth years in a group by year (default 5).", Heading.PEDIGREE, limits=(1, 1_000_000)),
]
GroupSize = Annotated[
    int | None,
    Option(
        "Fewest missing parents in a group by year (default 20).",
        Heading.PEDIGREE,
        limits=(1, None),
    ),
]
