"""Keyword options that several functions share, and the provenance that results record."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mixspec.io.origin import DateOrder, DecimalMark, Spelling
from mixspec.io.read import PathLike, Reader
from mixspec.io.result import Result

R = TypeVar("R", bound=Result)


def listed(value: object, split: bool = False) -> list[str]:
    """One or many values as strings; with `split`, commas separate values too."""
    if isinstance(value, Mapping):
        value = [f"{name}={item}" for name, item in value.items()]
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [
        part.strip() for item in items for part in (str(item).split(",") if split else [str(item)])
    ]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    missing: str | float | Sequence[str | float] | None = None

    def reader(self) -> Reader:
        return Reader(Spelling(self.decimal, self.dates))


def provenance(reader: Reader, seed: int | None = None) -> dict[str, Any]:
    libraries = ("mixspec", "numpy", "scipy", "numba", "pandas", "pyarrow", "sksparse")
    versions = {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    versions["python"] = platform.python_version()
    return {"seed": seed, "versions": versions, "inputs": reader.checksums()}


def saved(result: R, out: PathLike | None) -> R:
    if out is not None:
        result.save(out)
    return result
