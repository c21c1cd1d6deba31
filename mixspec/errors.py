"""Errors that users can act on."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy."""


class TooLargeError(InputError):
    """The job needs more memory than the machine has free."""


def examples(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message, and how many more there are."""
    items = list(items)
    shown = ", ".join(repr(str(item)) for item in items[:limit])
    return shown + (f" and {len(items) - limit:,} more" if len(items) > limit else "")
