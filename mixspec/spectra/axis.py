"""The spectral axis: which columns are spectral, where they lie, and whether two grids agree."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.spectra.headers import Block, choose_block

AxisKind = Literal["auto", "pins", "as-given"]

FOSS_PINS = np.arange(240, 1300)
FOSS_STEPS = (3.856934, 3.858)  # cm⁻¹ a pin; both are in use for the one grid
_GARBLED = re.compile(r"(?i)|[+-]?inf(inity)?|n/?an?|null|#.*")
_SAME_POINT = 0.15  # of a step: the rounding of 941.09 to 941 is 0.13


@dataclass(frozen=True, eq=False)
class Axis:
    """The spectral points of a table, and the columns that hold them."""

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
        raise InputError(f"{option('axis')} takes auto, pins or as-given, not {kind!r}.")
    prefix, block = choose_block(headers, source, asked, expected)
    columns = np.array(sorted(block, key=block.__getitem__))
    points = np.array([block[place] for place in columns])
    _refuse_repeated_points(points, source)
    _refuse_stray_ends(headers, points, columns, source)
    _refuse_two_copies(headers, points, columns, source)
    _refuse_garbled(headers, block, source)
    if kind != "as-given" and _is_full_foss(points):
        return Axis(FOSS_PINS * FOSS_STEPS[0], columns, is_full_foss=True, prefix=prefix)
    if kind == "pins":
        points = points * FOSS_STEPS[0]
    return Axis(points, columns, is_full_foss=False, prefix=prefix)


def _is_full_foss(points: np.ndarray) -> bool:
    """Whether these are all of Foss's points, as column numbers, pins or wavenumbers."""
    if len(points) != len(FOSS_PINS):
        return False
    is_numbered = (np.diff(points) == 1).all() and points[0] in (0, 1, FOSS_PINS[0])
    return bool(is_numbered or np.array_equal(foss_pins(points), FOSS_PINS))


def _refuse_repeated_points(points: np.ndarray, source: str) -> None:
    gaps = np.diff(points)
    if (gaps == 0).any():
        raise InputError(
            f"{source} has two columns for the point {points[gaps.argmin()]:g}. Remove one."
        )


def _refuse_stray_ends(
    headers: list[str], points: np.ndarray, columns: np.ndarray, source: str
) -> None:
    """A column far beyond either end of the axis is likely to hold something else."""
    gaps = np.diff(points)
    for end, neighbour in (0, 1), (-1, -2):
        gap = gaps[end]
        is_beside = abs(columns[end] - columns[neighbour]) == 1
        is_index = points[end] in (0, 1)  # R's X1, or the 0 of pandas
        if gap > 10 * np.median(gaps) and (is_index or not is_beside):
            raise InputError(
                f"{source}: the column {headers[columns[end]]!r} is named like a spectral point "
                "but stands apart from the others. Rename it if it is not one."
            )


def _refuse_two_copies(
    headers: list[str], points: np.ndarray, columns: np.ndarray, source: str
) -> None:
    """R and pandas tell a second column called 941 from the first by calling it 941.1."""
    gaps = np.diff(points)
    if len(gaps) > 2 and np.isclose(gaps[::2], 0.1).all() and gaps[1::2].min() > 0.2:
        raise InputError(
            f"{source} has each point twice, as in {headers[columns[0]]!r} and "
            f"{headers[columns[1]]!r}. Give each block a prefix, and name one with "
            f"{option('spectral_columns')}."
        )


def _refuse_garbled(headers: list[str], block: Block, source: str) -> None:
    """A column that stands where a point belongs, but is not headed as one, would drop it."""
    usual_step = np.median(np.abs(np.diff(list(block.values()))))
    for place, header in enumerate(headers):
        sides = [side for side in (-1, 1) if place + side in block]
        holds_row_names = place == 0 and not header
        if place in block or not sides or holds_row_names:
            continue
        neighbour = place + sides[0]
        if len(sides) == 2:
            steps_across = abs(block[place + 1] - block[neighbour]) / usual_step
            is_lost = round(steps_across) == 2
        else:
            next_point = 2 * block[neighbour] - block.get(neighbour + sides[0], np.nan)
            is_trailing_gap = not header and place == len(headers) - 1
            is_garbled = bool(_GARBLED.fullmatch(header)) and not is_trailing_gap
            is_lost = is_garbled or _mentions_point(header, next_point, usual_step)
        if is_lost:
            raise InputError(
                f"{source}: column {place + 1}, headed {header!r}, stands where a spectral point "
                f"belongs, beside {headers[neighbour]!r}. Correct its header, or move it."
            )


def _mentions_point(header: str, point: float, step: float) -> bool:
    numbers = re.findall(r"\d{3,}(?:\.\d+)?", header)
    return any(abs(float(number) - point) < step / 2 for number in numbers)


def foss_pins(points: np.ndarray) -> np.ndarray:
    """The pins of wavenumbers that lie on the Foss grid but for rounding; otherwise empty."""
    for step in FOSS_STEPS:
        pins = np.round(points / step)
        is_on_grid = np.abs(points - pins * step).max() < _SAME_POINT * step
        if is_on_grid and np.diff(pins).min(initial=1) > 0:
            return pins.astype(int)
    return np.empty(0, int)


def align(wanted: np.ndarray, axis: Axis, source: str) -> np.ndarray:
    """The header's place of each wanted point."""
    offered = foss_pins(axis.points)
    needed = foss_pins(wanted)
    if not len(offered) or not len(needed):  # Pins are compared only if both grids have them.
        offered = axis.points
        needed = wanted
    midpoints = (offered[1:] + offered[:-1]) / 2
    nearest = np.searchsorted(midpoints, needed)
    step = min(np.median(np.diff(grid)) for grid in (offered, needed) if len(grid) > 1)
    absent = np.abs(offered[nearest] - needed) > _SAME_POINT * step
    if absent.any():
        raise InputError(
            f"{source} is on another grid: it has {len(offered):,} points from {axis.points[0]:g} "
            f"to {axis.points[-1]:g}, and lacks {absent.sum():,} of the {len(wanted):,} needed, "
            f"such as {wanted[absent.argmax()]:g}. If its headers are Foss pins, use "
            f"{option('axis', 'pins')}; otherwise use {option('interpolate', True)}, or calibrate "
            "on this grid."
        )
    return np.asarray(axis.columns[nearest])


def stretches(points: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Where each unbroken run starts among the kept points, and then their count."""
    if len(points) == 1:
        return np.array([0, 1])
    gaps = np.diff(points)
    padded = np.pad(gaps, 2, "reflect") if len(gaps) > 2 else np.pad(gaps, 2, "edge")
    local_step = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5), axis=1)
    is_break = (gaps > 1.6 * local_step) | ~kept[:-1]
    run = np.concatenate([[0], np.cumsum(is_break)])[kept]
    later_starts = np.flatnonzero(np.diff(run)) + 1
    return np.concatenate([[0], later_starts, [len(run)]])
