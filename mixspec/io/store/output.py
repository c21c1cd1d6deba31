"""Output that appears whole or not at all, and never in place of a file that is not ours."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mixspec.errors import InputError
from mixspec.io.store.replacement import OURS, recover, replace_files, sole_workspace, workspace
from mixspec.naming import option

MANIFEST = f"{OURS}files.json"  # for each file of the folder, the kind of result it belongs to


def _choose_another() -> str:
    return f"Choose another {option('out')} folder."


def _manifest(folder: Path) -> dict[str, str]:
    try:
        listed = dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except FileNotFoundError:
        return {}
    except ValueError, TypeError:
        raise InputError(f"{folder / MANIFEST} is damaged. {_choose_another()}") from None
    inside = folder.resolve()
    return {
        name: kind
        for name, kind in listed.items()
        if (folder / name).resolve().is_relative_to(inside)
    }


def check_folder(
    folder: Path, kind: str, names: Iterable[str], inputs: Collection[Path] = ()
) -> None:
    """Stop unless a result of this kind, with these files, can go there without loss."""
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise InputError(f"{folder} is, or lies in, a file. {option('out')} needs a folder.")
    nearest = next(place for place in (folder, *folder.resolve().parents) if place.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You may not write in {nearest}. {_choose_another()}")
    recover(folder)
    owners = _manifest(folder)
    for name in names:
        if (folder / name).exists() and owners.get(name) != kind:
            whose = f"is part of a saved {owners[name]}" if name in owners else "is not mixspec's"
            raise InputError(
                f"{folder / name} {whose}, and would be overwritten. {_choose_another()}"
            )
    for name, owner in owners.items():
        if owner == kind and (folder / name).resolve() in inputs:
            raise InputError(
                f"{folder / name} is an input of this run, and would be replaced. "
                f"{_choose_another()}"
            )


@contextmanager
def output_folder(folder: Path, kind: str, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files then replace the earlier result of this kind."""
    check_folder(folder, kind, [], inputs)
    with sole_workspace(folder) as work:
        staged = work / "new"
        staged.mkdir()
        yield staged
        files = [path for path in staged.rglob("*") if path.is_file()]
        names = [path.relative_to(staged).as_posix() for path in files]
        check_folder(folder, kind, names)
        owners = _manifest(folder)
        of_other_kinds = {name: owner for name, owner in owners.items() if owner != kind}
        manifest = of_other_kinds | dict.fromkeys(sorted(names), kind)
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=0), encoding="utf-8")

        is_new_folder = work.parent != folder.resolve()
        if is_new_folder:
            if folder.exists() and any(folder.iterdir()):
                raise InputError(f"Another run has begun to use {folder}. {_choose_another()}")
            staged.rename(folder)
            return
        earlier = [name for name in (*owners, MANIFEST) if name not in of_other_kinds]
        leaving = [name for name in earlier if (folder / name).exists()]
        # A result counts as finished by its JSON document, so that leaves first and arrives last.
        leaving.sort(key=lambda name: not _is_document(name))
        arriving = [MANIFEST, *sorted(names, key=_is_document)]
        replace_files(work, leaving, arriving)


def _is_document(name: str) -> bool:
    return name.endswith(".json") and name != MANIFEST


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then replaces `path`."""
    with workspace(path.parent) as work:
        yield work / path.name
        (work / path.name).replace(path)
