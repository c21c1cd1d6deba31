"""Running a function of the API as a command: progress, the printed result and the exit status."""

import logging
import sys
from typing import Any

import click

import mixspec
from mixspec.errors import InputError
from mixspec.naming import options_as_flags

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
        with options_as_flags():
            result = getattr(mixspec, str(context.command.name))(**given)
        click.echo(repr(result))
    except BrokenPipeError:
        raise  # click ends quietly, as after `| head`
    except (InputError, OSError, MemoryError) as error:
        click.echo(f"Error: {_in_words(error)}", err=True)
        context.exit(BAD_INPUT)
    finally:
        log.removeHandler(handler)
    if getattr(result, "status", None) == "not_converged":
        context.exit(NOT_CONVERGED)


def _in_words(error: Exception) -> str:
    """Without the system's error number."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else error.strerror
    return str(error) or "out of memory."
