"""Spectra from tables, in batches, apart from the columns that describe the samples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.formats import MemoryPart, Part
from mixspec.io.numbers import numbers
from mixspec.io.origin import Positions
from mixspec.io.table import Table, concatenate
from mixspec.spectra.axis import FOSS_PINS, AxisKind, align, find_axis, foss_pins, spectral_values

_AXIS_NAME = re.compile(r"(?i)pins?( number)?|point|wave[ _]?(number|length).*|cm-1|nm")


@dataclass(frozen=True, eq=False)
class Batch:
    samples: Table  # the non-spectral columns
    spectra: np.ndarray  # a row of NaN for a sample with no spectrum


class SpectraSource:
    def __init__(self, parts: list[Part], axis: AxisKind = "auto") -> None:
        self._parts = [
            _transposed(part) if _has_samples_in_columns(part) else part for part in parts
        ]
        self._axes = [find_axis(part.names, part.origin.name, axis) for part in self._parts]
        self.axis, self.name = self._axes[0], parts[0].origin.name

    def _descriptive(self, k: int) -> list[int]:
        spectral = set(self._axes[k].columns.tolist())
        return [place for place in range(len(self._parts[k].names)) if place not in spectral]

    def samples(self) -> Table:
        """The non-spectral columns alone."""
        if not self._descriptive(0):
            raise InputError(
                f"{self.name} has only spectral columns. Add the samples' ids or trait."
            )
        tables = [
            t for k, part in enumerate(self._parts) for t in part.batches(self._descriptive(k))
        ]
        return concatenate(self._at_least_one(tables))

    def _at_least_one(self, tables: list[Table]) -> list[Table]:
        if not any(map(len, tables)):
            raise InputError(f"{self.name} has no rows under its header.")
        return tables

    def batches(
        self, points: np.ndarray, transmittance: bool, only: Positions | None = None
    ) -> Iterator[Batch]:
        """Absorbances at these points, for every sample or `only` some."""
        seen = []
        for k, part in enumerate(self._parts):
            other = self._descriptive(k)
            spectral = align(points, self._axes[k], part.origin.name).tolist()
            for table in part.batches(other + spectral):
                if only is not None:
                    here = np.array([origin == part.origin for origin in only.origins])[only.file]
                    table = table.take(
                        np.flatnonzero(np.isin(table.positions.line, only.line[here]))
                    )
                if len(table):
                    samples = Table(table.columns[: len(other)], table.positions)
                    seen.append(samples)
                    values = _absorbance(
                        Table(table.columns[len(other) :], table.positions), transmittance
                    )
                    yield Batch(samples, values)
        self._at_least_one(seen)


def _absorbance(table: Table, transmittance: bool) -> np.ndarray:
    values = np.empty((len(table.columns), len(table)))
    for row, column in zip(values, table.columns, strict=True):
        row[:] = numbers(column)
    if np.isnan(values.sum()):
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
