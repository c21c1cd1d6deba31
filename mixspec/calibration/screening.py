"""Gross errors among training samples: ruined spectra, mistyped values and copies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.calibration.contradicted import contradicted_values
from mixspec.calibration.validation.copies import copy_numbers
from mixspec.errors import InputError
from mixspec.io.cells.duplicates import refuse_copies, row_hashes, wholesale_copies
from mixspec.io.cells.extremes import ExtremeValues, values_to_drop
from mixspec.io.clusters import repeated_codes
from mixspec.io.origin import Positions
from mixspec.io.table import Column
from mixspec.naming import option
from mixspec.spectra.ruined import MOST_RUINED, measure_spectra

RUINED = "ruined spectrum"
EXTREME = "extreme value"

_FEWEST_SAMPLES = 12


@dataclass(frozen=True, kw_only=True)
class Screening:
    extreme_values: ExtremeValues = "stop"
    keep_duplicates: bool = False
    keep_ruined_spectra: bool = False

    def extreme(
        self, column: Column, values: np.ndarray, absorbance: np.ndarray | None = None
    ) -> np.ndarray:
        """Which of the column's values, on the scale that is fitted, to leave out."""

        def find_many(values: np.ndarray) -> np.ndarray:
            is_gross = repeated_codes(values)
            if absorbance is not None:
                is_gross |= contradicted_values(values, absorbance)
            return is_gross

        rows = np.arange(len(values))
        return values_to_drop(column, rows, values, self.extreme_values, find_many)

    def ruined(self, absorbance: np.ndarray, positions: Positions) -> np.ndarray:
        """Which spectra to leave out."""
        if self.keep_ruined_spectra or len(absorbance) < _FEWEST_SAMPLES:
            return np.zeros(len(absorbance), bool)
        is_ruined = measure_spectra(absorbance, absorbance)["ruined"].to_numpy()
        if is_ruined.mean() > MOST_RUINED:
            raise InputError(
                f"{is_ruined.sum():,} of {len(is_ruined):,} spectra are far from all the others, "
                f"the first in {positions.describe(int(is_ruined.argmax()))}. Put all on one "
                "scale, or remove them. If they are sound, use "
                f"{option('keep_ruined_spectra', True)}."
            )
        return is_ruined

    def twins(self, absorbance: np.ndarray, values: np.ndarray, positions: Positions) -> np.ndarray:
        """A number for each sample, shared by those with the same spectrum and trait values.

        Spectra that were copied wholesale stop the run.
        """
        spectra = copy_numbers(absorbance)
        if not self.keep_duplicates:
            refuse_copies(wholesale_copies(spectra), positions, "spectra")
        hashes = row_hashes([spectra, *values.T], len(spectra))
        return np.asarray(pd.factorize(hashes)[0])
