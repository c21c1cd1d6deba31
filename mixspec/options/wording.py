"""Declarations in words, for messages and docstrings."""

import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from mixspec.naming import option
from mixspec.options.declaration import Limits, Parameter, members

_DOCSTRING_WIDTH = 88


def suggestion(word: str, known: Iterable[str], shown: Callable[[str], str] = option) -> str:
    """A sentence with the known word nearest to a misspelt one, or nothing if none is near."""
    import difflib

    nearest = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {shown(nearest[0])}?" if nearest else ""


def in_words(parameter: Parameter) -> str:
    """What it takes, as in "a whole number from 1 to 64"."""
    first, *others = parameter.types
    if others:
        return type_name(parameter.annotation)
    if get_origin(first) is Literal:
        return "one of " + ", ".join(get_args(first))
    words = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
    taken = words.get(first, type_name(first))
    if parameter.option.limits:
        taken += f" {_range(parameter.option.limits)}"
    return taken


def type_name(annotation: Any) -> str:
    """As a NumPy-style docstring gives it, as in "str or list of str"."""
    names = [_member_name(member) for member in members(annotation) if member is not NoneType]
    if "path" in names:
        names.remove("str")
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} or {names[-1]}"


def parameters_section(parameters: Iterable[Parameter]) -> str:
    """The Parameters section of a NumPy-style docstring."""
    lines = ["Parameters", "----------"]
    for parameter in parameters:
        heading = f"{parameter.name} : {type_name(parameter.annotation)}"
        if parameter.default is None:
            heading += ", optional"
        elif not parameter.is_required:
            heading += f", default {parameter.default!r}"
        lines.append(heading)
        lines += _description(parameter)
    return "\n".join(lines)


def _description(parameter: Parameter) -> list[str]:
    declared = parameter.option
    text = f"{declared.help} {declared.in_python}".strip()
    if declared.limits:
        text += f" {_range(declared.limits).capitalize()}."
    lines = [text]
    if len(text) > _DOCSTRING_WIDTH:
        lines = textwrap.wrap(text, _DOCSTRING_WIDTH, break_on_hyphens=False)
    return [f"    {line}" for line in lines]


def _range(limits: Limits) -> str:
    lowest, highest = limits
    if highest is None:
        return f"from {lowest:,} up"
    return f"from {lowest:,} to {highest:,}"


def _member_name(member: Any) -> str:
    origin = get_origin(member)
    if origin is Literal:
        return "{" + ", ".join(map(repr, get_args(member))) + "}"
    if origin is os.PathLike:
        return "path"
    if origin is Mapping:
        return "dict"
    if origin is Sequence:
        items = type_name(get_args(member)[0])
        return f"list of ({items})" if " " in items else f"list of {items}"
    return str(member.__name__)
