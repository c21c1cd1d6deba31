"""The command line. Each command is derived from the public function of the same name."""

import itertools

import click

from mixspec.cli.commands import CommandsOnDemand
from mixspec.cli.help_pages import GroupWithHeadings
from mixspec.version import __version__

COMMANDS_BY_HEADING = {
    "Getting started": ["demo", "simulate"],
    "Calibrating spectra": ["calibrate", "compare", "standardise", "predict"],
    "Mixed models": ["pedigree", "genotypes", "fit", "blup", "lrt", "pool"],
    "From spectra to genetics": ["evaluate", "scan"],
    "Breeding programmes": ["publish", "validate"],
    "Whole studies": ["run", "study"],
}


@click.group(
    cls=GroupWithHeadings,
    headings=COMMANDS_BY_HEADING,
    commands=CommandsOnDemand(itertools.chain(*COMMANDS_BY_HEADING.values())),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mixspec")
def main() -> None:
    """From milk infrared spectra and a pedigree to heritabilities and breeding values."""
