"""Groups of options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


def group(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def tables(name: str) -> Decorator:
    """Several files, or a folder, may stand for one table."""
    return click.argument(name, nargs=-1, required=True)


def table_option(name: str, text: str, required: bool = False) -> Decorator:
    return click.option(name, multiple=True, required=required, metavar="FILE", help=text)


def flag(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=text)


def text(name: str, form: str, purpose: str) -> Decorator:
    return click.option(name, metavar=form, help=purpose)


def number(name: str, purpose: str) -> Decorator:
    return click.option(name, type=float, metavar="X", help=purpose)


def choice(name: str, choices: str, text: str) -> Decorator:
    return click.option(name, type=click.Choice(choices.split(), case_sensitive=False), help=text)


def count(name: str, text: str, least: int = 1) -> Decorator:
    return click.option(name, type=click.IntRange(least), metavar="N", help=text)


scheduler = text("--scheduler", "ADDRESS", "Spread the work over this Dask cluster.")
out_folder = click.option("--out", required=True, metavar="DIR", help="Folder for the results.")
seed = count("--seed", "Seed of the random numbers (default 1).", 0)
cows = count("--cows", "Recorded cows (default 3000).")
calibration = click.option(
    "--calibration", required=True, metavar="DIR", help="A saved calibration."
)
dates = choice("--dates", "dmy mdy", "Order of day and month, where a file leaves it open.")
decimal = choice("--decimal", ". ,", "The decimal mark, where a file leaves it open.")
reading = group(
    click.option(
        "--missing",
        multiple=True,
        metavar="[COL=]CODE",
        help="A code for missing values, or `none` if a spike of 0 or -99 is data. Repeatable.",
    ),
    decimal,
    dates,
)
pedigree_checks = group(
    flag("--repair", "Cut each loop of the pedigree at the link that breaks birth order."),
    flag("--monoecious", "Allow one id as both sire and dam."),
    text("--groups", "RULE", "Unknown parent groups: negative, a pattern such as 'UPG*', or year."),
    count("--group-years", "Birth years in a group by year (default 5)."),
    count("--group-size", "Fewest missing parents in such a group (default 20)."),
)
spectra = group(
    tables("spectra"),
    table_option("--records", "Test-day records to join to the spectra."),
    table_option("--reference", "Laboratory values to join to the spectra."),
    click.option(
        "--on", metavar="COL[,COL]", help="Key of the joins (default: the shared columns)."
    ),
    click.option("--transmittance/--absorbance", default=None, help="What the spectra hold."),
    choice("--axis", "auto pins as-given", "How to read the spectral headers (default auto)."),
    flag("--interpolate", "Accept spectra on another grid, by cubic interpolation."),
    text("--replicates", "COL[,COL]", "Average the spectra that share these."),
)
instruments = group(
    text("--standardisation", "DIR", "Transfer the spectra to its master instrument."),
    text("--instrument", "COL", "The column of instruments."),
    text("--date", "COL", "The column of dates."),
)


def model() -> Decorator:
    return group(
        table_option("--pedigree", "Animal, sire and dam."),
        click.option(
            "--model",
            required=True,
            multiple=True,
            metavar="FORMULA",
            help=(
                "As in 'y ~ C(parity) + animal(cow) + pe(cow) + (1 | herd:date)'. Repeat it to "
                "give each trait its own terms."
            ),
        ),
        text("--weights", "COL", "Each record's weight, which divides its residual variance."),
        text(
            "--residual-classes",
            "TERM",
            "A residual matrix for each, as in 'cut(dim, [5, 50, 305])'.",
        ),
        click.option(
            "--matrix", multiple=True, metavar="TERM=FILE", help="That term's relationship matrix."
        ),
        click.option("--inverse", multiple=True, metavar="TERM=FILE", help="Or the inverse of it."),
        click.option(
            "--keep",
            multiple=True,
            metavar="CONDITION",
            help="Keep records that meet it, as in 'dim >= 5'. Repeatable.",
        ),
        click.option(
            "--min-records",
            multiple=True,
            metavar="TERM=N",
            help="Drop levels with fewer records, as in herd:date=2. Repeatable.",
        ),
        flag("--require-pedigree", "Drop records of animals that are not in the pedigree."),
        flag("--add-founders", "Keep such animals as unrelated founders, however many."),
        pedigree_checks,
        choice(
            "--engine", "auto exact anchored cg", "How to solve (default auto); cg is for BLUP."
        ),
        seed,
        choice("--backend", "auto cholmod numba", "What factors the equations (default auto)."),
    )


curves_and_tests = group(
    text("--at", "X[,X]", "Random regression: where to report (default seven points)."),
    text("--sum-over", "FROM,TO", "Its range of whole days to sum (default all)."),
    flag("--wald", "Also test large fixed terms, and on any engine. Each takes a solve."),
)
iterations = group(
    count("--max-iterations", "Most REML iterations (default 200)."),
    flag("--restart", "Discard the checkpoint of an unfinished run in --out."),
)
