"""How much memory a job may take."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from mixspec.errors import TooLargeError

_SLIGHT = 5e7  # bytes that are not worth asking about
_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def free_bytes() -> float:
    """What the machine has free, within the limits of a container, a batch job and `ulimit -v`."""
    import psutil

    process = psutil.Process()
    free = [float(psutil.virtual_memory().available)]
    for limit_file in _cgroup_limit_files():
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            allowed = int(limit_file.read_text(encoding="ascii"))
            held = max(process.memory_info().rss, _held_by(limit_file.parent))
            free.append(allowed - held)
    if hasattr(process, "rlimit"):
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space > 0:
            free.append(address_space - process.memory_info().vms)
    return max(0.0, min(free))


def _cgroup_limit_files() -> Iterator[Path]:
    """Of this process's control group and all above it, under versions 2 and 1 of cgroups."""
    try:
        memberships = _MEMBERSHIP.read_text(encoding="utf-8").splitlines()
    except OSError:
        memberships = ["0::/"]
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for folder in group, *group.parents:
            if not controllers:
                yield _CGROUPS / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield _CGROUPS / "memory" / folder / "memory.limit_in_bytes"


def _held_by(group: Path) -> int:
    """The bytes of all its processes, without cached files, which give way."""
    try:
        lines = (group / "memory.stat").read_text(encoding="ascii").splitlines()
    except OSError:
        return 0
    sizes = dict(line.split() for line in lines)
    for name in "anon", "total_rss":  # under versions 2 and 1
        if name in sizes:
            return int(sizes[name])
    return 0


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Refuse a job before it allocates."""
    if needed <= _SLIGHT:
        return
    free = free_bytes()
    if needed > free:
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. {remedy}"
        )
