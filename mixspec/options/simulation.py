"""Options of simulated data, and of replicated studies."""

from collections.abc import Sequence
from typing import Annotated

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Texts

Cows = Annotated[int, Option("Recorded cows.", Heading.SIMULATION, limits=(50, 1_500_000))]
ReferenceSamples = Annotated[
    int,
    Option(
        "Laboratory values, which are taken in whole herds.", Heading.SIMULATION, limits=(1, None)
    ),
]
R2 = Annotated[
    str | float | Sequence[float],
    Option(
        "How much of the trait's variance the spectra can show, from 0.01 to 1.",
        Heading.SIMULATION,
        metavar="X[,X]",
    ),
]
FactorCounts = Annotated[
    str | int | Sequence[int],
    Option("Numbers of factors, from 1 to 8.", Heading.SIMULATION, metavar="K[,K]"),
]
Scores = Annotated[
    Texts,
    Option(
        "The scores that predict the trait: pls, pca or both.",
        Heading.SIMULATION,
        metavar="KIND[,KIND]",
    ),
]
Difference = Annotated[
    str | float | Sequence[float],
    Option(
        "How far genetic correlations differ from residual ones, from 0 to 1.",
        Heading.SIMULATION,
        metavar="X[,X]",
    ),
]
StudyCows = Annotated[
    int, Option("Recorded cows in each replicate.", Heading.SIMULATION, limits=(200, 200_000))
]
ReferenceCows = Annotated[
    int,
    Option(
        "How many of the cows are measured for the joint route; 0 skips it.",
        Heading.SIMULATION,
        limits=(0, 200_000),
    ),
]
StudyReplicates = Annotated[
    int, Option("Replicates of each setting.", Heading.SIMULATION, limits=(2, 10_000))
]
