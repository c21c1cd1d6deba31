"""`predict`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mixspec.api.samples import SpectraOptions, open_calibration
from mixspec.calibration.calibration import FINGERPRINT_COLUMN, Calibration
from mixspec.errors import InputError
from mixspec.io.files import write_table
from mixspec.io.output import output_file
from mixspec.io.read import PathLike, Reader, Source
from mixspec.io.result import show


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    _table: pa.Table
    _unmatched: pd.DataFrame
    _column: str
    _inputs: tuple[Path, ...]

    @property
    def table(self) -> pd.DataFrame:
        """The input's other columns, prediction, scores, distance and outlier flag."""
        return self._table.to_pandas()

    @property
    def unmatched(self) -> pd.DataFrame:
        return self._unmatched.copy(deep=False)

    def save(self, file: PathLike) -> None:
        """As Parquet or, for any other ending, CSV."""
        _check_destination(Path(file), self._inputs)
        with output_file(Path(file)) as staged:
            write_table(self._table, staged)

    def __repr__(self) -> str:
        values = self._table.select([self._column, "distance", "outlier"]).to_pandas()
        summary = (
            values.iloc[:, :2].agg(["mean", "std", "min", "max"]).T.reset_index(names="column")
        )
        outliers = values["outlier"].sum()
        return f"{len(values):,} spectra, of which {outliers:,} are outliers\n{show(summary)}"


def _check_destination(path: Path, inputs: tuple[Path, ...]) -> None:
    if path.is_dir() or path.suffix.lower() == ".xlsx":
        raise InputError(f"--out needs the name of a CSV or Parquet file, not {path}.")
    if path.resolve() in inputs:
        raise InputError(f"{path} is an input of this run. Choose another --out file.")
    if path.exists() and path.stat().st_size:
        try:
            ours = FINGERPRINT_COLUMN in Reader().open(path, "output")[0].names
        except InputError:
            ours = False
        if not ours:
            raise InputError(
                f"{path} exists and is not an earlier prediction. Choose another --out file."
            )


def predict(
    spectra: Source,
    calibration: Calibration | PathLike,
    *,
    out: PathLike | None = None,
    **options: Any,
) -> Prediction:
    """Predict the trait and the factor scores of each spectrum.

    The options are records, reference, on, transmittance, axis, decimal and dates. Spectra are
    read as the calibration's were, unless `transmittance` says otherwise.
    """
    settings, calibration = SpectraOptions(**options), open_calibration(calibration)
    reader = settings.reader()
    if out is not None:
        _check_destination(Path(out), ())
    predicted = settings.predict(reader, spectra, calibration)
    samples = settings.join(reader, predicted.samples)
    names = [*predicted.values, FINGERPRINT_COLUMN]
    other = [column for column in samples.table.columns if column.name not in names]
    arrays = [samples.table[c.name].values if c.conflict else c.values for c in other]
    arrays += [samples.table[name].values for name in predicted.values]
    arrays.append(pa.repeat(calibration.fingerprint, len(samples.table)))
    table = pa.table(arrays, [column.name for column in other] + names)
    result = Prediction(table, samples.unmatched, names[0], reader.paths())
    if out is not None:
        result.save(out)
    return result
