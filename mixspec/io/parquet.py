"""A Parquet file, of which large row groups are read some columns at a time."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from mixspec.io import formats
from mixspec.io.origin import Origin, Spelling
from mixspec.io.spool import Spool

_DECODER_BYTES = 1 << 28


class ParquetPart(formats.Part):
    def __init__(self, path: Path, spelling: Spelling) -> None:
        import pyarrow.parquet

        self.path, self.origin = path, Origin(str(path), "row", spelling)
        with formats.readable(str(path)):
            # Without a buffer, a whole row group is read at once.
            self._file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 14)
        self._fields = [
            n for n in self._file.schema_arrow.names if not n.startswith("__index_level")
        ]
        self.names = [name.strip() for name in self._fields]
        self._check_limits(rows := self._file.metadata.num_rows)
        self.least_bytes = rows * (12 + 4 * len(self.names))

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        done, size = 0, max(1024, formats.BATCH_BYTES // (4 * max(1, len(columns))))
        fields = [self._fields[k] for k in columns]
        for passes, run in groupby(
            range(self._file.num_row_groups), lambda group: self._passes(group, numeric)
        ):
            # A spool then holds one row group at most.
            for groups in [list(run)] if passes == 1 else ([group] for group in run):
                for arrays in self._in_passes(groups, fields, size, passes):
                    yield arrays, np.arange(done, done + len(arrays[0])) + 1
                    done += len(arrays[0])

    def _passes(self, group: int, numeric: int) -> int:
        """The decoder holds three copies of each column's dictionary. The middle one is typical."""
        metadata = self._file.metadata
        chunk = numeric and metadata.row_group(group).column(metadata.num_columns // 2)
        if not (chunk and chunk.has_dictionary_page):
            return 1
        size = min(
            chunk.data_page_offset - chunk.dictionary_page_offset, chunk.total_compressed_size
        )
        return max(1, 3 * (3 * numeric * int(size) // _DECODER_BYTES))

    def _in_passes(
        self, groups: list[int], fields: list[str], size: int, passes: int
    ) -> Iterator[list[pa.Array]]:
        """Each pass decodes some of the columns. All but the last wait on disk."""
        width = -(-len(fields) // passes)
        *earlier, last = (fields[k : k + width] for k in range(0, len(fields), width))
        spools = [Spool() for _ in earlier]
        for spool, some in zip(spools, earlier, strict=True):
            for batch in self._file.iter_batches(size, groups, some):
                spool.add(pa.table(batch))
        for *tables, batch in zip(
            *spools, self._file.iter_batches(size, groups, last), strict=True
        ):
            yield [c.chunk(0) for table in tables for c in table.columns] + batch.columns
