"""Independent jobs on a Dask cluster, where the user names one."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.version import __version__

_CLIENT: ContextVar[Any] = ContextVar("client", default=None)
_PATIENCE = 15  # seconds


def _installed_version() -> str:
    return __version__


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within this, `spread` uses that scheduler; without an address, nothing changes."""
    if address is None:
        yield
        return
    try:
        import distributed
        from distributed.client import ClosedClientError
    except ImportError:
        raise InputError(
            f'{option("scheduler")} needs Dask. Install it with pip install "mixspec[cluster]".'
        ) from None
    try:
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except OSError, ValueError:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or check the address."
        ) from None
    token = _CLIENT.set(client)
    try:
        _require_workers(client, address)
        yield
    except distributed.KilledWorker:
        raise InputError(
            "A job killed each worker that ran it, as when memory runs out. Give the workers more."
        ) from None
    except CancelledError, distributed.comm.CommClosedError, ClosedClientError:
        raise InputError(
            f"The Dask scheduler at {address} was lost. Start it again and rerun, or leave out "
            f"{option('scheduler')}."
        ) from None
    finally:
        _CLIENT.reset(token)
        _close_quietly(client)


def _require_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, _PATIENCE)
        versions = set(client.run(_installed_version).values())
    except TimeoutError, ImportError:
        versions = set()
    if versions != {__version__}:
        raise InputError(f"{address} needs workers, each with mixspec {__version__} installed.")


def _close_quietly(client: Any) -> None:
    """Dask logs a traceback when it is closed while it tries to reach a lost scheduler."""
    disabled_before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        client.close()
    finally:
        logging.disable(disabled_before)


def on_cluster() -> bool:
    return _CLIENT.get() is not None


def spread[S, T, R](
    function: Callable[[S, T], R],
    shared: S,
    jobs: Iterable[T],
    locally: Callable[[Callable[[T], R], Iterable[T]], Iterable[R]] = map,
) -> Iterator[R]:
    """function(shared, job) for each job, in order. On a cluster, the scheduler keeps all inputs,
    so a lost worker's jobs simply run again."""
    client = _CLIENT.get()
    if client is None:
        yield from locally(lambda job: function(shared, job), jobs)
        return
    from dask import delayed

    common = delayed(_Opaque(shared), pure=False)
    tasks = [delayed(_call, pure=False)(function, common, _Opaque(job)) for job in jobs]
    futures = client.compute(tasks)
    while futures:
        yield futures.pop(0).result()


class _Opaque:
    """Keeps Dask from taking a value apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call[R](function: Callable[[Any, Any], R], shared: _Opaque, job: _Opaque) -> R:
    return function(shared.value, job.value)
