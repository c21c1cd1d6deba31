"""Laboratory values that lie far from the others, though their spectra say that they do not."""

import numpy as np

from mixspec.spectra.components import principal_components

_FAR = 10  # from the median, in robust standard deviations
_MAD_TO_SD = 1.4826
_FEWEST_OTHERS = 50
_MOST_OTHERS = 1000
_COMPONENTS = 20
_LEAST_EXPLAINED = 0.6  # of the other values' variance; otherwise spectra are no witness
_MOST_SUPPORT = 0.25  # the share of its distance from the median that a spectrum predicts


def contradicted_values(values: np.ndarray, absorbance: np.ndarray) -> np.ndarray:
    """By a regression of the other values on the principal components of their spectra."""
    nothing = np.zeros(len(values), bool)
    known = np.flatnonzero(~np.isnan(values) & ~np.isnan(absorbance[:, 0]))
    if len(known) < _FEWEST_OTHERS:
        return nothing
    deviation = values - np.median(values[known])
    spread = _MAD_TO_SD * np.median(np.abs(deviation[known]))
    is_far = np.abs(deviation[known]) > _FAR * spread
    far = known[is_far]
    others = known[~is_far][:: len(known) // _MOST_OTHERS + 1]
    if spread == 0 or not len(far) or len(others) < _FEWEST_OTHERS:
        return nothing

    space = principal_components(absorbance[others], min(_COMPONENTS, len(others) // 10))
    scores = space.scores(absorbance[others])
    mean = deviation[others].mean()
    slopes = np.linalg.lstsq(scores, deviation[others] - mean)[0]
    if (scores @ slopes).var() < _LEAST_EXPLAINED * deviation[others].var():
        return nothing
    predicted = mean + space.scores(absorbance[far]) @ slopes
    is_contradicted = predicted / deviation[far] < _MOST_SUPPORT
    return np.isin(np.arange(len(values)), far[is_contradicted])
