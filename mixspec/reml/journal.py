"""Checkpoints. Each costly evaluation is saved, and a rerun replays them instead of computing."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from mixspec.errors import InputError
from mixspec.io.output import output_file
from mixspec.model.design import Design
from mixspec.reml.exact import ExactEngine
from mixspec.version import __version__

log = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]


class Journal:
    """The iteration is deterministic, so the n-th evaluation of a rerun is the n-th one saved."""

    def __init__(self, folder: Path | None = None, key: str = "") -> None:
        self._folder, self._key, self._calls = folder, key, 0
        if folder is not None and (folder / "key").exists():
            if (folder / "key").read_text() != key:
                raise InputError(
                    f"{folder} is the checkpoint of an unfinished run on other data, model, "
                    "options "
                    "or release, as its checksum shows. Use --restart to discard it."
                )
            log.info("Resuming from the checkpoint in %s.", folder)

    def recall(self, compute: Callable[[], Arrays], state: Arrays | None = None) -> Arrays:
        """The next evaluation's result. The latest `state`, which `compute` changes, is kept."""
        self._calls += 1
        if self._folder is None:
            return compute()
        result_file, state_file = (
            self._folder / f"{kind}-{self._calls}.npz" for kind in ("result", "state")
        )
        if result_file.exists():
            if state is not None and state_file.exists():
                state.update(_load(state_file))
            return _load(result_file)
        result = compute()
        with output_file(self._folder / "key") as staged:
            staged.write_text(self._key)
        if state is not None:
            _save(state_file, state)
        _save(result_file, result)
        for earlier in (
            set(self._folder.glob("state-*.npz")) - {state_file} if state is not None else ()
        ):
            earlier.unlink()
        return result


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


def _load(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as saved:
        return dict(saved)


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
