"""Named and custom spectral regions."""

import re

import numpy as np

from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.spectra.axis import Axis

_BELAY = [(926, 1617), (1701, 3025)]
# In cm⁻¹: the ranges kept, and those then removed. Limits belong to their range.
NAMED_REGIONS: dict[str, tuple[list[tuple[int, int]], list[tuple[int, int]]]] = {
    "belay-1": (_BELAY, []),
    "belay-2": (_BELAY, [(1803, 2800)]),
    "frizzarin": ([(0, 3822)], [(1580, 1710), (2990, 3690)]),
    "tedde": ([(950, 1600), (1750, 1800), (2600, 3000)], []),
}
_RANGE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*[-:–]\s*(\d+(?:\.\d+)?)\s*")


def default_region(axis: Axis) -> str:
    """A full Foss export loses its water bands."""
    return "frizzarin" if axis.is_full_foss else "all"


def region_mask(region: str, points: np.ndarray) -> np.ndarray:
    """For `all`, a name, or ranges such as `950-1600,1750-1800`."""
    name = region.strip().lower()
    if name == "all":
        return np.ones(len(points), bool)
    span = f"the axis runs from {points[0]:g} to {points[-1]:g}"
    if name in NAMED_REGIONS:
        if points[0] > 1050 or points[-1] < 2800:
            raise InputError(
                f"The region {name} is in cm⁻¹ of the mid-infrared, but {span}. "
                f"If the headers are Foss pins, use {option('axis', 'pins')}; "
                "otherwise give ranges."
            )
        kept, removed = NAMED_REGIONS[name]
        return _any_of(kept, points) & ~_any_of(removed, points)
    ranges = []
    for text in name.split(","):
        limits = _RANGE.fullmatch(text)
        if not limits:
            names = ", ".join(["all", *NAMED_REGIONS])
            raise InputError(
                f"{option('region')} takes {names}, or ranges like 950-1600,1750-1800; "
                f"not {text!r}."
            )
        low, high = sorted(map(float, limits.groups()))
        if not _any_of([(low, high)], points).any():
            raise InputError(f"The range {text.strip()} holds no spectral point: {span}.")
        ranges.append((low, high))
    return _any_of(ranges, points)


def _any_of(
    ranges: list[tuple[int, int]] | list[tuple[float, float]], points: np.ndarray
) -> np.ndarray:
    """Each limit snaps to the nearest point, unless it falls in a gap of the axis."""
    gaps = np.diff(points)
    gap_before = np.append(gaps[0], gaps)
    gap_after = np.append(gaps, gaps[-1])
    half_step = np.minimum(gap_before, gap_after) / 2
    inside = np.zeros(len(points), bool)
    for low, high in ranges:
        inside |= (points + half_step >= low) & (points - half_step <= high)
    return inside
