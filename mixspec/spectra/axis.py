"""The spectral axis: which columns are spectral, where they lie, and whether two grids agree."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mixspec.errors import InputError
from mixspec.spectra.headers import choose_block

AxisKind = Literal["auto", "pins", "as-given"]

FOSS_PINS = np.arange(240, 1300)
FOSS_STEPS = (3.856934, 3.858)  # cm⁻¹ a pin; both are in use for the one grid
_GARBLED = re.compile(r"(?i)|[+-]?inf(inity)?|n/?an?|null|#.*")
_SAME_POINT = 0.15  # of a step: the rounding of 941.09 to 941 is 0.13


@dataclass(frozen=True, eq=False)
class Axis:
    points: np.ndarray  # ascending
    columns: np.ndarray  # the header's place of each point
    is_full_foss: bool
    prefix: str | None = None  # of the headers


def find_axis(
    headers: list[str],
    source: str,
    kind: AxisKind = "auto",
    asked: str | None = None,
    expected: str | None = None,
) -> Axis:
    """`asked` and `expected` are prefixes, as for `choose_block`."""
    if kind not in ("auto", "pins", "as-given"):
        raise InputError(f"--axis takes auto, pins or as-given, not {kind!r}.")
    prefix, values = choose_block(headers, source, asked, expected)
    columns = np.array(sorted(values, key=values.__getitem__))
    points = np.array([values[place] for place in columns])
    gaps = np.diff(points)
    if (gaps == 0).any():
        raise InputError(
            f"{source} has two columns for the point {points[gaps.argmin()]:g}. Remove one."
        )
    for end, neighbour, gap in (0, 1, gaps[0]), (-1, -2, gaps[-1]):
        is_beside = abs(columns[end] - columns[neighbour]) == 1
        is_index = points[end] in (0, 1)  # R's X1, or the 0 of pandas
        if gap > 10 * np.median(gaps) and (is_index or not is_beside):
            raise InputError(
                f"{source}: the column {headers[columns[end]]!r} is named like a spectral point "
                "but "
                "stands apart from the others. Rename it if it is not one."
            )
    if len(gaps) > 2 and np.isclose(gaps[::2], 0.1).all() and gaps[1::2].min() > 0.2:
        raise InputError(
            f"{source} has each point twice, as in {headers[columns[0]]!r} and "
            f"{headers[columns[1]]!r}. Give each block a prefix, and name one with "
            "--spectral-columns."
        )
    _refuse_garbled(headers, values, source)
    whole_export = len(points) == len(FOSS_PINS) and kind != "as-given"
    numbered = (gaps == 1).all() and points[0] in (0, 1, FOSS_PINS[0])
    if whole_export and (numbered or np.array_equal(foss_pins(points), FOSS_PINS)):
        return Axis(FOSS_PINS * FOSS_STEPS[0], columns, True, prefix)
    return Axis(points * FOSS_STEPS[0] if kind == "pins" else points, columns, False, prefix)


def _refuse_garbled(headers: list[str], values: dict[int, float], source: str) -> None:
    """A column that stands where a point belongs, but is not headed as one, would drop it."""
    usual = np.median(np.abs(np.diff(list(values.values()))))
    for place, header in enumerate(headers):
        sides = [side for side in (-1, 1) if place + side in values]
        if place in values or not sides or (place == 0 and not header):  # row names
            continue
        near, far = values[place + sides[0]], values.get(place + 2 * sides[0], np.nan)
        if len(sides) == 2:
            lost = round(abs(values[place + 1] - near) / usual) == 2
        else:
            numbers = (float(text) for text in re.findall(r"\d{3,}(?:\.\d+)?", header))
            next_point = any(abs(number - (2 * near - far)) < usual / 2 for number in numbers)
            lost = next_point or bool(
                _GARBLED.fullmatch(header) and (header or place < len(headers) - 1)
            )
        if lost:
            raise InputError(
                f"{source}: column {place + 1}, headed {header!r}, stands where a spectral point "
                f"belongs, beside {headers[place + sides[0]]!r}. Correct its header, or move it."
            )


def foss_pins(points: np.ndarray) -> np.ndarray:
    """The pins of wavenumbers that lie on the Foss grid but for rounding; otherwise empty."""
    for step in FOSS_STEPS:
        pins = np.round(points / step)
        if (
            np.abs(points - pins * step).max() < _SAME_POINT * step
            and np.diff(pins).min(initial=1) > 0
        ):
            return pins.astype(int)
    return np.empty(0, int)


def align(wanted: np.ndarray, axis: Axis, source: str) -> np.ndarray:
    """The header's place of each wanted point."""
    offered, needed = axis.points, wanted
    if len(pins := foss_pins(offered)) and len(wanted_pins := foss_pins(wanted)):
        offered, needed = pins, wanted_pins
    nearest = np.searchsorted((offered[1:] + offered[:-1]) / 2, needed)
    step = min(np.median(np.diff(grid)) for grid in (offered, needed) if len(grid) > 1)
    if (absent := np.abs(offered[nearest] - needed) > _SAME_POINT * step).any():
        raise InputError(
            f"{source} is on another grid: it has {len(offered):,} points from {axis.points[0]:g} "
            f"to {axis.points[-1]:g}, and lacks {absent.sum():,} of the {len(wanted):,} needed, "
            f"such as {wanted[absent.argmax()]:g}. If its headers are Foss pins, use --axis pins; "
            "otherwise use --interpolate, or calibrate on this grid."
        )
    return np.asarray(axis.columns[nearest])


def stretches(points: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Where each unbroken run starts among the kept points, and then their count."""
    if len(points) == 1:
        return np.array([0, 1])
    gaps = np.diff(points)
    padded = np.pad(gaps, 2, "reflect") if len(gaps) > 2 else np.pad(gaps, 2, "edge")
    usual = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5), axis=1)
    run = np.concatenate([[0], np.cumsum((gaps > 1.6 * usual) | ~kept[:-1])])[kept]
    return np.concatenate([[0], np.flatnonzero(np.diff(run)) + 1, [len(run)]])
