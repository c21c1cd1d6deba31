"""Applying a calibration to a stream of spectra."""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.calibration import Calibration, signatures
from mixspec.errors import InputError
from mixspec.io.table import Table, concatenate, make_table
from mixspec.spectra.reading import SpectraSource

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Predicted:
    samples: Table  # the input's other columns, then the predicted ones
    values: pd.DataFrame  # the predicted columns alone
    signatures: np.ndarray


def predict_spectra(
    calibration: Calibration, source: SpectraSource, transmittance: bool | None
) -> Predicted:
    """One batch of spectra is in memory at a time. Their default scale is the training one."""
    if transmittance is None:
        transmittance = calibration.info["transmittance"]
    tables, frames, marks = [], [], []
    off_scale: Counter[str] = Counter()  # by file: spectra off the scale less those on it
    for batch in source.batches(calibration.preprocessing.points, transmittance):
        tables.append(batch.samples)
        frames.append(calibration.apply(batch.spectra))
        marks.append(signatures(batch.spectra))
        known = np.count_nonzero(~np.isnan(batch.spectra[:, 0]))
        off_scale[batch.samples.positions.name] += (
            2 * calibration.is_off_scale(batch.spectra).sum() - known
        )
    for name, excess in off_scale.items():
        if excess > 0:
            raise InputError(
                f"Most spectra of {name}, read as "
                f"{'transmittance' if transmittance else 'absorbance'}, "
                "are on another scale than the calibration's. Say which they are with "
                "--transmittance or --absorbance, or convert percentages and other units first."
            )
    samples, values = concatenate(tables), pd.concat(frames, ignore_index=True)
    if empty := int(values["distance"].isna().sum()):
        log.warning("%s: %d sample(s) have no spectrum, and so no prediction.", source.name, empty)
    arrays = (pa.array(column, from_pandas=True) for _, column in values.items())
    added = make_table(list(values), arrays, samples.positions)
    return Predicted(samples.with_columns(added.columns), values, np.concatenate(marks))
