"""The files in which an unfinished REML run keeps its costly evaluations."""

import contextlib
import shutil
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mixspec.errors import InputError
from mixspec.io.store.output import output_file
from mixspec.naming import option

Arrays = dict[str, np.ndarray]


class CheckpointFiles:
    """The result of every evaluation, and the state after the latest one that has a state.

    File names hold the run's checksum, so two runs in one folder never replay each other's numbers.
    """

    def __init__(self, folder: Path, checksum: str) -> None:
        self.name = str(folder)
        self._folder = folder
        self._ending = f"-{checksum[:16]}.npz"
        files = list(folder.glob("*.npz"))
        if not all(file.name.endswith(self._ending) for file in files):
            raise InputError(
                f"{folder} is the checkpoint of an unfinished run on other data, model, options "
                "or release, as its checksum shows. If that run is still going, choose another "
                f"{option('out')}. Otherwise use {option('restart', True)} to discard it."
            )
        self._state_files = [file for file in files if file.name.startswith("state")]

    def result(self, call: int) -> Arrays | None:
        return _load(self._file("result", call))

    def state(self, call: int) -> Arrays | None:
        return _load(self._file("state", call))

    def save(self, call: int, result: Arrays, state: Arrays | None) -> None:
        state_file = self._file("state", call)
        with contextlib.suppress(FileNotFoundError):  # another run ended, and removed the folder
            if state is not None:
                save_arrays(state_file, state)
            save_arrays(self._file("result", call), result)
            if state is not None:
                for earlier in set(self._state_files) - {state_file}:
                    earlier.unlink(missing_ok=True)
                self._state_files = [state_file]

    def _file(self, prefix: str, call: int) -> Path:
        return self._folder / f"{prefix}-{call}{self._ending}"


def discard(folder: Path | None) -> None:
    """Remove a checkpoint, if there is one."""
    if folder is not None:
        shutil.rmtree(folder, ignore_errors=True)


def save_arrays(path: Path, arrays: Arrays) -> None:
    """The file appears whole or not at all."""
    with output_file(path) as staged:
        np.savez(staged, allow_pickle=False, **arrays)


def _load(path: Path) -> Arrays | None:
    """None if the file is absent or damaged."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            return dict(saved)
    except OSError, ValueError, EOFError, NotImplementedError, BadZipFile:
        return None
