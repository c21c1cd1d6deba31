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
        months = (
            dates(table[date]).astype("datetime64[M]")
            if date
            else np.full(len(table), "NaT", "datetime64[M]")
        )
        self._cell, cells = pd.MultiIndex.from_arrays([names, months.view(np.int64)]).factorize(
            sort=True
        )
        months = np.array(cells.get_level_values(1), np.int64).view("datetime64[M]")
        labels = np.where(np.isnat(months), "", months.astype(str))
        self._cells = pd.DataFrame({"instrument": cells.get_level_values(0), "month": labels})
        self._sums: np.ndarray | None = None

    def add(self, rows: slice, whitened: np.ndarray, summed: pd.DataFrame) -> None:
        """`whitened` holds scores in the training set's standard deviations."""
        values = np.column_stack([np.ones(len(summed)), summed, whitened])
        known = ~np.isnan(values.sum(axis=1))
        sums = np.array(
            [np.bincount(self._cell[rows][known], v, len(self._cells)) for v in values[known].T]
        )
        self._sums, self._names = sums if self._sums is None else self._sums + sums, list(summed)

    def table(self) -> pd.DataFrame:
        """`drift` is the rms of the mean scores: the distance from the calibration's centre.
        `drift_from_others` is the same from the other instruments' mean in that month."""
        assert self._sums is not None
        count, first = self._sums[0], 1 + len(self._names)
        month = pd.factorize(self._cells["month"])[0]
        others = np.array([np.bincount(month, row)[month] for row in self._sums]) - self._sums
        means, their_means = (
            sums / np.where(sums[0] > 0, sums[0], np.nan) for sums in (self._sums, others)
        )
        columns = {"samples": count.astype(int)} | dict(
            zip(self._names, means[1:first], strict=True)
        )
        columns["drift"] = np.sqrt((means[first:] ** 2).mean(axis=0))
        columns["drift_from_others"] = np.sqrt(((means - their_means)[first:] ** 2).mean(axis=0))
        return self._cells.assign(**columns)
