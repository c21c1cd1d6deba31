"""Where values came from, for messages, and how the user says they are spelt."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from mixspec.errors import InputError
from mixspec.naming import option

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
FrameType = Literal["number", "text"]  # how a DataFrame held a column of labels

_LINE_BITS = 40  # a file's number and a line's are packed into one integer


@dataclass(frozen=True)
class Spelling:
    """Settles what a file leaves ambiguous: 1,234 and 01/02/2024."""

    decimal: DecimalMark | None = None
    dates: DateOrder | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or self.dates not in (None, *get_args(DateOrder)):
            raise InputError(
                f"{option('decimal')} takes '.' or ',', and {option('dates')} takes dmy, mdy or "
                "ymd."
            )


@dataclass(frozen=True)
class Origin:
    """One file or DataFrame."""

    name: str
    unit: str = "row"  # what its positions are called
    spelling: Spelling = Spelling()
    decimal_seen: str = "."  # the marks that unambiguous numbers in its first rows use
    semicolons: bool = False
    frame_index: pd.Index | None = field(default=None, compare=False, repr=False)

    @property
    def row_labels(self) -> pd.Index | None:
        """The index of a DataFrame, as long as the positions count its rows."""
        return self.frame_index if self.unit == "row" else None


@dataclass(frozen=True, eq=False)
class Positions:
    """For each row of a column: its file, and its line or row there."""

    origins: tuple[Origin, ...]
    file: np.ndarray
    line: np.ndarray

    @classmethod
    def within(cls, origin: Origin, line: np.ndarray) -> Positions:
        return cls((origin,), np.zeros(len(line), np.int32), line)

    @property
    def name(self) -> str:
        more = len(self.origins) - 1
        if more:
            return f"{self.origins[0].name} (and {more} more files)"
        return self.origins[0].name

    def frame_indexes(self) -> dict[str, pd.Index]:
        """The index of each origin that is a DataFrame, by its name."""
        return {
            origin.name: origin.row_labels
            for origin in self.origins
            if origin.row_labels is not None
        }

    def describe(self, row: int) -> str:
        origin = self.origins[self.file[row]]
        return f"{origin.name}, {origin.unit} {self.line[row]}"

    def columns(self) -> dict[str, np.ndarray]:
        """For a listing of these rows."""
        names = np.array([origin.name for origin in self.origins], object)
        return {"file": names[self.file], "line": self.line}

    def hold(self, other: Positions) -> np.ndarray:
        """Which of the other's rows are among these, which must be in file order."""
        numbers = {origin: number for number, origin in enumerate(self.origins)}
        renumbered = np.array([numbers.get(origin, -1) for origin in other.origins])
        wanted = (renumbered[other.file] << _LINE_BITS) + other.line
        nearest = np.searchsorted(self._places[:-1], wanted)
        return np.asarray(self._places[nearest] == wanted)

    @cached_property
    def _places(self) -> np.ndarray:
        """Sorted, but for a last -1 on which searches past the end fall."""
        return np.append((self.file.astype(np.int64) << _LINE_BITS) + self.line, -1)

    def take(self, rows: np.ndarray) -> Positions:
        return Positions(self.origins, self.file[rows], self.line[rows])


def concatenate_positions(parts: list[Positions]) -> Positions:
    numbers: dict[Origin, int] = {}
    files = []
    for part in parts:
        for origin in part.origins:
            numbers.setdefault(origin, len(numbers))
        renumbered = np.array([numbers[origin] for origin in part.origins], np.int32)
        files.append(renumbered[part.file])
    lines = [part.line for part in parts]
    return Positions(tuple(numbers), np.concatenate(files), np.concatenate(lines))
