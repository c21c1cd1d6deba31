"""Output that appears whole or not at all, and never in place of a file that is not ours."""

import json
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mixspec.errors import InputError

MANIFEST = ".mixspec-files.json"  # for each file of the folder, the kind of result it belongs to


def _manifest(folder: Path) -> dict[str, str]:
    try:
        listed = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {}
    except ValueError:
        raise InputError(f"{folder / MANIFEST} is damaged. Choose another --out folder.") from None
    inside = folder.resolve()
    return {n: k for n, k in listed.items() if (folder / n).resolve().is_relative_to(inside)}


def check_folder(
    folder: Path, kind: str, names: Iterable[str], inputs: Collection[Path] = ()
) -> None:
    """Stop unless a result of this kind, with these files, can go there without loss."""
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise InputError(f"{folder} is, or lies in, a file. --out needs a folder.")
    owner = _manifest(folder)
    for name in names:
        if (folder / name).exists() and owner.get(name) != kind:
            what = f"is part of a saved {owner[name]}" if name in owner else "is not mixspec's"
            raise InputError(
                f"{folder / name} {what}, and would be overwritten. Choose another --out folder."
            )
    for name in owner:
        if owner[name] == kind and (folder / name).resolve() in inputs:
            raise InputError(
                f"{folder / name} is an input of this run, and would be replaced. "
                "Choose another --out folder."
            )


@contextmanager
def output_folder(folder: Path, kind: str, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files then replace the earlier result of this kind."""
    check_folder(folder, kind, [], inputs)
    with _workspace(folder if folder.exists() else folder.parent) as workspace:
        staged = workspace / "new"
        staged.mkdir()
        yield staged
        names = [p.relative_to(staged).as_posix() for p in staged.rglob("*") if p.is_file()]
        check_folder(folder, kind, names)
        owner = _manifest(folder)
        others = {name: other for name, other in owner.items() if other != kind}
        listing = json.dumps(others | dict.fromkeys(sorted(names), kind), indent=0)
        (staged / MANIFEST).write_text(listing, encoding="utf-8")
        if folder.exists():
            old = [name for name in (*owner, MANIFEST) if name not in others]
            _swap(folder, workspace, [name for name in old if (folder / name).exists()], names)
        else:
            staged.rename(folder)


def _swap(folder: Path, workspace: Path, old: list[str], new: list[str]) -> None:
    # A result counts as finished by its JSON document, so that leaves first and arrives last.
    leaving = sorted(old, key=lambda name: name == MANIFEST or not name.endswith(".json"))
    arriving = [MANIFEST, *sorted(new, key=lambda name: name.endswith(".json"))]
    moves = [(folder / name, workspace / "old" / name) for name in leaving]
    moves += [(workspace / "new" / name, folder / name) for name in arriving]
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise
    for parent in sorted({p for name in old for p in Path(name).parents[:-1]}, reverse=True):
        if not any((folder / parent).iterdir()):
            (folder / parent).rmdir()


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then replaces `path`."""
    with _workspace(path.parent) as workspace:
        yield workspace / path.name
        (workspace / path.name).replace(path)


@contextmanager
def _workspace(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    workspace = Path(tempfile.mkdtemp(prefix=".mixspec-unfinished-", dir=parent))
    try:
        yield workspace
    finally:
        shutil.rmtree(workspace, ignore_errors=True)
