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
        self._source, self.axis, self.name = source, source.axis, source.name
        self._rows = rows = source.samples()
        for name in key:
            if not (present := is_present(rows[name].text())).all():
                raise rows[name].error(present.argmin(), "does not say whose replicate this is.")
        keys = row_keys(rows, key)
        first, self._sample = np.unique(index_of(keys, keys), return_inverse=True)
        table = rows.take(first)
        pairs = zip(rows.columns, table.columns, strict=True)
        self._samples = Table(tuple(self._merged(*pair) for pair in pairs), table.positions)
        self.varying = {column.name for column in self._samples.columns if column.conflict}

    def _merged(self, every: Column, first: Column) -> Column:
        """Any replicate may hold the value. A column in which they differ cannot be used."""
        text = every.text()
        present = np.flatnonzero(is_present(text))[::-1]
        holder = np.full(len(first.values), -1)
        holder[self._sample[present]] = present
        place = pa.array(holder, mask=holder < 0)
        differs = flags(pc.not_equal(text, text.take(place).take(self._sample)))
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
        wanted = (
            np.ones(len(self._samples), bool)
            if only is None
            else only.hold(self._samples.positions)
        )
        chosen, rows = np.flatnonzero(wanted), np.flatnonzero(wanted[self._sample])
        place = np.searchsorted(chosen, self._sample[rows])
        waiting = np.bincount(place)
        sums, read, done = np.zeros((0, len(points) + 1)), 0, 0  # the last column counts
        for batch in self._source.batches(points, transmittance, self._rows.positions.take(rows)):
            here, read = place[read : read + len(batch.spectra)], read + len(batch.spectra)
            sums = np.pad(sums, ((0, max(0, here.max() + 1 - done - len(sums))), (0, 0)))
            known = ~np.isnan(batch.spectra[:, 0])
            np.add.at(
                sums,
                here[known] - done,
                np.pad(batch.spectra[known], ((0, 0), (0, 1)), constant_values=1),
            )
            np.subtract.at(waiting, here, 1)
            if ready := int(np.append(waiting[done : done + len(sums)] > 0, True).argmax()):
                means = sums[:ready, :-1] / np.where(sums[:ready, -1:], sums[:ready, -1:], np.nan)
                yield Batch(self._samples.take(chosen[done : done + ready]), means)
                sums, done = sums[ready:], done + ready
