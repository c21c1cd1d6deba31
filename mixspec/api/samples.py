"""Spectra with their records and laboratory values, from separate files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.api.options import ReadOptions, listed
from mixspec.calibration.calibration import Calibration
from mixspec.calibration.prediction import Predicted, predict_spectra
from mixspec.errors import InputError, examples
from mixspec.io.join import UNMATCHED_COLUMNS, left_join
from mixspec.io.read import PathLike, Reader, Source
from mixspec.io.table import Table
from mixspec.model.missing import MissingCodes
from mixspec.spectra.axis import AxisKind
from mixspec.spectra.reading import SpectraSource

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

    def open_spectra(self, reader: Reader, spectra: Source, role: str = "spectra") -> SpectraSource:
        return SpectraSource(reader.open(spectra, role), self.axis)

    def join(self, reader: Reader, table: Table, needed: Sequence[str] | None = None) -> Samples:
        """With `needed`, as for a test set: only while the table lacks one of these columns."""
        has_record, unmatched = np.ones(len(table), bool), [pd.DataFrame(columns=UNMATCHED_COLUMNS)]
        for role, source in ("records", self.records), ("reference", self.reference):
            if source is None or (needed is not None and all(name in table for name in needed)):
                continue
            joined = left_join(table, reader.read(source, role), listed(self.on, split=True))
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

    def trait_values(self, table: Table, trait: str) -> np.ndarray:
        return MissingCodes(listed(self.missing, split=True)).numbers(table[trait], is_trait=True)

    def predict(
        self, reader: Reader, spectra: Source, calibration: Calibration, role: str = "spectra"
    ) -> Predicted:
        return predict_spectra(
            calibration, self.open_spectra(reader, spectra, role), self.transmittance
        )

    def held_out_values(
        self, calibration: Calibration, predicted: Predicted, table: Table
    ) -> np.ndarray:
        """The reference values of a test or validation set, which must not have been trained on."""
        values = self.trait_values(table, calibration.trait)
        if (shared := calibration.was_trained_on(predicted.signatures, values)).any():
            raise InputError(
                f"{table.positions.describe(int(shared.argmax()))}: the calibration was trained on "
                f"this sample, and on {shared.sum() - 1:,} more of this set, which would overstate "
                "its accuracy. Remove them from one of the two sets."
            )
        if np.count_nonzero(~np.isnan(values + predicted.signatures[:, 0])) < 3:
            raise InputError(
                f"{table.positions.name} has under 3 spectra with a value of {calibration.trait}."
            )
        return values


def open_calibration(calibration: Calibration | PathLike) -> Calibration:
    return calibration if isinstance(calibration, Calibration) else Calibration.load(calibration)
