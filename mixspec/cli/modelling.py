"""The options of the commands that take a model."""

import click

from mixspec.cli.options import (
    Decorator,
    choice,
    count,
    extreme_values,
    flag,
    group,
    keep_duplicates,
    seed,
    table_option,
    text,
)
from mixspec.cli.reading import pedigree_checks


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
        extreme_values,
        keep_duplicates,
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
    flag("--wald", "Also test large fixed terms, and on any engine, at a few solves each."),
)
iterations = group(
    count("--max-iterations", "Most REML iterations (default 200)."),
    flag("--restart", "Discard the checkpoint of an unfinished run in --out."),
)
