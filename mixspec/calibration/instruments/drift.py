"""How each instrument's spectra and predictions move from month to month."""

import numpy as np
import pandas as pd

from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes
from mixspec.io.table import Table


class Drift:
    """Sums by instrument and month, gathered batch by batch."""

    def __init__(self, table: Table, instrument: str, date: str | None) -> None:
        names = classes(table[instrument]).text().fill_null("").to_pandas()
        if date:
            months = dates(table[date]).astype("datetime64[M]")
        else:
            months = np.full(len(table), "NaT", "datetime64[M]")
        pairs = pd.MultiIndex.from_arrays([names, months.view(np.int64)])
        self._cell_of_sample, cells = pairs.factorize(sort=True)
        cell_months = np.array(cells.get_level_values(1), np.int64).view("datetime64[M]")
        labels = np.where(np.isnat(cell_months), "", cell_months.astype(str))
        self._cells = pd.DataFrame({"instrument": cells.get_level_values(0), "month": labels})
        self._names: list[str] = []
        self._sums: np.ndarray | None = None  # by cell: the count, the named columns, the scores

    def add(self, rows: slice, whitened: np.ndarray, summed: pd.DataFrame) -> None:
        """`whitened` holds scores in the training set's standard deviations."""
        values = np.column_stack([np.ones(len(summed)), summed, whitened])
        is_known = ~np.isnan(values.sum(axis=1))
        cell = self._cell_of_sample[rows][is_known]
        cell_count = len(self._cells)
        sums = np.array([np.bincount(cell, column, cell_count) for column in values[is_known].T])
        self._sums = sums if self._sums is None else self._sums + sums
        self._names = list(summed)

    def table(self) -> pd.DataFrame:
        """A row for each instrument and month.

        `drift` is the rms of the mean scores: the distance from the calibration's centre.
        `drift_from_others` is the same from the other instruments' mean in that month.
        """
        assert self._sums is not None
        month = pd.factorize(self._cells["month"])[0]
        month_sums = np.array([np.bincount(month, row)[month] for row in self._sums])
        means = _means(self._sums)
        means_of_others = _means(month_sums - self._sums)
        first_score = 1 + len(self._names)

        columns = {"samples": self._sums[0].astype(int)}
        columns.update(zip(self._names, means[1:first_score], strict=True))
        columns["drift"] = _rms(means[first_score:])
        columns["drift_from_others"] = _rms((means - means_of_others)[first_score:])
        return self._cells.assign(**columns)


def _means(sums: np.ndarray) -> np.ndarray:
    counts = sums[0]
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def _rms(scores: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt((scores**2).mean(axis=0)))
