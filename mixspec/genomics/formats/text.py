"""A genotype file as an input of a job, and its lines of text, which may be of any length."""

import io
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.io.origin import Origin
from mixspec.io.reading.declared import codec_name
from mixspec.io.reading.formats import Part, readable
from mixspec.io.reading.reader import Reader
from mixspec.io.reading.streams import open_bytes, require_other_than_utf8

ROLE = "genotypes"
COPY_AGAIN = "Copy or export the file again."

_BLANK = " \t\n\x1a"  # the last ends some files from DOS


class GenotypeFile(Part):
    """It is no table, but a result records its checksum, and must not replace it."""

    path: Path

    def __init__(self, path: Path, reader: Reader) -> None:
        self.path = path
        self.name = str(path)
        self.origin = Origin(self.name, "line")
        self.names = []
        self._encoding_of_file = reader.encodings.particular(ROLE, self.name)
        self.encoding = codec_name(self._encoding_of_file or reader.encodings.general or "utf-8")

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        return iter(())

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def lines(self) -> Generator[tuple[int, str]]:
        """Those that are not blank, each with its number and any line feed."""
        with readable(self.name, self.encoding):
            if self.encoding != "utf-8" and not self._encoding_of_file:
                require_other_than_utf8(self.path, self.name, self.encoding)
            codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
            with io.TextIOWrapper(self._bytes(), codec) as stream:
                yield from self._numbered(stream)

    def _bytes(self) -> Any:
        if self.path.suffix.lower() == ".bgz":
            return pa.input_stream(self.path, compression="gzip")
        return open_bytes(self.path)

    def _numbered(self, stream: io.TextIOWrapper) -> Iterator[tuple[int, str]]:
        number = 0
        try:
            for number, line in enumerate(stream, 1):
                if "\0" in line:
                    raise InputError(
                        f"{self.place(number)} is not text: the file is damaged, or is in UTF-16. "
                        "Export it again, as UTF-8."
                    )
                if line.lstrip(_BLANK):
                    yield number, line
        except (OSError, EOFError) as error:
            raise InputError(
                f"{self.name} is damaged or cut short after line {number} ({error}). {COPY_AGAIN}"
            ) from None
