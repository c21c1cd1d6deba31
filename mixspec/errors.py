"""Errors that users can act on, and phrases for their messages."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy."""


class TooLargeError(InputError):
    """The job needs more memory than the machine has free."""


class CallError(InputError, TypeError):
    """A call has an unknown keyword, or lacks an argument: to Python, that is a TypeError."""


def examples(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message, and how many more there are."""
    items = list(items)
    shown = ", ".join(repr(str(item)) for item in items[:limit])
    if len(items) > limit:
        return f"{shown} and {len(items) - limit:,} more"
    return shown
