"""What predictions are judged by: unseen reference values, and true breeding values."""

import numpy as np
import pyarrow as pa

from mixspec.calibration.application import Application, Applied
from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.io.cells.labels import identifiers, index_of
from mixspec.io.cells.numbers import numbers
from mixspec.io.reading.reader import Reader, Source


def unseen_reference(application: Application, applied: Applied) -> np.ndarray:
    """Each sample's reference value, or NaN if it has none or the calibration was trained on it."""
    if application.calibration.trait not in applied.samples.table:
        return np.full(len(applied.outputs), np.nan)
    values, trained = application.reference_values(applied)
    return np.where(trained, np.nan, fitted_scale(application.calibration, values))


def fitted_scale(calibration: Calibration, values: np.ndarray) -> np.ndarray:
    response = calibration.response
    return response.targets(values)[:, response.traits.index(calibration.trait)]


def true_values(reader: Reader, source: Source, trait: str, ids: pa.Array) -> np.ndarray:
    """By animal, from the columns `id` and the trait's."""
    table = reader.read(source, "true breeding values")
    value_column = table.columns[1] if len(table.columns) == 2 else table[trait]
    id_column = table["id"] if "id" in table else table.columns[0]
    values = numbers(value_column)
    rows = index_of(ids, identifiers(id_column))
    if (rows < 0).all():
        raise InputError(
            f"No animal of {table.positions.name} is in the pedigree. Its first column must hold "
            "ids."
        )
    return np.asarray(np.append(values, np.nan)[rows])
