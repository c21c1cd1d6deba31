"""Variance components as an input: a table, a result, or a result's folder."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.inference.components.meaning import DEFINITION
from mixspec.inference.components.table import read_entries
from mixspec.inference.fit import Fit
from mixspec.inference.fit_migration import described_components
from mixspec.io.cells.labels import identifiers
from mixspec.io.cells.numbers import numbers
from mixspec.io.reading.reader import Reader, Source
from mixspec.io.store.files import read_document
from mixspec.io.store.replacement import recover
from mixspec.io.store.result import Result
from mixspec.io.table import Table, make_table

_FILE = "components.csv"
_FIRST_DESCRIBED = 3  # the format version from which a fit's components say what they mean
_LABELS = ["term", "trait1", "effect1", "trait2", "effect2"]


def read_components(reader: Reader, source: Source | Result, role: str) -> Table:
    """`role` is what they are for, such as "held elements"."""
    if isinstance(source, Result):
        if "components" not in source.tables:
            raise InputError(f"This {source.kind} has no components of its own. Give one fit.")
        return reader.read(source.stored("components"), role)
    if not isinstance(source, str | Path):
        return reader.read(source, role)
    path = Path(source).expanduser()
    if path.is_dir():
        recover(path)
        path /= _FILE
    table = reader.read(path, role)
    if DEFINITION in table or path.name != _FILE or not path.with_name("fit.json").exists():
        return table
    return _described_by_fit(table, path.with_name("fit.json"))


def fitted_beside(source: Source | Result) -> pd.DataFrame | None:
    """The records of the fit that components came from, unless they were taken away from it."""
    if isinstance(source, Fit):
        return source.with_text_ids().fitted
    if not isinstance(source, str | Path):
        return None
    path = Path(source).expanduser()
    folder = path if path.is_dir() else path.parent
    if not ((folder / "fit.json").exists() and (folder / "fitted.csv").exists()):
        return None
    table = Reader().read(folder / "fitted.csv", "earlier records")
    labels = {
        name: identifiers(table[name]).to_pandas() for name in ("id", "trait") if name in table
    }
    return pd.DataFrame(labels | {"observed": numbers(table["observed"])})


def _described_by_fit(table: Table, path: Path) -> Table:
    """The components of an earlier release, with what the fit.json beside them tells."""
    document = read_document(path, Fit.kind, Fit.format_version)
    if document["format_version"] >= _FIRST_DESCRIBED:
        return table
    rows = {entry.row: (entry.term, *entry.first, *entry.second) for entry in read_entries(table)}
    labels = pd.DataFrame(rows.values(), index=list(rows), columns=_LABELS)
    labels = labels.reindex(range(len(table)))
    try:
        described = described_components(labels, document).drop(columns=_LABELS)
    except KeyError, IndexError, TypeError:
        raise InputError(f"{path} is damaged. Restore it, or make the fit again.") from None
    columns = (pa.array(described[name], from_pandas=True) for name in described)
    added = make_table(list(described), columns, table.positions)
    return replace(table, columns=table.columns + added.columns)
