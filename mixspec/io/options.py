"""Keyword options that several functions share, and the provenance that results record."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from mixspec.io.cells.missing import MissingCodes
from mixspec.io.origin import DateOrder, DecimalMark, Spelling
from mixspec.io.reading.declared import Scoped
from mixspec.io.reading.reader import PathLike, Reader
from mixspec.io.store.result import Result
from mixspec.vocabulary import listed

T = TypeVar("T")
R = TypeVar("R", bound=Result)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    missing: str | float | Sequence[str | float] | None = None
    encoding: str | Sequence[str] | Mapping[str, str] | None = None
    columns: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None

    def reader(self) -> Reader:
        columns = self.columns
        if isinstance(columns, Mapping):
            columns = {table: ",".join(listed(names)) for table, names in columns.items()}
        return Reader(
            Spelling(self.decimal, self.dates),
            Scoped.parse("--encoding", listed(self.encoding)),
            Scoped.parse("--columns", listed(columns)),
            self._missing_codes.unseen_columns,
        )

    def missing_codes(self) -> MissingCodes:
        return self._missing_codes

    @cached_property
    def _missing_codes(self) -> MissingCodes:
        return MissingCodes(listed(self.missing))


def taken(kind: type[T], options: dict[str, Any]) -> T:
    """Build a dataclass from the options that are its fields, and remove those."""
    names = kind.__dataclass_fields__.keys() & options  # type: ignore[attr-defined]
    return kind(**{name: options.pop(name) for name in names})


def provenance(reader: Reader, seed: int | None = None) -> dict[str, Any]:
    reader.require_options_used()
    libraries = ("mixspec", "numpy", "scipy", "numba", "pandas", "pyarrow", "sksparse")
    versions = {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    versions["python"] = platform.python_version()
    return {"seed": seed, "versions": versions, "inputs": reader.checksums()}


def saved(result: R, out: PathLike | None) -> R:
    if out is not None:
        result.save(out)
    return result
