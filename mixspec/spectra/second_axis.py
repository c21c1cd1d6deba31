"""A second header row, which gives the axis again in other units, is not a spectrum."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from mixspec.io.cells.numbers import try_numbers
from mixspec.io.reading.formats import Part
from mixspec.io.table import Column, Table
from mixspec.spectra.headers import Block

log = logging.getLogger(__name__)

_PROBES = 12  # columns that are looked at
_FEWEST_PROBES = 8
_HEADER_ROWS = 3
_ROUNDING = 0.6  # of a whole pin, wavenumber or nanometre
# A wavelength in these units, times its wavenumber in cm⁻¹
_NANOMETRES = 1e7
_MICROMETRES = 1e4


def probe_columns(block: Block) -> list[int]:
    """The places of a few points, spread over the axis."""
    places = sorted(block, key=block.__getitem__)
    spread = np.unique(np.linspace(0, len(places) - 1, _PROBES).round().astype(int))
    return [places[k] for k in spread]


def without_second_axis(part: Part, block: Block, first_rows: Table) -> Part:
    """`first_rows` holds the columns of `probe_columns`, among others."""
    probes = probe_columns(block)
    if len(probes) < _FEWEST_PROBES or len(first_rows) == 0:
        return part
    head = first_rows.slice(0, min(_HEADER_ROWS, len(first_rows)))
    by_name = {column.name: column for column in head.columns}
    values = _as_numbers(by_name[part.names[place]] for place in probes)
    points = np.array([block[place] for place in probes])
    rows = [row for row in range(len(head)) if _is_axis(values[row], points)]
    for row in rows:
        log.info("%s gives the axis again, and is no sample.", head.positions.describe(row))
    return _WithoutRows(part, probes, values[rows]) if rows else part


def _as_numbers(columns: Iterable[Column]) -> np.ndarray:
    """Rows × columns, with NaN for a cell that holds no number."""
    return np.column_stack([try_numbers(column)[0] for column in columns])


def _is_axis(values: np.ndarray, points: np.ndarray) -> bool:
    """Wavelengths beside wavenumbers, or a straight line of pins, indices or wavenumbers."""
    if np.isnan(values).any():
        return False
    for product in _NANOMETRES, _MICROMETRES:
        if np.allclose(values * points, product, rtol=0.01):
            return True
    if np.ptp(values) < len(points) - 1 or values.min() < 0:
        return False
    line = np.polynomial.Polynomial.fit(points, values, 1)(points)
    return bool(np.abs(values - line).max() < min(_ROUNDING, 0.01 * np.ptp(values)))


class _WithoutRows(Part):
    """Files that were pasted together repeat their header rows, so these go wherever they are."""

    def __init__(self, part: Part, probes: list[int], unwanted: np.ndarray) -> None:
        self.origin = part.origin
        self.names = part.names
        self.path = part.path
        self._part = part
        lines = [np.empty(0, int)]
        for table in part.batches(probes):
            values = _as_numbers(table.columns)
            is_unwanted = (values[:, None] == unwanted).all(axis=2).any(axis=1)
            lines.append(table.positions.line[is_unwanted])
        self._lines = np.concatenate(lines)

    def _arrays(
        self, columns: list[int], numeric: int
    ) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        for table in self._part.batches(columns, numeric):
            kept = table.take(np.flatnonzero(~np.isin(table.positions.line, self._lines)))
            yield [column.values for column in kept.columns], kept.positions.line
