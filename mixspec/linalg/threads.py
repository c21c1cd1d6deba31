"""Running kernels, which release the GIL, on all cores."""

import functools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import threadpoolctl

T = TypeVar("T")
R = TypeVar("R")

WORKERS: int = numba.config.NUMBA_NUM_THREADS


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return threadpoolctl.ThreadpoolController()


def serial_blas() -> Any:
    """A context in which BLAS keeps to the calling thread."""
    return _controller().limit(limits=1, user_api="blas")


def in_parallel(function: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    jobs = list(jobs)
    if len(jobs) < 2 or WORKERS == 1:
        return [function(job) for job in jobs]
    with serial_blas(), ThreadPoolExecutor(WORKERS) as pool:
        return list(pool.map(function, jobs))
