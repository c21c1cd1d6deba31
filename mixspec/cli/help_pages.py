"""Help pages that list options and commands under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from mixspec.options.declaration import Heading


class CommandWithHeadings(click.Command):
    """Its help describes the arguments, and then the options of each heading."""

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        self._argument_rows: list[tuple[str, str]] = []
        self._headings: dict[click.Parameter, Heading] = {}

    def add_argument(self, argument: click.Argument, text: str) -> None:
        self.params.append(argument)
        self._argument_rows.append((argument.human_readable_name, text))

    def add_option(self, option: click.Option, heading: Heading) -> None:
        self.params.append(option)
        self._headings[option] = heading

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """They are listed with the options, which every release of click formats."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[Heading, list[tuple[str, str]]] = {heading: [] for heading in Heading}
        rows[Heading.ARGUMENTS] += self._argument_rows
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row and isinstance(parameter, click.Option):
                heading = self._headings.get(parameter, Heading.OUTPUT)  # --help has none
                rows[heading].append(row)
        for heading, its_rows in rows.items():
            if its_rows:
                with formatter.section(heading.value):
                    formatter.write_dl(its_rows)


class GroupWithHeadings(click.Group):
    """`headings` gives the names of the commands under each."""

    def __init__(self, *, headings: Mapping[str, Sequence[str]], **settings: Any) -> None:
        super().__init__(**settings)
        self._headings = headings

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, names in self._headings.items():
            rows = []
            for name in names:
                summary = self.commands[name].get_short_help_str(limit=100)
                rows.append((name.ljust(width), summary))
            with formatter.section(heading):
                formatter.write_dl(rows)
