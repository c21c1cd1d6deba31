"""Putting new files in the place of old ones, so that a kill at any moment loses nothing."""

import contextlib
import ctypes
import errno
import json
import os
import platform
import random
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from mixspec.naming import option

OURS = ".mixspec-"
_UNFINISHED = f"{OURS}unfinished-"
_HERE = f"{_UNFINISHED}{zlib.crc32(platform.node().encode()):x}-"
_JOURNAL = "moves.json"
# After so many seconds, another run is taken to be no longer at it.
_MOVING = 2  # moving files into place
_SILENT = 60  # saving, if nothing in its workspace changes
_WRITING = 86_400  # using its workspace at all
# Constants of Linux's renameat2
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space"),
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS),
        "Check that you may write there and that no program, such as Excel, has a result open",
    ),
}


@contextlib.contextmanager
def workspace(parent: Path, claim: str = "") -> Iterator[Path]:
    """A hidden folder to write in. Those that killed runs left here are cleared away.

    Its name ends with the `claim`, by which other runs can tell what it is for.
    """
    # Not by mkdtemp, whose folders shut out everyone else: results inherit this one's rights.
    work = parent / f"{_HERE}{os.getpid()}-{secrets.token_hex(4)}{claim}"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        recover(parent)
        for other in parent.glob(f"{_UNFINISHED}*"):
            with contextlib.suppress(OSError):
                if _is_abandoned(other):
                    shutil.rmtree(other)
        work.mkdir()
        yield work
    except OSError as error:
        if error.errno not in _REMEDIES:
            raise
        raise OSError(
            error.errno,
            f"{os.strerror(error.errno)} in {parent}. Any earlier result is unchanged. "
            f"{_REMEDIES[error.errno]}, or choose another {option('out')}.",
        ) from None
    finally:
        # While it has a journal, it still holds earlier files.
        if not os.path.exists(work / _JOURNAL):  # noqa: PTH110  (Path.exists can raise)
            shutil.rmtree(work, ignore_errors=True)


@contextlib.contextmanager
def sole_workspace(folder: Path) -> Iterator[Path]:
    """A workspace in the folder, or beside it if it is new, once no other run is saving there.

    Each run shows its claim and then looks for others, so of two at least one gives way. Unlike
    file locks, this works on every shared drive.
    """
    folder = folder.resolve()
    claim = _claim(folder)
    while True:
        parent = folder if folder.exists() else folder.parent
        with workspace(parent, claim) as work:
            pattern = f"{_UNFINISHED}*{claim}"
            rivals = {*folder.glob(pattern), *folder.parent.glob(pattern)} - {work}
            # Another run may have made the folder, or moved it, in the meantime.
            is_in_place = work.exists() and folder.exists() == (work.parent == folder)
            if not any(map(_is_active, rivals)) and is_in_place:
                yield work
                return
        time.sleep(random.uniform(0.05, 0.5))


def _claim(folder: Path) -> str:
    return f"-{zlib.crc32(os.fsencode(folder.name)):x}"


def _has_died(work: Path) -> bool:
    """Whether its run is known to be gone, which only the same machine can tell."""
    import psutil

    process = work.name.removeprefix(_HERE).partition("-")[0]
    return process.isdecimal() and not psutil.pid_exists(int(process))


def _is_active(work: Path) -> bool:
    try:
        last_change = max(path.stat().st_mtime for path in (work, *work.rglob("*")))
    except OSError:  # its files are on the move, or have just gone
        return work.exists()
    return abs(time.time() - last_change) < _SILENT and not _has_died(work)


def _is_abandoned(work: Path) -> bool:
    is_old = time.time() - work.stat().st_mtime > _WRITING
    return (is_old or _has_died(work)) and not (work / _JOURNAL).exists()


def recover(folder: Path) -> None:
    """Put back the earlier files, if a run was killed while it moved them."""
    for journal in folder.glob(f"{_UNFINISHED}*/{_JOURNAL}"):
        with contextlib.suppress(OSError, ValueError, TypeError):
            # A run that is still alive gets the time to finish its moves.
            time_left = journal.stat().st_mtime + _MOVING - time.time()
            time.sleep(min(_MOVING, max(0, time_left)))
            _undo(journal.parent)


def replace_files(work: Path, old: list[str], new: list[str]) -> None:
    """In the workspace's parent: `old` leave, and `new` come from its folder new, in this order."""
    folder = work.parent.resolve()
    ours = {Path(name).parts[0] for name in old}
    is_alone = all(entry.name in ours or entry.name.startswith(OURS) for entry in folder.iterdir())
    place: contextlib.AbstractContextManager[Path] = contextlib.nullcontext(folder)
    if is_alone and sys.platform == "linux":
        place = _behind_a_twin(folder)
    with place as real:
        work = real / work.name
        (work / "plan").write_text(json.dumps([old, new]), encoding="utf-8")
        try:
            (work / "plan").rename(work / _JOURNAL)
            for source, target in _moves(work, old, new):
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
            (work / _JOURNAL).unlink()
        finally:
            if (work / _JOURNAL).exists():
                _undo(work)
        _remove_emptied_folders(real, old)


def _remove_emptied_folders(folder: Path, removed: list[str]) -> None:
    subfolders: set[Path] = set()
    for name in removed:
        subfolders.update(Path(name).parents[:-1])
    for subfolder in sorted(subfolders, reverse=True):  # the deepest first
        if not any((folder / subfolder).iterdir()):
            (folder / subfolder).rmdir()


def _moves(work: Path, old: list[str], new: list[str]) -> list[tuple[Path, Path]]:
    """The source and target of each move, without any that would leave the folder."""
    moves = [(work.parent / name, work / "old" / name) for name in old]
    moves += [(work / "new" / name, work.parent / name) for name in new]
    inside = work.parent.resolve()

    def is_inside(path: Path) -> bool:
        return path.parent.resolve().is_relative_to(inside)

    return [(source, target) for source, target in moves if is_inside(source) and is_inside(target)]


def _undo(work: Path) -> None:
    old, new = json.loads((work / _JOURNAL).read_text(encoding="utf-8"))
    for source, target in reversed(_moves(work, old, new)):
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
            twin = stack.enter_context(workspace(folder.parent, _claim(folder))) / "twin"
            workspaces = shutil.ignore_patterns(f"{_UNFINISHED}*")
            shutil.copytree(folder, twin, symlinks=True, ignore=workspaces, copy_function=os.link)
            _exchange(folder, twin)
            real = twin
            stack.callback(_exchange, folder, twin)
        yield real


def _exchange(first: Path, second: Path) -> None:
    """Swap two folders in one step."""
    paths = _AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second)
    if ctypes.CDLL(None).renameat2(*paths, _RENAME_EXCHANGE):
        raise OSError(f"{first} and {second} cannot change places.")
