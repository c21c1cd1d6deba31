"""Writes the reference pages from the package itself, at the start of each build."""

import re
from collections.abc import Iterator
from pathlib import Path

import click
from sphinx.application import Sphinx

import mixspec
import mixspec.estimators
from mixspec.cli import COMMANDS_BY_HEADING, main
from mixspec.io.store.result import Result
from mixspec.options.command import command_of
from mixspec.options.declaration import Heading

_MARKUP = re.compile(r"[\\*|_]")
_FINAL_UNDERSCORE = re.compile(r"(?<=[^\W_])_\b")
_CODE = re.compile(r"(`+[^`]+`+)")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-docstring", escape_final_underscores, priority=600)  # last
    return {"parallel_read_safe": True}


def write_pages(app: Sphinx) -> None:
    pages = {
        "commands": _commands_index(),
        "functions": _functions_index(),
        "results": _results_page(),
        "estimators": _estimators_page(),
    }
    for name in main.commands:
        pages[f"command-{name}"] = _command_page(name)
        pages[f"function-{name}"] = _function_page(name)
    folder = Path(app.srcdir, "generated")
    folder.mkdir(exist_ok=True)
    for name, paragraphs in pages.items():
        (folder / f"{name}.rst").write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")


def escape_final_underscores(
    app: Sphinx, what: str, name: str, documented: object, options: object, lines: list[str]
) -> None:
    """Sphinx would take a name such as `factors_` for a link."""
    for number, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[number] = _escape_outside_code(line, _FINAL_UNDERSCORE)


def _commands_index() -> Iterator[str]:
    yield _title("Commands", "=")
    yield "`mixspec COMMAND --help` prints the same descriptions."
    yield from _grouped_links("command")


def _functions_index() -> Iterator[str]:
    yield _title("Python functions", "=")
    yield "Each command is a function of the same name. :doc:`/python` shows how to use them."
    yield from _grouped_links("function")


def _grouped_links(prefix: str) -> Iterator[str]:
    for heading, names in COMMANDS_BY_HEADING.items():
        yield _title(heading, "-")
        for name in names:
            summary = main.commands[name].get_short_help_str(limit=200)
            yield f"- :doc:`{name} <{prefix}-{name}>`: {_escaped(summary)}"
    yield ".. toctree::\n   :hidden:"
    yield "\n".join(f"   {name} <{prefix}-{name}>" for name in main.commands)


def _command_page(name: str) -> Iterator[str]:
    command = main.commands[name]
    context = click.Context(command)
    usage = " ".join(["mixspec", name, *command.collect_usage_pieces(context)])
    yield _title(f"mixspec {name}", "=")
    yield f"::\n\n   {usage}"
    yield _escaped(command.help or "")
    yield f"In Python this is :func:`mixspec.{name}`."
    for heading, rows in _rows_by_heading(name, context).items():
        yield _title(heading.value, "-")
        for spelling, text in rows:
            yield f"``{spelling}``\n   {_escaped(text)}"


def _rows_by_heading(name: str, context: click.Context) -> dict[Heading, list[tuple[str, str]]]:
    """The spelling and the help of each argument and option, in the order of the help page."""
    declared = command_of(getattr(mixspec, name)).parameters
    rows: dict[Heading, list[tuple[str, str]]] = {heading: [] for heading in Heading}
    for parameter in context.command.params:
        if parameter.name not in declared:  # the command line adds this one itself
            rows[Heading.OUTPUT].append(parameter.get_help_record(context))
            continue
        option = declared[parameter.name].option
        if isinstance(parameter, click.Argument):
            row = (parameter.human_readable_name, option.help)
        else:
            row = parameter.get_help_record(context)
        rows[option.heading].append(row)
    return {heading: its_rows for heading, its_rows in rows.items() if its_rows}


def _function_page(name: str) -> Iterator[str]:
    yield _title(f"mixspec.{name}", "=")
    yield f"On the command line this is :doc:`command-{name}`."
    yield f".. autofunction:: mixspec.{name}"


def _results_page() -> Iterator[str]:
    exported = {name: getattr(mixspec, name) for name in mixspec.__all__}
    classes = {name: value for name, value in exported.items() if isinstance(value, type)}
    errors = [name for name, value in classes.items() if issubclass(value, Exception)]

    yield _title("Result classes", "=")
    yield "Each table of a result is an attribute that gives a fresh DataFrame."
    yield _title("What results share", "-")
    yield "Every result that is saved as a folder has these."
    for member in "info", "tables":
        yield f".. autoproperty:: {Result.__module__}::Result.{member}"
    for member in "save", "load", "stored", "with_text_ids":
        yield f".. automethod:: {Result.__module__}::Result.{member}"
    for name in classes:
        if name not in errors:
            yield _title(name, "-")
            # Results come from the functions, so their constructors' parameters are not shown.
            yield f".. autoclass:: mixspec.{name}()\n   :members:"
    yield _title("Errors", "-")
    for name in errors:
        yield f".. autoexception:: mixspec.{name}"


def _estimators_page() -> Iterator[str]:
    yield _title("Estimators", "=")
    yield "These are the calibration methods for scikit-learn, on arrays of samples × points."
    for name in sorted(mixspec.estimators.__all__, key=str.lower):
        yield f".. autoclass:: mixspec.estimators.{name}"


def _title(text: str, underline: str) -> str:
    return f"{text}\n{underline * len(text)}"


def _escaped(text: str) -> str:
    """Help is plain text, apart from what is in backticks."""
    return _escape_outside_code(text, _MARKUP)


def _escape_outside_code(text: str, markup: re.Pattern[str]) -> str:
    """Put a backslash before each such markup that is not in backticks."""
    pieces = _CODE.split(text)
    pieces[::2] = [markup.sub(r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)
