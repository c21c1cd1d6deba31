"""Gross errors among training samples: ruined spectra, mistyped values and copies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.calibration.recipe import check_option
from mixspec.errors import InputError
from mixspec.io.duplicates import refuse_copies, row_hashes, wholesale_copies
from mixspec.io.extremes import ExtremeValues, values_to_drop
from mixspec.io.origin import Positions
from mixspec.io.table import Column
from mixspec.spectra.components import principal_components

RUINED, EXTREME = "ruined spectrum", "extreme value"

_HASHED_POINTS = 32
_TYPICAL_SAMPLES = 1000  # that show what a spectrum looks like
_FEWEST_SAMPLES = 12
_LEAST_DEPARTURE = 0.8  # from the median spectrum, as a share of its length
_OVER_USUAL_DEPARTURE = 4
_CORE = 0.75  # the share of spectra nearest the median, whose components are used
_COMPONENTS = 20
_RUINED_H = 100  # real milk and forages reach 30 and 65
_OVER_USUAL_RESIDUAL = 1000  # in sums of squares; they reach 60 and 180
_BLANK = 0.2  # of the median spectrum's length
_MOST_RUINED = 0.1  # more are another kind of sample, or another scale


@dataclass(frozen=True, kw_only=True)
class Screening:
    extreme_values: ExtremeValues = "stop"
    keep_duplicates: bool = False
    keep_ruined_spectra: bool = False

    def __post_init__(self) -> None:
        check_option("extreme_values", self.extreme_values, ("stop", "keep", "drop"))
        check_option("keep_duplicates", self.keep_duplicates, bool)
        check_option("keep_ruined_spectra", self.keep_ruined_spectra, bool)

    def extreme(self, column: Column, values: np.ndarray) -> np.ndarray:
        """Which of the column's values, on the scale that is fitted, to leave out."""
        return values_to_drop(column, np.arange(len(values)), values, self.extreme_values)

    def ruined(self, absorbance: np.ndarray, positions: Positions) -> np.ndarray:
        """Which spectra to leave out."""
        if self.keep_ruined_spectra or len(absorbance) < _FEWEST_SAMPLES:
            return np.zeros(len(absorbance), bool)
        is_ruined = _ruined_spectra(absorbance)
        if is_ruined.mean() > _MOST_RUINED:
            raise InputError(
                f"{is_ruined.sum():,} of {len(is_ruined):,} spectra are far from all the others, "
                f"the first in {positions.describe(int(is_ruined.argmax()))}. Put all on one "
                "scale, or remove them. If they are sound, use --keep-ruined-spectra."
            )
        return is_ruined

    def twins(self, absorbance: np.ndarray, values: np.ndarray, positions: Positions) -> np.ndarray:
        """A number for each sample, shared by those with the same spectrum and trait values.

        Spectra that were copied wholesale stop the run.
        """
        step = max(1, absorbance.shape[1] // _HASHED_POINTS)
        spectra = row_hashes(absorbance[:, ::step].T, len(absorbance))
        if not self.keep_duplicates:
            refuse_copies(wholesale_copies(spectra), positions, "spectra")
        return np.asarray(pd.factorize(row_hashes([spectra, *values.T], len(spectra)))[0])


def _ruined_spectra(absorbance: np.ndarray) -> np.ndarray:
    """Those that differ from the median spectrum by about its own size, in a way no sample does.

    Ruined spectra would take principal components for themselves, and so look near. The components
    therefore come from the spectra nearest the median.
    """
    step = -(-len(absorbance) // _TYPICAL_SAMPLES)
    median = np.median(absorbance[::step], axis=0)
    length = np.linalg.norm(median)
    departure = np.linalg.norm(absorbance - median, axis=1)
    limit = max(_LEAST_DEPARTURE * length, _OVER_USUAL_DEPARTURE * np.median(departure))
    is_far = departure > limit
    is_centred = length < 2 * np.median(departure)  # then a spectrum near zero is an ordinary one
    is_blank = (np.linalg.norm(absorbance, axis=1) < _BLANK * length) & ~is_centred
    if not is_far.any():
        return np.asarray(is_blank)

    is_core = (departure <= np.quantile(departure, _CORE)) & ~is_far
    core = absorbance[is_core][::step]
    space = principal_components(core, min(_COMPONENTS, max(1, len(core) // 5)))
    global_h = space.squared_distances(absorbance) / max(1, len(space.variance))
    explained = (space.scores(absorbance) ** 2).sum(axis=1)
    residual = ((absorbance - space.mean) ** 2).sum(axis=1) - explained
    roundoff = 1e-9 * departure**2
    is_misshapen = residual > _OVER_USUAL_RESIDUAL * np.median(residual) + roundoff
    return np.asarray(is_blank | (is_far & ((global_h > _RUINED_H) | is_misshapen)))
