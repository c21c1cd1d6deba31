"""Gross errors that are too many to stand alone: a code for missing, or values in other units."""

from collections.abc import Iterable

import numpy as np

_MOST_CODES = 5  # the outermost distinct values on either side that may be codes
_FEWEST_OTHERS = 12
_CODE_DISTANCE = 4  # from the mean of the other values, in their standard deviations
_EMPTY_STEPS = 4  # between a code and the other values
_CHANCE = 1e-4  # that so many values fall on one of those steps
_TAIL = 20  # the values that show how the tail thins out
_OVER_CAP = 25  # times the gap that is usual below values cut off at a limit

_SAMPLED = 20_000  # values that show whether there are two clusters
_FEWEST_DISTINCT = 8  # in a cluster; fewer are scores or counts
_UNIT_FACTOR = 5  # breeds and sexes differ by less
_EDGE, _EDGE_FACTOR = 0.05, 2  # the clusters' facing quantiles, and the least ratio of those
_SEPARATION = 4.5  # of the clusters' logarithms, in their standard deviations
_CONFINED = 0.9  # the share of a cluster that lies in levels of its own
_FEWEST_IN_LEVEL = 3
_NEAR_POWER_OF_TEN = 0.1  # in decimal logarithms
_LIKE_SPREAD = 1.5  # the ratio of the standard deviations of the clusters' logarithms


def repeated_codes(values: np.ndarray) -> np.ndarray:
    """Which values repeat one number far from the rest, in however many records.

    Zero is never one: it is a real value of many traits, and has a check of its own.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    high = _codes_above(distinct, counts)
    low = _codes_above(-distinct[::-1], counts[::-1])
    return np.isin(values, [*high, *np.negative(low)])


def _codes_above(rising: np.ndarray, counts: np.ndarray) -> list[float]:
    # Codes on the other side must not widen the spread of the rest.
    start = _MOST_CODES if len(rising) > 6 * _MOST_CODES else 0
    codes: list[float] = []
    end = len(rising)
    for place in range(max(2, len(rising) - _MOST_CODES), len(rising)):
        others = slice(start, min(place, end))
        if _is_code(rising[place], counts[place], rising[others], counts[others]):
            codes.append(rising[place])
            end = min(place, end)
    return codes


def _is_code(value: float, count: int, others: np.ndarray, counts: np.ndarray) -> bool:
    """`others` are the distinct values below it, which occur `counts` times."""
    if value == 0 or count < 2 or counts.sum() < _FEWEST_OTHERS:
        return False
    mean = np.average(others, weights=counts)
    sd = np.sqrt(np.average((others - mean) ** 2, weights=counts))
    gap = value - others[-1]
    if gap <= sd or value - mean <= _CODE_DISTANCE * sd:
        return False
    tail = others[-_TAIL:]
    step = np.median(np.diff(tail))
    if counts[-1] > 1:  # a scale such as that of titres widens its steps
        step = max(step, tail[-1] - tail[-2])
    steps = gap / step
    if steps < _EMPTY_STEPS or (count - 1) * np.log(steps) < -np.log(_CHANCE):
        return False
    # Below `count` values that were cut off at a limit, the gap is about tail_scale / count.
    tail_scale = np.average(tail - tail[0], weights=counts[-_TAIL:])
    return bool(gap * count > _OVER_CAP * tail_scale)


def other_units(
    values: np.ndarray, classes: Iterable[np.ndarray], residual_classes: Iterable[np.ndarray] = ()
) -> np.ndarray:
    """The smaller of two clusters of which one is many times the other, in size and in spread.

    It must fill some levels of one of the `classes`, as a herd does, or be the other cluster with
    the decimal point moved. Clusters that have residual variances of their own do no harm. Each
    class has a level code for each value, and is read only if there are two such clusters.
    """
    nothing = np.zeros(len(values), bool)
    usable = np.flatnonzero(np.abs(values) > 0)
    sample = usable[:: len(usable) // _SAMPLED + 1]
    clusters = _two_clusters(np.sort(np.log10(np.abs(values[sample]))))
    if clusters is None:
        return nothing
    low, high = clusters
    is_high = np.log10(np.abs(values[usable])) > (low[-1] + high[0]) / 2
    is_odd = is_high if len(high) <= len(low) else ~is_high
    if any(_is_confined(is_odd, codes[usable]) for codes in residual_classes):
        return nothing
    is_slip = _is_decimal_slip(low, high)
    if not (is_slip or any(_is_confined(is_odd, codes[usable]) for codes in classes)):
        return nothing
    return np.isin(np.arange(len(values)), usable[is_odd])


def _two_clusters(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Of rising logarithms, cut where the variance between the parts is greatest (Otsu 1979)."""
    if len(logs) < 2 * _FEWEST_DISTINCT:
        return None
    below = np.arange(1, len(logs))
    between = np.cumsum(logs - logs.mean())[:-1] ** 2 / (below * (len(logs) - below))
    low, high = np.split(logs, [between.argmax() + 1])
    if min(len(np.unique(low)), len(np.unique(high))) < _FEWEST_DISTINCT:
        return None
    is_apart = np.quantile(high, _EDGE) - np.quantile(low, 1 - _EDGE) > np.log10(_EDGE_FACTOR)
    least_shift = max(np.log10(_UNIT_FACTOR), _SEPARATION * max(low.std(), high.std()))
    is_larger = np.median(high) - np.median(low) > least_shift
    is_wider = np.std(10**high) > _UNIT_FACTOR / _LIKE_SPREAD * np.std(10**low)
    return (low, high) if is_apart and is_larger and is_wider else None


def _is_decimal_slip(low: np.ndarray, high: np.ndarray) -> bool:
    shift = np.median(high) - np.median(low)
    narrower, wider = sorted([low.std(), high.std()])
    return bool(abs(shift - round(shift)) < _NEAR_POWER_OF_TEN and wider < _LIKE_SPREAD * narrower)


def _is_confined(is_odd: np.ndarray, codes: np.ndarray) -> bool:
    sizes = np.bincount(codes + 1)
    odd = np.bincount(codes + 1, is_odd)
    is_filled = (odd >= _CONFINED * sizes) & (sizes >= _FEWEST_IN_LEVEL)
    return bool(odd[is_filled].sum() >= _CONFINED * is_odd.sum())
