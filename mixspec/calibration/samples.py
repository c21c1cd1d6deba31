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
from mixspec.naming import option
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
    """How spectra are read, standardised, and joined to the other files."""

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
        folder = self.standardisation
        if folder not in (None, "none") and not isinstance(folder, Standardisation):
            object.__setattr__(self, "standardisation", Standardisation.load(str(folder)))

    @property
    def transfers(self) -> Standardisation | None:
        return self.standardisation if isinstance(self.standardisation, Standardisation) else None

    @property
    def instrument_column(self) -> str | None:
        if self.instrument:
            return self.instrument
        return str(self.transfers.info["instrument_column"]) if self.transfers else None

    def date_column(self, table: Table) -> str | None:
        if self.date:
            return self.date
        if self.transfers and self.transfers.info["date_column"]:
            return str(self.transfers.info["date_column"])
        return "date" if "date" in table else None

    def open_spectra(
        self, reader: Reader, spectra: Source, role: str = "spectra", prefix: str | None = None
    ) -> Spectra:
        """`prefix` is that of a calibration's spectral columns."""
        parts = reader.open(spectra, role)
        if self.transmittance is None:
            require_known_units(parts)
        source = SpectraSource(parts, self.axis, self.interpolate, self.spectral_columns, prefix)
        if self.replicates:
            return Averaged(source, listed(self.replicates, split=True))
        return source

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
        only = table.positions.take(rows)
        batches = self.batches(source, table, points, bool(self.transmittance), only)
        absorbance = np.concatenate([np.ascontiguousarray(batch.spectra) for batch in batches])
        if source.axis.is_full_foss and self.transmittance is None:
            _refuse_undeclared_transmittance(absorbance, source.name)
        return absorbance

    def join(
        self,
        reader: Reader,
        table: Table,
        needed: Sequence[str] | None = None,
        reference_optional: bool = False,
    ) -> Samples:
        """Join the records and the reference values to the spectra's own columns.

        With `needed`, as for a test set, that goes on only while one of these columns is lacking.
        With `reference_optional`, the reference values may all belong to another set.
        """
        on = listed(self.on, split=True)
        has_record = np.ones(len(table), bool)
        unmatched = []
        for role, source in ("records", self.records), ("reference", self.reference):
            has_all_needed = needed is not None and all(name in table for name in needed)
            if source is None or has_all_needed:
                continue
            right = reader.read(source, role)
            if role == "reference" and reference_optional and not _share_keys(table, right, on):
                continue
            joined = left_join(table, right, on)
            table = joined.table
            unmatched.append(joined.unmatched_right)
            if role == "records":  # Most spectra have no laboratory value, and that is no fault.
                has_record = joined.matched
                unmatched.append(joined.unmatched_left)

        unmatched = [rows for rows in unmatched if len(rows)]
        if not unmatched:
            return Samples(table, has_record, pd.DataFrame(columns=UNMATCHED_COLUMNS))
        if needed is None:
            for rows in unmatched:
                _warn_of_unmatched(rows)
        return Samples(table, has_record, pd.concat(unmatched, ignore_index=True))


def _refuse_undeclared_transmittance(spectra: np.ndarray, file: str) -> None:
    """Milk absorbs little at most points: its median is near 0, or near 1 as transmittance."""
    known = spectra[~np.isnan(spectra[:, 0])]
    if len(known) and known.min() >= 0 and np.median(known) > 0.4:
        raise InputError(
            f"{file} is a Foss export that looks like transmittance (its median is "
            f"{np.median(known):.2f}). Convert it with {option('transmittance', True)}, or declare "
            f"it as absorbance with {option('transmittance', False)}."
        )


def _warn_of_unmatched(rows: pd.DataFrame) -> None:
    file = rows["file"].iloc[0]
    absent_from = rows["absent_from"].iloc[0]
    keys = examples(rows["key"], 3)
    log.warning("%s row(s) of %s are not in %s: %s.", f"{len(rows):,}", file, absent_from, keys)


def _share_keys(left: Table, right: Table, on: list[str]) -> bool:
    names = on or shared_columns(left, right)
    if not names or not all(name in left for name in names):
        return False
    partners = index_of(row_keys(right, names).drop_null(), row_keys(left, names))
    return bool((partners >= 0).any())
