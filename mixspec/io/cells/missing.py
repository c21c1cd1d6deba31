"""Missing-value codes: those that the user names, and the check for those left unnamed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixspec.errors import InputError
from mixspec.io.cells.numbers import is_number, may_have_decimal_commas, numbers
from mixspec.io.table import Column

_USUAL_CODES = (0, -9, -99, -999, -9999, -99999, 999, 9999, 99999, -99.9, -999.9)
_WITH_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")


@dataclass(frozen=True)
class MissingCodes:
    """Each is CODE or COLUMN=CODE. The code `none` says that a spike in the data is no code."""

    given: Sequence[str] = ()

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        """Each column, or "" for all, with its code. Commas part codes, except as in -99,9."""
        pairs = []
        for item in self.given:
            is_one_number = _WITH_DECIMAL_COMMA.fullmatch(item.partition("=")[2].strip() or item)
            for piece in [item] if is_one_number else item.split(","):
                name, _, code = piece.rpartition("=")
                pairs.append((name.strip().casefold(), code.strip()))
        return pairs

    @cached_property
    def unseen_columns(self) -> set[str]:
        """The named columns that have not been met yet."""
        return {name for name, _ in self._pairs if name}

    def codes(self, column: Column, is_trait: bool) -> list[str]:
        """A bare 0 applies to traits alone, since it is an ordinary level or covariate."""
        self.unseen_columns.discard(column.name.casefold())
        codes = []
        for name, code in self._pairs:
            if name not in ("", column.name.casefold()) or (not name and code == "none"):
                continue
            if _WITH_DECIMAL_COMMA.fullmatch(code):
                code = _with_decimal_point(code, column)
            is_zero = is_number(code) and float(code) == 0
            if name or is_trait or not is_zero:
                codes.append(code)
        return codes

    def are_ruled_out(self, name: str) -> bool:
        """Whether `none` says that this column has no unnamed code."""
        return bool({("", "none"), (name.casefold(), "none")} & set(self._pairs))

    def numbers(self, column: Column, is_trait: bool) -> np.ndarray:
        values = numbers(column, self.codes(column, is_trait))
        if self.are_ruled_out(column.name):
            return values
        for code in _USUAL_CODES:
            hit = values == code
            if hit.sum() >= (1 if code < -9 else 2) and _far_outside(code, values[~hit]):
                option = f"={code}" if is_trait or code else f" {column.name}={code}"
                raise column.error(
                    hit.argmax(),
                    f"occurs {hit.sum():,} time(s), far outside the other values. If it means "
                    f"missing, use --missing{option}; if it is data, use --missing none.",
                )
        return values


def _with_decimal_point(code: str, column: Column) -> str:
    number = code.replace(",", ".")
    if not may_have_decimal_commas(column):
        first, second = code.split(",")
        raise InputError(
            f"--missing={code} could be one code or two. Write --missing={number}, or "
            f"--missing={first} --missing={second}."
        )
    return number


def _far_outside(code: float, rest: np.ndarray) -> bool:
    """Over 4 standard deviations from the mean, with a clear gap to the nearest value."""
    rest = rest[~np.isnan(rest) & ~np.isin(rest, _USUAL_CODES[1:])]
    few_values = len(np.unique(rest[:10_000])) < (10 if code == 0 else 2)  # a score or a 0/1 trait
    if few_values:
        return False
    gap = max(rest.min() - code, code - rest.max())
    return bool(gap > rest.std() and abs(code - rest.mean()) > 4 * rest.std())
