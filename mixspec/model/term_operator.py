"""The term operator: Z·u and Z'·v, for any list of effects and any number of columns.

A record has at most one level in each incidence of a term. So Z·u adds a row of u to each record,
and Z'·v adds each record's row of v to its level. One kernel does both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, add_scaled, fused, load, store


class Effect(NamedTuple):
    """One row of a term's matrix: a trait, reached through one of the term's incidences."""

    trait: int
    incidence: int


class Run(NamedTuple):
    """Successive effects that reach successive traits through one incidence."""

    incidence: int
    first_effect: int
    first_trait: int
    length: int


class _Span(NamedTuple):
    """Columns that go from one row to another as they are."""

    source_start: int
    target_start: int
    width: int


def by_record(z: sp.csr_array) -> tuple[np.ndarray, np.ndarray | None]:
    """Each record's level and covariate. The covariates are None if all are 1.

    A record with no level gets level 0 and the covariate 0.
    """
    records = z.shape[0]
    if z.nnz == records:
        covariates = None if (z.data == 1).all() else z.data
        return z.indices, covariates
    has_level = np.diff(z.indptr) > 0
    codes = np.zeros(records, z.indices.dtype)
    codes[has_level] = z.indices
    covariates = np.zeros(records)
    covariates[has_level] = z.data
    return codes, covariates


class Incidence:
    """One matrix of records × levels, as an operator on rows."""

    def __init__(self, z: sp.csr_array) -> None:
        self.records, self.levels = z.shape
        codes, self._covariates = by_record(z)
        self._codes = codes.astype(np.int32, copy=False)

    def on_records(self, u: np.ndarray) -> np.ndarray:
        """Z·u, for u of levels × columns."""
        out = np.zeros((self.records, u.shape[1]))
        self.add(u, out, to_records=True, span=_Span(0, 0, u.shape[1]))
        return out

    def on_levels(self, v: np.ndarray) -> np.ndarray:
        """Z'·v, for v of records × columns."""
        out = np.zeros((self.levels, v.shape[1]))
        self.add(v, out, to_records=False, span=_Span(0, 0, v.shape[1]))
        return out

    def lanes_on_records(self, u: np.ndarray, out: np.ndarray) -> None:
        """out = Z·u, for blocks of LANES columns."""
        _transfer(self._codes, self._covariates, True, None, u, out)

    def lanes_on_levels(self, v: np.ndarray, out: np.ndarray) -> None:
        """out = Z'·v, for blocks of LANES columns."""
        out.fill(0)
        _transfer(self._codes, self._covariates, False, None, v, out)

    def add(self, source: np.ndarray, target: np.ndarray, *, to_records: bool, span: _Span) -> None:
        """Add a span of the columns of Z·source or Z'·source to the target."""
        rows = (self.levels, self.records) if to_records else (self.records, self.levels)
        assert (len(source), len(target)) == rows
        assert target.flags.c_contiguous and target.dtype == float
        if source.size and target.size:
            source = np.ascontiguousarray(source, float).reshape(len(source), -1)
            target = target.reshape(len(target), -1)
            _transfer(self._codes, self._covariates, to_records, span, source, target)


class TermOperator:
    """u is levels × effects and v is records × traits. Both may end in an axis of columns."""

    def __init__(self, incidences: Sequence[sp.csr_array], effects: Sequence[Effect]) -> None:
        self.incidences = [Incidence(z) for z in incidences]
        self._effect_count = len(effects)
        self.runs = _runs(effects)

    def on_records(self, u: np.ndarray, traits: int) -> np.ndarray:
        """Z·u."""
        out = np.zeros((self.incidences[0].records, traits, *u.shape[2:]))
        self.add_to_records(u, out)
        return out

    def add_to_records(self, u: np.ndarray, out: np.ndarray) -> None:
        """out += Z·u, where `out` is contiguous."""
        assert u.shape[1:] == (self._effect_count, *out.shape[2:])
        columns = int(np.prod(u.shape[2:]))
        u = np.ascontiguousarray(u, float)
        for run in self.runs:
            span = _Span(
                run.first_effect * columns, run.first_trait * columns, run.length * columns
            )
            self.incidences[run.incidence].add(u, out, to_records=True, span=span)

    def on_levels(self, v: np.ndarray) -> np.ndarray:
        """Z'·v."""
        columns = int(np.prod(v.shape[2:]))
        v = np.ascontiguousarray(v, float)
        out = np.zeros((self.incidences[0].levels, self._effect_count, *v.shape[2:]))
        for run in self.runs:
            span = _Span(
                run.first_trait * columns, run.first_effect * columns, run.length * columns
            )
            self.incidences[run.incidence].add(v, out, to_records=False, span=span)
        return out


def _runs(effects: Sequence[Effect]) -> list[Run]:
    runs: list[Run] = []
    for k, effect in enumerate(effects):
        if k and effects[k - 1] == Effect(effect.trait - 1, effect.incidence):
            runs[-1] = runs[-1]._replace(length=runs[-1].length + 1)
        else:
            runs.append(Run(effect.incidence, k, int(effect.trait), 1))
    return runs


@kernel
def _transfer(
    codes: np.ndarray,
    covariates: np.ndarray | None,
    to_records: bool,
    span: _Span | None,
    source: np.ndarray,
    target: np.ndarray,
) -> None:
    # numba compiles this for each choice of arguments that are None, and keeps only that branch.
    # With no span, a row is LANES numbers, and records' rows are overwritten.
    for record in range(len(codes)):
        level = np.uint32(codes[record])
        source_row = np.uint64(level) if to_records else np.uint64(record)
        target_row = np.uint64(record) if to_records else np.uint64(level)
        scale = 1.0 if covariates is None else covariates[record]
        if span is not None:
            taken = source[source_row, span.source_start :]
            add_scaled(span.width, scale, taken, target[target_row, span.target_start :])
        elif to_records:
            lanes = load(source, level * LANES)
            store(target, record * LANES, fused(scale, lanes, -0.0))  # adding -0.0 costs nothing
        else:
            lanes = load(source, record * LANES)
            store(target, level * LANES, fused(scale, lanes, load(target, level * LANES)))
