"""The result of `predict`. It is one table, which may be larger than memory."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError
from mixspec.io.reading.reader import PathLike, Reader
from mixspec.io.store.display import Displayed, Section, ShownTable
from mixspec.io.store.files import write_batches, write_table
from mixspec.io.store.output import output_file
from mixspec.io.store.spool import Spool
from mixspec.naming import option
from mixspec.vocabulary import FINGERPRINT_COLUMN

_BESIDE = ("drift", "unmatched")


@dataclass(frozen=True, eq=False)
class FrameRows:
    """The rows of a DataFrame of spectra that were predicted, without the spectra themselves."""

    columns: pd.DataFrame

    @classmethod
    def of(cls, frame: pd.DataFrame, rows: np.ndarray, carried: list[str]) -> FrameRows:
        """`carried` are the columns that the prediction repeats, by their names there."""
        names = pd.Index([str(column).strip() for column in frame.columns])
        wanted = names.isin(carried) & ~names.duplicated(keep=False)
        return cls(frame.loc[:, wanted].take(rows).set_axis(names[wanted], axis=1))

    def restore(self, table: pd.DataFrame) -> pd.DataFrame:
        """The prediction's table, with the frame's index and its columns in their own types."""
        index = self.columns.index
        # Reading made columns of the named levels, which would now be there twice.
        levels = [name for name in index.names if name in table and name not in self.columns]
        table = table.drop(columns=levels).set_axis(index)
        for name, column in self.columns.items():
            # A column whose gaps a join or a replicate has filled stays as it now is.
            if table[name].count() <= column.count():
                table[name] = column
        return table


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Displayed):
    """What a calibration predicts for each spectrum.

    Attributes
    ----------
    table : DataFrame
        The input's other columns, and then the prediction, scores, distance and outlier flag. If
        the spectra were a DataFrame, it has that frame's index and column types.
    unmatched : DataFrame
        The rows of joined tables that found no partner.
    drift : DataFrame
        Means by instrument and month. It is empty if no instrument was named.
    """

    _rows: Spool
    _beside: dict[str, pd.DataFrame]
    _predicted_columns: list[str]
    _fingerprint: str
    _inputs: tuple[Path, ...]
    _frame_rows: FrameRows | None = None

    @property
    def table(self) -> pd.DataFrame:
        """The input's other columns, prediction, scores, distance and outlier flag."""
        table = _as_frame(pa.concat_tables(self._rows))
        return self._frame_rows.restore(table) if self._frame_rows else table

    @property
    def unmatched(self) -> pd.DataFrame:
        """The rows of joined tables that found no partner."""
        return self._beside["unmatched"].copy(deep=False)

    @property
    def drift(self) -> pd.DataFrame:
        """By instrument and month; empty if no instrument was named."""
        return self._beside["drift"].copy(deep=False)

    def save(self, file: PathLike) -> None:
        """As Parquet or, for any other ending, CSV. Drift and unmatched rows go beside it."""
        path = Path(file)
        check_destination(path, self._inputs)
        with ExitStack() as stack:
            staged = stack.enter_context(output_file(path))
            write_batches(self._rows, self._rows.schema, staged)
            for name, table in self._beside.items():
                if len(table):
                    staged = stack.enter_context(output_file(_beside(path, name)))
                    write_table(table.assign(**{FINGERPRINT_COLUMN: self._fingerprint}), staged)
        for name, table in self._beside.items():
            if not len(table):
                _beside(path, name).unlink(missing_ok=True)

    def _sections(self) -> Iterator[Section]:
        summary = _summary(self._rows, [*self._predicted_columns, "distance", "outlier"])
        flags = summary.iloc[-1]
        outliers = flags["count"] * flags["mean"]
        yield f"{flags['count']:,.0f} spectra, of which {outliers:,.0f} are outliers"
        yield ShownTable(summary[:-1].drop(columns="count"))
        if len(self.drift):
            yield ShownTable(self.drift)


def _as_frame(table: pa.Table) -> pd.DataFrame:
    """Integers with gaps stay integers. As floats, ids of 17 digits would merge."""
    frame = table.to_pandas()
    for place, values in enumerate(table.columns):
        if pa.types.is_integer(values.type) and values.null_count:
            nullable = pd.UInt64Dtype() if values.type == pa.uint64() else pd.Int64Dtype()
            frame.isetitem(place, nullable.__from_arrow__(values))
    return frame


def _summary(rows: Spool, names: list[str]) -> pd.DataFrame:
    """Of these columns, pooled from the statistics of each batch."""
    by_batch = [list(map(_statistics, batch.select(names).columns)) for batch in rows]
    # Each is batches × columns.
    counts, means, variances, lowest, highest = np.array(by_batch, float).transpose(2, 0, 1)
    count = np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
    mean = np.nansum(counts * means, axis=0) / count
    squares = np.nansum(counts * ((means - mean) ** 2 + variances), axis=0)
    columns = {
        "column": names,
        "count": count,
        "mean": mean,
        "std": np.sqrt(squares / np.maximum(count - 1, 1)),
        "min": np.fmin.reduce(lowest),
        "max": np.fmax.reduce(highest),
    }
    return pd.DataFrame(columns)


def _statistics(values: pa.ChunkedArray) -> list[float | None]:
    functions = pc.count, pc.mean, pc.variance, pc.min, pc.max
    return [function(values).as_py() for function in functions]


def _beside(path: Path, name: str) -> Path:
    return path.with_name(f"{path.name}.{name}.csv")


def check_destination(path: Path, inputs: tuple[Path, ...]) -> None:
    """Stop unless a prediction, and the files beside it, can go there without loss."""
    if path.is_dir() or path.suffix.lower() == ".xlsx":
        raise InputError(f"{option('out')} needs the name of a CSV or Parquet file, not {path}.")
    remedy = f"Choose another {option('out')} file."
    files = [path] + [_beside(path, name) for name in _BESIDE]
    for file in files:
        if file.resolve() in inputs:
            raise InputError(f"{file} is an input of this run. {remedy}")
        if file.exists() and file.stat().st_size and not _is_prediction(file):
            raise InputError(f"{file} exists and is not an earlier prediction. {remedy}")


def _is_prediction(file: Path) -> bool:
    try:
        return FINGERPRINT_COLUMN in Reader().open(file, "output")[0].names
    except InputError:
        return False
