"""numba's settings, in one place, and the notice that a first run is compiling."""

import logging
from collections.abc import Callable, Sized
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

log = logging.getLogger(__name__)


# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}

# Casts for arguments, so that a helper is compiled once, not once for each integer type or literal.
as_int: Callable[[Any], int] = cast(Any, np.int64)
as_bool: Callable[[Any], bool] = cast(Any, np.bool_)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use and cache on disk (per user, where the install is read-only).

    A kernel allocates nothing, so that its slices need no reference counts.
    """
    try:
        return cast(F, numba.njit(cache=True, _nrt=False, **_OPTIONS)(function))
    except RuntimeError:  # numba found no folder that it can write in
        _CompileNotice.has_cache = False
        return cast(F, numba.njit(_nrt=False, **_OPTIONS)(function))


def helper[F: Callable[..., Any]](function: F) -> F:
    """Like `kernel`, but called only from other kernels and cached as part of them."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return cast(F, numba.njit(_nrt=False, **options)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A helper whose code goes into each caller, as a call would cost more than its work."""
    return cast(F, numba.njit(_nrt=False, forceinline=True, **_OPTIONS)(function))


def counted(count: int, is_worth_compiling: bool) -> Sized:
    """An argument whose length is `count`. That of a tuple is a constant of the compiled code,
    which unrolls short loops but is compiled anew for each length."""
    return tuple(range(count)) if is_worth_compiling else np.empty(count, np.int8)


class _CompileNotice(event.Listener):
    """Tells the user, once, why a first run is slow."""

    is_shown = False
    has_cache = True

    def on_start(self, started: Any) -> None:
        if self.is_shown:
            return
        module = started.data["dispatcher"].py_func.__module__
        if not module.startswith("mixspec"):
            return
        self.is_shown = True
        if self.has_cache:
            log.info("Compiling numerical kernels for this machine; later runs reuse them.")
        else:
            log.warning(
                "Compiling numerical kernels, as every run must while the install and the home "
                "folder are read-only. Name a writable folder in NUMBA_CACHE_DIR to keep them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
