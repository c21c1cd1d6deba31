"""Running kernels, which release the GIL, on all cores."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import threadpoolctl

T = TypeVar("T")
R = TypeVar("R")


def _cores() -> Sized:
    return (
        os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    )


# As numba counts them, without the cost of importing it
WORKERS = int(os.environ.get("NUMBA_NUM_THREADS") or len(_cores()))
_WORKER = "mixspec-worker"


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


_paused: list[int] = []  # the thread counts that `serial_blas` has set aside


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS keeps to the calling thread, except within `threaded_blas`.

    NumPy and SciPy each bring a pool, whose idle threads spin and slow everything between calls.
    """
    _paused.append(max((library["num_threads"] for library in _blas().info()), default=1))
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _paused.pop()


def threaded_blas(worthwhile: bool) -> AbstractContextManager[Any]:
    in_worker = threading.current_thread().name.startswith(_WORKER)
    return (
        _blas().limit(limits=_paused[0])
        if worthwhile and _paused and not in_worker
        else nullcontext()
    )


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The next item is made on another core while this one is used."""
    if WORKERS == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def in_parallel(function: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    jobs = list(jobs)
    if len(jobs) < 2 or WORKERS == 1:
        return [function(job) for job in jobs]
    with serial_blas(), ThreadPoolExecutor(WORKERS, _WORKER) as pool:
        return list(pool.map(function, jobs))
