"""The pass over the records that each iteration makes.

With W the design of the shared effects u, and Z that of a unit's own effects, the records of a unit
have the covariance D = R + ZΔZ' given u. By Woodbury's identity D⁻¹ = R⁻¹ - R⁻¹Z S Z'R⁻¹.
"""

from collections.abc import Sequence, Sized
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.rows import combined
from mixspec.runtime.jit import inlined, kernel
from mixspec.runtime.lanes import element, fused, prefetch_rows, row, set_row, zero_row

_AHEAD = 3  # units between the prefetch of a parent's rows and their use


class Path(NamedTuple):
    """Successive equations of a level that reach successive targets, by one matrix."""

    matrix: sp.csr_array  # records or units × levels
    first_equation: np.ndarray  # by level
    first_target: int  # a trait, or a unit's effect
    length: int


class Reach(NamedTuple):
    """Paths side by side, in compressed rows."""

    indptr: np.ndarray
    first_equation: np.ndarray
    first_target: np.ndarray
    length: np.ndarray  # it is empty if each path has all traits
    value: np.ndarray


def reach(rows: int, paths: Sequence[Path], traits: int) -> Reach:
    nothing = Path(sp.csr_array((rows, 0)), np.empty(0, int), 0, traits)
    paths = [nothing, *paths]
    joined = sp.hstack([path.matrix for path in paths], format="csr")
    levels = [path.matrix.shape[1] for path in paths]
    first_equation = np.concatenate([path.first_equation for path in paths], dtype=np.int32)
    first_target = np.repeat(np.array([path.first_target for path in paths], np.int16), levels)
    length = np.repeat(np.array([path.length for path in paths], np.int16), levels)
    columns = joined.indices
    return Reach(
        joined.indptr.astype(np.int64),
        first_equation[columns],
        first_target[columns],
        length[:0] if (length == traits).all() else length[columns],
        joined.data,
    )


class Layout(NamedTuple):
    """What the pass needs of the design. Records are sorted by unit and scaled by √weight."""

    unit_start: np.ndarray  # each unit's first record
    block: np.ndarray  # each record's residual block
    to_records: Reach
    to_units: Reach
    covariates: np.ndarray  # Z, as records × a unit's effects
    trait_of: np.ndarray  # the trait of each of those effects

    def in_precision(self, dtype: np.dtype) -> Layout:
        return self._replace(
            to_records=self.to_records._replace(value=self.to_records.value.astype(dtype)),
            to_units=self.to_units._replace(value=self.to_units.value.astype(dtype)),
            covariates=self.covariates.astype(dtype),
        )


class Scratch(NamedTuple):
    """Rows for one unit."""

    values: np.ndarray  # its records × traits
    solved: np.ndarray  # one record's traits
    effects: np.ndarray
    sums: np.ndarray  # by effect


@inlined
def _add_rows(
    count: int, scale: float, source: np.ndarray, first: int, out: np.ndarray, at: int
) -> None:
    for k in range(count):
        set_row(out, at + k, fused(scale, row(source, first + k), row(out, at + k)))


@inlined
def _add_reached(
    paths: Reach, i: int, traits: int, u: np.ndarray, out: np.ndarray, at: int
) -> None:
    for entry in range(element(paths.indptr, i), element(paths.indptr, i + 1)):
        equation = element(paths.first_equation, entry)
        target = at + element(paths.first_target, entry)
        value = element(paths.value, entry)
        if len(paths.length):
            _add_rows(element(paths.length, entry), value, u, equation, out, target)
        else:
            _add_rows(traits, value, u, equation, out, target)


@inlined
def _add_back(paths: Reach, i: int, traits: int, values: np.ndarray, out: np.ndarray) -> None:
    for entry in range(element(paths.indptr, i), element(paths.indptr, i + 1)):
        equation = element(paths.first_equation, entry)
        target = element(paths.first_target, entry)
        value = element(paths.value, entry)
        if len(paths.length):
            _add_rows(element(paths.length, entry), value, values, target, out, equation)
        else:
            _add_rows(traits, value, values, target, out, equation)


@inlined
def _fetch(paths: Reach, i: int, traits: int, u: np.ndarray, out: np.ndarray) -> None:
    """Start bringing the rows of a later unit's parents into the cache."""
    if i < len(paths.indptr) - 1:
        for entry in range(element(paths.indptr, i), element(paths.indptr, i + 1)):
            for k in range(traits):
                prefetch_rows(u, element(paths.first_equation, entry) + k)
                prefetch_rows(out, element(paths.first_equation, entry) + k)


@inlined
def _load(source: np.ndarray, first: int, count: int, out: np.ndarray, at: int) -> None:
    """An empty source stands for zeros."""
    for k in range(count):
        set_row(out, at + k, row(source, first + k) if len(source) else zero_row(out))


@inlined
def _keep(source: np.ndarray, count: int, out: np.ndarray, at: int) -> None:
    """An empty `out` is not wanted."""
    if len(out):
        for k in range(count):
            set_row(out, at + k, row(source, k))


@inlined
def _weigh(
    layout: Layout,
    traits: int,
    count: int,
    precisions: np.ndarray,
    record: int,
    at: int,
    scratch: Scratch,
) -> None:
    """values += Z·effects for one record; then solved = R⁻¹·values, and sums += Z'·solved."""
    values, solved, effects, sums = scratch
    for k in range(count):
        target = at + element(layout.trait_of, k)
        covariate = element(layout.covariates, record * count + k)
        set_row(values, target, fused(covariate, row(effects, k), row(values, target)))
    start = element(layout.block, record) * traits * traits
    for a in range(traits):
        set_row(solved, a, combined(precisions, start + a * traits, traits, values, at))
    for k in range(count):
        covariate = element(layout.covariates, record * count + k)
        of_trait = row(solved, element(layout.trait_of, k))
        set_row(sums, k, fused(covariate, of_trait, row(sums, k)))


@kernel
def pass_over_units(
    layout: Layout,
    each_trait: Sized,
    each_effect: Sized,
    precisions: np.ndarray,
    shrinkage: np.ndarray,
    u: np.ndarray,
    y: np.ndarray,
    own: np.ndarray,
    on_equations: np.ndarray,
    on_records: np.ndarray,
    on_units: np.ndarray,
    scratch: Scratch,
) -> None:
    """For q = D⁻¹(y + Z·own + W·u): on_equations += W'q, on_records = q and on_units = Z'q.

    `precisions` holds R⁻¹ by residual block, and `shrinkage` holds -S by unit. Only the lengths of
    `each_trait` and `each_effect` count: see `counted`.
    """
    traits = len(each_trait)
    count = len(each_effect)
    for unit in range(len(layout.unit_start) - 1):
        first = element(layout.unit_start, unit)
        last = element(layout.unit_start, unit + 1)
        _fetch(layout.to_units, unit + _AHEAD, traits, u, on_equations)
        _load(own, unit * count, count, scratch.effects, 0)
        _add_reached(layout.to_units, unit, traits, u, scratch.effects, 0)
        for k in range(count):
            set_row(scratch.sums, k, zero_row(u))
        for record in range(first, last):
            at = (record - first) * traits
            _load(y, record * traits, traits, scratch.values, at)
            _add_reached(layout.to_records, record, traits, u, scratch.values, at)
            _weigh(layout, traits, count, precisions, record, at, scratch)

        # Take the unit's own effects, as its records predict them, off those records.
        for k in range(count):
            start = (unit * count + k) * count
            set_row(scratch.effects, k, combined(shrinkage, start, count, scratch.sums, 0))
        for k in range(count):
            set_row(scratch.sums, k, zero_row(u))
        for record in range(first, last):
            _weigh(layout, traits, count, precisions, record, (record - first) * traits, scratch)
            _add_back(layout.to_records, record, traits, scratch.solved, on_equations)
            _keep(scratch.solved, traits, on_records, record * traits)
        _add_back(layout.to_units, unit, traits, scratch.sums, on_equations)
        _keep(scratch.sums, count, on_units, unit * count)


@kernel
def unit_information(layout: Layout, precisions: np.ndarray, first: int, out: np.ndarray) -> None:
    """Add Z'R⁻¹Z to each matrix of `out`, for the units from `first`."""
    trait_of = layout.trait_of
    for unit in range(len(out)):
        for record in range(layout.unit_start[first + unit], layout.unit_start[first + unit + 1]):
            precision = precisions[layout.block[record]]
            z = layout.covariates[record]
            for i in range(len(z)):
                for j in range(len(z)):
                    out[unit, i, j] += z[i] * z[j] * precision[trait_of[i], trait_of[j]]
