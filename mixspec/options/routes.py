"""Options of the routes from spectra to heritabilities and breeding values."""

from typing import Annotated, Literal

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Evaluation, PathLike, Table, Texts

RouteModel = Annotated[
    Texts,
    Option(
        "The terms alone, as the traits come from the calibration: '~ C(parity) + animal(cow) + "
        "pe(cow) + (1 | herd:date)'.",
        Heading.MODEL,
        metavar="FORMULA",
        only_once=True,
    ),
]
ScanModel = Annotated[
    Texts,
    Option(
        "The terms alone, as each spectral point in turn is the trait: '~ C(parity) + animal(cow) "
        "+ pe(cow) + (1 | herd:date)'. It needs a random term, and takes no maternal effects or "
        "random regressions.",
        Heading.MODEL,
        metavar="FORMULA",
        only_once=True,
    ),
]

CalibratedTrait = Annotated[
    str | None, Option("Which trait, of a calibration of several.", Heading.INPUTS, metavar="NAME")
]

EarlierEvaluation = Annotated[
    Evaluation | PathLike | None,
    Option(
        "An earlier evaluation, whose variance components are used: only BLUP is run.",
        Heading.COMPONENTS,
        metavar="DIR",
    ),
]

Route = Annotated[Literal["dp", "ip"] | None, Option("Run one route alone.", Heading.ROUTES)]
Joint = Annotated[
    bool, Option("Also fit the measured trait together with the scores.", Heading.ROUTES)
]
ValidationSet = Annotated[
    Table | None,
    Option(
        "A separate set of spectra with reference values.",
        Heading.ROUTES,
        metavar="FILE",
        repeatable=True,
    ),
]
ValidationSetModel = Annotated[
    str | None,
    Option("The model of that set (default: `model`).", Heading.ROUTES, metavar="FORMULA"),
]
TrueBv = Annotated[
    Table | None,
    Option(
        "True breeding values, for the accuracy of each route.",
        Heading.ROUTES,
        metavar="FILE",
        repeatable=True,
    ),
]
Top = Annotated[
    int,
    Option(
        "The length of the top lists that are compared; at most a tenth of the pedigree is taken.",
        Heading.ROUTES,
        limits=(1, None),
    ),
]
