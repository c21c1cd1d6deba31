"""Running kernels, which release the GIL, on all cores."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import threadpoolctl


def _thread_count() -> int:
    """As numba counts them, without the cost of importing it."""
    requested = os.environ.get("NUMBA_NUM_THREADS")
    if requested:
        return int(requested)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


WORKERS = _thread_count()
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
    thread_counts = [library["num_threads"] for library in _blas().info()]
    _paused.append(max(thread_counts, default=1))
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _paused.pop()


def threaded_blas(worthwhile: bool) -> AbstractContextManager[Any]:
    """Give BLAS back the threads that `serial_blas` took, unless the cores are already shared."""
    in_worker = threading.current_thread().name.startswith(_WORKER)
    if not worthwhile or not _paused or in_worker:
        return nullcontext()
    limited: AbstractContextManager[Any] = _blas().limit(limits=_paused[0])
    return limited


def read_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """The next item is made on another core while this one is used."""
    if WORKERS == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def in_parallel[T, R](function: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """The function's result for each job, in order, from one thread a core."""
    jobs = list(jobs)
    if len(jobs) < 2 or WORKERS == 1:
        return [function(job) for job in jobs]
    with serial_blas(), ThreadPoolExecutor(WORKERS, _WORKER) as pool:
        return list(pool.map(function, jobs))
