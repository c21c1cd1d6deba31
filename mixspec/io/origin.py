"""Where values came from, for messages, and how the user says they are spelt."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from mixspec.errors import InputError

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Spelling:
    """Settles what a file leaves ambiguous: 1,234 and 01/02/2024."""

    decimal: DecimalMark | None = None
    dates: DateOrder | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or self.dates not in (None, *get_args(DateOrder)):
            raise InputError("--decimal takes '.' or ',', and --dates takes dmy, mdy or ymd.")


@dataclass(frozen=True)
class Origin:
    name: str
    unit: str = "row"  # what its positions are called
    spelling: Spelling = Spelling()
    decimal_seen: str = "."  # the marks that unambiguous numbers in its first rows use
    semicolons: bool = False


@dataclass(frozen=True, eq=False)
class Positions:
    """For each row of a column: its file, and its line or row there."""

    origins: tuple[Origin, ...]
    file: np.ndarray
    line: np.ndarray

    @classmethod
    def within(cls, origin: Origin, line: np.ndarray) -> "Positions":
        return cls((origin,), np.zeros(len(line), np.int32), line)

    @property
    def name(self) -> str:
        more = len(self.origins) - 1
        return self.origins[0].name + (f" (and {more} more files)" if more else "")

    def describe(self, row: int) -> str:
        origin = self.origins[self.file[row]]
        return f"{origin.name}, {origin.unit} {self.line[row]}"

    def columns(self) -> dict[str, np.ndarray]:
        """For a listing of these rows."""
        names = np.array([origin.name for origin in self.origins], object)
        return {"file": names[self.file], "line": self.line}

    def hold(self, other: "Positions") -> np.ndarray:
        """Which of the other's rows are among these, which must be in file order."""
        numbers = [self.origins.index(o) if o in self.origins else -1 for o in other.origins]
        wanted = (np.array(numbers)[other.file] << 40) + other.line
        return np.asarray(self._places[np.searchsorted(self._places[:-1], wanted)] == wanted)

    @cached_property
    def _places(self) -> np.ndarray:
        return np.append((self.file.astype(np.int64) << 40) + self.line, -1)

    def take(self, rows: np.ndarray) -> "Positions":
        return Positions(self.origins, self.file[rows], self.line[rows])


def concatenate_positions(parts: list[Positions]) -> Positions:
    origins = tuple(dict.fromkeys(origin for part in parts for origin in part.origins))
    number = {origin: k for k, origin in enumerate(origins)}
    files = [np.array([number[o] for o in part.origins], np.int32)[part.file] for part in parts]
    return Positions(origins, np.concatenate(files), np.concatenate([p.line for p in parts]))
