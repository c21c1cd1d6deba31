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
extreme_values = choice(
    "--extreme-values", "stop keep drop", "For a few values far beyond the rest (default stop)."
)
keep_duplicates = flag("--keep-duplicates", "Use rows that look like copies of earlier ones.")
cows = count("--cows", "Recorded cows (default 3000).")
calibration = click.option(
    "--calibration", required=True, metavar="DIR", help="A saved calibration."
)
