"""Spectra from tables, in batches, apart from the columns that describe the samples."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.io.cells.numbers import number_matrix
from mixspec.io.origin import Positions
from mixspec.io.reading.formats import Part
from mixspec.io.reading.summary_rows import checked_for_summary
from mixspec.io.table import Column, Table, concatenate, matches
from mixspec.naming import option
from mixspec.runtime.threads import read_ahead
from mixspec.spectra.axis import Axis, AxisKind, align, find_axis
from mixspec.spectra.interpolation import covered, interpolation, used_columns
from mixspec.spectra.layouts import FILE_COLUMN, arrange


@dataclass(frozen=True, eq=False)
class Batch:
    samples: Table  # the non-spectral columns
    spectra: np.ndarray  # a row of NaN for a sample with no spectrum


class Spectra(Protocol):
    """A source of spectra that can be read in batches, any number of times."""

    axis: Axis
    name: str
    varying: set[str]  # columns that differ between a sample's replicates

    def samples(self) -> Table:
        """The non-spectral columns alone."""

    def batches(
        self, points: np.ndarray, transmittance: bool, only: Positions | None = None
    ) -> Iterator[Batch]:
        """Absorbances at these points, for every sample or `only` some."""


def require_known_units(parts: list[Part]) -> None:
    """For when the user has not said whether the spectra are absorbance or transmittance."""
    for part in parts:
        if part.unknown_units is not None:
            raise InputError(
                f"{part.origin.name} gives its ##YUNITS as {part.unknown_units!r}, which is "
                "neither absorbance nor transmittance. Use the values as they are with "
                f"{option('transmittance', False)}, or convert them with "
                f"{option('transmittance', True)}."
            )


class SpectraSource:
    """With `interpolate`, files may be on any grid, and the axis is what they all cover of the
    first one's. `asked` and `expected` are prefixes of the headers, as for `choose_block`."""

    def __init__(
        self,
        parts: list[Part],
        axis: AxisKind = "auto",
        interpolate: bool = False,
        asked: str | None = None,
        expected: str | None = None,
    ) -> None:
        arranged = [arrange(part) for part in parts]
        self._parts = [layout.part for layout in arranged]
        self._declared_transmittance = [layout.transmittance for layout in arranged]
        self._axes: list[Axis] = []
        for part in self._parts:
            self._axes.append(find_axis(part.names, part.origin.name, axis, asked, expected))
            if not expected:
                expected = self._axes[0].prefix
        for part, part_axis in zip(self._parts, self._axes, strict=True):
            if not part.names[0] and 1 in part_axis.columns:
                _require_row_names(part)
        self.name = parts[0].origin.name
        self.varying: set[str] = set()
        self._interpolate = interpolate
        self._filled = self._columns_to_fill()
        self.axis = self._common_axis() if interpolate else self._axes[0]

    def _common_axis(self) -> Axis:
        """The points of the first file that every file covers."""
        first = self._axes[0]
        is_common = np.ones(len(first.points), bool)
        for axis in self._axes:
            is_common &= covered(axis.points, first.points) >= 0
        if is_common.sum() < 3:
            raise InputError(f"{self.name} and the other files share no part of the axis.")
        return replace(first, points=first.points[is_common], columns=first.columns[is_common])

    def _descriptive(self, index: int) -> list[int]:
        """The places of the columns that are not spectral, in the part with this index."""
        spectral = set(self._axes[index].columns.tolist())
        return [place for place in range(len(self._parts[index].names)) if place not in spectral]

    def _columns_to_fill(self) -> list[str]:
        """A file of one spectrum has no place for the columns of the tables beside it."""
        described = []
        for index, part in enumerate(self._parts):
            described.append([part.names[place] for place in self._descriptive(index)])
        if ["sample", FILE_COLUMN] not in described:
            return []
        return list(dict.fromkeys(itertools.chain(*described)))

    def _described(self, table: Table, count: int) -> Table:
        """The first `count` columns, which describe the samples."""
        samples = checked_for_summary(Table(table.columns[:count], table.positions))
        lacking = [name for name in self._filled if name not in samples]
        return samples.with_columns(
            Column(name, pa.nulls(len(table), pa.large_string()), table.positions)
            for name in lacking
        )

    def samples(self) -> Table:
        if not self._descriptive(0):
            raise InputError(
                f"{self.name} has only spectral columns. Add the samples' ids or trait."
            )
        tables = []
        for index, part in enumerate(self._parts):
            # With one spectral column, a sample that has nothing but its spectrum is no empty row.
            places = [*self._descriptive(index), self._axes[index].columns[0]]
            for table in part.batches(places):
                tables.append(self._described(table, len(table.columns) - 1))
        self._require_rows(sum(map(len, tables)))
        return concatenate(tables)

    def _require_rows(self, count: int) -> None:
        if not count:
            raise InputError(f"{self.name} has no rows under its header.")

    def batches(
        self, points: np.ndarray, transmittance: bool, only: Positions | None = None
    ) -> Iterator[Batch]:
        count = 0
        for index, declared in enumerate(self._declared_transmittance):
            is_transmittance = transmittance if declared is None else declared
            for batch in self._batches_of_part(index, points, is_transmittance, only):
                count += len(batch.spectra)
                yield batch
        self._require_rows(count)

    def _batches_of_part(
        self, index: int, points: np.ndarray, transmittance: bool, only: Positions | None
    ) -> Iterator[Batch]:
        part = self._parts[index]
        axis = self._axes[index]
        descriptive = self._descriptive(index)
        if self._interpolate:
            used, weights = used_columns(interpolation(axis.points, points, part.origin.name))
            spectral = axis.columns[used]
        else:
            weights = None
            spectral = align(points, axis, part.origin.name)
        for table in read_ahead(part.batches(descriptive + spectral.tolist(), len(spectral))):
            if only is not None:
                table = table.take(np.flatnonzero(only.hold(table.positions)))
            if not len(table):
                continue
            measured = Table(table.columns[len(descriptive) :], table.positions)
            spectra = _absorbance(measured, transmittance)
            if weights is not None:
                spectra = (weights @ spectra.T).T
            yield Batch(self._described(table, len(descriptive)), spectra)


def _require_row_names(part: Part) -> None:
    """The unnamed column before the spectrum must not be its first point."""
    for table in itertools.islice(part.batches([0]), 1):
        is_fraction = matches(table.columns[0].text(), r"^-?\d[.,]\d{3}")
        if 2 * is_fraction.sum() > len(table):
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
            "is missing from a spectrum. Remove the sample, or leave the point out with "
            f"{option('region')}.",
        )
    if transmittance:
        _refuse(
            table,
            values <= 0,
            "is not a positive transmittance. If the spectra are absorbances, use "
            f"{option('transmittance', False)}; otherwise leave the point out with "
            f"{option('region')}.",
        )
        np.negative(np.log10(values, out=values), out=values)
    return values.T


def _refuse(table: Table, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        row = int(bad.any(axis=0).argmax())
        raise table.columns[bad[:, row].argmax()].error(row, problem)
