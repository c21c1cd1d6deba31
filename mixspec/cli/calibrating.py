"""The options of `calibrate` and `compare`."""

from mixspec.cli.options import (
    choice,
    count,
    extreme_values,
    flag,
    group,
    keep_duplicates,
    number,
    seed,
    text,
)
from mixspec.vocabulary import FACTOR_RULES, SCHEMES, SELECTIONS

region = text(
    "--region",
    "REGION",
    "all, belay-1, belay-2, frizzarin, tedde, or ranges like 950-1600,1750-1800.",
)
savgol = text("--savgol", "W,D,M", "Savitzky-Golay window, degree and derivative, as in 9,2,1.")
recipe = group(
    count("--factors", "Factors (default: chosen by cross-validation)."),
    count("--max-factors", "Most factors to try (default 20, or 40 if the error still falls)."),
    choice("--factor-rule", " ".join(FACTOR_RULES), "How to choose (default paired-se)."),
    flag("--scale", "Divide each point by its standard deviation."),
    region,
    text("--grid", "START,STOP,STEP", "Interpolate all spectra to this grid."),
    savgol,
    text("--gap", "G,S,M", "Gap derivative: gap, segment and derivative, as in 5,1,1."),
    flag("--snv", "Apply the standard normal variate."),
    flag("--msc", "Apply multiplicative scatter correction."),
    count("--emsc", "Apply EMSC with a polynomial of this degree.", 0),
    text(
        "--wavelet", "NAME[,L,D]", "Wavelet features of L levels less the D finest (default 4,1)."
    ),
    text("--covariates", "COL[,COL]", "Non-spectral predictors, as in 'dim,C(parity)'."),
    flag("--log", "Calibrate the natural logarithm of the trait."),
    extreme_values,
    keep_duplicates,
    flag("--keep-ruined-spectra", "Use spectra that lie far beyond all the others."),
    number("--max-h", "Drop training spectra above this global H, such as 3."),
    number("--mahalanobis", "Drop those beyond this χ² tail probability, such as 0.001."),
    number("--trait-sd", "Drop training samples this many SD from the trait's mean."),
    number("--residual-sd", "Drop those whose cross-validated PLS residual exceeds this many SD."),
    count("--residual-passes", "Rounds of that edit (default 2)."),
    number("--extremes", "Train on this share alone, half from each tail of the trait."),
    choice("--select", " ".join(SELECTIONS), "Select spectral points, inside each split."),
    count("--select-count", "Points that fisher keeps (default a quarter)."),
    count("--pc-scores", "Give DP this many principal component scores."),
    count("--iterations", "Bayesian methods: iterations a chain (default 2500)."),
    count("--burn-in", "Of which dropped (default a fifth).", 0),
    count("--chains", "Chains (default 4)."),
    count("--neighbours", "local: neighbours (default 100)."),
    count("--min-factors", "local: fewest factors in the average (default 3)."),
    flag("--modified", "local: use modified PLS."),
    choice("--penalty", "sic mbic", "local-changepoint: penalty of a change (default mbic)."),
    flag("--raw-distances", "local-changepoint: do not standardise the spectra for distances."),
    text("--two-step", "CLASS", "Classifiers: tell this class from the rest first."),
    count("--augment", "Classifiers: copies of each spectrum with offset, gain and slope.", 0),
    count("--polynomials", "polynomial-lda: random features (default 17000)."),
    count("--best-features", "polynomial-lda: features kept (default 7000)."),
)
validation = group(
    choice("--scheme", " ".join(SCHEMES), "How to split for validation (default kfold)."),
    text("--group", "COL", "Keep its groups whole in validation; or `none`."),
    count("--folds", "Folds (default 10), or periods by date (default 5)."),
    count("--repeats", "Repeated splits (default 20)."),
    number("--test-share", "Share that each of them tests (default 0.25)."),
    seed,
)
