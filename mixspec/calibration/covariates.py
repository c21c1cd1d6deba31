"""Non-spectral predictors, such as days in milk and parity."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mixspec.errors import examples
from mixspec.io.cells.labels import classes, index_of
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.table import Table

_CLASS = re.compile(r"(?:C|factor)\(\s*(.+?)\s*\)", re.IGNORECASE)


@dataclass(frozen=True)
class Covariate:
    column: str
    levels: tuple[str, ...] | None = None  # for a class, which gets a 0/1 column a level

    @property
    def names(self) -> list[str]:
        return [self.column] if self.levels is None else [f"{self.column}={v}" for v in self.levels]

    def values(self, table: Table, missing: MissingCodes) -> np.ndarray:
        """With NaN where it is missing."""
        column = table[self.column]
        if self.levels is None:
            return missing.numbers(column, is_trait=False)[:, None]
        labels = classes(column, missing.codes(column, False))
        place = np.append(index_of(labels.levels, pa.array(self.levels, labels.levels.type)), -2)
        place = place[labels.codes]
        if (place == -1).any():
            raise column.error(
                (place == -1).argmax(),
                f"is a level that the calibration has not seen; it knows {examples(self.levels)}. "
                "Recode it as one of those.",
            )
        return np.where(place[:, None] < 0, np.nan, place[:, None] == np.arange(len(self.levels)))


def parse_covariate(text: str, table: Table, missing: MissingCodes) -> Covariate:
    """`dim`, or `C(parity)` with the levels that the table holds."""
    if text in table or not (found := _CLASS.fullmatch(text)):
        return Covariate(table[text].name)
    column = table[found[1]]
    return Covariate(
        column.name, tuple(classes(column, missing.codes(column, False)).levels.to_pylist())
    )


def covariate_matrix(
    covariates: tuple[Covariate, ...], table: Table, missing: MissingCodes
) -> np.ndarray:
    return np.hstack([np.empty((len(table), 0)), *(c.values(table, missing) for c in covariates)])
