"""Applying a calibration to a stream of spectra."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.calibration import Calibration
from mixspec.calibration.instruments.drift import Drift
from mixspec.calibration.validation.recognition import signatures
from mixspec.errors import InputError
from mixspec.io.table import Table, make_table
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
    predictor, training, done, empty = calibration.predictor, calibration.training, 0, 0
    off_scale: Counter[str] = Counter()  # by file: spectra off the scale less those on it
    for batch in batches:
        spectra, positions = batch.spectra, batch.samples.positions
        rows, done = slice(done, done + len(spectra)), done + len(spectra)
        outputs, scores = predictor.apply(
            spectra, spectra[:, :0] if covariates is None else covariates[rows]
        )
        columns = calibration.columns(outputs, scores)
        columns["flat"] = has_flat_stretch(spectra, training.mean).astype(np.int8)
        empty += int(np.isnan(columns["distance"]).sum())
        step = -(-len(spectra) // _SCALE_CHECKS)
        known = np.count_nonzero(~np.isnan(spectra[::step, 0]))
        name = positions.origins[positions.file[0]].name
        off_scale[name] += step * (2 * training.is_off_scale(spectra[::step]).sum() - known)
        if drift:
            means = {
                f"mean_{n}": v
                for n, v in columns.items()
                if n.endswith("_predicted") and isinstance(v, np.ndarray)
            }
            means |= {"mean_distance": columns["distance"], "outlier_rate": columns["outlier"]}
            drift.add(rows, scores / np.sqrt(predictor.space.variance), pd.DataFrame(means))
        arrays = (
            v if isinstance(v, pa.Array) else pa.array(v, from_pandas=True)
            for v in columns.values()
        )
        marks = signatures(spectra) if recognise else np.empty((len(spectra), 0))
        yield Predicted(batch.samples, make_table(list(columns), arrays, positions), outputs, marks)
    for name, excess in off_scale.items():
        if excess > 0:
            raise InputError(
                f"Most spectra of {name}, read as "
                f"{'transmittance' if transmittance else 'absorbance'}, "
                "are on another scale than the calibration's. Say which they are with "
                "--transmittance or --absorbance, or convert percentages and other units first."
            )
    if empty:
        what = "a usable spectrum" + " or a covariate" * bool(predictor.covariates)
        log.warning("%d sample(s) lack %s, and so have no prediction.", empty, what)
