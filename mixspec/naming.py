"""How messages name an option: as a keyword in Python and study files, or as a flag."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

_as_flags = False  # for the whole process, as worker threads write messages too


def option(name: str, value: object = None) -> str:
    """The option called `name` in Python, with any value, as its user would type it.

    ("engine", "cg") gives `engine="cg"` or `--engine cg`, and ("repair", True) gives `repair=True`
    or `--repair`.
    """
    if _as_flags:
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is None or value is True:
            return flag
        separator = "=" if str(value).startswith("-") else " "
        return f"{flag}{separator}{value}"
    if value is None:
        return f"`{name}`"
    literal = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    return f"{name}={literal}"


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
