"""Averaging the replicate spectra of each sample."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.io.cells.labels import index_of, is_present, row_keys
from mixspec.io.origin import Positions
from mixspec.io.table import Column, Table, flags
from mixspec.spectra.reading import Batch, Spectra


class Averaged:
    """A sample stands where its first replicate does. Its absorbances are averaged."""

    def __init__(self, source: Spectra, key: list[str]) -> None:
        self._source = source
        self.axis = source.axis
        self.name = source.name
        rows = source.samples()
        self._rows = rows
        for name in key:
            present = is_present(rows[name].text())
            if not present.all():
                raise rows[name].error(present.argmin(), "does not say whose replicate this is.")
        keys = row_keys(rows, key)
        first, self._sample = np.unique(index_of(keys, keys), return_inverse=True)
        table = rows.take(first)
        merged = map(self._merged, rows.columns, table.columns, strict=True)
        self._samples = Table(tuple(merged), table.positions)
        self.varying = {column.name for column in self._samples.columns if column.conflict}

    def _merged(self, every: Column, first: Column) -> Column:
        """Any replicate may hold the value. A column in which they differ cannot be used."""
        text = every.text()
        present = np.flatnonzero(is_present(text))[::-1]
        holder = np.full(len(first.values), -1)
        holder[self._sample[present]] = present
        place = pa.array(holder, mask=holder < 0)
        sample_text = text.take(place)
        differs = flags(pc.not_equal(text, sample_text.take(self._sample)))
        conflict = ""
        if differs.any():
            problem = "differs between replicates of one sample. Make them agree."
            conflict = str(every.error(differs.argmax(), problem))
        return replace(first, values=every.values.take(place), conflict=conflict)

    def samples(self) -> Table:
        return self._samples

    def batches(
        self, points: np.ndarray, transmittance: bool, only: Positions | None = None
    ) -> Iterator[Batch]:
        """Only samples that still wait for a replicate, or behind one that does, are held."""
        if only is None:
            wanted = np.ones(len(self._samples), bool)
        else:
            wanted = only.hold(self._samples.positions)
        chosen = np.flatnonzero(wanted)
        rows = np.flatnonzero(wanted[self._sample])
        sample_of_row = np.searchsorted(chosen, self._sample[rows])
        waiting = np.bincount(sample_of_row)  # each sample's replicates that are still to come
        # Row i sums the spectra of sample `samples_done + i`, and its last column counts them.
        sums = np.zeros((0, len(points) + 1))
        rows_read = 0
        samples_done = 0
        for batch in self._source.batches(points, transmittance, self._rows.positions.take(rows)):
            samples = sample_of_row[rows_read : rows_read + len(batch.spectra)]
            rows_read += len(batch.spectra)
            sums = _with_spectra_added(sums, samples - samples_done, batch.spectra)
            np.subtract.at(waiting, samples, 1)
            is_waiting = waiting[samples_done : samples_done + len(sums)] > 0
            ready = int(np.append(is_waiting, True).argmax())
            if not ready:
                continue
            counts = sums[:ready, -1:]
            means = sums[:ready, :-1] / np.where(counts, counts, np.nan)
            yield Batch(self._samples.take(chosen[samples_done : samples_done + ready]), means)
            sums = sums[ready:]
            samples_done += ready


def _with_spectra_added(sums: np.ndarray, rows: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """The sums, lengthened if need be, with each measured spectrum added to its row and counted."""
    new_rows = max(0, rows.max() + 1 - len(sums))
    sums = np.pad(sums, ((0, new_rows), (0, 0)))
    is_measured = ~np.isnan(spectra[:, 0])
    counted = np.pad(spectra[is_measured], ((0, 0), (0, 1)), constant_values=1)
    np.add.at(sums, rows[is_measured], counted)
    return sums
