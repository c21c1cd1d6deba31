"""Tables from what users hand over: a file, several files, a folder or a DataFrame."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mixspec.errors import InputError
from mixspec.io.delimited import DelimitedPart
from mixspec.io.formats import Part, frame_part
from mixspec.io.origin import Spelling
from mixspec.io.parquet import ParquetPart
from mixspec.io.table import Table, concatenate
from mixspec.io.workbook import WorkbookPart

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame

_PARQUET, _WORKBOOK = {".parquet", ".pq"}, {".xlsx", ".xlsm", ".xls", ".ods"}
_IN_FOLDERS = {".csv", ".tsv", ".txt", ".dat", ".ped", ".gz"} | _PARQUET | _WORKBOOK


@dataclass
class Reader:
    """Opens the inputs of one job, and remembers them."""

    spelling: Spelling = field(default_factory=Spelling)
    opened: dict[str, list[Part]] = field(default_factory=dict)

    def open(self, source: Source, role: str, headed: bool = True) -> list[Part]:
        """`role` is what the table is for, such as "pedigree"."""
        if isinstance(source, pd.DataFrame):
            parts = [frame_part(source, f"the {role} table", self.spelling)]
        else:
            given = [source] if isinstance(source, str | os.PathLike) else source
            parts = [self._part(*file, headed) for one in given for file in _files(one)]
        paths = [(part.path.resolve(), part.names) for part in parts if part.path]
        if not parts or any(path in paths[:k] for k, path in enumerate(paths)):
            raise InputError(f"Give the {role} as one or more files, each named once.")
        self.opened[role] = parts
        return parts

    def read(self, source: Source, role: str) -> Table:
        table = concatenate([part.read() for part in self.open(source, role)])
        if len(table) == 0:
            raise InputError(f"{table.positions.name} has no rows under its header.")
        return table

    def checksums(self) -> dict[str, list[dict[str, str]]]:
        """File names without their folders, so that a result can be passed on."""
        return {
            role: [{"name": p.path.name if p.path else "", "sha256": p.checksum()} for p in parts]
            for role, parts in self.opened.items()
        }

    def paths(self) -> tuple[Path, ...]:
        return tuple(p.path.resolve() for parts in self.opened.values() for p in parts if p.path)

    def _part(self, path: Path, sheet: str, headed: bool) -> Part:
        if path.suffix.lower() in _PARQUET:
            return ParquetPart(path, self.spelling)
        if path.suffix.lower() in _WORKBOOK:
            return WorkbookPart(path, sheet, self.spelling, headed)
        return DelimitedPart(path, self.spelling, headed)


def _files(given: PathLike) -> list[tuple[Path, str]]:
    name, _, sheet = os.fspath(given).partition("::")
    path = Path(name).expanduser()
    if path.is_file():
        return [(path, sheet)]
    if not path.is_dir():
        raise InputError(f"{path} does not exist, or is not a file or folder. Check the path.")
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and file.suffix.lower() in _IN_FOLDERS
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"{path} holds no text, Parquet or xlsx table.")
    return [(file, sheet) for file in found]
