"""The files of a result: tables at full precision, and documents with a format version."""

import csv
import itertools
import json
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mixspec.errors import InputError
from mixspec.io.reading.types import in_one_piece
from mixspec.io.table import matches, may_hold
from mixspec.runtime.threads import WORKERS, in_parallel

_BLOCK = 1 << 20  # bytes
_PIECE_ROWS = 1 << 16
_PIECES_A_CORE = 4  # that are in memory at once
_MANY_ROWS = 200_000  # for fewer, loading a compiled kernel takes longer than it saves
_RUNNABLE = r"^\s*[=+\-@]"  # text that a spreadsheet would take for a formula
_HARMLESS = r"^[+-]?[\d.,]*([eE][+-]?\d+)?$"  # a signed number, such as -1.5


def write_table(table: pd.DataFrame | pa.Table, path: Path) -> None:
    """Parquet if the name ends so, otherwise CSV, gzipped if it ends in .gz."""
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
    write_batches([table], table.schema, path)


def write_batches(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    """One table in parts, of which one is in memory at a time."""
    if path.suffix.lower() in (".parquet", ".pq"):
        import pyarrow.parquet as parquet

        with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
            for table in tables:
                writer.write_table(table)
        return
    with pa.output_stream(path) as stream:
        delimiter = "\t" if ".tsv" in path.suffixes else ","
        for number, table in enumerate(tables):
            if number == 0:
                stream.write(_header(schema.names, delimiter))
            for text in _rows_as_text(table, delimiter):
                stream.write(text)


def _header(names: list[str], delimiter: str) -> pa.Buffer:
    guarded, needs_quotes = _guarded(pa.array(names))
    no_rows = pa.table([pa.nulls(0)] * len(names), guarded.to_pylist())
    quoting = "needed" if needs_quotes else "none"
    return _as_text(no_rows, delimiter=delimiter, quoting_header=quoting)


def _rows_as_text(table: pa.Table, delimiter: str) -> Iterator[pa.Buffer]:
    """In pieces, which are made on all cores."""
    if not len(table):
        return
    guarded = [_guarded_column(column) for column in table.columns]
    needs_quotes = any(quote for _, quote in guarded)
    # With quotes, Arrow would put them around numbers that it gets as text.
    formats_floats = len(table) > _MANY_ROWS and not needs_quotes

    def piece(start: int) -> pa.Buffer:
        columns = [in_one_piece(column[start : start + _PIECE_ROWS]) for column, _ in guarded]
        if formats_floats:
            columns = list(map(_with_floats_as_text, columns))
        return _as_text(
            pa.table(columns, table.column_names),
            include_header=False,
            delimiter=delimiter,
            quoting_style="needed" if needs_quotes else "none",
        )

    starts = range(0, len(table), _PIECE_ROWS)
    for group in itertools.batched(starts, _PIECES_A_CORE * WORKERS, strict=False):
        yield from in_parallel(piece, group)


def _with_floats_as_text(values: pa.Array) -> pa.Array:
    from mixspec.io.store.decimals import as_decimals

    return as_decimals(values) if values.type == pa.float64() else values


def _as_text(table: pa.Table, **options: Any) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(batch_size=1 << 12, **options))
    return sink.getvalue()


def _guarded_column(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, bool]:
    chunks = [_guarded(chunk) for chunk in column.chunks]
    return pa.chunked_array([values for values, _ in chunks]), any(quote for _, quote in chunks)


def _guarded(values: pa.Array) -> tuple[pa.Array, bool]:
    """Text that a spreadsheet would run gets an apostrophe. Also: whether it needs quotes."""
    if pa.types.is_dictionary(values.type):
        levels, quote = _guarded(values.dictionary)
        return levels.take(values.indices), quote
    if values.type not in (pa.string(), pa.large_string()):
        return values, False
    if not may_hold(values, r'[=+\-@",\r\n\t]'):
        return values, False
    if not matches(values, rf'{_RUNNABLE}|[",\r\n\t]').any():
        return values, False
    runnable = matches(values, _RUNNABLE) & ~matches(values, _HARMLESS)
    return pc.if_else(runnable, pc.utf8_replace_slice(values, 0, 0, "'"), values), True


def read_saved_table(path: Path, types: dict[str, str]) -> pd.DataFrame:
    """What `write_table` wrote, given the type of each column of a CSV file."""
    if path.suffix != ".csv":
        return pd.read_parquet(path)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        header = next(csv.reader(stream), [])
    if [name.lstrip("'") for name in header] != [name.lstrip("'") for name in types]:
        raise ValueError(f"the columns of {path.name} were edited after it was saved")
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=list(types), skip_rows=1),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    columns = []
    for column, type_name in zip(table.columns, types.values(), strict=True):
        if type_name == "string":  # take off the apostrophe that guarded it
            column = pc.replace_substring_regex(column, rf"^'({_RUNNABLE[1:]})", r"\1")
        columns.append(column)
    return pa.table(columns, list(types)).to_pandas()


def table_checksum(path: Path) -> str:
    """It tells whether a file was edited. A transfer that changes line ends is no edit."""
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK):
            checksum = zlib.crc32(block.replace(b"\r", b""), checksum)
    return f"{checksum:08x}"


def write_document(content: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_document(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """A saved document of this kind, in a format version that this release knows."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        version = content["format_version"]
        is_later = version > newest
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{path.parent} is not a saved {kind}: it has no {path.name}.") from None
    except ValueError, KeyError, TypeError, RecursionError:
        raise InputError(f"{path} is damaged. Restore it, or make the {kind} again.") from None
    if is_later:
        raise InputError(
            f"{path} has format version {version}, from a later release. Upgrade mixspec."
        )
    return dict(content)
