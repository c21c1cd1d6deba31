"""Applying a calibration to a stream of spectra."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.calibration import Calibration
from mixspec.calibration.instruments.drift import Drift
from mixspec.calibration.validation.recognition import TrainingSummary, signatures
from mixspec.errors import InputError
from mixspec.io.origin import Positions
from mixspec.io.table import Table, make_table
from mixspec.naming import option
from mixspec.spectra.reading import Batch
from mixspec.spectra.ruined import has_flat_stretch

log = logging.getLogger(__name__)

_SCALE_CHECKS = 200  # spectra of each batch


@dataclass(frozen=True, eq=False)
class Predicted:
    samples: Table  # the input's other columns
    values: Table  # the predicted ones
    outputs: np.ndarray
    signatures: np.ndarray  # if asked for


def predict_batches(
    calibration: Calibration,
    batches: Iterable[Batch],
    transmittance: bool,
    covariates: np.ndarray | None = None,
    drift: Drift | None = None,
    recognise: bool = False,
) -> Iterator[Predicted]:
    """`covariates` and `drift` cover all batches. The last step may still refuse the whole."""
    predictor = calibration.predictor
    training = calibration.training
    done = 0
    unpredicted = 0
    off_scale_by_file: Counter[str] = Counter()
    for batch in batches:
        spectra = batch.spectra
        positions = batch.samples.positions
        rows = slice(done, done + len(spectra))
        done += len(spectra)

        batch_covariates = spectra[:, :0] if covariates is None else covariates[rows]
        outputs, scores = predictor.apply(spectra, batch_covariates)
        columns = calibration.columns(outputs, scores)
        columns["flat"] = has_flat_stretch(spectra, training.mean).astype(np.int8)

        unpredicted += int(np.isnan(columns["distance"]).sum())
        file = positions.origins[positions.file[0]].name
        off_scale_by_file[file] += _off_scale_excess(spectra, training)
        if drift:
            drift.add(rows, scores / np.sqrt(predictor.space.variance), _drift_columns(columns))
        marks = signatures(spectra) if recognise else np.empty((len(spectra), 0))
        yield Predicted(batch.samples, _as_table(columns, positions), outputs, marks)

    _require_same_scale(off_scale_by_file, transmittance)
    if unpredicted:
        lacking = "a usable spectrum"
        if predictor.covariates:
            lacking += " or a covariate"
        log.warning("%d sample(s) lack %s, and so have no prediction.", unpredicted, lacking)


def _off_scale_excess(spectra: np.ndarray, training: TrainingSummary) -> int:
    """The spectra off the calibration's scale less those on it, estimated from a subset."""
    step = math.ceil(len(spectra) / _SCALE_CHECKS)
    checked = spectra[::step]
    off_scale = training.is_off_scale(checked).sum()
    on_scale = np.count_nonzero(~np.isnan(checked[:, 0])) - off_scale
    return int(step * (off_scale - on_scale))


def _require_same_scale(excess_by_file: Counter[str], transmittance: bool) -> None:
    read_as = "transmittance" if transmittance else "absorbance"
    for file, excess in excess_by_file.items():
        if excess > 0:
            raise InputError(
                f"Most spectra of {file}, read as {read_as}, are on another scale than the "
                f"calibration's. Say which they are with {option('transmittance', True)} or "
                f"{option('transmittance', False)}, or convert percentages and other units first."
            )


def _drift_columns(columns: dict[str, Any]) -> pd.DataFrame:
    """What the drift table averages, under the names of the averages."""
    averaged = {}
    for name, values in columns.items():
        if name.endswith("_predicted") and isinstance(values, np.ndarray):  # not a class label
            averaged[f"mean_{name}"] = values
    averaged["mean_distance"] = columns["distance"]
    averaged["outlier_rate"] = columns["outlier"]
    return pd.DataFrame(averaged)


def _as_table(columns: dict[str, Any], positions: Positions) -> Table:
    arrays = [
        values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
        for values in columns.values()
    ]
    return make_table(list(columns), arrays, positions)
