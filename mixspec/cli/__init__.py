"""The command line: a thin layer over the functions of the same names. It loads them on demand."""

from typing import Any

import click

from mixspec.cli import calibrating, modelling, options, reading, spectra
from mixspec.cli.options import choice, count, flag, number, table_option, tables, text
from mixspec.cli.running import run
from mixspec.version import __version__
from mixspec.vocabulary import METHODS

_keep_ruined = flag("--keep-ruined-spectra", "Use spectra far beyond real milk too.")
_other_records = flag("--other-records", "Run even without most of the components' records.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="mixspec")
def main() -> None:
    """From milk infrared spectra and a pedigree to heritabilities and breeding values."""


def _command(name: str, purpose: str, *parameters: options.Decorator) -> None:
    @main.command(name, help=purpose)
    @options.group(*parameters, flag("--quiet", "Show no progress."))
    def command(**arguments: Any) -> None:
        run(arguments)


_command(
    "demo",
    "Simulate a study, calibrate it, and compare DP with IP.",
    options.cows,
    options.seed,
    options.out_folder,
)
_command(
    "simulate",
    "Simulate records, spectra and true breeding values.",
    options.cows,
    count("--reference-samples", "Laboratory values, in whole herds (default 1000)."),
    options.seed,
    options.out_folder,
)
_command(
    "pedigree",
    "Check a pedigree, and compute inbreeding and the inverse of A.",
    tables("pedigree"),
    reading.pedigree_alone,
    options.out_folder,
)
_command(
    "fit",
    "Estimate variance components by REML, with breeding values.",
    tables("records"),
    modelling.model(),
    click.option(
        "--structure",
        multiple=True,
        metavar="TERM=RULE",
        help="diagonal, or a reduced rank such as rank2. Repeatable.",
    ),
    text("--hold", "CSV", "Elements to hold at given values, as in components.csv."),
    text("--start", "CSV", "Starting values: a components.csv, or a fit's folder."),
    modelling.curves_and_tests,
    _keep_ruined,
    modelling.iterations,
    reading.tables,
    options.out_folder,
)
_command(
    "blup",
    "Predict breeding values from given variance components.",
    tables("records"),
    modelling.model(),
    click.option(
        "--components", required=True, metavar="CSV", help="A components.csv, or a fit's folder."
    ),
    _other_records,
    modelling.curves_and_tests,
    _keep_ruined,
    reading.tables,
    options.out_folder,
)
_command(
    "lrt",
    "Compare two REML fits by a likelihood-ratio test and AIC.",
    click.argument("first"),
    click.argument("second"),
    text("--out", "DIR", "Also save the comparison here."),
)
_command(
    "pool",
    "Pool fits of some traits each into whole covariance matrices.",
    tables("parts"),
    text("--weights", "W,W", "The weight of each part (default equal)."),
    reading.layout,
    options.out_folder,
)
_command(
    "calibrate",
    "Calibrate spectra to a trait or a class, and validate it.",
    spectra.samples,
    click.option(
        "--trait",
        required=True,
        multiple=True,
        metavar="COL",
        help="The reference trait; several for pls and pcr.",
    ),
    choice("--method", " ".join(METHODS), "The method (default pls)."),
    calibrating.recipe,
    calibrating.validation,
    table_option("--test", "A separate test set."),
    flag("--plots", "Also draw pictures, in plots/."),
    spectra.instruments,
    options.scheduler,
    reading.tables,
    options.out_folder,
)
_command(
    "compare",
    "Compare calibration methods on the same splits.",
    spectra.samples,
    click.option("--trait", required=True, metavar="COL", help="The reference trait."),
    click.option(
        "--method",
        multiple=True,
        metavar="METHOD",
        help=(
            "With any options of its own, as in 'pls savgol=9,2,1'. Repeatable (default pls, "
            "mpls, pcr and bayes-rr)."
        ),
    ),
    calibrating.recipe,
    calibrating.validation,
    spectra.instruments,
    options.scheduler,
    reading.tables,
    options.out_folder,
)
_command(
    "standardise",
    "Learn to transfer other instruments' spectra to a master instrument.",
    spectra.samples,
    click.option("--instrument", required=True, metavar="COL", help="The column of instruments."),
    click.option("--master", required=True, metavar="NAME", help="The instrument to transfer to."),
    click.option(
        "--sample",
        required=True,
        metavar="COL[,COL]",
        help="What identifies a sample on all instruments.",
    ),
    text("--date", "COL", "The date of measurement: each ring test then holds until the next."),
    count("--valid-days", "Most days for which a ring test holds."),
    count("--window", "Points on either side (default 5).", 0),
    count("--factors", "PLS factors in each window (default 2)."),
    calibrating.region,
    reading.tables,
    options.out_folder,
)
_command(
    "predict",
    "Predict a trait and its factor scores from spectra.",
    spectra.samples,
    options.calibration,
    spectra.instruments,
    options.scheduler,
    reading.tables,
    click.option("--out", required=True, metavar="FILE", help="A CSV or Parquet file."),
)
_command(
    "evaluate",
    "Breeding values from spectra, by direct and indirect prediction.",
    spectra.samples,
    options.calibration,
    spectra.instruments,
    modelling.model(),
    modelling.iterations,
    text("--trait", "NAME", "Which trait of a calibration of several."),
    table_option("--validation", "Separate spectra with reference values."),
    click.option("--validation-model", metavar="FORMULA", help="Its model (default: --model)."),
    click.option("--components", metavar="DIR", help="An earlier evaluation: run BLUP only."),
    _other_records,
    _keep_ruined,
    choice("--route", "dp ip", "Run one route alone."),
    flag("--joint", "Also fit the measured trait together with the scores."),
    table_option("--true-bv", "True breeding values, for the accuracy."),
    count("--top", "Length of the top lists compared (default 100)."),
    reading.tables,
    options.out_folder,
)
_command(
    "scan",
    "Estimate variance ratios at every point of the spectrum.",
    spectra.samples,
    modelling.model(),
    calibrating.region,
    calibrating.savgol,
    _keep_ruined,
    spectra.instruments,
    options.scheduler,
    reading.tables,
    options.out_folder,
)
_command(
    "publish",
    "List a fit's breeding values for a breeding programme.",
    click.argument("fit"),
    table_option("--pedigree", "The fit's pedigree.", required=True),
    table_option("--records", "The fit's records, to count herds."),
    text("--herd", "COL", "Their column of herds (default herd)."),
    text("--base", "YEAR[,YEAR]", "Birth years of the base (default: all recorded animals)."),
    text("--index", "TRAIT=W,...", "A selection index, with weights in the traits' units."),
    number("--mean", "Of relative values in the base (default 100)."),
    number("--sd", "Relative points for one genetic standard deviation (default 12)."),
    text(
        "--reverse",
        "TRAIT,...",
        "Traits for which less is better; their index weights are negative.",
    ),
    number("--min-reliability", "Of the index or, without one, the first trait."),
    count("--min-daughters", "Fewest offspring with records.", 0),
    count("--min-herds", "Fewest herds with such offspring.", 0),
    reading.pedigree_alone,
    options.out_folder,
)
_command(
    "validate",
    "Check EBVs from earlier records against all records.",
    tables("records"),
    modelling.model(),
    click.option(
        "--components", required=True, metavar="CSV", help="Or a fit's or an evaluation's folder."
    ),
    click.option(
        "--from", "from_", required=True, metavar="COL=VALUE", help="Where the later records start."
    ),
    text(
        "--calibration", "DIR", "For predicted traits. RECORDS then holds predictions or spectra."
    ),
    text("--trait", "NAME", "Which trait of a calibration of several."),
    table_option("--join", "Further columns, as --records gives them to spectra."),
    text("--on", "COL[,COL]", "Key of that join (default: the shared columns)."),
    _keep_ruined,
    reading.tables,
    options.out_folder,
)
_command(
    "study",
    "Compare DP, IP and the joint route in replicated simulations.",
    text("--r2", "X[,X]", "How much of the trait the spectra can show (default 0.3,0.7)."),
    text("--factors", "K[,K]", "Factor counts (default 2,4)."),
    text("--scores", "KIND[,KIND]", "pls, pca or both (default)."),
    text("--difference", "X[,X]", "Of genetic from residual correlations, 0 to 1 (default 0,1)."),
    count("--cows", "Recorded cows (default 1500)."),
    count(
        "--reference-cows", "Of these, measured for the joint route (default 300); 0 skips it.", 0
    ),
    count("--replicates", "Replicates (default 10).", 2),
    options.seed,
    options.scheduler,
    options.out_folder,
)
_command(
    "run",
    "Run the steps of a study file, and write report.html.",
    click.argument("study"),
    options.scheduler,
    text("--out", "DIR", "Folder for the results (default: the file's `out`, or its name)."),
)
