"""`predict`."""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.calibration.application import Application, open_calibration
from mixspec.calibration.calibration import Calibration
from mixspec.calibration.samples import SpectraOptions
from mixspec.errors import InputError
from mixspec.io.origin import Origin, Positions
from mixspec.io.reading.parquet import ParquetPart
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.files import write_batches, write_table
from mixspec.io.store.output import output_file
from mixspec.io.store.result import show
from mixspec.io.store.spool import Spool
from mixspec.io.table import Table, conformed, make_table
from mixspec.runtime.cluster import cluster, on_cluster, spread
from mixspec.runtime.threads import WORKERS, serial_blas
from mixspec.vocabulary import FINGERPRINT_COLUMN

_BESIDE = ("drift", "unmatched")


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    _rows: Spool
    _beside: dict[str, pd.DataFrame]
    _fingerprint: str
    _inputs: tuple[Path, ...]

    @property
    def table(self) -> pd.DataFrame:
        """The input's other columns, prediction, scores, distance and outlier flag."""
        return pa.concat_tables(self._rows).to_pandas()

    @property
    def unmatched(self) -> pd.DataFrame:
        return self._beside["unmatched"].copy(deep=False)

    @property
    def drift(self) -> pd.DataFrame:
        """By instrument and month; empty if no instrument was named."""
        return self._beside["drift"].copy(deep=False)

    def save(self, file: PathLike) -> None:
        """As Parquet or, for any other ending, CSV. Drift and unmatched rows go beside it."""
        path = Path(file)
        _check_destination(path, self._inputs)
        with ExitStack() as stack:
            write_batches(self._rows, self._rows.schema, stack.enter_context(output_file(path)))
            for name, table in self._beside.items():
                if len(table):
                    marked = table.assign(**{FINGERPRINT_COLUMN: self._fingerprint})
                    write_table(marked, stack.enter_context(output_file(_beside(path, name))))
        for name, table in self._beside.items():
            if not len(table):
                _beside(path, name).unlink(missing_ok=True)

    def __repr__(self) -> str:
        schema = self._rows.schema
        names = [f.name for f in schema if f.name.endswith("_predicted") and f.type == pa.float64()]
        names = [*dict.fromkeys(names), "distance", "outlier"]
        steps = pc.count, pc.mean, pc.variance, pc.min, pc.max
        parts = [[[step(part[n]).as_py() for n in names] for step in steps] for part in self._rows]
        count, mean, variance, low, high = np.array(parts, float).transpose(1, 0, 2)
        total = np.where(count.any(axis=0), count.sum(axis=0), np.nan)
        overall = np.nansum(count * mean, axis=0) / total
        squares = np.nansum(count * ((mean - overall) ** 2 + variance), axis=0)
        summary = {
            "column": names,
            "mean": overall,
            "std": np.sqrt(squares / np.maximum(total - 1, 1)),
        }
        summary |= {"min": np.fmin.reduce(low), "max": np.fmax.reduce(high)}
        lines = [
            f"{total[-1]:,.0f} spectra, of which {total[-1] * overall[-1]:,.0f} are outliers",
            show(pd.DataFrame(summary)[:-1]),
        ]
        return "\n".join(lines + (["", show(self.drift)] if len(self.drift) else []))


def _beside(path: Path, name: str) -> Path:
    return path.with_name(f"{path.name}.{name}.csv")


def _check_destination(path: Path, inputs: tuple[Path, ...]) -> None:
    if path.is_dir() or path.suffix.lower() == ".xlsx":
        raise InputError(f"--out needs the name of a CSV or Parquet file, not {path}.")
    for file in (path, *(_beside(path, name) for name in _BESIDE)):
        if file.resolve() in inputs:
            raise InputError(f"{file} is an input of this run. Choose another --out file.")
        if file.exists() and file.stat().st_size:
            try:
                ours = FINGERPRINT_COLUMN in Reader().open(file, "output")[0].names
            except InputError:
                ours = False
            if not ours:
                raise InputError(
                    f"{file} exists and is not an earlier prediction. Choose another --out file."
                )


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
        _check_destination(Path(out), ())
    application, rows = Application(settings, reader, spectra, calibration), Spool()
    if scheduler and not _is_separable(settings, reader):
        raise InputError(
            "--scheduler predicts Parquet files one by one, so it takes no other input, joins, "
            "replicates or instruments. Run these locally."
        )
    # The other cores are reading.
    with serial_blas() if WORKERS > 1 else nullcontext(), cluster(scheduler):
        apart = on_cluster() and _is_separable(settings, reader)
        for table in _by_file(application, reader) if apart else _output(application):
            rows.add(table)
    reader.require_options_used()
    drift = application.drift
    beside = {
        "drift": pd.DataFrame() if drift is None else drift,
        "unmatched": application.unmatched,
    }
    result = Prediction(rows, beside, calibration.fingerprint, reader.paths())
    if out is not None:
        result.save(out)
    return result


def _is_separable(settings: SpectraOptions, reader: Reader) -> bool:
    across = settings.records, settings.reference, settings.replicates, settings.instrument_column
    return all(option is None for option in across) and all(
        isinstance(part, ParquetPart) for parts in reader.opened.values() for part in parts
    )


def _by_file(application: Application, reader: Reader) -> Iterator[pa.Table]:
    """Each file is one job, which its worker reads from the same path."""
    settings, files = application.settings, reader.paths()
    first: Table | None = None
    for file, table in zip(
        files,
        spread(_predict_file, (settings, replace(application.calibration)), files),
        strict=True,
    ):
        own = make_table(
            table.column_names, table.columns, Positions.within(Origin(str(file)), np.empty(0, int))
        )
        first = own if first is None else first
        yield pa.table([column.values for column in conformed(own, first)], first.names)


def _predict_file(shared: tuple[SpectraOptions, Calibration], file: Path) -> pa.Table:
    settings, calibration = shared
    return pa.concat_tables(_output(Application(settings, settings.reader(), file, calibration)))


def _output(application: Application) -> Iterator[pa.Table]:
    first: Table | None = None
    for part in application.stream():
        first = first or part.samples
        names = [*part.values.names, FINGERPRINT_COLUMN]
        other = [column for column in conformed(part.samples, first) if column.name not in names]
        for column in other:
            if column.conflict and column.name not in application.source.varying:
                raise InputError(column.conflict)
        arrays = [column.values for column in (*other, *part.values.columns)]
        arrays.append(pa.repeat(application.calibration.fingerprint, len(part.outputs)))
        yield pa.table(arrays, [column.name for column in other] + names)
