"""A click command from a public function's signature."""

import re
from collections import UserDict
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args, get_origin

import click

import mixspec
from mixspec.cli.help_pages import CommandWithHeadings
from mixspec.cli.running import run_command
from mixspec.naming import OPPOSITES, flag
from mixspec.options.command import Command, command_of
from mixspec.options.declaration import Heading, Parameter
from mixspec.vocabulary import listed

_IN_BACKTICKS = re.compile(r"`(\w+)`")


class CommandsOnDemand(UserDict[str, Any]):
    """Commands by name. Each is built when it is first needed, which keeps start-up quick."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(dict.fromkeys(names))

    def __getitem__(self, name: str) -> click.Command:
        if self.data[name] is None:
            self.data[name] = _click_command(getattr(mixspec, name))
        return self.data[name]


def _click_command(function: Callable[..., Any]) -> click.Command:
    """Options that the user leaves out are not passed, and so keep the function's defaults."""

    def callback(quiet: bool, **arguments: Any) -> None:
        typed = {name: value for name, value in arguments.items() if value not in (None, ())}
        run_command(function, typed, quiet)

    described = command_of(function)
    command = CommandWithHeadings(
        described.name, callback=callback, help=_with_flags(described.description, described)
    )
    for parameter in described.parameters.values():
        text = _with_flags(parameter.option.help, described)
        heading = parameter.option.heading
        if heading is Heading.ARGUMENTS:
            command.add_argument(_argument(parameter), text)
        else:
            command.add_option(_option(parameter, text), heading)
    quiet_flag = click.Option(["--quiet"], is_flag=True, help="Show no progress.")
    command.add_option(quiet_flag, Heading.OUTPUT)
    return command


def _argument(parameter: Parameter) -> click.Argument:
    count = -1 if parameter.option.repeatable else 1
    return click.Argument([parameter.name], nargs=count, required=True)


def _option(parameter: Parameter, text: str) -> click.Option:
    name = parameter.name
    declared = parameter.option
    if parameter.types == [bool]:
        spelling = flag(name)
        if name in OPPOSITES:
            spelling += f"/{flag(name, False)}"
        return click.Option([spelling, name], is_flag=True, default=None, help=text)
    if not parameter.is_required and parameter.default is not None:
        default = ",".join(listed(parameter.default))
        text = f"{text.removesuffix('.')} (default {default})."
    if declared.repeatable:
        text += " Repeatable."
    value_type, metavar = _type_and_metavar(parameter)
    return click.Option(
        [flag(name), name],
        type=value_type,
        metavar=metavar,
        multiple=declared.repeatable or declared.only_once,
        required=parameter.is_required or declared.required_flag,
        help=text,
    )


def _type_and_metavar(parameter: Parameter) -> tuple[click.ParamType, str | None]:
    """What is no number and no choice is passed on as text. The function checks all limits."""
    types = parameter.types
    if types == [int]:
        return click.INT, "N"
    if types == [float]:
        return click.FLOAT, "X"
    if get_origin(types[0]) is Literal:
        return click.Choice(get_args(types[0]), case_sensitive=False), None
    return click.STRING, parameter.option.metavar


def _with_flags(text: str, described: Command) -> str:
    """Replace the names of parameters, in backticks, by the command line's."""

    def spelled(match: re.Match[str]) -> str:
        parameter = described.parameters.get(match[1])
        if parameter is None:
            return match[0]
        if parameter.option.heading is Heading.ARGUMENTS:
            return parameter.name.upper()
        return flag(parameter.name)

    return _IN_BACKTICKS.sub(spelled, text)
