"""The options for reading tables, and the provenance that results record."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mixspec.io.cells.missing import MissingCodes
from mixspec.io.origin import DateOrder, DecimalMark, Spelling
from mixspec.io.reading.declared import Scoped
from mixspec.io.reading.reader import PathLike, Reader
from mixspec.io.store.result import Result
from mixspec.vocabulary import listed


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read the tables of one job. `mixspec.options.tables` describes each field."""

    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    missing: str | float | Sequence[str | float] | Mapping[str, str | float] | None = None
    encoding: str | Sequence[str] | Mapping[str, str] | None = None
    columns: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None

    def reader(self) -> Reader:
        columns = self.columns
        if isinstance(columns, Mapping):
            columns = {table: ",".join(listed(names)) for table, names in columns.items()}
        return Reader(
            spelling=Spelling(self.decimal, self.dates),
            encodings=Scoped.parse("encoding", listed(self.encoding)),
            columns=Scoped.parse("columns", listed(columns)),
            unseen_columns=self._missing_codes.unseen_columns,
        )

    def missing_codes(self) -> MissingCodes:
        """Always the same object, as it keeps track of the columns that tables have shown."""
        return self._missing_codes

    @cached_property
    def _missing_codes(self) -> MissingCodes:
        return MissingCodes(listed(self.missing))


def provenance(reader: Reader, seed: int | None = None) -> dict[str, Any]:
    """The seed, versions and inputs of a job, once all its tables have been opened."""
    reader.require_options_used()
    libraries = ("mixspec", "numpy", "scipy", "numba", "pandas", "pyarrow", "sksparse")
    versions = {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    versions["python"] = platform.python_version()
    return {"seed": seed, "versions": versions, "inputs": reader.checksums()}


def saved[R: Result](result: R, out: PathLike | None) -> R:
    """The result, after saving it if a folder was given."""
    if out is not None:
        result.save(out)
    return result
