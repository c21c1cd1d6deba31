"""A calibration applied to a user's files, for `predict`, `evaluate` and test sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixspec.calibration.calibration import Calibration
from mixspec.calibration.covariates import covariate_matrix
from mixspec.calibration.instruments.drift import Drift
from mixspec.calibration.prediction import Predicted, predict_batches
from mixspec.calibration.samples import Samples, SpectraOptions
from mixspec.errors import InputError
from mixspec.io.join import UNMATCHED_COLUMNS
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.table import Table, concatenate
from mixspec.naming import option
from mixspec.vocabulary import FINGERPRINT_COLUMN


def open_calibration(calibration: Calibration | PathLike) -> Calibration:
    return calibration if isinstance(calibration, Calibration) else Calibration.load(calibration)


def require_free_names(samples: Table, predicted: Sequence[str]) -> None:
    """Predicted columns may replace those of an earlier prediction, but none of the user's own."""
    fingerprints = [column for column in samples.columns if column.name == FINGERPRINT_COLUMN]
    if any(column.conflict for column in fingerprints):  # several predictions were joined
        return
    earlier_predictions = {column.positions.name for column in fingerprints}
    for column in samples.columns:
        source = column.positions.name
        if column.name in predicted and source not in earlier_predictions:
            raise InputError(
                f"{source} has a column {column.name!r}, which the prediction's own column of "
                "that name would replace. Rename or remove it."
            )


@dataclass(frozen=True, eq=False)
class Applied:
    """All spectra of a set, with their predictions."""

    samples: Samples  # with the predicted columns
    outputs: np.ndarray
    signatures: np.ndarray
    drift: pd.DataFrame | None


class Application:
    """A calibration, and the spectra that it is to predict.

    The other columns are read first only where the prediction itself depends on them.
    With `needed`, as for a test set, files are joined only while one of these columns is lacking.
    With `reference_optional`, the reference values may all belong to such a set.
    """

    def __init__(
        self,
        settings: SpectraOptions,
        reader: Reader,
        spectra: Source,
        calibration: Calibration,
        role: str = "spectra",
        needed: Sequence[str] | None = None,
        reference_optional: bool = False,
    ) -> None:
        if "grid" in calibration.info.get("options", {}):
            settings = replace(settings, interpolate=True)
        self.settings = settings
        self.calibration = calibration
        self._reader = reader
        self._reference_optional = reference_optional
        prefix = calibration.info["spectral_columns"]
        self.source = settings.open_spectra(reader, spectra, role, prefix)
        standardised_by = calibration.info["instrument_column"]
        if standardised_by and settings.standardisation is None:
            raise InputError(
                f"The calibration was made from spectra standardised by {standardised_by}. Give "
                f"{option('standardisation', 'DIR')}, or {option('standardisation', 'none')} if "
                "these need none."
            )

        input_columns = self._input_columns()
        self._needed = [*needed, *input_columns] if needed else needed
        self._drift: Drift | None = None
        self._joined_first: Samples | None = None
        self.unmatched = pd.DataFrame(columns=UNMATCHED_COLUMNS)
        if input_columns:
            self._joined_first = self._join(self.source.samples())
            self.unmatched = self._joined_first.unmatched

    def _input_columns(self) -> list[str]:
        """What a prediction depends on, beside the spectrum."""
        settings = self.settings
        names = [covariate.column for covariate in self.calibration.predictor.covariates]
        if settings.instrument_column:
            names.append(settings.instrument_column)
        if settings.transfers and settings.transfers.info["date_column"]:
            names.append(settings.date or settings.transfers.info["date_column"])
        return names

    @property
    def drift(self) -> pd.DataFrame | None:
        return self._drift.table() if self._drift else None

    def _predicted(self, recognise: bool) -> Iterator[Predicted]:
        settings = self.settings
        calibration = self.calibration
        points = calibration.predictor.features.steps.points
        transmittance = settings.transmittance
        if transmittance is None:
            transmittance = calibration.info["transmittance"]
        if self._joined_first is None:
            batches = self.source.batches(points, transmittance)
            return predict_batches(calibration, batches, transmittance, recognise=recognise)

        table = self._joined_first.table
        covariates = covariate_matrix(
            calibration.predictor.covariates, table, settings.missing_codes()
        )
        if settings.instrument_column:
            self._drift = Drift(table, settings.instrument_column, settings.date_column(table))
        batches = settings.batches(self.source, table, points, transmittance, table.positions)
        return predict_batches(
            calibration,
            batches,
            transmittance,
            covariates=covariates,
            drift=self._drift,
            recognise=recognise,
        )

    def stream(self) -> Iterator[Predicted]:
        """In batches, with the joined columns. A join needs all keys, and so holds its tables."""
        batches: Iterable[Predicted] = self._predicted(recognise=False)
        if self._joined_first is None:
            if self.settings.records is None and self.settings.reference is None:
                yield from batches
                return
            batches = list(batches)
        table = self._joined(batches).table
        done = 0
        for batch in batches:
            yield replace(batch, samples=table.slice(done, len(batch.outputs)))
            done += len(batch.outputs)

    def _join(self, table: Table) -> Samples:
        return self.settings.join(self._reader, table, self._needed, self._reference_optional)

    def _joined(self, batches: Iterable[Predicted]) -> Samples:
        samples = self._joined_first
        if samples is None:
            samples = self._join(concatenate([batch.samples for batch in batches]))
        self.unmatched = samples.unmatched
        return samples

    def whole(self, scoring_only: bool = False) -> Applied:
        """With `scoring_only`, no model or output sees the columns, so their names may clash."""
        batches = list(self._predicted(recognise=True))
        samples = self._joined(batches)
        predicted = concatenate([batch.values for batch in batches])
        if not scoring_only:
            require_free_names(samples.table, predicted.names)
        return Applied(
            samples=replace(samples, table=samples.table.with_columns(predicted.columns)),
            outputs=np.concatenate([batch.outputs for batch in batches]),
            signatures=np.concatenate([batch.signatures for batch in batches]),
            drift=self.drift,
        )

    def reference_values(self, applied: Applied) -> tuple[np.ndarray, np.ndarray]:
        """Samples × traits as measured, and which samples the calibration was trained on.

        Only the calibration's chosen trait must have a column.
        """
        calibration = self.calibration
        table = applied.samples.table
        traits = calibration.response.traits
        present = tuple(name for name in traits if name in table or name == calibration.trait)
        response = replace(calibration.response, traits=present)
        values = np.full((len(table), len(traits)), np.nan)
        columns = [traits.index(name) for name in present]
        values[:, columns] = response.values(table, self.settings.missing_codes())
        chosen = traits.index(calibration.trait)
        is_trained_on = calibration.training.holds(applied.signatures, values[:, chosen], chosen)
        return values, is_trained_on

    def held_out_values(self, applied: Applied) -> np.ndarray:
        """The reference values of a test or validation set, which must not have been trained on."""
        values, is_trained_on = self.reference_values(applied)
        positions = applied.samples.table.positions
        if is_trained_on.any():
            first = positions.describe(int(is_trained_on.argmax()))
            raise InputError(
                f"{first}: the calibration was trained on this sample, and on "
                f"{is_trained_on.sum() - 1:,} more of this set, which would overstate its "
                "accuracy. Remove them from one of the two sets."
            )
        trait = self.calibration.trait
        measured = values[:, self.calibration.response.traits.index(trait)]
        is_scored = ~np.isnan(measured + applied.outputs[:, 0])
        if is_scored.sum() < 3:
            raise InputError(f"{positions.name} has under 3 spectra with a value of {trait}.")
        return values
