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
from mixspec.io.store.result import Result, show
from mixspec.io.table import Table
from mixspec.spectra.axis import Axis, align
from mixspec.spectra.reading import Batch, Spectra


class Standardisation(Result):
    """Tables: transfers, with a row for each instrument and period, left_out and unmatched."""

    kind = "standardisation"
    usual_files = ("transfers.csv",)

    @staticmethod
    def checksum(master: str, transfers: pd.DataFrame, arrays: dict[str, np.ndarray]) -> str:
        periods = transfers[["instrument", "from", "until"]].fillna("").to_numpy().tolist()
        return storage.checksum([master, periods], arrays)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        loaded = super().load(folder)
        info = loaded._document
        if cls.checksum(info.get("master", ""), loaded.transfers, dict(loaded._arrays)) != info.get(
            "checksum"
        ):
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
        column, transfers = table[instrument], self.transfers
        names = [self._document["master"], *transfers["instrument"]]
        labels = classes(column)
        first = np.append(index_of(labels.levels, pa.array(names, labels.levels.type)), -1)[
            labels.codes
        ]
        if (first < 0).any():
            problem = (
                f"is not one of the standardised instruments, {examples(dict.fromkeys(names))}. "
                "Correct it, or add its transfer samples."
            )
            raise column.error(first.argmin(), problem)
        if not self._document["date_column"]:
            return np.asarray(first - 1)
        dated = table[date or self._document["date_column"]]
        days, found = dates(dated), np.where(first == 0, -1, -2)
        for k, (name, start, end) in enumerate(
            transfers[["instrument", "from", "until"]].to_numpy()
        ):
            late = days > np.datetime64("NaT" if pd.isna(end) else end, "D")
            found[(first == names.index(name)) & (days >= np.datetime64(start)) & ~late] = k
        if (found == -2).any():
            row = int(found.argmin())
            problem = (
                f"lies in no period for which instrument {names[first[row]]} is standardised. Add "
                "transfer samples of that time, or remove the sample."
            )
            raise dated.error(row, problem)
        return found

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
        bands, offsets, stretches = (
            self._arrays[name] for name in ("bands", "offsets", "stretches")
        )
        needed = np.unique(transfer_matrix(np.ones_like(bands[0]), stretches)[rows].indices)
        matrices = {
            k: transfer_matrix(bands[k], stretches)[rows][:, needed]
            for k in np.unique(transfer[transfer >= 0])
        }
        own, done = np.searchsorted(needed, rows), 0
        for batch in source.batches(self.axis.points[needed], transmittance, only):
            here, done = transfer[done : done + len(batch.spectra)], done + len(batch.spectra)
            values = batch.spectra.T[own]
            for k in np.unique(here[here >= 0]):
                values[:, here == k] = (
                    matrices[k] @ batch.spectra.T[:, here == k] + offsets[k, rows, None]
                )
            yield Batch(batch.samples, values.T)

    def __repr__(self) -> str:
        return (
            f"Standardisation to instrument {self._document['master']}, on "
            f"{len(self.axis.points):,} points\n"
            f"{show(self.transfers.dropna(axis=1, how='all'))}\n"
            "The rms difference from the master is in absorbance; afterwards, it is "
            "cross-validated."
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
        table = (
            self.table
            if only is None
            else self.table.take(np.flatnonzero(only.hold(self.table.positions)))
        )
        transfer = self.standardisation.transfer_of(table, self.instrument, self.date)
        return self.standardisation.apply(
            self.source, points, transmittance, table.positions, transfer
        )
