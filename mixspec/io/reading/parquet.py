"""A Parquet file, of which large row groups are read some columns at a time."""

import math
from collections.abc import Iterator
from itertools import groupby, takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from mixspec.io.origin import Origin, Spelling
from mixspec.io.reading import formats
from mixspec.io.reading.types import register_pandas_types
from mixspec.io.store.spool import Spool

_DECODER_BYTES = 1 << 28


class ParquetPart(formats.Part):
    def __init__(self, path: Path, spelling: Spelling) -> None:
        import pyarrow.parquet

        self.path = path
        self.origin = Origin(str(path), "row", spelling)
        register_pandas_types()
        with formats.readable(str(path)):
            # Without a buffer, a whole row group is read at once.
            self._file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 14)
        self._fields = [
            name for name in self._file.schema_arrow.names if not name.startswith("__index_level")
        ]
        rows = self._file.metadata.num_rows
        implied = _numbered_index(self._file.schema_arrow, rows) | _partitions(path)
        implied = {name: value for name, value in implied.items() if name not in self._fields}
        self._implied = list(implied.values())
        self.names = [name.strip() for name in (*implied, *self._fields)]
        self._check_limits(rows)
        self.least_bytes = rows * (12 + 4 * len(self.names))

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        size = max(1024, formats.BATCH_BYTES // (4 * max(1, len(columns))))
        implied_count = len(self._implied)
        fields = [self._fields[k - implied_count] for k in columns if k >= implied_count]
        if not fields:  # one is needed to count the rows
            fields = self._fields[:1]
        done = 0
        for groups, passes in self._runs(numeric):
            for arrays in self._in_passes(groups, fields, size, passes):
                rows = np.arange(done, done + len(arrays[0]))
                stored = iter(arrays)
                chosen = []
                for k in columns:
                    if k < implied_count:
                        chosen.append(_implied_values(self._implied[k], rows))
                    else:
                        chosen.append(next(stored))
                yield chosen, rows + 1
                done += len(rows)

    def _runs(self, numeric: int) -> Iterator[tuple[list[int], int]]:
        """Row groups that are read together, and the passes that they take."""
        row_groups = range(self._file.num_row_groups)
        for passes, run in groupby(row_groups, lambda group: self._passes(group, numeric)):
            if passes == 1:
                yield list(run), passes
            else:  # one by one, so that a spool holds one row group at most
                for group in run:
                    yield [group], passes

    def _passes(self, group: int, numeric: int) -> int:
        """The decoder holds three copies of each column's dictionary. The middle one is typical."""
        if not numeric:
            return 1
        metadata = self._file.metadata
        chunk = metadata.row_group(group).column(metadata.num_columns // 2)
        if not chunk.has_dictionary_page:
            return 1
        size = min(
            chunk.data_page_offset - chunk.dictionary_page_offset, chunk.total_compressed_size
        )
        return max(1, 3 * (3 * numeric * int(size) // _DECODER_BYTES))

    def _in_passes(
        self, groups: list[int], fields: list[str], size: int, passes: int
    ) -> Iterator[list[pa.Array]]:
        """Each pass decodes some of the columns. All but the last wait on disk."""
        width = math.ceil(len(fields) / passes)
        *earlier, last = [fields[k : k + width] for k in range(0, len(fields), width)]
        spools = [Spool() for _ in earlier]
        for spool, fields_of_pass in zip(spools, earlier, strict=True):
            for batch in self._file.iter_batches(size, groups, fields_of_pass):
                spool.add(pa.table(batch).replace_schema_metadata())
        last_batches = self._file.iter_batches(size, groups, last)
        for *tables, batch in zip(*spools, last_batches, strict=True):
            arrays = []
            for table in tables:
                arrays += [column.chunk(0) for column in table.columns]
            yield arrays + batch.columns


def _numbered_index(schema: pa.Schema, rows: int) -> dict[str, range | str | None]:
    """pandas stores a named index of consecutive numbers as its start and step alone."""
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None:
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == rows:
                return {str(index["name"]): numbers}
    return {}


def _partitions(path: Path) -> dict[str, range | str | None]:
    """The columns that the file's folders stand for, as in herd=007/. Their values stay text."""
    folders = takewhile(lambda name: "=" in name, reversed(path.absolute().parent.parts))
    columns: dict[str, range | str | None] = {}
    for folder in reversed(list(folders)):
        name, _, value = folder.partition("=")
        columns[unquote(name)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return columns


def _implied_values(value: range | str | None, rows: np.ndarray) -> pa.Array:
    if isinstance(value, range):
        return pa.array(value.start + value.step * rows)
    return pa.repeat(pa.scalar(value, pa.large_string()), len(rows))
