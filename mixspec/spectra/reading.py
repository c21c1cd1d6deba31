"""Spectra from tables, in batches, apart from the columns that describe the samples."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.formats import MemoryPart, Part
from mixspec.io.numbers import number_matrix
from mixspec.io.origin import Positions
from mixspec.io.table import Table, concatenate, matches
from mixspec.linalg.threads import read_ahead
from mixspec.spectra.axis import (
    FOSS_PINS,
    Axis,
    AxisKind,
    align,
    find_axis,
    foss_pins,
    spectral_values,
)
from mixspec.spectra.interpolation import covered, interpolation, used_columns

_AXIS_NAME = re.compile(r"(?i)pins?( number)?|point|wave[ _]?(number|length).*|cm-1|nm")


@dataclass(frozen=True, eq=False)
class Batch:
    samples: Table  # the non-spectral columns
    spectra: np.ndarray  # a row of NaN for a sample with no spectrum


class Spectra(Protocol):
    axis: Axis
    name: str
    varying: set[str]  # columns that differ between a sample's replicates

    def samples(self) -> Table:
        """The non-spectral columns alone."""

    def batches(
        self, points: np.ndarray, transmittance: bool, only: Positions | None = None
    ) -> Iterator[Batch]:
        """Absorbances at these points, for every sample or `only` some."""


class SpectraSource:
    """With `interpolate`, files may be on any grid, and the axis is what they all cover of the
    first one's."""

    def __init__(
        self, parts: list[Part], axis: AxisKind = "auto", interpolate: bool = False
    ) -> None:
        self._parts = [
            _transposed(part) if _has_samples_in_columns(part) else part for part in parts
        ]
        self._axes = [find_axis(part.names, part.origin.name, axis) for part in self._parts]
        for part, own in zip(self._parts, self._axes, strict=True):
            if not part.names[0] and 1 in own.columns:
                _require_row_names(part)
        self.axis, self.name = self._axes[0], parts[0].origin.name
        self.varying: set[str] = set()
        self._interpolate = interpolate
        if interpolate:
            common = np.all([covered(a.points, self.axis.points) >= 0 for a in self._axes], axis=0)
            if common.sum() < 3:
                raise InputError(f"{self.name} and the other files share no part of the axis.")
            self.axis = replace(
                self.axis, points=self.axis.points[common], columns=self.axis.columns[common]
            )

    def _descriptive(self, k: int) -> list[int]:
        spectral = set(self._axes[k].columns.tolist())
        return [place for place in range(len(self._parts[k].names)) if place not in spectral]

    def samples(self) -> Table:
        if not self._descriptive(0):
            raise InputError(
                f"{self.name} has only spectral columns. Add the samples' ids or trait."
            )
        tables = [
            Table(table.columns[:-1], table.positions)
            for k, part in enumerate(self._parts)
            # With one spectral column, a sample that has nothing but its spectrum is no empty row.
            for table in part.batches([*self._descriptive(k), self._axes[k].columns[0]])
        ]
        self._require_rows(sum(map(len, tables)))
        return concatenate(tables)

    def _require_rows(self, count: int) -> None:
        if not count:
            raise InputError(f"{self.name} has no rows under its header.")

    def batches(
        self, points: np.ndarray, transmittance: bool, only: Positions | None = None
    ) -> Iterator[Batch]:
        count = 0
        for k, (part, axis) in enumerate(zip(self._parts, self._axes, strict=True)):
            other, matrix = self._descriptive(k), None
            if self._interpolate:
                used, matrix = used_columns(interpolation(axis.points, points, part.origin.name))
            spectral = (
                align(points, axis, part.origin.name) if matrix is None else axis.columns[used]
            )
            for table in read_ahead(part.batches(other + spectral.tolist(), len(spectral))):
                if only is not None:
                    table = table.take(np.flatnonzero(only.hold(table.positions)))
                if len(table):
                    count += len(table)
                    values = _absorbance(
                        Table(table.columns[len(other) :], table.positions), transmittance
                    )
                    samples = Table(table.columns[: len(other)], table.positions)
                    yield Batch(samples, values if matrix is None else (matrix @ values.T).T)
        self._require_rows(count)


def _require_row_names(part: Part) -> None:
    """The unnamed column before the spectrum must not be its first point."""
    for table in itertools.islice(part.batches([0]), 1):
        if 2 * matches(table.columns[0].text(), r"^-?\d[.,]\d{3}").sum() > len(table):
            raise InputError(
                f"{part.origin.name}: column 1 has no header, but holds fractions like a spectral "
                "point. Name it."
            )


def _absorbance(table: Table, transmittance: bool) -> np.ndarray:
    values, any_missing = number_matrix(table.columns)
    if any_missing:
        gaps = np.isnan(values)
        _refuse(
            table,
            gaps & ~gaps.all(axis=0),
            "is missing from a spectrum. Remove the sample, or leave the point out with --region.",
        )
    if transmittance:
        _refuse(
            table,
            values <= 0,
            "is not a positive transmittance. If the spectra are absorbances, use --absorbance; "
            "otherwise leave the point out with --region.",
        )
        np.negative(np.log10(values, out=values), out=values)
    return values.T


def _refuse(table: Table, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        row = int(bad.any(axis=0).argmax())
        raise table.columns[bad[:, row].argmax()].error(row, problem)


def _has_samples_in_columns(part: Part) -> bool:
    """Samples may be numbered like points, so the first column must show that it is the axis."""
    if not spectral_values(part.names):
        return True
    first = next(part.batches([0]), None)
    if first is None or 0 in spectral_values(part.names):
        return False
    labels = [label or "" for label in first.columns[0].text()[: 2 * len(FOSS_PINS)].to_pylist()]
    values = np.array(list(spectral_values(labels).values()))
    named = any(map(_AXIS_NAME.fullmatch, [part.names[0], *labels[:20]]))
    points = np.sort(values[: len(FOSS_PINS)])
    whole_export = len(points) == len(FOSS_PINS) > len(part.names) and any(
        np.array_equal(pins, FOSS_PINS) for pins in (points, foss_pins(points))
    )
    return whole_export or (named and len(values) > 0)


def _transposed(part: Part) -> Part:
    """For samples in columns: the first column names the rows. A trailer is dropped."""
    table = part.read()
    labels = [label or "" for label in table.columns[0].text().to_pylist()]
    places = np.array(list(spectral_values(labels)), int)
    if len(places):
        places = max(np.split(places, np.flatnonzero(np.diff(places) > 1) + 1), key=len)
    values = list(spectral_values([labels[k] for k in places]).values())
    row_numbers = len(places) != len(FOSS_PINS) and len(places) and labels[places[0]] in ("0", "1")
    if len(places) < 8 or row_numbers or len(set(np.sign(np.diff(values)))) > 1:
        raise InputError(
            f"{part.origin.name} has no spectral columns: its headers are "
            f"{examples(part.names, 8)}. "
            "Head them with wavenumbers or pins, as in 941, X941 or VAR_240."
        )
    samples = [column for column in table.columns[1:] if column.values.null_count < len(table)]
    rows = [k for k in range(places[-1] + 1) if labels[k]]
    cells = pa.concat_arrays([column.values.cast(pa.large_string()) for column in samples])
    arrays = [cells.take(np.arange(len(samples)) * len(table) + k) for k in rows]
    header = pa.array([column.name for column in samples], pa.large_string())
    names = [part.names[0] or "sample", *(labels[k] for k in rows)]
    return MemoryPart(replace(part.origin, unit="sample"), names, [header, *arrays])
