"""Running a function of the API as a command: progress, the printed result and the exit status."""

import logging
import sys
from typing import Any

import click

import mixspec
from mixspec.errors import InputError

BAD_INPUT, NOT_CONVERGED = 2, 3


def run(arguments: dict[str, Any]) -> None:
    """Call the function named like the current command. Options not given keep its defaults."""
    context = click.get_current_context()
    quiet = arguments.pop("quiet")
    given = {name: value for name, value in arguments.items() if value not in (None, ())}
    log, handler = logging.getLogger("mixspec"), logging.StreamHandler(sys.stderr)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    log.addHandler(handler)
    try:
        result = getattr(mixspec, str(context.command.name))(**given)
    except (InputError, OSError, MemoryError) as error:
        click.echo(f"Error: {str(error) or 'out of memory.'}", err=True)
        context.exit(BAD_INPUT)
    finally:
        log.removeHandler(handler)
    click.echo(repr(result))
    if getattr(result, "status", None) == "not_converged":
        context.exit(NOT_CONVERGED)
