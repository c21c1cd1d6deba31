"""The options for reading tables and pedigrees."""

import click

from mixspec.cli.options import choice, count, flag, group, text

dates = choice(
    "--dates", "dmy mdy ymd", "Order of day, month and year, where a file leaves it open."
)
layout = group(
    choice("--decimal", ". ,", "The decimal mark, where a file leaves it open."),
    click.option(
        "--encoding",
        multiple=True,
        metavar="[TABLE=]NAME",
        help="Of text files, such as cp1252 or utf-16 (default UTF-8). Repeatable.",
    ),
    click.option(
        "--columns",
        multiple=True,
        metavar="[TABLE=]A,B,C",
        help="Names for a table with no header (default V1,V2,...). Repeatable.",
    ),
)
tables = group(
    click.option(
        "--missing",
        multiple=True,
        metavar="[COL=]CODE",
        help="A code for missing values, or `none` if a spike of 0 or -99 is data. Repeatable.",
    ),
    layout,
    dates,
)
pedigree_checks = group(
    text(
        "--pedigree-columns",
        "ID,SIRE,DAM",
        "Names or positions, where the pedigree's header does not settle them.",
    ),
    flag("--repair", "Cut each loop of the pedigree at the link that breaks birth order."),
    flag("--monoecious", "Allow one id as both sire and dam."),
    text("--groups", "RULE", "Unknown parent groups: negative, a pattern such as 'UPG*', or year."),
    count("--group-years", "Birth years in a group by year (default 5)."),
    count("--group-size", "Fewest missing parents in such a group (default 20)."),
)
pedigree_alone = group(pedigree_checks, layout, dates)
