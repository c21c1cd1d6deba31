"""Showing the log on standard error: with bars on a terminal, and as plain lines elsewhere."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mixspec.runtime import progress
from mixspec.runtime.progress import Progress, log_level

if TYPE_CHECKING:
    from mixspec.cli.bars import Bars

_SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def progress_shown(quiet: bool) -> Iterator[None]:
    """With `quiet`, only warnings are shown."""
    draws_bars = not quiet and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    handler = _WithBars() if draws_bars else _PlainLines()
    log = logging.getLogger("mixspec")
    message_level = logging.WARNING if quiet else logging.INFO
    progress_level = logging.WARNING if quiet else logging.DEBUG
    log.addHandler(handler)
    try:
        with log_level(log, message_level), log_level(progress.log, progress_level):
            yield
    finally:
        log.removeHandler(handler)
        handler.close()


class _PlainLines(logging.StreamHandler):
    """A task that reports for bars alone gets a line now and then, if it takes long."""

    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._silent_since: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.INFO:
            super().emit(record)
            return
        state: Progress = vars(record)["progress"]
        since = self._silent_since.setdefault(state.task, record.created)
        if state.is_finished:
            del self._silent_since[state.task]
        elif record.created - since >= _SECONDS_BETWEEN_LINES:
            self._silent_since[state.task] = record.created
            super().emit(record)


class _WithBars(logging.StreamHandler):
    """Each task under way has a bar, and other messages are printed above the bars."""

    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._bars: Bars | None = None

    def emit(self, record: logging.LogRecord) -> None:
        state = getattr(record, "progress", None)
        if state is not None:
            if self._bars is None:
                from mixspec.cli.bars import Bars  # a job without long loops does without rich

                self._bars = Bars()
            self._bars.show(state)
        elif self._bars is not None:
            self._bars.print_above(self.format(record))
        else:
            super().emit(record)

    def close(self) -> None:
        if self._bars is not None:
            self._bars.close()
            self._bars = None
        super().close()
