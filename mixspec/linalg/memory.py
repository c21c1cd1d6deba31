"""How much memory a job may take."""

import contextlib
from pathlib import Path

from mixspec.errors import TooLargeError

_SLIGHT = 5e7  # bytes that are not worth asking about


def free_bytes() -> float:
    """What the machine has free, within the limits of a container and of `ulimit -v`."""
    import psutil

    process, free = psutil.Process(), [float(psutil.virtual_memory().available)]
    with contextlib.suppress(OSError, ValueError):  # absent, or "max"
        free.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - process.memory_info().vms)
    return min(free)


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Refuse a job before it allocates."""
    if needed > _SLIGHT and needed > (free := free_bytes()):
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. {remedy}"
        )
