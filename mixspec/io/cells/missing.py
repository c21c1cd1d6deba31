"""Missing-value codes: those that the user names, and the check for those left unnamed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixspec.errors import InputError
from mixspec.io.cells.numbers import is_number, may_have_decimal_commas, numbers
from mixspec.io.table import Column
from mixspec.naming import option

_USUAL_CODES = (0, -9, -99, -999, -9999, -99999, 999, 9999, 99999, -99.9, -999.9)
_WITH_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")  # -99,9


@dataclass(frozen=True)
class MissingCodes:
    """Each is CODE or COLUMN=CODE. The code `none` says that a spike in the data is no code."""

    items: Sequence[str] = ()

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        """Each column, or "" for all, with its code. Commas part codes, except as in -99,9."""
        pairs = []
        for item in self.items:
            after_column = item.partition("=")[2].strip()
            is_one_number = _WITH_DECIMAL_COMMA.fullmatch(after_column or item)
            pieces = [item] if is_one_number else item.split(",")
            for piece in pieces:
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
            is_code = values == code
            fewest = 1 if code < -9 else 2
            if is_code.sum() >= fewest and _far_outside(code, values[~is_code]):
                # A bare 0 would apply to traits alone.
                declared = code if is_trait or code != 0 else f"{column.name}={code}"
                raise column.error(
                    is_code.argmax(),
                    f"occurs {is_code.sum():,} time(s), far outside the other values. If it means "
                    f"missing, use {option('missing', declared)}; if it is data, use "
                    f"{option('missing', 'none')}.",
                )
        return values


def _with_decimal_point(code: str, column: Column) -> str:
    number = code.replace(",", ".")
    if not may_have_decimal_commas(column):
        first, second = code.split(",")
        raise InputError(
            f"{option('missing', code)} could be one code or two. Write "
            f"{option('missing', number)}, or give {option('missing')} the codes {first} and "
            f"{second} separately."
        )
    return number


def _far_outside(code: float, rest: np.ndarray) -> bool:
    """Over 4 standard deviations from the mean, with a clear gap to the nearest value."""
    rest = rest[~np.isnan(rest) & ~np.isin(rest, _USUAL_CODES[1:])]
    fewest_distinct = 10 if code == 0 else 2
    if len(np.unique(rest[:10_000])) < fewest_distinct:  # a score or a 0/1 trait
        return False
    gap = max(rest.min() - code, code - rest.max())
    return bool(gap > rest.std() and abs(code - rest.mean()) > 4 * rest.std())
