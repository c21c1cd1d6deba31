"""A calibration applied to a user's files, for `predict`, `evaluate` and test sets."""

from collections.abc import Iterator, Sequence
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


def open_calibration(calibration: Calibration | PathLike) -> Calibration:
    return calibration if isinstance(calibration, Calibration) else Calibration.load(calibration)


@dataclass(frozen=True, eq=False)
class Applied:
    samples: Samples  # with the predicted columns
    outputs: np.ndarray
    signatures: np.ndarray
    drift: pd.DataFrame | None


class Application:
    """The other columns are read first only where the prediction itself depends on them.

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
        self.settings, self.calibration, self._reader = settings, calibration, reader
        self._reference_optional = reference_optional
        prefix = calibration.info["spectral_columns"]
        self.source = settings.open_spectra(reader, spectra, role, prefix)
        if (column := calibration.info["instrument_column"]) and settings.standardisation is None:
            raise InputError(
                f"The calibration was made from spectra standardised by {column}. Give "
                "--standardisation DIR, or --standardisation none if these need none."
            )
        side = [covariate.column for covariate in calibration.predictor.covariates]
        side += [settings.instrument_column] if settings.instrument_column else []
        if settings.transfers and (dated := settings.transfers.info["date_column"]):
            side.append(settings.date or dated)
        self._needed = needed and [*needed, *side]
        self._known = self._join(self.source.samples()) if side else None
        self._drift: Drift | None = None
        self.unmatched = (
            self._known.unmatched if self._known else pd.DataFrame(columns=UNMATCHED_COLUMNS)
        )

    @property
    def drift(self) -> pd.DataFrame | None:
        return self._drift.table() if self._drift else None

    def _predicted(self, recognise: bool) -> Iterator[Predicted]:
        settings, calibration = self.settings, self.calibration
        points, transmittance = calibration.predictor.features.steps.points, settings.transmittance
        if transmittance is None:
            transmittance = calibration.info["transmittance"]
        if self._known is None:
            batches = self.source.batches(points, transmittance)
            return predict_batches(calibration, batches, transmittance, recognise=recognise)
        table = self._known.table
        covariates = covariate_matrix(
            calibration.predictor.covariates, table, settings.missing_codes()
        )
        if settings.instrument_column:
            self._drift = Drift(table, settings.instrument_column, settings.date_column(table))
        batches = settings.batches(self.source, table, points, transmittance, table.positions)
        return predict_batches(
            calibration, batches, transmittance, covariates, self._drift, recognise
        )

    def stream(self) -> Iterator[Predicted]:
        """In batches, with the joined columns. A join needs all keys, and so holds its tables."""
        if (
            self._known is None
            and self.settings.records is None
            and self.settings.reference is None
        ):
            yield from self._predicted(False)
            return
        parts = self._predicted(False) if self._known else list(self._predicted(False))
        table, done = self._joined(parts).table, 0
        for part in parts:
            yield replace(part, samples=table.slice(done, len(part.outputs)))
            done += len(part.outputs)

    def _join(self, table: Table) -> Samples:
        return self.settings.join(self._reader, table, self._needed, self._reference_optional)

    def _joined(self, parts: Iterator[Predicted] | list[Predicted]) -> Samples:
        samples = self._known or self._join(concatenate([part.samples for part in parts]))
        self.unmatched = samples.unmatched
        return samples

    def whole(self) -> Applied:
        parts = list(self._predicted(True))
        samples, values = self._joined(parts), concatenate([part.values for part in parts])
        return Applied(
            replace(samples, table=samples.table.with_columns(values.columns)),
            np.concatenate([part.outputs for part in parts]),
            np.concatenate([part.signatures for part in parts]),
            self.drift,
        )

    def reference_values(self, applied: Applied) -> tuple[np.ndarray, np.ndarray]:
        """Samples × traits as measured, and which samples the calibration was trained on."""
        calibration = self.calibration
        response = replace(
            calibration.response,
            traits=tuple(
                t
                for t in calibration.response.traits
                if t in applied.samples.table or t == calibration.trait
            ),
        )
        found = response.values(applied.samples.table, self.settings.missing_codes())
        values = np.full((len(found), len(calibration.response.traits)), np.nan)
        values[:, [calibration.response.traits.index(trait) for trait in response.traits]] = found
        own = calibration.response.traits.index(calibration.trait)
        return values, calibration.training.holds(applied.signatures, values[:, own], own)

    def held_out_values(self, applied: Applied) -> np.ndarray:
        """The reference values of a test or validation set, which must not have been trained on."""
        (values, shared), positions = (
            self.reference_values(applied),
            applied.samples.table.positions,
        )
        if shared.any():
            raise InputError(
                f"{positions.describe(int(shared.argmax()))}: the calibration was trained on "
                f"this sample, and on {shared.sum() - 1:,} more of this set, which would overstate "
                "its accuracy. Remove them from one of the two sets."
            )
        own = values[:, self.calibration.response.traits.index(self.calibration.trait)]
        if np.count_nonzero(~np.isnan(own + applied.outputs[:, 0])) < 3:
            raise InputError(
                f"{positions.name} has under 3 spectra with a value of {self.calibration.trait}."
            )
        return values
