"""The command line: a thin layer over the functions of the same names. It loads them on demand."""

from typing import Any

import click

from mixspec.cli import options
from mixspec.cli.options import choice, count, flag, table_option, tables
from mixspec.cli.running import run
from mixspec.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="mixspec")
def main() -> None:
    """From milk infrared spectra and a pedigree to heritabilities and breeding values."""


def _command(name: str, text: str, *parameters: options.Decorator) -> None:
    @main.command(name, help=text)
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
    options.pedigree_checks,
    options.dates,
    options.out_folder,
)
_command(
    "fit",
    "Estimate variance components by REML, with breeding values.",
    tables("records"),
    options.model(),
    options.iterations,
    options.reading,
    options.out_folder,
)
_command(
    "blup",
    "Predict breeding values from given variance components.",
    tables("records"),
    options.model(),
    click.option(
        "--components", required=True, metavar="CSV", help="A components.csv, or a fit's folder."
    ),
    options.reading,
    options.out_folder,
)
_command(
    "calibrate",
    "Calibrate spectra to a trait by PLS, and validate it.",
    options.spectra,
    click.option("--trait", required=True, metavar="COL", help="The reference trait."),
    choice("--method", "pls", "The regression method (default pls)."),
    count("--factors", "PLS factors (default: chosen by cross-validation)."),
    count("--max-factors", "Most factors to try (default 20)."),
    choice(
        "--factor-rule", "first-minimum minimum one-se", "How to choose (default first-minimum)."
    ),
    flag("--scale", "Divide each point by its standard deviation."),
    click.option(
        "--region",
        metavar="REGION",
        help="all, belay-1, belay-2, frizzarin, tedde, or ranges like 950-1600,1750-1800.",
    ),
    click.option(
        "--savgol",
        metavar="W,D,M",
        help="Savitzky-Golay window, degree and derivative, as in 9,2,1.",
    ),
    count("--emsc", "Apply EMSC with a polynomial of this degree.", 0),
    click.option(
        "--group", metavar="COL", help="Keep its groups whole in cross-validation; or `none`."
    ),
    count("--folds", "Folds of the cross-validation (default 10).", 2),
    table_option("--test", "A separate test set."),
    options.seed,
    options.reading,
    options.out_folder,
)
_command(
    "predict",
    "Predict a trait and its factor scores from spectra.",
    options.spectra,
    options.calibration,
    options.reading,
    click.option("--out", required=True, metavar="FILE", help="A CSV or Parquet file."),
)
_command(
    "evaluate",
    "Breeding values from spectra, by direct and indirect prediction.",
    options.spectra,
    options.calibration,
    options.model(needs_pedigree=True),
    options.iterations,
    table_option("--validation", "Separate spectra with reference values."),
    click.option("--validation-model", metavar="FORMULA", help="Its model (default: --model)."),
    click.option("--components", metavar="DIR", help="An earlier evaluation: run BLUP only."),
    choice("--route", "dp ip", "Run one route alone."),
    table_option("--true-bv", "True breeding values, for the accuracy."),
    count("--top", "Length of the top lists compared (default 100)."),
    options.reading,
    options.out_folder,
)
