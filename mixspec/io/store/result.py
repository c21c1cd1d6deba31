"""The base of every result: immutable tables and a document, saved and opened as one folder."""

import copy
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self, overload
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.display import Displayed, Section
from mixspec.io.store.display import show as show
from mixspec.io.store.files import (
    read_document,
    read_saved_table,
    table_checksum,
    write_document,
    write_table,
)
from mixspec.io.store.output import check_folder, output_folder
from mixspec.io.store.replacement import recover
from mixspec.runtime.threads import in_parallel
from mixspec.version import __version__

_ARRAYS = "arrays.npz"


class TableField:
    """Declares a table of a result: an attribute that gives a fresh DataFrame."""

    def __init__(self, description: str) -> None:
        self.__doc__ = description

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, result: None, owner: type) -> Self: ...

    @overload
    def __get__(self, result: "Result", owner: type) -> pd.DataFrame: ...

    def __get__(self, result: "Result | None", owner: type) -> "Self | pd.DataFrame":
        if result is None:
            return self
        return result.stored(self._name)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed):
    """Each table is an attribute that gives a fresh DataFrame; `tables` lists their names."""

    kind: ClassVar[str]  # saved in KIND.json
    format_version: ClassVar[int] = 1
    usual_files: ClassVar[tuple[str, ...]] = ()
    part_type: ClassVar[type["Result"] | None] = None

    _document: dict[str, Any]
    _tables: Mapping[str, pd.DataFrame]  # by file name
    _arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    _parts: Mapping[str, "Result"] = field(default_factory=dict)  # by sub-folder
    _inputs: tuple[Path, ...] = ()  # files that saving must not replace
    _files: Mapping[str, bytes] = field(default_factory=dict)  # pictures and pages, by name

    def __post_init__(self) -> None:
        for array in self._arrays.values():
            array.setflags(write=False)

    @property
    def info(self) -> dict[str, Any]:
        """The content of the JSON document."""
        return copy.deepcopy(self._document)

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(Path(name).stem for name in self._tables))

    def stored(self, name: str) -> pd.DataFrame:
        """The table of this name as it is saved, with ids as text."""
        for file, table in self._tables.items():
            if Path(file).stem == name:
                return table.copy(deep=False)  # pandas copies on write
        raise AttributeError(f"This {self.kind} has no table {name!r}.")

    def _sections(self) -> Iterator[Section]:
        yield f"A {self.kind} with the tables {', '.join(self.tables)}"

    def __getattr__(self, name: str) -> pd.DataFrame:
        for file, table in self.__dict__.get("_tables", {}).items():
            if Path(file).stem == name:
                return table.copy(deep=False)  # pandas copies on write
        raise AttributeError(f"This {self.kind} has no {name!r}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @classmethod
    def check_destination(cls, folder: PathLike | None) -> None:
        """Stop before the work, not after it, if the result could not be saved there."""
        if folder is not None:
            check_folder(Path(folder), cls.kind, [f"{cls.kind}.json", *cls.usual_files])

    def save(self, folder: PathLike) -> None:
        """Write all files, in place of any earlier result of this kind in the folder."""
        with output_folder(Path(folder), self.kind, self._inputs) as staged:
            results = dict(self._with_parts(staged))
            tables: dict[Path, pd.DataFrame] = {}
            for place, result in results.items():
                place.mkdir(parents=True, exist_ok=True)
                tables |= {place / name: table for name, table in result._tables.items()}
            checksums = {}

            def write(path: Path) -> None:
                write_table(tables[path], path)
                checksums[path] = table_checksum(path)

            in_parallel(write, sorted(tables, key=lambda path: -tables[path].size))
            for place, result in results.items():
                result._write_all_but_tables(place, checksums)

    def _with_parts(self, folder: Path) -> Iterator[tuple[Path, "Result"]]:
        yield folder, self
        for name, part in self._parts.items():
            yield from part._with_parts(folder / name)

    def _write_all_but_tables(self, folder: Path, checksums: Mapping[Path, str]) -> None:
        contents = {
            "tables": {
                name: {str(column): _type_name(dtype) for column, dtype in table.dtypes.items()}
                for name, table in self._tables.items()
                if name.endswith(".csv")
            }
            | {name: {} for name in self._tables if not name.endswith(".csv")},
            "rows": {name: len(table) for name, table in self._tables.items()},
            "checksums": {name: checksums[folder / name] for name in self._tables},
            "arrays": list(self._arrays),
            "parts": list(self._parts),
        } | ({"files": list(self._files)} if self._files else {})
        for name, content in self._files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        versions = {"format_version": self.format_version, "mixspec_version": __version__}
        document = versions | self._document | {"contents": contents}
        write_document(document | {"seal": _seal(document)}, folder / f"{self.kind}.json")
        if self._arrays:
            np.savez(folder / _ARRAYS, allow_pickle=False, **self._arrays)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open a saved result whole."""
        folder = Path(folder)
        path = folder / f"{cls.kind}.json"
        for place in folder, *folder.parents[:2]:  # it may be a part of a result
            recover(place)
        document = read_document(path, cls.kind, cls.format_version)
        try:
            if (seal := document.pop("seal", None)) and seal != _seal(document):
                raise ValueError(f"{path.name} was changed after it was saved")
            contents = document.pop("contents")
            version, named = document.pop("format_version"), contents.get("files", [])
            if any(
                ".." in Path(n).parts or Path(n).is_absolute() or not Path(n).parts
                for n in (*contents["tables"], *contents["parts"], *named)
            ):
                raise ValueError("it names a file outside its folder")
            tables = {
                name: read_saved_table(folder / name, types)
                for name, types in contents["tables"].items()
            }
            for name, rows in contents.get("rows", {}).items():
                if len(tables[name]) != rows:
                    raise ValueError(f"{name} has {len(tables[name]):,} of its {rows:,} rows")
            for name, checksum in contents.get("checksums", {}).items():
                if name in tables and table_checksum(folder / name) != checksum:
                    raise ValueError(f"{name} was sorted or edited after it was saved")
            arrays = {}
            if contents["arrays"]:
                with np.load(folder / _ARRAYS, allow_pickle=False) as saved:
                    arrays = {name: saved[name] for name in contents["arrays"]}
            files = {n: (folder / n).read_bytes() for n in named if (folder / n).exists()}
            loaded = cls(document, tables, arrays, _files=files)
            if version < cls.format_version:
                loaded = cls._migrate(version, loaded)
        except (
            KeyError,
            ValueError,
            TypeError,
            AttributeError,
            NotImplementedError,
            OSError,
            EOFError,
            BadZipFile,
            pa.ArrowException,
        ) as error:
            raise InputError(
                f"The {cls.kind} in {folder} is damaged ({error}). Restore it, or make it again, "
                "and edit only copies of its files."
            ) from None
        parts = {name: (cls.part_type or cls).load(folder / name) for name in contents["parts"]}
        return replace(loaded, _parts=parts)

    @classmethod
    def _migrate(cls, version: int, saved: Self) -> Self:
        """Today's result from one of an earlier format version."""
        raise ValueError(f"there is no format version {version}")


def _seal(document: dict[str, Any]) -> str:
    as_read = json.loads(json.dumps(document))
    return hashlib.sha256(json.dumps(as_read, sort_keys=True).encode()).hexdigest()[:16]


def _type_name(dtype: Any) -> str:
    return {"f": "float64", "i": "int64", "b": "bool"}.get(dtype.kind, "string")
