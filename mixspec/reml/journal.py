"""Checkpoints. Each costly evaluation is saved, and a rerun replays them instead of computing."""

import contextlib
import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mixspec.errors import InputError
from mixspec.io.store.output import output_file
from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.version import __version__

log = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]


class Journal:
    """The iteration is deterministic, so the n-th evaluation of a rerun is the n-th one saved.

    File names hold the checksum, so two runs in one folder never replay each other's numbers.
    """

    def __init__(self, folder: Path | None = None, key: str = "") -> None:
        self._folder = folder
        self._ending = f"-{key[:16]}.npz"
        self._calls = 0
        self._results: list[Arrays] = []  # to replay
        self._state: Arrays = {}  # the latest that was saved
        self._state_call = 0
        self._state_files: list[Path] = []
        if folder is not None:
            self._read(folder)

    def _read(self, folder: Path) -> None:
        """As far as the files are whole. What comes after a damaged one is computed again."""
        files = list(folder.glob("*.npz"))
        if not all(file.name.endswith(self._ending) for file in files):
            raise InputError(
                f"{folder} is the checkpoint of an unfinished run on other data, model, options "
                "or release, as its checksum shows. If that run is still going, choose another "
                "--out. Otherwise use --restart to discard it."
            )
        while (result := _load(self._file("result", len(self._results) + 1))) is not None:
            self._results.append(result)
        self._state_files = [file for file in files if file.name.startswith("state")]
        for call in range(len(self._results), 0, -1):
            if (state := _load(self._file("state", call))) is not None:
                self._state, self._state_call = state, call
                break
        if self._results:
            log.info("Resuming from the checkpoint in %s.", folder)

    def _file(self, kind: str, call: int) -> Path:
        assert self._folder is not None
        return self._folder / f"{kind}-{call}{self._ending}"

    def recall(self, compute: Callable[[], Arrays], state: Arrays | None = None) -> Arrays:
        """The next evaluation's result. The latest `state`, which `compute` changes, is kept."""
        self._calls += 1
        if self._folder is None:
            return compute()
        if state is not None and self._calls > self._state_call:
            self._results.clear()  # they cannot be carried on from without their state
        if self._calls <= len(self._results):
            if state is not None and self._calls == self._state_call:
                state.update(self._state)
                self._state = {}
            return self._results[self._calls - 1]
        result = compute()
        with contextlib.suppress(FileNotFoundError):  # another run ended, and removed the folder
            self._write(result, state)
        return result

    def _write(self, result: Arrays, state: Arrays | None) -> None:
        state_file = self._file("state", self._calls)
        if state is not None:
            _save(state_file, state)
        _save(self._file("result", self._calls), result)
        if state is not None:
            for earlier in set(self._state_files) - {state_file}:
                earlier.unlink(missing_ok=True)
            self._state_files = [state_file]


class JournalledEngine:
    """The exact engine, which factors only where the journal has no answer."""

    def __init__(self, engine: ExactEngine, journal: Journal) -> None:
        self._engine, self._journal = engine, journal

    def likelihood(self, roots: list[np.ndarray]) -> float:
        self._roots = roots
        return float(
            self._journal.recall(lambda: {"loglik": np.array(self._engine.likelihood(roots))})[
                "loglik"
            ]
        )

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        def compute() -> Arrays:
            if not self._engine.is_at(self._roots):
                self._engine.likelihood(self._roots)
            return dict(
                zip(("score", "information"), self._engine.derivatives(directions), strict=True)
            )

        found = self._journal.recall(compute)
        return found["score"], found["information"]


def _save(path: Path, arrays: Arrays) -> None:
    with output_file(path) as staged:
        np.savez(staged, allow_pickle=False, **arrays)


def _load(path: Path) -> Arrays | None:
    """None if the file is absent or damaged."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            return dict(saved)
    except (OSError, ValueError, EOFError, NotImplementedError, BadZipFile):
        return None


def discard(folder: Path | None) -> None:
    if folder is not None:
        shutil.rmtree(folder, ignore_errors=True)


def checksum(design: Design, settings: Iterable[object]) -> str:
    digest = hashlib.sha256(
        repr([__version__, *settings, [term.effects for term in design.terms]]).encode()
    )
    arrays = [design.y, design.observed, design.weight, design.residual_class]
    for matrix in (
        design.x,
        *(m for term in design.terms for m in (*term.incidences, term.relationship.inverse)),
    ):
        arrays += [matrix.indptr, matrix.indices, matrix.data]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
