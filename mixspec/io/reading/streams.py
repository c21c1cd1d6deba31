"""The text of a file as UTF-8, whatever its compression and encoding."""

import codecs
import lzma
import re
import zipfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pyarrow as pa

from mixspec.errors import InputError, TooLargeError, examples
from mixspec.naming import option

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = {*_CODECS, ".xz", ".zip"}
LONGEST_LINE = 1 << 20  # bytes
_LONE_RETURN = re.compile(rb"\r[^\n]")  # ends the lines of old Macintosh files


def open_bytes(path: Path) -> Any:
    """A binary stream of the file, unpacked as its suffix says."""
    suffix = path.suffix.lower()
    if suffix == ".xz":
        return lzma.open(path)
    if suffix != ".zip":
        return pa.input_stream(path, compression=_CODECS.get(suffix))
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if not Path(name).name.startswith(".")]
        if len(names) != 1:
            raise InputError(
                f"{path} must hold one table, but holds {examples(names) or 'none'}. Unpack it, "
                "and give the files or their folder."
            )
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a rare method of compression
            raise InputError(f"{path} cannot be read: {error}. Unpack it.") from None


def whole_lines(path: Path, encoding: str, size: int) -> Generator[bytes]:
    """Blocks of about `size` bytes of UTF-8, each of whole lines that end in a line feed."""
    rest = b""
    with open_bytes(path) as source:
        stream = source
        if encoding != "utf-8":
            stream = codecs.EncodedFile(source, "utf-8", encoding)
        while data := stream.read(size):
            if b"\n" not in data or _LONE_RETURN.search(data, 0, 1 << 16):
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            end = data.rfind(b"\n") + 1
            if end:
                yield b"".join((rest, memoryview(data)[:end]))
                rest = b""
            rest += data[end:]
            if len(rest) >= LONGEST_LINE:
                raise TooLargeError(
                    f"{path} has a line over 1 MB long. Save so wide a table as Parquet."
                )
    if rest:
        yield rest + b"\n"


def require_other_than_utf8(path: Path, name: str, encoding: str) -> None:
    """An encoding that was named for all files would garble the letters of one in UTF-8."""
    with open_bytes(path) as stream:
        block = stream.read(LONGEST_LINE)
        while block and block.isascii():
            block = stream.read(LONGEST_LINE)
        block += stream.read(4)  # the rest of a letter that the block cuts
    try:
        is_utf8 = not codecs.getincrementaldecoder("utf-8")().decode(block).isascii()
    except UnicodeDecodeError:
        return
    if is_utf8:
        raise InputError(
            f"{name} is UTF-8 text, which {option('encoding', encoding)} would garble. Say which "
            f"table has that encoding, as in {option('encoding', f'pedigree={encoding}')} or "
            f"{option('encoding', f'FILE={encoding}')}."
        )
