"""Progress of long jobs, as log records that the command line can draw as bars."""

import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

T = TypeVar("T")

log = logging.getLogger("mixspec.progress")


class Progress(NamedTuple):
    """The attribute `progress` of such a log record."""

    task: str
    done: float
    total: float  # it may be an estimate, which a later record revises
    detail: str


def report_progress(task: str, done: float, total: float, detail: str = "") -> None:
    """A task ends when `done` reaches `total`. Without a `detail`, the record is for bars alone."""
    extra = {"progress": Progress(task, done, total, detail)}
    if detail:
        log.info("  %s", detail, extra=extra)
    else:
        log.debug("%s: %g of %g", task, done, total, extra=extra)


def tracked(items: Iterable[T], task: str, total: float) -> Iterator[T]:
    """Report each of `total` items as it is finished with."""
    report_progress(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report_progress(task, done, total)
