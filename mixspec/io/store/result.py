"""The base of every result: immutable tables and a document, saved and opened as one folder."""

import copy
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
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
from mixspec.io.store.files import (
    read_document,
    read_saved_table,
    table_checksum,
    write_document,
    write_table,
)
from mixspec.io.store.frames import INTEGER_IDS, with_frame_index, with_integer_ids
from mixspec.io.store.output import check_folder, output_folder
from mixspec.io.store.replacement import recover
from mixspec.runtime.threads import in_parallel
from mixspec.version import __version__

_ARRAYS = "arrays.npz"
_SIGNS_OF_DAMAGE = (
    KeyError,
    ValueError,
    TypeError,
    AttributeError,
    NotImplementedError,
    OSError,
    EOFError,
    BadZipFile,
    pa.ArrowException,
)


class TableField:
    """Declares a table of a result: an attribute that gives a fresh DataFrame.

    `ids` are the columns that hold animals' ids. They come back as integers if the user's DataFrame
    had integers. A table that is `by_line` names the line of the input in each row, and gets the
    column `index` if that input was a DataFrame.
    """

    def __init__(self, description: str, ids: Sequence[str] = (), by_line: bool = False) -> None:
        self.__doc__ = description
        self.ids = ids
        self.by_line = by_line

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, result: None, owner: type) -> Self: ...

    @overload
    def __get__(self, result: Result, owner: type) -> pd.DataFrame: ...

    def __get__(self, result: Result | None, owner: type) -> Self | pd.DataFrame:
        if result is None:
            return self
        return result._as_given(self)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed):
    """Tables and a document, which are saved and opened as one folder.

    A subclass declares each of its tables as a `TableField`, and shows itself through `_sections`.
    """

    kind: ClassVar[str]  # saved in KIND.json
    format_version: ClassVar[int] = 1
    usual_files: ClassVar[tuple[str, ...]] = ()
    part_type: ClassVar[type[Result] | None] = None

    _document: dict[str, Any]
    _tables: Mapping[str, pd.DataFrame]  # by file name
    _arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    _parts: Mapping[str, Result] = field(default_factory=dict)  # by sub-folder
    _inputs: tuple[Path, ...] = ()  # files that saving must not replace
    _files: Mapping[str, bytes] = field(default_factory=dict)  # pictures and pages, by name
    _indexes: Mapping[str, pd.Index] = field(default_factory=dict)  # of input DataFrames; not saved
    _keeps_text: bool = False  # whether the tables are handed out as they are saved

    def __post_init__(self) -> None:
        for array in self._arrays.values():
            array.setflags(write=False)

    @property
    def info(self) -> dict[str, Any]:
        """The content of the JSON document."""
        return copy.deepcopy(self._document)

    @property
    def tables(self) -> list[str]:
        """The names of the tables that this result has."""
        return list(dict.fromkeys(Path(name).stem for name in self._tables))

    def stored(self, name: str) -> pd.DataFrame:
        """The table of this name as it is saved, with ids as text."""
        for file, table in self._tables.items():
            if Path(file).stem == name:
                return table.copy(deep=False)  # pandas copies on write
        raise AttributeError(f"This {self.kind} has no table {name!r}.")

    def with_text_ids(self) -> Self:
        """The same result, but with all tables as they are saved, as for matching ids of files."""
        parts = {name: part.with_text_ids() for name, part in self._parts.items()}
        return replace(self, _parts=parts, _keeps_text=True)

    @property
    def has_integer_ids(self) -> bool:
        """Whether the animals' ids were integers in the DataFrames that it was made from."""
        if self._document.get(INTEGER_IDS):
            return True
        return any(part.has_integer_ids for part in self._parts.values())

    def _as_given(self, field: TableField) -> pd.DataFrame:
        """The table with the ids and the index of the user's DataFrames."""
        table = self.stored(field.name)
        if self._keeps_text:
            return table
        if field.ids and self.has_integer_ids:
            table = with_integer_ids(table, field.ids)
        if field.by_line:
            table = with_frame_index(table, self._indexes)
        return table

    def _sections(self) -> Iterator[Section]:
        yield f"A {self.kind} with the tables {', '.join(self.tables)}"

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

            largest_first = sorted(tables, key=lambda path: -tables[path].size)
            in_parallel(write, largest_first)
            for place, result in results.items():
                result._write_all_but_tables(place, checksums)

    def _with_parts(self, folder: Path) -> Iterator[tuple[Path, Result]]:
        yield folder, self
        for name, part in self._parts.items():
            yield from part._with_parts(folder / name)

    def _write_all_but_tables(self, folder: Path, checksums: Mapping[Path, str]) -> None:
        contents = {
            "tables": _column_types(self._tables),
            "rows": {name: len(table) for name, table in self._tables.items()},
            "checksums": {name: checksums[folder / name] for name in self._tables},
            "arrays": list(self._arrays),
            "parts": list(self._parts),
        }
        if self._files:
            contents["files"] = list(self._files)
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
            seal = document.pop("seal", None)
            if seal and seal != _seal(document):
                raise ValueError(f"{path.name} was changed after it was saved")
            contents = document.pop("contents")
            version = document.pop("format_version")
            _require_inside_folder(contents)
            tables = _load_tables(folder, contents)
            arrays = _load_arrays(folder, contents["arrays"])
            files = _load_files(folder, contents.get("files", []))
            loaded = cls(document, tables, arrays, _files=files)
            if version < cls.format_version:
                loaded = cls._migrate(version, loaded)
        except _SIGNS_OF_DAMAGE as error:
            raise InputError(
                f"The {cls.kind} in {folder} is damaged ({error}). Restore it, or make it again, "
                "and edit only copies of its files."
            ) from None
        part_type = cls.part_type or cls
        parts = {name: part_type.load(folder / name) for name in contents["parts"]}
        return replace(loaded, _parts=parts)

    @classmethod
    def _migrate(cls, version: int, saved: Self) -> Self:
        """Today's result from one of an earlier format version."""
        raise ValueError(f"there is no format version {version}")


def _require_inside_folder(contents: Mapping[str, Any]) -> None:
    for name in *contents["tables"], *contents["parts"], *contents.get("files", []):
        path = Path(name)
        if ".." in path.parts or path.is_absolute() or not path.parts:
            raise ValueError("it names a file outside its folder")


def _load_tables(folder: Path, contents: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Results of earlier releases list no checksums, and some no counts of rows."""
    tables = {
        name: read_saved_table(folder / name, types) for name, types in contents["tables"].items()
    }
    for name, rows in contents.get("rows", {}).items():
        if len(tables[name]) != rows:
            raise ValueError(f"{name} has {len(tables[name]):,} of its {rows:,} rows")
    for name, checksum in contents.get("checksums", {}).items():
        if name in tables and table_checksum(folder / name) != checksum:
            raise ValueError(f"{name} was sorted or edited after it was saved")
    return tables


def _load_arrays(folder: Path, names: list[str]) -> dict[str, np.ndarray]:
    if not names:
        return {}
    with np.load(folder / _ARRAYS, allow_pickle=False) as saved:
        return {name: saved[name] for name in names}


def _load_files(folder: Path, names: list[str]) -> dict[str, bytes]:
    """A result is still whole without a picture or a page."""
    return {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}


def _seal(document: dict[str, Any]) -> str:
    """A digest that tells whether the document was edited."""
    as_read = json.loads(json.dumps(document))
    text = json.dumps(as_read, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _column_types(tables: Mapping[str, pd.DataFrame]) -> dict[str, dict[str, str]]:
    """By file. Only CSV files need them, as Parquet files hold their own."""
    types = {}
    for name, table in tables.items():
        if name.endswith(".csv"):
            types[name] = {str(column): _type_name(dtype) for column, dtype in table.dtypes.items()}
    return types | {name: {} for name in tables if name not in types}


def _type_name(dtype: Any) -> str:
    return {"f": "float64", "i": "int64", "b": "bool"}.get(dtype.kind, "string")
