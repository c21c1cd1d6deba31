"""Tables from what users hand over: a file, several files, a folder or a DataFrame."""

import itertools
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from mixspec.errors import InputError, examples
from mixspec.io.origin import Spelling
from mixspec.io.reading.declared import (
    Scoped,
    codec_name,
    name_if_headerless,
    numbered_names,
    require_one_name_each,
    split_names,
)
from mixspec.io.reading.delimited import DelimitedPart
from mixspec.io.reading.formats import Part, frame_part, readable
from mixspec.io.reading.jcamp import JCAMP_SUFFIXES, JcampPart
from mixspec.io.reading.needed import read_needed
from mixspec.io.reading.parquet import ParquetPart
from mixspec.io.reading.sources import PARQUET, WORKBOOK, PipeCopy, files_of
from mixspec.io.reading.streams import require_other_than_utf8
from mixspec.io.reading.summary_rows import checked_for_summary
from mixspec.io.reading.workbook import WorkbookPart
from mixspec.io.table import Table, concatenate
from mixspec.naming import option

PathLike = str | os.PathLike[str]
type Source = PathLike | Sequence[PathLike] | pd.DataFrame


@dataclass
class Reader:
    """Opens the inputs of one job, and remembers them.

    `unseen_columns` are those that the option `missing` names, and that no table has shown yet.
    """

    spelling: Spelling = field(default_factory=Spelling)
    encodings: Scoped = field(default_factory=lambda: Scoped("encoding"))
    columns: Scoped = field(default_factory=lambda: Scoped("columns"))
    unseen_columns: set[str] = field(default_factory=set)
    opened: dict[str, list[Part]] = field(default_factory=dict)
    _pipes: dict[Path, PipeCopy] = field(default_factory=dict)

    def open(self, source: Source, role: str, headed: bool = True) -> list[Part]:
        """`role` is what the table is for, such as "pedigree"."""
        if isinstance(source, pd.DataFrame):
            parts = [frame_part(source, f"the {role} table", self.spelling)]
        else:
            parts = self._file_parts(source, role, headed)
        identities = [(part.path.resolve(), part.sheet) for part in parts if part.path]
        if not parts or len(set(identities)) < len(identities):
            raise InputError(f"Give the {role} as one or more files, each named once.")
        general_names = split_names(self.columns.general)
        for part in parts:
            names = split_names(self.columns.particular(role, part.origin.name))
            if names:
                require_one_name_each(part, names)
                part.name_columns(names)
            elif part.first_row == "data" and len(general_names) == len(part.names):
                name_if_headerless(self.columns, part, role)
            self.unseen_columns -= {name.casefold() for name in part.names}
        self.opened[role] = parts
        return parts

    def _file_parts(
        self, source: PathLike | Sequence[PathLike], role: str, headed: bool
    ) -> list[Part]:
        paths = [source] if isinstance(source, str | os.PathLike) else source
        parts = []
        for path in paths:
            name, _, sheet = os.fspath(path).partition("::")
            parts += [self._part(file, sheet, role, headed) for file in files_of(name)]
        return parts

    def read(self, source: Source, role: str, needed: Collection[str] | None = None) -> Table:
        """The whole table, with or without a header.

        Given the names of the columns `needed`, others may be parsed only once they are used.
        """
        parts = self.open(source, role)
        for part in parts:
            name_if_headerless(self.columns, part, role)
            self.unseen_columns -= {name.casefold() for name in part.names}
        table = None if needed is None else read_needed(parts, needed)
        if table is None:
            table = concatenate([checked_for_summary(_table_of(part)) for part in parts])
        if len(table) == 0:
            raise InputError(f"{table.positions.name} has no rows under its header.")
        return table

    def require_options_used(self) -> None:
        """Once all tables are open: an option that met no table or column is a slip."""
        self.encodings.require_tables()
        self.columns.require_tables()
        if self.columns.general and "" not in self.columns.takers:
            for_one_file = option("columns", f"FILE={self.columns.general}")
            raise InputError(
                f"{option('columns')} is for a table with no header, and fits none here. Leave it "
                f"out or, if a table's first row is data, name it: {for_one_file}"
            )
        if self.unseen_columns:
            raise InputError(
                f"{option('missing')} names the column {examples(sorted(self.unseen_columns))}, "
                "which no table has. Check its spelling."
            )

    def checksums(self) -> dict[str, list[dict[str, str]]]:
        """File names without their folders, so that a result can be passed on."""
        return {role: list(map(_name_and_checksum, parts)) for role, parts in self.opened.items()}

    def paths(self) -> tuple[Path, ...]:
        """Of all files that were opened."""
        parts = itertools.chain.from_iterable(self.opened.values())
        return tuple(part.path.resolve() for part in parts if part.path)

    def _part(self, path: Path, sheet: str, role: str, headed: bool) -> Part:
        name = str(path)
        if path.is_fifo():
            if path not in self._pipes:
                self._pipes[path] = PipeCopy(path)
            path = self._pipes[path].path
        encoding_of_table = self.encodings.particular(role, name)
        if path.suffix.lower() in PARQUET:
            return ParquetPart(path, self.spelling)
        if path.suffix.lower() in WORKBOOK:
            return WorkbookPart(path, sheet, self.spelling, headed)
        if path.suffix.lower() in JCAMP_SUFFIXES:
            return JcampPart(path)
        encoding = codec_name(encoding_of_table or self.encodings.general or "utf-8")
        if encoding != "utf-8" and not encoding_of_table:
            with readable(name):
                require_other_than_utf8(path, name, encoding)
        return DelimitedPart(path, self.spelling, headed, encoding, name)


def _name_and_checksum(part: Part) -> dict[str, str]:
    name = part.path.name if part.path else ""
    return {"name": name, "sha256": part.checksum()}


def _table_of(part: Part) -> Table:
    """Where the header may be a mere comment, the columns answer to V1, V2 and so on as well."""
    table = part.read()
    if not part.header_may_be_prose:
        return table
    pairs = zip(table.columns, numbered_names(len(table.columns)), strict=True)
    return Table(tuple(replace(column, alias=alias) for column, alias in pairs), table.positions)
