"""A table that is gathered in parts, and kept on disk once it is large."""

import itertools
import tempfile
import weakref
from collections.abc import Iterator

import pyarrow as pa

from mixspec.errors import InputError

_IN_MEMORY = 1 << 24  # bytes


class Spool:
    """The parts have the same columns, but one's type may differ: it is then kept as text."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = [0]
        self.schema = pa.schema([])

    def add(self, table: pa.Table) -> None:
        if table.schema != self.schema:
            self.schema = _common_schema(self.schema or table.schema, table.schema)
        self._file.seek(self._ends[-1])
        try:
            with pa.ipc.new_stream(self._file, table.schema) as writer:
                writer.write(table)
        except OSError as error:
            raise InputError(
                f"A temporary file in {tempfile.gettempdir()} cannot be written: {error}. "
                "Make room there, or name another folder in TMPDIR."
            ) from None
        self._ends.append(self._file.tell())

    def __iter__(self) -> Iterator[pa.Table]:
        for start, end in itertools.pairwise(self._ends):
            self._file.seek(start)
            stored = pa.allocate_buffer(end - start)  # Arrow reuses its pages
            self._file.readinto(stored)
            table = pa.ipc.open_stream(stored).read_all()
            if not table.schema.equals(self.schema, check_metadata=True):
                table = table.rename_columns(self.schema.names).cast(self.schema)
            yield table


def _common_schema(first: pa.Schema, second: pa.Schema) -> pa.Schema:
    fields = []
    for earlier, field in zip(first, second, strict=True):
        if earlier.type != field.type:
            earlier = earlier.with_type(pa.large_string())
        fields.append(earlier)
    return pa.schema(fields)
