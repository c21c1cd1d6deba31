"""Gross errors in a column of numbers: a few values that lie far beyond the tail of the others.

Distance from the mean cannot tell a mistyped yield from a real cell count. A gap can: the largest
values of a skewed trait thin out gradually, whereas a gross error stands alone. Even under a
power law, the gaps between the logarithms of the largest values are exponential (Hill 1975), so
the gap below a suspect value is compared with the spread of the tail that comes next.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from mixspec.errors import InputError
from mixspec.io.clusters import repeated_codes
from mixspec.io.table import Column
from mixspec.naming import option

ExtremeValues = Literal["stop", "keep", "drop"]

_LEAST_DISTANCE = 10  # in standard deviations of the other values
# The most gross errors on one side is the larger of this count and this share.
_FEW = 3
_SMALL_SHARE = 0.02
_FEWEST_VALUES = 12
_TAIL = 50  # the values that show how the tail thins out
_CHANCE = 2e-4  # of so wide a gap under a power law; lighter tails have much less
_ORIGIN = 4  # logarithms are of the distance from this many standard deviations below the median
_MANY_VALUES = 1000
_SHORT_TAIL = 7  # standard deviations, within which so many values end
_SHORT_OTHER_TAIL = 3.5  # where the values on the other side end
_BEYOND_SHORT_TAIL = 2.3  # times as far from the median as such a tail's end
_MOST_SHOWN = 5


def gross_errors(values: np.ndarray) -> np.ndarray:
    """Which of the values are gross errors. NaN is a missing value, and never one."""
    known = values[~np.isnan(values)].astype(np.float64, copy=False)
    if len(known) < _FEWEST_VALUES:
        return np.zeros(len(values), bool)
    rising = np.sort(known)
    too_high = values >= _lowest_gross_error(rising)
    too_low = values <= -_lowest_gross_error(-rising[::-1])
    return np.asarray(too_high | too_low)


def _lowest_gross_error(rising: np.ndarray) -> float:
    """Of those above the median; infinite if there is none."""
    most = max(_FEW, int(_SMALL_SHARE * len(rising)))
    median = rising[len(rising) // 2]
    bulk_sd = rising[most:-most].std()
    if rising[-1] - median <= _LEAST_DISTANCE * bulk_sd:
        return np.inf

    excess = rising[rising > median] - median
    # Counts and scores have ties. Spread over their step, they show how fast the tail ends.
    steps = np.diff(excess, prepend=0)
    jitter = np.random.default_rng(0).uniform(-0.5, 0.5, len(excess))
    spread_out = np.sort(excess + steps[steps > 0].min() * jitter)
    sd_below = median - rising[len(rising) // 6]  # small for a trait that is skewed upwards
    logs = np.log(spread_out[::-1] + _ORIGIN * sd_below)

    # For each count of suspects: the gap below them, and the mean height of the next values.
    suspects = np.arange(1, min(most, len(logs) - 2) + 1)
    tail_end = np.minimum(suspects + _TAIL, len(logs) - 1)
    tail_size = tail_end - suspects
    sums = np.cumsum(logs)
    tail_height = (sums[tail_end - 1] - sums[suspects - 1]) / tail_size - logs[tail_end]
    gap = logs[suspects - 1] - logs[suspects]
    # Their ratio follows F(2, 2m) for a tail of m values, whose upper quantile is this.
    widest_gap = tail_height * tail_size * (_CHANCE ** (-1 / tail_size) - 1)

    for count in suspects[gap > widest_gap][::-1]:
        others = rising[most:-count]
        if rising[-count] - median > _LEAST_DISTANCE * others.std():
            return float(rising[-count])
    if np.count_nonzero(steps) > _TAIL:
        return _lowest_beyond_short_tail(rising, most)
    return np.inf


def _lowest_beyond_short_tail(rising: np.ndarray, most: int) -> float:
    """Many fine measurements that end soon follow no power law, so a smaller gap tells."""
    if len(rising) < _MANY_VALUES:
        return np.inf
    median = rising[len(rising) // 2]
    heights = rising[::-1][: most + 1] - median
    depth = median - rising[0]
    counts_above_gaps = np.flatnonzero(heights[:-1] > _BEYOND_SHORT_TAIL * heights[1:]) + 1
    for count in counts_above_gaps[::-1]:
        sd = rising[:-count].std()
        ends_soon = heights[count] < _SHORT_TAIL * sd and depth < _SHORT_OTHER_TAIL * sd
        if ends_soon and heights[count - 1] > _LEAST_DISTANCE * sd:
            return float(rising[-count])
    return np.inf


def values_to_drop(
    column: Column,
    rows: np.ndarray,
    values: np.ndarray,
    choice: ExtremeValues,
    find_many: Callable[[np.ndarray], np.ndarray] = repeated_codes,
) -> np.ndarray:
    """Apply the option `extreme_values`: stop on gross errors, or say which values to leave out.

    `values` are the numbers in use, perhaps transformed, and `rows` their rows in the column.
    `find_many` marks the errors that are too many to stand alone.
    """
    if choice not in ("stop", "keep", "drop"):
        raise InputError(f"{option('extreme_values')} takes stop, keep or drop, not {choice!r}.")
    if choice == "keep":
        return np.zeros(len(values), bool)
    is_gross = find_many(values)
    is_gross |= gross_errors(np.where(is_gross, np.nan, values))
    if choice == "stop" and is_gross.any():
        raise InputError(
            f"{describe_gross_errors(column, rows[is_gross])} They would dominate the "
            "results. Correct them or their units, or name a code for missing with "
            f"{option('missing')}. {option('extreme_values', 'drop')} leaves them out, and "
            f"{option('extreme_values', 'keep')} uses them."
        )
    return is_gross


def describe_gross_errors(column: Column, rows: np.ndarray) -> str:
    """A sentence with the cells at these rows and their lines."""
    shown = rows[:_MOST_SHOWN]
    cells = column.values.take(shown).cast("string").to_pylist()
    places = [
        f"{cell} ({column.positions.describe(row)})" for cell, row in zip(cells, shown, strict=True)
    ]
    if len(rows) > len(shown):
        places.append(f"and {len(rows) - len(shown):,} more")
    return (
        f"Column {column.name!r} has {len(rows):,} value(s) far beyond all the others: "
        f"{'; '.join(places)}."
    )
