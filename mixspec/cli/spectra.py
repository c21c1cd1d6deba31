"""The options for reading spectra, and joining them to other tables."""

import click

from mixspec.cli.options import choice, flag, group, table_option, tables, text

samples = group(
    tables("spectra"),
    table_option("--records", "Test-day records to join to the spectra."),
    table_option("--reference", "Laboratory values to join to the spectra."),
    click.option(
        "--on", metavar="COL[,COL]", help="Key of the joins (default: the shared columns)."
    ),
    click.option("--transmittance/--absorbance", default=None, help="What the spectra hold."),
    choice("--axis", "auto pins as-given", "How to read the spectral headers (default auto)."),
    text("--spectral-columns", "PREFIX", "One of several blocks of points, such as Milk_."),
    flag("--interpolate", "Accept spectra on another grid, by cubic interpolation."),
    text("--replicates", "COL[,COL]", "Average the spectra that share these."),
)
instruments = group(
    text("--standardisation", "DIR", "Transfer the spectra to its master instrument."),
    text("--instrument", "COL", "The column of instruments."),
    text("--date", "COL", "The column of dates."),
)
