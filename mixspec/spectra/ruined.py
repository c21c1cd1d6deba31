"""Spectra far beyond any real sample, as an empty cell, a wrong scale or a cut-off file gives them.

The limits lie beyond the most extreme real samples tried: a global H of 71 under a calibration
from other months, gains of 0.26 to 2.01, and a departure of 8.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from mixspec.spectra.components import principal_components

MOST_GLOBAL_H = 80.0
MOST_RUINED = 0.1  # a larger share is another kind of sample, or another scale

_LEAST_GAIN = 0.15
_MOST_GAIN = 2.4
# A gain counts only where it is so many standard deviations from 1.
_GAIN_DEVIATIONS = 8.0
_BLANK_DEVIATIONS = 5.0
_MOST_DEPARTURE = 20.0
_MOST_REFERENCES = 2000  # spectra that define the typical one
_BLOCK = 4096  # spectra
_MAD_TO_SD = 1.4826

_FAR = 0.8  # from the median spectrum, as a share of its length
_OVER_USUAL_DISTANCE = 4
_CORE = 0.75  # the share of spectra nearest the median, whose components are used
_COMPONENTS = 20
_OVER_USUAL_RESIDUAL = 1000  # in sums of squares; real milk and forages reach 60 and 180

_STRETCH = 8  # points
_SHORTEST_STRETCH = 4  # points, in a region that has no more
_OVER_ROUNDING = 50  # steps of the last digit
_WIDEST_SATURATION = 0.1  # a share of the points


def measure_spectra(
    spectra: np.ndarray, reference: np.ndarray, is_flat: np.ndarray | None = None
) -> pd.DataFrame:
    """Each spectrum beside the median of the reference ones, before any preprocessing.

    The columns are absorbances, or projections of them. Projections show no flat stretch, and so
    come with `is_flat`. With z the distance from the median in robust standard deviations,
    `departure` is the root mean square of z. `gain` is the weighted regression on the median
    spectrum, so 1 for a typical sample. A missing spectrum is not `ruined`.
    """
    complete = np.flatnonzero(~np.isnan(reference[:, 0]))
    measures = pd.DataFrame(np.nan, range(len(spectra)), ["gain", "departure"])
    if not len(complete):
        return measures.assign(flat=False, ruined=False)
    stride = len(complete) // _MOST_REFERENCES + 1
    sample = reference[complete[::stride]].astype(float)
    typical, spread = _centre_and_spread(sample)
    if is_flat is None:
        is_flat = has_flat_stretch(spectra, typical)

    precision = np.divide(1, spread**2, out=np.zeros(len(spread)), where=spread > 0)
    size = typical**2 @ precision
    if size == 0:
        return measures.assign(flat=is_flat, ruined=is_flat)
    regression = typical * precision / size
    gain, departure, distance = np.empty((3, len(spectra)))
    for start in range(0, len(spectra), _BLOCK):
        rows = slice(start, start + _BLOCK)
        squares = (spectra[rows] - typical) ** 2
        gain[rows] = spectra[rows] @ regression
        departure[rows] = np.sqrt(squares @ precision / np.count_nonzero(spread))
        distance[rows] = np.sqrt(squares.sum(axis=1))

    _, gain_spread = _centre_and_spread(sample @ regression)
    is_wrong_gain = _is_wrong_gain(gain, gain_spread)
    is_misshapen = _is_misshapen(spectra, distance, sample, typical)
    ruined = is_flat | is_wrong_gain | is_misshapen | (departure > _MOST_DEPARTURE)
    return measures.assign(gain=gain, departure=departure, flat=is_flat, ruined=ruined)


def _is_wrong_gain(gain: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Which spectra are blank, or clearly on another scale."""
    is_blank = (np.abs(gain) < _LEAST_GAIN) & (1 - gain > _BLANK_DEVIATIONS * spread)
    is_clear = np.abs(gain - 1) > _GAIN_DEVIATIONS * spread
    is_off_scale = (gain < _LEAST_GAIN) | (gain > _MOST_GAIN)
    return np.asarray(is_blank | (is_off_scale & is_clear))


def _centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median and a standard deviation that a minority of wild rows does not move."""
    centre = np.median(values, axis=0)
    return centre, _MAD_TO_SD * np.median(np.abs(values - centre), axis=0)


def _is_misshapen(
    spectra: np.ndarray, distance: np.ndarray, sample: np.ndarray, typical: np.ndarray
) -> np.ndarray:
    """Those whose `distance` from the typical spectrum is about its size, in a way no sample's is.

    Ruined spectra would take principal components for themselves, and so look near. The components
    therefore come from the spectra of the sample that are nearest the typical one.
    """
    usual = np.linalg.norm(sample - typical, axis=1)
    limit = max(_FAR * np.linalg.norm(typical), _OVER_USUAL_DISTANCE * np.median(usual))
    is_misshapen = np.zeros(len(spectra), bool)
    far = np.flatnonzero(distance > limit)
    if not len(far) or len(typical) <= _COMPONENTS:  # so few points have no shape to judge
        return is_misshapen
    core = sample[usual <= min(limit, np.quantile(usual, _CORE))]
    space = principal_components(core, min(_COMPONENTS, max(1, len(core) // 5)))

    def residual(x: np.ndarray) -> np.ndarray:
        total = ((x - space.mean) ** 2).sum(axis=1)
        explained = (space.scores(x) ** 2).sum(axis=1)
        return np.asarray(total - explained)

    global_h = space.squared_distances(spectra[far]) / max(1, len(space.variance))
    roundoff = 1e-9 * distance[far] ** 2
    most_residual = _OVER_USUAL_RESIDUAL * np.median(residual(sample)) + roundoff
    is_misshapen[far] = (global_h > MOST_GLOBAL_H) | (residual(spectra[far]) > most_residual)
    return is_misshapen


def has_flat_stretch(spectra: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Which spectra repeat one value over a stretch where the typical spectrum has a shape."""
    is_flat = np.zeros(len(spectra), bool)
    length = min(_STRETCH, len(typical))
    if length < _SHORTEST_STRETCH:
        return is_flat
    suspects = _level_between_probes(spectra, typical, step=length // 2)
    relief = np.ptp(sliding_window_view(typical, length), axis=1)
    for start in range(0, len(suspects), _BLOCK):
        rows = suspects[start : start + _BLOCK]
        level = _level_windows(spectra[rows], length)
        for k in np.flatnonzero(level.any(axis=1)):
            is_flat[rows[k]] = _is_filled_in(spectra[rows[k]], np.flatnonzero(level[k]), relief)
    return is_flat


def _level_between_probes(spectra: np.ndarray, typical: np.ndarray, step: int) -> np.ndarray:
    """The few spectra that need a closer look. A flat stretch holds two successive probes."""
    probes = spectra[:, ::step].T
    typical_probes = typical[::step]
    is_equal = probes[1:] == probes[:-1]
    is_equal[typical_probes[1:] == typical_probes[:-1]] = False
    probe, rows = np.divmod(np.flatnonzero(is_equal), len(spectra))
    # Two rounded values often agree by chance, and three seldom.
    is_level = spectra[rows, probe * step + 1] == probes[probe, rows]
    return np.unique(rows[is_level])


def _level_windows(spectra: np.ndarray, length: int) -> np.ndarray:
    """Spectra × first points: whether so many points from there on are equal."""
    repeats = spectra[:, 1:] == spectra[:, :-1]
    windows = spectra.shape[1] - length + 1
    level = repeats[:, :windows].copy()
    for shift in range(1, length - 1):
        level &= repeats[:, shift : shift + windows]
    return np.asarray(level)


def _is_filled_in(spectrum: np.ndarray, starts: np.ndarray, relief: np.ndarray) -> bool:
    """Level windows are sound where they come from rounding, or from a band that saturates."""
    distinct = np.unique(spectrum)
    if len(distinct) == 1:
        return True
    if np.mean(spectrum == distinct[-1]) <= _WIDEST_SATURATION:
        starts = starts[spectrum[starts] < distinct[-1]]
    is_zero = spectrum[starts] == 0
    # In a narrow region the few values left do not show how finely they were rounded.
    shows_rounding = len(distinct) > _STRETCH or not is_zero.any()
    last_digit = np.diff(distinct).min() if shows_rounding else 0
    return bool((relief[starts] > _OVER_ROUNDING * last_digit).any())
