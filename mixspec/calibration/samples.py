"""Spectra with their records and laboratory values, from separate files."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixspec.calibration.instruments.standardisation import Standardisation, Standardised
from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import index_of, row_keys
from mixspec.io.join import UNMATCHED_COLUMNS, left_join, shared_columns
from mixspec.io.options import ReadOptions
from mixspec.io.origin import Positions
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.table import Table
from mixspec.spectra.axis import Axis, AxisKind
from mixspec.spectra.reading import Batch, Spectra, SpectraSource, require_known_units
from mixspec.spectra.replicates import Averaged
from mixspec.vocabulary import listed

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Samples:
    table: Table  # a row for every spectrum
    has_record: np.ndarray
    unmatched: pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class SpectraOptions(ReadOptions):
    records: Source | None = None
    reference: Source | None = None
    on: str | Sequence[str] | None = None
    transmittance: bool | None = None
    axis: AxisKind = "auto"
    spectral_columns: str | None = None
    interpolate: bool = False
    replicates: str | Sequence[str] | None = None
    standardisation: Standardisation | PathLike | None = None
    instrument: str | None = None
    date: str | None = None

    def __post_init__(self) -> None:
        given = self.standardisation
        if given not in (None, "none") and not isinstance(given, Standardisation):
            object.__setattr__(self, "standardisation", Standardisation.load(str(given)))

    @property
    def transfers(self) -> Standardisation | None:
        return self.standardisation if isinstance(self.standardisation, Standardisation) else None

    @property
    def instrument_column(self) -> str | None:
        return self.instrument or (
            self.transfers.info["instrument_column"] if self.transfers else None
        )

    def date_column(self, table: Table) -> str | None:
        standardised_by = self.transfers.info["date_column"] if self.transfers else None
        return self.date or standardised_by or ("date" if "date" in table else None)

    def open_spectra(
        self, reader: Reader, spectra: Source, role: str = "spectra", prefix: str | None = None
    ) -> Spectra:
        """`prefix` is that of a calibration's spectral columns."""
        parts = reader.open(spectra, role)
        if self.transmittance is None:
            require_known_units(parts)
        source = SpectraSource(parts, self.axis, self.interpolate, self.spectral_columns, prefix)
        return Averaged(source, listed(self.replicates, split=True)) if self.replicates else source

    def axis_of(self, source: Spectra) -> Axis:
        """The master instrument's, where spectra are standardised."""
        if self.transfers is None:
            return source.axis
        master = self.transfers.axis
        return replace(source.axis, points=master.points, columns=master.columns)

    def batches(
        self,
        source: Spectra,
        table: Table,
        points: np.ndarray,
        transmittance: bool,
        only: Positions,
    ) -> Iterator[Batch]:
        """Standardised, if asked. `table` has a row for each sample."""
        if self.transfers and self.instrument_column:
            standardised = Standardised(
                source, self.transfers, table, self.instrument_column, self.date
            )
            return standardised.batches(points, transmittance, only)
        return source.batches(points, transmittance, only)

    def absorbance(
        self, source: Spectra, table: Table, points: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Of these rows, to learn from."""
        batches = self.batches(
            source, table, points, bool(self.transmittance), table.positions.take(rows)
        )
        absorbance = np.concatenate([np.ascontiguousarray(batch.spectra) for batch in batches])
        # Milk absorbs little at most points: its median is near 0, or 1 as transmittance.
        if source.axis.is_full_foss and self.transmittance is None:
            known = absorbance[~np.isnan(absorbance[:, 0])]
            if len(known) and known.min() >= 0 and np.median(known) > 0.4:
                raise InputError(
                    f"{source.name} is a Foss export that looks like transmittance (its median is "
                    f"{np.median(known):.2f}). Convert it with --transmittance, or declare it "
                    "--absorbance."
                )
        return absorbance

    def join(
        self,
        reader: Reader,
        table: Table,
        needed: Sequence[str] | None = None,
        reference_optional: bool = False,
    ) -> Samples:
        """With `needed`, as for a test set: only while the table lacks one of these columns.

        With `reference_optional`, the reference values may all belong to another set.
        """
        on = listed(self.on, split=True)
        has_record, unmatched = np.ones(len(table), bool), [pd.DataFrame(columns=UNMATCHED_COLUMNS)]
        for role, source in ("records", self.records), ("reference", self.reference):
            if source is None or (needed is not None and all(name in table for name in needed)):
                continue
            right = reader.read(source, role)
            if role == "reference" and reference_optional and not _share_keys(table, right, on):
                continue
            joined = left_join(table, right, on)
            table = joined.table
            unmatched.append(joined.unmatched_right)
            if role == "records":  # most spectra have no laboratory value, and that is no fault
                has_record = joined.matched
                unmatched.append(joined.unmatched_left)
        for rows in unmatched if needed is None else ():
            if len(rows):
                file, other, keys = (
                    rows["file"].iloc[0],
                    rows["absent_from"].iloc[0],
                    examples(rows["key"], 3),
                )
                log.warning(
                    "%s row(s) of %s are not in %s: %s.", f"{len(rows):,}", file, other, keys
                )
        listing = pd.concat(
            [rows for rows in unmatched if len(rows)] or unmatched[:1], ignore_index=True
        )
        return Samples(table, has_record, listing)


def _share_keys(left: Table, right: Table, on: list[str]) -> bool:
    names = on or shared_columns(left, right)
    if not names or not all(name in left for name in names):
        return False
    return bool((index_of(row_keys(right, names).drop_null(), row_keys(left, names)) >= 0).any())
