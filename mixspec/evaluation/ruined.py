"""Spectra far beyond any real milk, as an empty cell or a wrong scale gives them.

The limits lie beyond the most extreme real samples tried: a global H of 71 under a calibration
from other months, gains of 0.26 to 1.44, and a departure of 8.
"""

import numpy as np
import pandas as pd

MOST_GLOBAL_H = 80.0
_GAINS = 0.15, 2.0
_GAIN_DEVIATIONS = 8.0  # a gain counts only where it is measured this clearly
_MOST_DEPARTURE = 20.0
_MOST_REFERENCES = 2000  # spectra that define the typical one
_BLOCK = 4096  # spectra
_MAD_TO_SD = 1.4826


def _centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median and a standard deviation that a minority of wild rows does not move."""
    centre = np.median(values, axis=0)
    return centre, _MAD_TO_SD * np.median(np.abs(values - centre), axis=0)


def measure_spectra(spectra: np.ndarray, reference: np.ndarray) -> pd.DataFrame:
    """Each spectrum beside the median of the reference ones, before any preprocessing.

    The columns are absorbances, or projections of them. With z the distance from the median in
    robust standard deviations, `departure` is the root mean square of z. `gain` is the weighted
    regression on the median spectrum, so 1 for typical milk. A missing spectrum is not `ruined`.
    """
    complete = np.flatnonzero(~np.isnan(reference[:, 0]))
    chosen = complete[:: len(complete) // _MOST_REFERENCES + 1]
    gain, departure = np.full((2, len(spectra)), np.nan)
    ruined = np.zeros(len(spectra), bool)
    if len(chosen):
        typical, spread = _centre_and_spread(reference[chosen].astype(float))
        varies = spread > 0
        precision = np.divide(1, spread**2, out=np.zeros(len(spread)), where=varies)
        if (size := typical**2 @ precision) > 0:
            regression = typical * precision / size
            for start in range(0, len(spectra), _BLOCK):
                rows = slice(start, start + _BLOCK)
                gain[rows] = spectra[rows] @ regression
                departure[rows] = np.sqrt((spectra[rows] - typical) ** 2 @ precision / varies.sum())
            _, gain_spread = _centre_and_spread(reference[chosen] @ regression)
            off_scale = (gain < _GAINS[0]) | (gain > _GAINS[1])
            clearly = np.abs(gain - 1) > _GAIN_DEVIATIONS * gain_spread
            ruined = (off_scale & clearly) | (departure > _MOST_DEPARTURE)
    return pd.DataFrame({"gain": gain, "departure": departure, "ruined": ruined})
