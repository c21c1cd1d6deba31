"""How messages name an option: as a keyword in Python and study files, or as a flag."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

OPPOSITES = {"transmittance": "absorbance"}  # the flag that sets such an option to False

_SHELL_CHARACTERS = frozenset(" <>|()*")

_as_flags = False  # for the whole process, as worker threads write messages too


def option(name: str, value: object = None) -> str:
    """The option called `name` in Python, with any value, as its user would type it.

    ("engine", "cg") gives `engine="cg"` or `--engine cg`, and ("repair", True) gives `repair=True`
    or `--repair`.
    """
    if _as_flags:
        return _with_flag(name, value)
    if value is None:
        return f"`{name}`"
    if isinstance(value, str):
        return f"{name}={json.dumps(value, ensure_ascii=False)}"
    return f"{name}={value!r}"


def flag(name: str, value: object = None) -> str:
    """The command line's name for an option, or for its opposite if `value` is False."""
    if value is False:
        name = OPPOSITES.get(name, name)
    return "--" + name.rstrip("_").replace("_", "-")


def _with_flag(name: str, value: object) -> str:
    if value is None or isinstance(value, bool):
        return flag(name, value)
    text = str(value)
    separator = "=" if text.startswith("-") else " "
    if _SHELL_CHARACTERS.intersection(text) and not text.startswith(("'", '"')):
        text = json.dumps(text, ensure_ascii=False)
    return f"{flag(name)}{separator}{text}"


@contextmanager
def options_as_flags(as_flags: bool = True) -> Iterator[None]:
    """Within it, messages name the command line's flags."""
    global _as_flags
    before = _as_flags
    _as_flags = as_flags
    try:
        yield
    finally:
        _as_flags = before
