"""Transfers to a master instrument, by instrument and period, and applying them to spectra."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration import storage
from mixspec.calibration.instruments.transfer import transfer_matrix
from mixspec.errors import InputError, examples
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, index_of
from mixspec.io.origin import Positions
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.display import Section, ShownTable
from mixspec.io.store.result import Result, TableField
from mixspec.io.table import Column, Table
from mixspec.spectra.axis import Axis, align
from mixspec.spectra.reading import Batch, Spectra

_MASTER = -1  # in place of a row of the transfers
_NO_PERIOD = -2


class Standardisation(Result):
    """Transfers from instruments to their master, as `standardise` returns them.

    Attributes
    ----------
    transfers : pandas.DataFrame
        A row for each instrument and period, with the rms difference from the master before
        standardisation and, cross-validated, after it.
    left_out : pandas.DataFrame
        The spectra that were not used, and why.
    unmatched : pandas.DataFrame
        The rows of a joined file that have no partner.
    """

    transfers = TableField("Each instrument and period, with its difference from the master.")
    left_out = TableField("The spectra that were not used, and why.")
    unmatched = TableField("The rows of a joined file that have no partner.")

    kind = "standardisation"
    usual_files = ("transfers.csv",)

    @staticmethod
    def checksum(master: str, transfers: pd.DataFrame, arrays: dict[str, np.ndarray]) -> str:
        periods = transfers[["instrument", "from", "until"]].fillna("").to_numpy().tolist()
        return storage.checksum([master, periods], arrays)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        loaded = super().load(folder)
        document = loaded._document
        checksum = cls.checksum(document.get("master", ""), loaded.transfers, dict(loaded._arrays))
        if checksum != document.get("checksum"):
            raise InputError(
                f"The standardisation in {folder} was changed after it was saved. Restore it."
            )
        return loaded

    @property
    def axis(self) -> Axis:
        points = self._arrays["points"]
        return Axis(points, np.arange(len(points)), False)

    def transfer_of(self, table: Table, instrument: str, date: str | None) -> np.ndarray:
        """Each sample's row of `transfers`, or -1 for the master."""
        column = table[instrument]
        names = [self._document["master"], *self.transfers["instrument"]]
        labels = classes(column)
        place_of_label = index_of(labels.levels, pa.array(names, labels.levels.type))
        place = np.append(place_of_label, -1)[labels.codes]  # the first in `names`
        if (place < 0).any():
            problem = (
                f"is not one of the standardised instruments, {examples(dict.fromkeys(names))}. "
                "Correct it, or add its transfer samples."
            )
            raise column.error(place.argmin(), problem)
        if not self._document["date_column"]:
            return np.asarray(place - 1)
        return self._transfer_by_date(table[date or self._document["date_column"]], place, names)

    def _transfer_by_date(self, date: Column, place: np.ndarray, names: list[str]) -> np.ndarray:
        days = dates(date)
        transfer = np.where(place == 0, _MASTER, _NO_PERIOD)
        periods = self.transfers[["instrument", "from", "until"]].to_numpy()
        for k, (name, start, end) in enumerate(periods):
            in_period = days >= np.datetime64(start)
            if not pd.isna(end):
                in_period &= days <= np.datetime64(end, "D")
            transfer[in_period & (place == names.index(name))] = k
        if (transfer == _NO_PERIOD).any():
            row = int(transfer.argmin())
            problem = (
                f"lies in no period for which instrument {names[place[row]]} is standardised. Add "
                "transfer samples of that time, or remove the sample."
            )
            raise date.error(row, problem)
        return transfer

    def apply(
        self,
        source: Spectra,
        points: np.ndarray,
        transmittance: bool,
        only: Positions,
        transfer: np.ndarray,
    ) -> Iterator[Batch]:
        """The batches of `source`, as the master would have measured them."""
        rows = align(points, self.axis, "The standardisation")
        bands = self._arrays["bands"]
        offsets = self._arrays["offsets"]
        stretches = self._arrays["stretches"]
        # Only the points in the windows of the wanted ones are read.
        windows = transfer_matrix(np.ones_like(bands[0]), stretches)
        needed = np.unique(windows[rows].indices)
        wanted = np.searchsorted(needed, rows)
        matrices = {
            k: transfer_matrix(bands[k], stretches)[rows][:, needed]
            for k in np.unique(transfer[transfer != _MASTER])
        }

        done = 0
        for batch in source.batches(self.axis.points[needed], transmittance, only):
            in_batch = transfer[done : done + len(batch.spectra)]
            done += len(batch.spectra)
            values = batch.spectra.T[wanted]
            for k in np.unique(in_batch[in_batch != _MASTER]):
                samples = in_batch == k
                transferred = matrices[k] @ batch.spectra.T[:, samples]
                values[:, samples] = transferred + offsets[k, rows, None]
            yield Batch(batch.samples, values.T)

    def _sections(self) -> Iterator[Section]:
        master = self._document["master"]
        yield f"Standardisation to instrument {master}, on {len(self.axis.points):,} points"
        yield ShownTable(
            self.transfers.dropna(axis=1, how="all"),
            footnote="The rms difference from the master is in absorbance; afterwards, it is "
            "cross-validated.",
        )


@dataclass(frozen=True, eq=False)
class Standardised:
    """Spectra whose instruments and dates are known from `table`, which has a row for each."""

    source: Spectra
    standardisation: Standardisation
    table: Table
    instrument: str
    date: str | None

    def batches(
        self, points: np.ndarray, transmittance: bool, only: Positions | None = None
    ) -> Iterator[Batch]:
        table = self.table
        if only is not None:
            table = table.take(np.flatnonzero(only.hold(table.positions)))
        transfer = self.standardisation.transfer_of(table, self.instrument, self.date)
        return self.standardisation.apply(
            self.source, points, transmittance, table.positions, transfer
        )
