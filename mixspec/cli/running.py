"""Running a function of the API as a command: progress, the printed result and the exit status."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from mixspec.cli.progress import progress_shown
from mixspec.errors import InputError
from mixspec.naming import options_as_flags

BAD_INPUT = 2
NOT_CONVERGED = 3


def run_command(function: Callable[..., Any], arguments: Mapping[str, Any], quiet: bool) -> None:
    context = click.get_current_context()
    try:
        with options_as_flags():
            with progress_shown(quiet):
                result = function(**arguments)
            click.echo(repr(result))
    except BrokenPipeError:
        raise  # click ends quietly, as after `| head`
    except (InputError, OSError, MemoryError) as error:
        click.echo(f"Error: {_in_words(error)}", err=True)
        context.exit(BAD_INPUT)
    if getattr(result, "status", None) == "not_converged":
        context.exit(NOT_CONVERGED)


def _in_words(error: Exception) -> str:
    """Without the system's error number."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else error.strerror
    return str(error) or "out of memory."
