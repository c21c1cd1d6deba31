"""Options of mixed models: the formula, the edits of records, and the solver."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Fit, PathLike, Result, Table, Texts

Records = Annotated[
    Table,
    Option(
        "The records, with a column for each trait and each term of the model.",
        Heading.ARGUMENTS,
        repeatable=True,
    ),
]

Model = Annotated[
    Texts,
    Option(
        "Traits and terms, as in 'milk + fat ~ C(parity) + animal(cow) + pe(cow) + (1 | "
        "herd:date)'. Several formulas give each trait its own terms.",
        Heading.MODEL,
        metavar="FORMULA",
        repeatable=True,
    ),
]
Weights = Annotated[
    str | None,
    Option(
        "The column of each record's weight, which divides its residual variance.",
        Heading.MODEL,
        metavar="COL",
    ),
]
ResidualClasses = Annotated[
    str | None,
    Option(
        "Fit a residual matrix for each class of this term, as in 'cut(dim, [5, 50, 305])'.",
        Heading.MODEL,
        metavar="TERM",
    ),
]
Matrix = Annotated[
    Texts | Mapping[str, Table] | None,
    Option(
        "A random term's relationship matrix, as in animal=G.csv.",
        Heading.MODEL,
        metavar="TERM=FILE",
        repeatable=True,
        in_python="A dictionary maps terms to paths or DataFrames.",
    ),
]
Inverse = Annotated[
    Texts | Mapping[str, Table] | None,
    Option(
        "The inverse of a random term's relationship matrix, given like `matrix`.",
        Heading.MODEL,
        metavar="TERM=FILE",
        repeatable=True,
    ),
]

Structure = Annotated[
    Texts | Mapping[str, str] | None,
    Option(
        "Restrict a term's covariance matrix, as in pe=diagonal, or animal=rank2 for a reduced "
        "rank.",
        Heading.COMPONENTS,
        metavar="TERM=RULE",
        repeatable=True,
    ),
]
Hold = Annotated[
    Table | Result | None,
    Option(
        "Elements to hold at given values, in a table like components.csv.",
        Heading.COMPONENTS,
        metavar="CSV",
    ),
]
Start = Annotated[
    Table | Result | None,
    Option(
        "Starting values: a table like components.csv, or an earlier fit.",
        Heading.COMPONENTS,
        metavar="CSV",
    ),
]
Components = Annotated[
    Table | Result,
    Option(
        "The variance components: a table like components.csv, or an earlier fit.",
        Heading.COMPONENTS,
        metavar="CSV",
    ),
]
OtherRecords = Annotated[
    bool,
    Option(
        "Run even without most of the records that `components` was estimated from.",
        Heading.COMPONENTS,
    ),
]

At = Annotated[
    str | float | Sequence[float] | None,
    Option(
        "Where to report a random regression (default seven points).",
        Heading.CURVES,
        metavar="X[,X]",
    ),
]
SumOver = Annotated[
    str | Sequence[float] | None,
    Option(
        "The first and last whole day over which to sum it (default all).",
        Heading.CURVES,
        metavar="FROM,TO",
    ),
]
Wald = Annotated[bool, Option("Also test large fixed terms, at a few solves each.", Heading.CURVES)]

Keep = Annotated[
    Texts | None,
    Option(
        "Keep the records that meet this condition, as in 'dim >= 5'.",
        Heading.EDITS,
        metavar="CONDITION",
        repeatable=True,
    ),
]
MinRecords = Annotated[
    Texts | Mapping[str, int] | None,
    Option(
        "Drop levels with fewer records, as in herd:date=2.",
        Heading.EDITS,
        metavar="TERM=N",
        repeatable=True,
    ),
]
RequirePedigree = Annotated[
    bool, Option("Drop records of animals that are not in the pedigree.", Heading.EDITS)
]
AddFounders = Annotated[
    bool,
    Option(
        "Keep animals that are not in the pedigree as unrelated founders, however many.",
        Heading.EDITS,
    ),
]

Engine = Annotated[
    Literal["auto", "exact", "anchored", "cg"],
    Option("How to solve the equations; cg is for BLUP alone.", Heading.COMPUTING),
]
Backend = Annotated[
    Literal["auto", "cholmod", "numba"], Option("What factors the equations.", Heading.COMPUTING)
]
MaxIterations = Annotated[int, Option("Most REML iterations.", Heading.COMPUTING, limits=(1, None))]
Restart = Annotated[
    bool, Option("Discard the checkpoint of an unfinished run in `out`.", Heading.COMPUTING)
]

FirstFit = Annotated[Fit | PathLike, Option("A REML fit.", Heading.ARGUMENTS)]
SecondFit = Annotated[
    Fit | PathLike, Option("Another one. The order does not matter.", Heading.ARGUMENTS)
]
Parts = Annotated[
    Sequence[Table | Fit],
    Option(
        "Two or more fits, or tables like components.csv, of some of the traits each.",
        Heading.ARGUMENTS,
        repeatable=True,
    ),
]

PartWeights = Annotated[
    str | Sequence[float] | None,
    Option("The weight of each part (default equal).", Heading.COMPONENTS, metavar="W,W"),
]
