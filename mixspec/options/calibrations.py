"""Options of calibrations: the method, preprocessing, edits and validation."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Calibration, PathLike, Table, Texts
from mixspec.vocabulary import FactorRuleName, MethodName, SchemeName, SelectionName

SavedCalibration = Annotated[
    Calibration | PathLike,
    Option("A calibration, as calibrate saved it.", Heading.INPUTS, metavar="DIR"),
]
Traits = Annotated[
    Texts,
    Option(
        "The column of the reference trait; several for pls and pcr.",
        Heading.INPUTS,
        metavar="COL",
        repeatable=True,
    ),
]
Trait = Annotated[str, Option("The column of the reference trait.", Heading.INPUTS, metavar="COL")]

Method = Annotated[MethodName, Option("The regression or classifier.", Heading.METHOD)]
Methods = Annotated[
    Texts | Mapping[str, Mapping[str, Any]],
    Option(
        "The methods, each with any options of its own, as in 'pls savgol=9,2,1 scale'.",
        Heading.METHOD,
        metavar="METHOD",
        repeatable=True,
        in_python="A dictionary maps labels to dictionaries of options.",
    ),
]
Covariates = Annotated[
    Texts | None,
    Option(
        "Predictors beside the spectra, as in 'dim,C(parity)'.", Heading.METHOD, metavar="COL[,COL]"
    ),
]
Log = Annotated[bool, Option("Calibrate the natural logarithm of the trait.", Heading.METHOD)]
Select = Annotated[
    SelectionName | None, Option("Select spectral points, inside each split.", Heading.METHOD)
]
SelectCount = Annotated[
    int | None,
    Option(
        "Points that the fisher selection keeps (default a quarter).",
        Heading.METHOD,
        limits=(1, 100_000),
    ),
]

Factors = Annotated[
    int | None,
    Option(
        "The number of factors (default: chosen by cross-validation).",
        Heading.FACTORS,
        limits=(1, 1000),
    ),
]
MaxFactors = Annotated[
    int | None,
    Option(
        "Most factors to try (default 20, or 40 if the error still falls).",
        Heading.FACTORS,
        limits=(1, 1000),
    ),
]
FactorRule = Annotated[
    FactorRuleName, Option("How to choose the number of factors.", Heading.FACTORS)
]
PcScores = Annotated[
    int | None,
    Option("Give DP this many principal component scores.", Heading.FACTORS, limits=(1, 100)),
]

Region = Annotated[
    str | None,
    Option(
        "The points to use: all, belay-1, belay-2, frizzarin, tedde, or ranges like "
        "950-1600,1750-1800.",
        Heading.PREPROCESSING,
        metavar="REGION",
    ),
]
Grid = Annotated[
    str | Sequence[float] | None,
    Option(
        "Interpolate all spectra to the grid of this start, stop and step.",
        Heading.PREPROCESSING,
        metavar="START,STOP,STEP",
    ),
]
Savgol = Annotated[
    str | Sequence[int] | None,
    Option(
        "Savitzky-Golay window, degree and derivative, as in 9,2,1.",
        Heading.PREPROCESSING,
        metavar="W,D,M",
    ),
]
Gap = Annotated[
    str | Sequence[int] | None,
    Option(
        "Gap derivative: gap, segment and derivative, as in 5,1,1.",
        Heading.PREPROCESSING,
        metavar="G,S,M",
    ),
]
Snv = Annotated[bool, Option("Apply the standard normal variate.", Heading.PREPROCESSING)]
Msc = Annotated[bool, Option("Apply multiplicative scatter correction.", Heading.PREPROCESSING)]
Emsc = Annotated[
    int | None,
    Option("Apply EMSC with a polynomial of this degree.", Heading.PREPROCESSING, limits=(0, 6)),
]
Wavelet = Annotated[
    str | Sequence[str | int] | None,
    Option(
        "Wavelet features: the wavelet, its levels (default 4), and how many of the finest to "
        "drop (default 1).",
        Heading.PREPROCESSING,
        metavar="NAME[,L,D]",
    ),
]
Scale = Annotated[
    bool, Option("Divide each point by its standard deviation.", Heading.PREPROCESSING)
]

Scheme = Annotated[
    SchemeName, Option("How to split the samples for validation.", Heading.VALIDATION)
]
Group = Annotated[
    str | None,
    Option(
        "The column whose groups validation keeps whole, such as herd; or 'none'.",
        Heading.VALIDATION,
        metavar="COL",
    ),
]
Folds = Annotated[
    int | None,
    Option(
        "Folds (default 10), or periods by date (default 5).",
        Heading.VALIDATION,
        limits=(1, 1_000_000),
    ),
]
Repeats = Annotated[
    int | None,
    Option("Splits of the repeated scheme (default 20).", Heading.VALIDATION, limits=(2, 10_000)),
]
TestShare = Annotated[
    float | None,
    Option(
        "The share that each repeated split tests (default 0.25).",
        Heading.VALIDATION,
        limits=(0.01, 0.9),
    ),
]
Test = Annotated[
    Table | None,
    Option("A separate test set.", Heading.VALIDATION, metavar="FILE", repeatable=True),
]

MaxH = Annotated[
    float | None,
    Option(
        "Drop training spectra above this global H, such as 3.",
        Heading.TRAINING_EDITS,
        limits=(1, 1000),
    ),
]
Mahalanobis = Annotated[
    float | None,
    Option(
        "Drop training spectra beyond this χ² tail probability, such as 0.001.",
        Heading.TRAINING_EDITS,
        limits=(1e-30, 0.2),
    ),
]
TraitSd = Annotated[
    float | None,
    Option(
        "Drop training samples this many SD from the trait's mean.",
        Heading.TRAINING_EDITS,
        limits=(1, 100),
    ),
]
ResidualSd = Annotated[
    float | None,
    Option(
        "Drop training samples whose cross-validated PLS residual exceeds this many SD.",
        Heading.TRAINING_EDITS,
        limits=(1.5, 100),
    ),
]
ResidualPasses = Annotated[
    int, Option("Rounds of the edit by `residual_sd`.", Heading.TRAINING_EDITS, limits=(1, 20))
]
Extremes = Annotated[
    float | None,
    Option(
        "Train on this share alone, half from each tail of the trait.",
        Heading.TRAINING_EDITS,
        limits=(0.02, 1),
    ),
]

Iterations = Annotated[
    int, Option("Iterations of each chain.", Heading.BAYESIAN, limits=(20, 10_000_000))
]
BurnIn = Annotated[
    int | None,
    Option(
        "How many of the first iterations to drop (default a fifth).",
        Heading.BAYESIAN,
        limits=(0, 10_000_000),
    ),
]
Chains = Annotated[int, Option("The number of chains.", Heading.BAYESIAN, limits=(1, 64))]

Neighbours = Annotated[
    int,
    Option("Neighbours of each sample, for the method local.", Heading.LOCAL, limits=(3, 100_000)),
]
MinFactors = Annotated[
    int,
    Option("Fewest factors in the average of the method local.", Heading.LOCAL, limits=(1, 1000)),
]
Modified = Annotated[bool, Option("Use modified PLS in the method local.", Heading.LOCAL)]
Penalty = Annotated[
    Literal["sic", "mbic"], Option("The penalty of a change, for local-changepoint.", Heading.LOCAL)
]
RawDistances = Annotated[
    bool,
    Option("Do not standardise the spectra for the distances of local-changepoint.", Heading.LOCAL),
]

TwoStep = Annotated[
    str | int | None,
    Option("Tell this class from the rest first.", Heading.CLASSIFIERS, metavar="CLASS"),
]
Augment = Annotated[
    int,
    Option(
        "Copies of each spectrum, with a random offset, gain and slope.",
        Heading.CLASSIFIERS,
        limits=(0, 100),
    ),
]
Polynomials = Annotated[
    int, Option("Random features of polynomial-lda.", Heading.CLASSIFIERS, limits=(1, 200_000))
]
BestFeatures = Annotated[
    int, Option("Features that polynomial-lda keeps.", Heading.CLASSIFIERS, limits=(1, 200_000))
]

Plots = Annotated[bool, Option("Also draw pictures, in plots/.", Heading.OUTPUT)]
