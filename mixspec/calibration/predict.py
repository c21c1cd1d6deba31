"""`predict`: a calibration applied to spectra, in batches."""

import itertools
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.application import Application, open_calibration, require_free_names
from mixspec.calibration.calibration import Calibration
from mixspec.calibration.prediction_result import FrameRows, check_destination
from mixspec.calibration.prediction_result import Prediction as Prediction
from mixspec.calibration.samples import SpectraOptions
from mixspec.errors import InputError
from mixspec.io.origin import Origin, Positions
from mixspec.io.reading.parquet import ParquetPart
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.spool import Spool
from mixspec.io.table import Table, conformed, make_table
from mixspec.naming import option
from mixspec.runtime.cluster import cluster, on_cluster, spread
from mixspec.runtime.progress import tracked
from mixspec.runtime.threads import WORKERS, serial_blas
from mixspec.vocabulary import FINGERPRINT_COLUMN


def predict(
    spectra: Source,
    calibration: Calibration | PathLike,
    *,
    scheduler: str | None = None,
    out: PathLike | None = None,
    settings: SpectraOptions,
) -> Prediction:
    """Predict the trait or class, and the factor scores, of each spectrum.

    The options are those of `mixspec predict`. Spectra are read as the calibration's were, unless
    `transmittance` says otherwise.
    """
    calibration = open_calibration(calibration)
    reader = settings.reader()
    if out is not None:
        check_destination(Path(out), ())
    application = Application(settings, reader, spectra, calibration)
    if scheduler and not _is_separable(settings, reader):
        raise InputError(
            f"{option('scheduler')} predicts Parquet files one by one, so it takes no other input, "
            "joins, replicates or instruments. Run these locally."
        )
    rows = Spool()
    frame_rows = None
    blas_threads = serial_blas() if WORKERS > 1 else nullcontext()  # the other cores are reading
    with blas_threads, cluster(scheduler):
        if on_cluster() and _is_separable(settings, reader):
            for table in _by_file(application, reader):
                rows.add(table)
        else:
            frame_rows = _predict_here(application, spectra, rows)
    reader.require_options_used()
    drift = pd.DataFrame() if application.drift is None else application.drift
    result = Prediction(
        _rows=rows,
        _beside={"drift": drift, "unmatched": application.unmatched},
        _predicted_columns=_predicted_columns(calibration),
        _fingerprint=calibration.fingerprint,
        _inputs=reader.paths(),
        _frame_rows=frame_rows,
    )
    if out is not None:
        result.save(out)
    return result


def _predicted_columns(calibration: Calibration) -> list[str]:
    """Those that hold predictions of measured traits, on any scale. Classes have none."""
    response = calibration.response
    if response.classes:
        return []
    return list(response.columns(np.empty((0, len(response.traits)))))


def _predict_here(application: Application, spectra: Source, rows: Spool) -> FrameRows | None:
    """Add the output to `rows`. If the spectra are the rows of a DataFrame, return those used."""
    lines = []
    carried: list[str] = []
    for batch in _output(application):
        rows.add(batch.table)
        if isinstance(spectra, pd.DataFrame) and batch.positions.frame_indexes():
            lines.append(batch.positions.line)
            carried = batch.carried
    if not isinstance(spectra, pd.DataFrame) or not lines:
        return None
    return FrameRows.of(spectra, np.concatenate(lines) - 1, carried)


def _is_separable(settings: SpectraOptions, reader: Reader) -> bool:
    """Whether each file can be predicted alone, by a worker that opens it itself."""
    across_files = [
        settings.records,
        settings.reference,
        settings.replicates,
        settings.instrument_column,
    ]
    if any(setting is not None for setting in across_files):
        return False
    parts = itertools.chain.from_iterable(reader.opened.values())
    return all(isinstance(part, ParquetPart) for part in parts)


def _by_file(application: Application, reader: Reader) -> Iterator[pa.Table]:
    """Each file is one job, which its worker reads from the same path."""
    files = reader.paths()
    calibration = replace(application.calibration)  # a copy, without its cached predictor
    outputs = spread(_predict_file, (application.settings, calibration), files)
    first: Table | None = None
    for file, output in tracked(zip(files, outputs, strict=True), "Predicting files", len(files)):
        positions = Positions.within(Origin(str(file)), np.empty(0, int))
        table = make_table(output.column_names, output.columns, positions)
        if first is None:
            first = table
        yield pa.table([column.values for column in conformed(table, first)], first.names)


def _predict_file(shared: tuple[SpectraOptions, Calibration], file: Path) -> pa.Table:
    settings, calibration = shared
    application = Application(settings, settings.reader(), file, calibration)
    return pa.concat_tables(batch.table for batch in _output(application))


class _OutputBatch(NamedTuple):
    table: pa.Table
    positions: Positions  # of its spectra
    carried: list[str]  # its columns that come from the input


def _output(application: Application) -> Iterator[_OutputBatch]:
    """The input's other columns, but for an earlier prediction's, and then the predicted ones."""
    first: Table | None = None
    for batch in application.stream():
        if not first:
            first = batch.samples
        require_free_names(batch.samples, batch.values.names)
        added = [*batch.values.names, FINGERPRINT_COLUMN]
        carried = [column for column in conformed(batch.samples, first) if column.name not in added]
        for column in carried:
            if column.conflict and column.name not in application.source.varying:
                raise InputError(column.conflict)
        arrays = [column.values for column in (*carried, *batch.values.columns)]
        arrays.append(pa.repeat(application.calibration.fingerprint, len(batch.outputs)))
        names = [column.name for column in carried]
        yield _OutputBatch(pa.table(arrays, names + added), batch.samples.positions, names)
