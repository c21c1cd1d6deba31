"""Missing-value codes: those that the user names, and the check for those left unnamed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mixspec.io.numbers import is_number, numbers
from mixspec.io.table import Column

_USUAL_CODES = (0, -9, -99, -999, -9999, -99999, 999, 9999, 99999)


@dataclass(frozen=True)
class MissingCodes:
    """Each is CODE, COLUMN=CODE, or `none` to say that the data hold no further codes."""

    given: Sequence[str] = ()

    def codes(self, column: Column, is_trait: bool) -> list[str]:
        """A bare 0 applies to traits alone, since it is an ordinary level or covariate."""
        found = []
        for item in self.given:
            name, _, code = item.rpartition("=")
            zero = is_number(code) and float(code) == 0
            applies = name.casefold() == column.name.casefold() if name else is_trait or not zero
            if applies and item != "none":
                found.append(code)
        return found

    def numbers(self, column: Column, is_trait: bool) -> np.ndarray:
        values = numbers(column, self.codes(column, is_trait))
        for code in () if "none" in self.given else _USUAL_CODES[0 if is_trait else 1 :]:
            hit = values == code
            if hit.sum() >= (1 if code < -9 else 2) and _far_outside(code, values[~hit]):
                raise column.error(
                    hit.argmax(),
                    f"occurs {hit.sum():,} time(s), far outside the other values. If it means "
                    f"missing, use --missing={code}; if it is data, use --missing none.",
                )
        return values


def _far_outside(code: float, rest: np.ndarray) -> bool:
    """Over 4 standard deviations from the mean, with a clear gap to the nearest value."""
    rest = rest[~np.isnan(rest) & ~np.isin(rest, _USUAL_CODES[1:])]
    few_values = len(np.unique(rest[:10_000])) < (10 if code == 0 else 2)  # a score or a 0/1 trait
    if few_values:
        return False
    gap = max(rest.min() - code, code - rest.max())
    return bool(gap > rest.std() and abs(code - rest.mean()) > 4 * rest.std())
