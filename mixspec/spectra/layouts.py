"""Tables of spectra in any layout, arranged with a row for each sample."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.cells.numbers import is_number, numbers, try_numbers
from mixspec.io.reading.formats import MemoryPart, Part
from mixspec.io.table import Column, Table
from mixspec.spectra.axis import FOSS_PINS, foss_pins
from mixspec.spectra.headers import AXIS_NAME, are_numbered_samples, spectral_values
from mixspec.spectra.second_axis import probe_columns, without_second_axis

log = logging.getLogger(__name__)

FILE_COLUMN = "file"

_MELTED_NAME = re.compile(r"(?i)variable|name|key|x")  # as pandas and R name the former headers
_ABSORBANCE = re.compile(r"(?i)(a|abs|absorbance)([ _]?[(\[].*)?")
_TRANSMITTANCE = re.compile(r"(?i)%? ?(t|trans|transmittance|transmission)([ _]?[%(\[].*)?")
_OTHER_VALUE = re.compile(r"(?i)y|values?|intensity|signal|%? ?(r|reflectance)")
_UNNAMED = re.compile(r"V?\d|")  # a column of a table with no header
_SAMPLE_NAME = re.compile(r"(?i)sample([ _.]?(id|name|no|number))?|id|name")
_FEWEST_POINTS = 8
_HIGHEST_FRACTION = 2  # a median transmittance above this is a percentage


@dataclass(frozen=True, eq=False)
class Arranged:
    """A table with a row for each sample and a column for each point."""

    part: Part
    transmittance: bool | None = None  # where the file itself says which it holds


def arrange(part: Part) -> Arranged:
    """From samples in rows or in columns, a row for each point, or a single spectrum."""
    block = spectral_values(part.names)
    if block:
        probes = list(dict.fromkeys([0, *probe_columns(block)]))
        first_rows = next(part.batches(probes), None)
        if first_rows is None:
            return Arranged(part)
        if 0 in block or not _has_axis_down_the_side(part.names, first_rows.columns[0]):
            return Arranged(without_second_axis(part, block, first_rows))

    table = _without_last_gap(part.read())
    table = _with_first_point(table)
    table = _under_titles(table)
    axis = _axis_column(table)
    data_columns = [column for column in table.columns if column is not axis and _is_data(column)]
    value = _value_column(table, axis, data_columns)
    if value is not None:
        described_by = [column for column in data_columns if column is not value]
        return _pivoted(part, axis, value, described_by)
    transposed = _transposed(part, axis, data_columns)
    block = spectral_values(transposed.names)
    return Arranged(without_second_axis(transposed, block, transposed.read()))


def _has_axis_down_the_side(names: list[str], first: Column) -> bool:
    """Samples may be numbered like points, so the first columns must show that they are not."""
    if AXIS_NAME.fullmatch(names[1]) and _is_row_numbers(first):
        return True
    labels = _labels(first, 2 * len(FOSS_PINS))
    values = np.array(list(spectral_values(labels).values()))
    points = np.sort(values[: len(FOSS_PINS)])
    if len(names) < len(FOSS_PINS) and _is_foss_grid(points):
        return True
    if _are_all_samples(names[1:]) and _are_wavenumbers(values):
        return True
    is_named = AXIS_NAME.fullmatch(names[0]) or any(map(AXIS_NAME.fullmatch, labels[:20]))
    return bool(is_named) and len(values) > 0


def _is_foss_grid(points: np.ndarray) -> bool:
    """Whether these are all of Foss's points, as pins or as wavenumbers."""
    if len(points) != len(FOSS_PINS):
        return False
    return np.array_equal(points, FOSS_PINS) or np.array_equal(foss_pins(points), FOSS_PINS)


def _are_all_samples(names: list[str]) -> bool:
    return are_numbered_samples(names) and len(spectral_values(names)) == len(names)


def _are_wavenumbers(values: np.ndarray) -> bool:
    """In even steps, and not those of 1 in which samples are numbered."""
    if len(values) < _FEWEST_POINTS or values.min() < 100:
        return False
    steps = np.diff(values)
    usual = np.median(steps)
    is_even = np.abs(steps - usual) < 0.3 * abs(usual)
    return bool(abs(usual) != 1 and is_even.mean() > 0.9)


def _labels(column: Column, rows: int | None = None) -> list[str]:
    head = replace(column, values=column.values[:rows])
    return [label or "" for label in head.text().to_pylist()]


def _is_row_numbers(column: Column) -> bool:
    values, _ = try_numbers(column)
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_POINTS or values[0] not in (0, 1):
        return False
    return bool((np.diff(values) == 1).all())


def _without_last_gap(table: Table) -> Table:
    """Lines that end in a separator have an empty cell after it."""
    last = table.columns[-1]
    if len(table.columns) > 2 and not last.name and last.values.null_count == len(table):
        return Table(table.columns[:-1], table.positions)
    return table


def _under_titles(table: Table) -> Table:
    """A title that holds a separator passes for the header of a single spectrum."""
    if len(table.columns) != 2 or not table.columns[0].is_text:
        return table
    labels = _labels(table.columns[0], 100)
    cells = _labels(table.columns[1], 100)
    start = min(spectral_values(labels), default=0)
    rows_above_points = [table.names, *zip(labels[:start], cells[:start], strict=True)]
    titles = rows_above_points[:-1]
    axis_name, value_name = rows_above_points[-1]
    if titles:
        if not _is_value_name(value_name):
            return table
    elif len(axis_name.split()) > 2 and not AXIS_NAME.fullmatch(axis_name):  # a title alone
        axis_name = ""
        if not _is_value_name(value_name):
            value_name = ""
    else:
        return table
    body = table.slice(start, len(table) - start)
    columns = [replace(body.columns[0], name=axis_name), replace(body.columns[1], name=value_name)]
    if any(_SAMPLE_NAME.fullmatch(label) for label, _ in titles):  # they describe the sample
        for label, cell in titles:
            repeated = pa.array([cell] * len(body), pa.large_string())
            columns.append(Column(label, repeated, body.positions))
    return Table(tuple(columns), body.positions)


def _with_first_point(table: Table) -> Table:
    """Two columns of numbers with no header lost their first row to it."""
    is_numeric = all(is_number(name.replace(",", ".")) for name in table.names)
    if len(table.columns) != 2 or not is_numeric or len(table) == 0:
        return table
    longer = table.take(np.arange(-1, len(table)).clip(0))
    columns = []
    for column in longer.columns:
        first = pa.array([column.name], pa.large_string())
        values = pa.concat_arrays([first, column.values[1:].cast(pa.large_string())])
        columns.append(replace(column, name="", values=values))
    return Table(tuple(columns), longer.positions)


def _is_data(column: Column) -> bool:
    """Not a second axis, the index that pandas and R write, or the gap after a last separator."""
    if not column.name and column.values.null_count == len(column.values):
        return False
    return not (AXIS_NAME.fullmatch(column.name) or _is_row_numbers(column))


def _axis_column(table: Table) -> Column:
    """Wavenumbers go before any other axis."""
    for pattern in re.compile(r"(?i)wave.?number.*"), AXIS_NAME, _MELTED_NAME:
        for column in table.columns:
            if pattern.fullmatch(column.name) and spectral_values(_labels(column, 100)):
                return column
    return table.columns[0]


def _value_column(table: Table, axis: Column, others: list[Column]) -> Column | None:
    """The one column that holds all the values, if the table has a row for each of them."""
    labels = axis.text()
    distinct = labels.drop_null().unique().to_pylist()
    points = spectral_values(distinct)
    if not others or len(points) < max(_FEWEST_POINTS, len(distinct) / 2):
        return None
    if len(distinct) > 0.75 * len(labels):
        return _lone_spectrum(others) if len(points) == len(distinct) else None
    named = [column for column in others if _is_value_name(column.name)]
    if len(named) == 1:
        return named[0]
    if not named and table.columns[-2] is axis:
        return table.columns[-1]
    raise InputError(
        f"{table.positions.name} repeats the points in {axis.name!r}, so it has a row for each "
        "sample and point. Head one column of values absorbance, transmittance or value."
    )


def _lone_spectrum(columns: list[Column]) -> Column | None:
    """The values, if these columns are one spectrum and its description, and not named samples."""
    *described_by, value = sorted(columns, key=lambda column: _is_value_name(column.name))
    if described_by:
        is_described = all(len(column.values.unique()) == 1 for column in described_by)
        return value if is_described and _is_value_name(value.name) else None
    return value if _is_value_name(value.name) or _UNNAMED.fullmatch(value.name) else None


def _is_value_name(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_ABSORBANCE, _TRANSMITTANCE, _OTHER_VALUE))


def _pivoted(part: Part, axis: Column, value: Column, described_by: list[Column]) -> Arranged:
    """Rows that agree in all the describing columns are one sample."""
    point, headers = pd.factorize(np.array(_labels(axis), object))
    sample = _sample_numbers(described_by, len(point))
    first_rows = np.unique(sample, return_index=True)[1]
    is_point = np.isin(point, list(spectral_values(list(headers))))
    if not is_point.all():
        raise axis.error(is_point.argmin(), "names no spectral point. Correct or remove the row.")
    is_repeat = pd.Index(sample * len(headers) + point).duplicated()
    if is_repeat.any():
        problem = "comes twice for one sample. Add a column that tells its spectra apart."
        raise axis.error(is_repeat.argmax(), problem)
    if len(first_rows) * len(headers) > 2 * len(point):
        raise InputError(
            f"{part.origin.name}: the rows that agree in "
            f"{examples([column.name for column in described_by])} do not make whole spectra on "
            "one grid. Remove any column that varies within a spectrum."
        )

    matrix = np.full((len(headers), len(first_rows)), np.nan)
    matrix[point, sample] = numbers(value)
    transmittance = _names_transmittance(value.name)
    if transmittance and ("%" in value.name or np.nanmedian(matrix) > _HIGHEST_FRACTION):
        matrix /= 100
    described = {column.name: column.values.take(first_rows) for column in described_by}
    if not described:
        name = part.origin.name
        described = {"sample": pa.array([Path(name).stem]), FILE_COLUMN: pa.array([name])}
    arrays = list(described.values())
    arrays += [pa.array(row, from_pandas=True) for row in matrix]
    origin = replace(part.origin, unit="sample")
    return Arranged(MemoryPart(origin, [*described, *headers], arrays), transmittance)


def _sample_numbers(described_by: list[Column], rows: int) -> np.ndarray:
    """Number the distinct combinations of these columns, in the order in which they appear."""
    sample = np.zeros(rows, int)
    for column in described_by:
        codes, levels = pd.factorize(np.array(_labels(column), object))
        sample = pd.factorize(sample * len(levels) + codes)[0]
    return sample


def _names_transmittance(header: str) -> bool | None:
    """None if the header says neither absorbance nor transmittance."""
    if _ABSORBANCE.fullmatch(header):
        return False
    if _TRANSMITTANCE.fullmatch(header):
        return True
    return None


def _transposed(part: Part, axis: Column, samples: list[Column]) -> Part:
    """For samples in columns: the axis column names the rows, those that describe them too."""
    labels = _labels(axis)
    last = _last_point(labels)
    is_named = AXIS_NAME.fullmatch(axis.name) or len(spectral_values(labels)) == len(FOSS_PINS)
    if last is None or not samples or (are_numbered_samples(labels) and not is_named):
        raise InputError(
            f"{part.origin.name} has no spectral columns: its headers are "
            f"{examples(part.names, 8)}. "
            "Head them with wavenumbers or pins, as in 941, X941 or VAR_240."
        )
    cells = pa.concat_arrays([column.values.cast(pa.large_string()) for column in samples])
    sample_starts = np.arange(len(samples)) * len(labels)
    by_row = [cells.take(sample_starts + row) for row in range(len(labels))]
    id_name = axis.name
    if not id_name or AXIS_NAME.fullmatch(id_name):
        id_name = "sample"
    names = [id_name]
    arrays = [pa.array([column.name for column in samples], pa.large_string())]
    for row, (label, values) in enumerate(zip(labels, by_row, strict=True)):
        if row > last and values.null_count == len(values):
            continue
        if row > last and is_number(label):
            log.info("%s is under the spectra, and is not used.", axis.positions.describe(row))
            continue
        names.append(label)
        arrays.append(values)
    return MemoryPart(replace(part.origin, unit="sample"), names, arrays)


def _last_point(labels: list[str]) -> int | None:
    """The row at which the spectra end; None if these labels are no axis."""
    block = spectral_values(labels)
    places = np.array(list(block), int)
    breaks = np.flatnonzero(np.diff(places) > 1) + 1
    run = max(np.split(places, breaks), key=len)
    steps = np.diff([block[place] for place in run])
    if len(run) < _FEWEST_POINTS or len(set(np.sign(steps))) > 1:
        return None
    if labels[run[0]] in ("0", "1") and len(run) != len(FOSS_PINS):  # row numbers
        return None
    last = int(run[-1])
    for place in places[places > last]:  # the axis may go on after a damaged label or a gap
        if (block[place] - block[last]) * steps[-1] > 0:
            last = int(place)
    return last
