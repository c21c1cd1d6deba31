"""Checkpoints. Each costly evaluation is saved, and a rerun replays them instead of computing."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.version import __version__

log = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]


class Store(Protocol):
    """Where one run's evaluations outlast it. They are numbered from 1."""

    name: str

    def result(self, call: int) -> Arrays | None:
        """None if it was never saved, or is damaged."""

    def state(self, call: int) -> Arrays | None:
        """Likewise. Only the latest state need be kept."""

    def save(self, call: int, result: Arrays, state: Arrays | None) -> None: ...


class Journal:
    """The iteration is deterministic, so the n-th evaluation of a rerun is the n-th one saved."""

    def __init__(self, store: Store | None = None) -> None:
        self._store = store
        self._calls = 0
        self._results: list[Arrays] = []  # to replay
        self._state: Arrays = {}  # the latest that was saved
        self._state_call = 0
        if store is not None:
            self._read(store)

    def _read(self, store: Store) -> None:
        """As far as the results are whole. What comes after a damaged one is computed again."""
        while (result := store.result(len(self._results) + 1)) is not None:
            self._results.append(result)
        for call in range(len(self._results), 0, -1):
            state = store.state(call)
            if state is not None:
                self._state = state
                self._state_call = call
                break
        if self._results:
            log.info("Resuming from the checkpoint in %s.", store.name)

    def recall(self, compute: Callable[[], Arrays], state: Arrays | None = None) -> Arrays:
        """The next evaluation's result. The latest `state`, which `compute` changes, is kept."""
        self._calls += 1
        if self._store is None:
            return compute()
        if state is not None and self._calls > self._state_call:
            self._results.clear()  # they cannot be carried on from without their state
        if self._calls <= len(self._results):
            if state is not None and self._calls == self._state_call:
                state.update(self._state)
                self._state = {}
            return self._results[self._calls - 1]
        result = compute()
        self._store.save(self._calls, result, state)
        return result


class JournalledEngine:
    """The exact engine, which factors only where the journal has no answer."""

    def __init__(self, engine: ExactEngine, journal: Journal) -> None:
        self._engine = engine
        self._is_first = True  # the start is not the maximum, so its score needs fewer digits
        self._journal = journal

    def likelihood(self, roots: list[np.ndarray]) -> float:
        def compute() -> Arrays:
            return {"loglik": np.array(self._engine.likelihood(roots))}

        self._roots = roots
        return float(self._journal.recall(compute)["loglik"])

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        def compute() -> Arrays:
            if not self._engine.is_at(self._roots):
                self._engine.likelihood(self._roots)
            score, information = self._engine.derivatives(directions, self._is_first)
            return {"score": score, "information": information}

        result = self._journal.recall(compute)
        self._is_first = False
        return result["score"], result["information"]


def checksum(design: Design, settings: Iterable[object]) -> str:
    """Of everything that decides a run's numbers."""
    effects = [term.effects for term in design.terms]
    digest = hashlib.sha256(repr([__version__, *settings, effects]).encode())
    matrices = [design.x]
    for term in design.terms:
        matrices += [*term.incidences, term.relationship.inverse]
    arrays = [design.y, design.observed, design.weight, design.residual_class]
    for matrix in matrices:
        arrays += [matrix.indptr, matrix.indices, matrix.data]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
