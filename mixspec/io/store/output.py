"""Output that appears whole or not at all, and never in place of a file that is not ours."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mixspec.errors import InputError
from mixspec.io.store.replacement import OURS, recover, replace_files, sole_workspace, workspace

MANIFEST = f"{OURS}files.json"  # for each file of the folder, the kind of result it belongs to


def _manifest(folder: Path) -> dict[str, str]:
    try:
        listed = dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise InputError(f"{folder / MANIFEST} is damaged. Choose another --out folder.") from None
    inside = folder.resolve()
    return {n: k for n, k in listed.items() if (folder / n).resolve().is_relative_to(inside)}


def check_folder(
    folder: Path, kind: str, names: Iterable[str], inputs: Collection[Path] = ()
) -> None:
    """Stop unless a result of this kind, with these files, can go there without loss."""
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise InputError(f"{folder} is, or lies in, a file. --out needs a folder.")
    nearest = next(place for place in (folder, *folder.resolve().parents) if place.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You may not write in {nearest}. Choose another --out folder.")
    recover(folder)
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
    with sole_workspace(folder) as work:
        staged = work / "new"
        staged.mkdir()
        yield staged
        names = [p.relative_to(staged).as_posix() for p in staged.rglob("*") if p.is_file()]
        check_folder(folder, kind, names)
        owner = _manifest(folder)
        others = {name: other for name, other in owner.items() if other != kind}
        listing = json.dumps(others | dict.fromkeys(sorted(names), kind), indent=0)
        (staged / MANIFEST).write_text(listing, encoding="utf-8")
        if work.parent != folder.resolve():
            if folder.exists() and any(folder.iterdir()):
                raise InputError(f"Another run has begun to use {folder}. Choose another --out.")
            staged.rename(folder)
            return
        # A result counts as finished by its JSON document, so that leaves first and arrives last.
        old = [
            name for name in (*owner, MANIFEST) if name not in others and (folder / name).exists()
        ]
        old.sort(key=lambda name: name == MANIFEST or not name.endswith(".json"))
        replace_files(
            work, old, [MANIFEST, *sorted(names, key=lambda name: name.endswith(".json"))]
        )


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then replaces `path`."""
    with workspace(path.parent) as work:
        yield work / path.name
        (work / path.name).replace(path)
