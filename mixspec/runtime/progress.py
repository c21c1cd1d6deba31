"""Progress of long jobs, as log records that the command line can draw as bars."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

log = logging.getLogger("mixspec.progress")

_details_are_lines = True


class Progress(NamedTuple):
    """The attribute `progress` of such a log record."""

    task: str
    done: float
    total: float  # it may be an estimate, which a later record revises
    detail: str

    @property
    def is_finished(self) -> bool:
        return self.done >= self.total


def report_progress(task: str, done: float, total: float, detail: str = "") -> None:
    """A task ends when `done` reaches `total`. Without a `detail`, the record is for bars alone."""
    extra = {"progress": Progress(task, done, total, detail)}
    if detail and _details_are_lines:
        log.info("  %s", detail, extra=extra)
    else:
        log.debug("  %s: %.0f of %.0f", task, done, total, extra=extra)


def tracked[T](items: Iterable[T], task: str, total: float) -> Iterator[T]:
    """Report each of `total` items as it is finished with."""
    report_progress(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report_progress(task, done, total)


@contextmanager
def log_level(logger: logging.Logger, level: int) -> Iterator[None]:
    """Within it, the logger has this level."""
    before = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(before)


@contextmanager
def hushed(level: int = logging.WARNING) -> Iterator[None]:
    """For the inner steps of a larger job: messages below `level` are dropped, and bars stay.

    So does the notice that kernels are being compiled, as it explains a long wait.
    """
    global _details_are_lines
    package = logging.getLogger("mixspec")
    runtime = logging.getLogger("mixspec.runtime")
    package_level = max(level, package.getEffectiveLevel())
    before = _details_are_lines
    _details_are_lines = False
    try:
        with log_level(runtime, runtime.getEffectiveLevel()), log_level(package, package_level):
            yield
    finally:
        _details_are_lines = before
