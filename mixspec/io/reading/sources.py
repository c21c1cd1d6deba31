"""The files that a name stands for: itself, a folder's tables, a wildcard's matches or a pipe."""

import glob
import logging
import shutil
import tempfile
import weakref
from pathlib import Path

from mixspec.errors import InputError, examples
from mixspec.io.reading.jcamp import JCAMP_SUFFIXES
from mixspec.io.reading.streams import COMPRESSED

log = logging.getLogger(__name__)

PARQUET = {".parquet", ".pq"}
WORKBOOK = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_TEXT = {".csv", ".tsv", ".tab", ".txt", ".dat", ".prn", ".ped", ".dpt"}
_TABLES = _TEXT | JCAMP_SUFFIXES | COMPRESSED | PARQUET | WORKBOOK
_DOCUMENTS = {".md", ".pdf", ".doc", ".docx", ".html", ".png", ".jpg", ".svg", ".log", ".json"}
_DOCUMENTS |= {".toml", ".yaml", ".yml", ".py", ".r", ".sh"}
_BOOKKEEPING = {"thumbs.db", "desktop.ini", "_success", "_metadata", "_common_metadata"}


def expand_wildcards(name: str) -> list[str]:
    """The matches of a name such as `2024-*.csv`, which Windows' shells pass on as it is."""
    name = str(Path(name).expanduser())
    if Path(name).exists():
        return [name]
    matches = sorted(glob.glob(name, recursive=True))  # noqa: PTH207 (the pattern may be absolute)
    visible = [match for match in matches if not _is_hidden(Path(match).name)]
    return visible if visible else [name]


def files_of(name: str) -> list[Path]:
    """The files or pipes that this name stands for, in the order of their names."""
    files = []
    for path in map(Path, expand_wildcards(name)):
        if path.is_file() or path.is_fifo():
            files.append(path)
        elif path.is_dir():
            files += _tables_in(path)
        else:
            raise InputError(f"{path} does not exist, or is not a file or folder. Check the path.")
    return files


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX")) or name.lower() in _BOOKKEEPING


def _files_under(folder: Path) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        if not _is_hidden(path.name):
            files += _files_under(path) if path.is_dir() else [path]
    return files


def _tables_in(folder: Path) -> list[Path]:
    """A file that may hold rows is never passed over."""
    tables = []
    documents = []
    others = []
    for file in _files_under(folder):
        if file.suffix.lower() in _DOCUMENTS or file.stem.lower() == "readme":
            documents.append(file.relative_to(folder))
        elif file.suffix.lower() in _TABLES:
            tables.append(file)
        else:
            others.append(file.relative_to(folder))
    if others:
        raise InputError(
            f"{folder} holds {examples(others)}, which may or may not be part of the table. Move "
            f"such files away, or name the files to read, as in {folder / '*.csv'}."
        )
    if not tables:
        raise InputError(f"{folder} holds no text, Parquet or xlsx table.")
    if documents:
        log.warning("%s: left out %s, as no table.", folder, examples(documents))
    return tables


class PipeCopy:
    """A pipe can be read once, and a table is read several times. The copy goes with this."""

    def __init__(self, pipe: Path) -> None:
        folder = tempfile.mkdtemp(prefix="mixspec-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder, pipe.name)
        try:
            with pipe.open("rb") as source, self.path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        except OSError as error:
            raise InputError(
                f"{pipe} cannot be copied to {tempfile.gettempdir()}: {error}. Make room there, "
                "or name another folder in TMPDIR."
            ) from None
