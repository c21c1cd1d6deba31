"""Putting new files in the place of old ones, so that a kill at any moment loses nothing."""

import contextlib
import ctypes
import errno
import json
import os
import platform
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

OURS = ".mixspec-"
_UNFINISHED = f"{OURS}unfinished-"
_HERE = f"{_UNFINISHED}{zlib.crc32(platform.node().encode()):x}-"
_JOURNAL = "moves.json"
_MOVING, _WRITING = 2, 86_400  # seconds after which another run is no longer at it
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextlib.contextmanager
def workspace(parent: Path) -> Iterator[Path]:
    """A hidden folder to write in. Those that killed runs left here are cleared away."""
    parent.mkdir(parents=True, exist_ok=True)
    recover(parent)
    for other in parent.glob(f"{_UNFINISHED}*"):
        with contextlib.suppress(OSError):
            if _is_abandoned(other):
                shutil.rmtree(other)
    own = Path(tempfile.mkdtemp(prefix=f"{_HERE}{os.getpid()}-", dir=parent))
    try:
        yield own
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            error.errno,
            f"{os.strerror(error.errno)} in {parent}. Any earlier result is unchanged. Free some "
            "space, or choose another --out.",
        ) from None
    finally:
        if not (own / _JOURNAL).exists():  # or it still holds earlier files
            shutil.rmtree(own, ignore_errors=True)


def _is_abandoned(work: Path) -> bool:
    import psutil

    process = work.name.removeprefix(_HERE).partition("-")[0]
    dead = process.isdecimal() and not psutil.pid_exists(int(process))
    return (dead or time.time() - work.stat().st_mtime > _WRITING) and not (
        work / _JOURNAL
    ).exists()


def recover(folder: Path) -> None:
    """Put back the earlier files, if a run was killed while it moved them."""
    for journal in folder.glob(f"{_UNFINISHED}*/{_JOURNAL}"):
        with contextlib.suppress(OSError, ValueError, TypeError):
            time.sleep(min(_MOVING, max(0, journal.stat().st_mtime + _MOVING - time.time())))
            _undo(journal.parent)


def replace_files(work: Path, old: list[str], new: list[str]) -> None:
    """In the workspace's parent: `old` leave, and `new` come from its folder new, in this order."""
    folder = work.parent.resolve()
    own = {Path(name).parts[0] for name in old}
    alone = all(entry.name in own or entry.name.startswith(OURS) for entry in folder.iterdir())
    with _behind_a_twin(folder) if alone else contextlib.nullcontext(folder) as real:
        work = real / work.name
        (work / "plan").write_text(json.dumps([old, new]))
        try:
            (work / "plan").rename(work / _JOURNAL)
            for source, target in _moves(work, old, new):
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
            (work / _JOURNAL).unlink()
        finally:
            if (work / _JOURNAL).exists():
                _undo(work)
        for parent in sorted({p for name in old for p in Path(name).parents[:-1]}, reverse=True):
            if not any((real / parent).iterdir()):
                (real / parent).rmdir()


def _moves(work: Path, old: list[str], new: list[str]) -> list[tuple[Path, Path]]:
    moves = [(work.parent / name, work / "old" / name) for name in old]
    moves += [(work / "new" / name, work.parent / name) for name in new]
    inside = work.parent.resolve()
    return [pair for pair in moves if all(p.parent.resolve().is_relative_to(inside) for p in pair)]


def _undo(work: Path) -> None:
    for source, target in reversed(_moves(work, *json.loads((work / _JOURNAL).read_text()))):
        if target.exists() and not source.exists():
            target.rename(source)
    (work / _JOURNAL).unlink()


@contextlib.contextmanager
def _behind_a_twin(folder: Path) -> Iterator[Path]:
    """Yield where the folder is, while a copy in hard links stands in for it.

    Its files then change all at once. Where the system cannot do this, it stays in its place.
    """
    with contextlib.ExitStack() as stack:
        real = folder
        with contextlib.suppress(OSError, AttributeError):
            twin = stack.enter_context(workspace(folder.parent)) / "twin"
            shutil.copytree(folder, twin, True, shutil.ignore_patterns(f"{_UNFINISHED}*"), os.link)
            _exchange(folder, twin)
            real = twin
            stack.callback(_exchange, folder, twin)
        yield real


def _exchange(one: Path, other: Path) -> None:
    paths = _AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other)
    if sys.platform != "linux" or ctypes.CDLL(None).renameat2(*paths, _RENAME_EXCHANGE):
        raise OSError(f"{one} and {other} cannot change places.")
