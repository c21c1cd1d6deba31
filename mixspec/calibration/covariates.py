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
_UNSEEN = -1
_MISSING = -2


@dataclass(frozen=True)
class Covariate:
    column: str
    levels: tuple[str, ...] | None = None  # for a class, which gets a 0/1 column a level

    @property
    def names(self) -> list[str]:
        if self.levels is None:
            return [self.column]
        return [f"{self.column}={level}" for level in self.levels]

    def values(self, table: Table, missing: MissingCodes) -> np.ndarray:
        """With NaN where it is missing."""
        column = table[self.column]
        if self.levels is None:
            return missing.numbers(column, is_trait=False)[:, None]
        labels = classes(column, missing.codes(column, False))
        level_of_label = index_of(labels.levels, pa.array(self.levels, labels.levels.type))
        level = np.append(level_of_label, _MISSING)[labels.codes]
        is_unseen = level == _UNSEEN
        if is_unseen.any():
            raise column.error(
                is_unseen.argmax(),
                f"is a level that the calibration has not seen; it knows {examples(self.levels)}. "
                "Recode it as one of those.",
            )
        indicators = level[:, None] == np.arange(len(self.levels))
        return np.where(level[:, None] == _MISSING, np.nan, indicators)


def parse_covariate(text: str, table: Table, missing: MissingCodes) -> Covariate:
    """`dim`, or `C(parity)` with the levels that the table holds."""
    as_class = _CLASS.fullmatch(text)
    if text in table or as_class is None:
        return Covariate(table[text].name)
    column = table[as_class[1]]
    levels = classes(column, missing.codes(column, False)).levels
    return Covariate(column.name, tuple(levels.to_pylist()))


def covariate_matrix(
    covariates: tuple[Covariate, ...], table: Table, missing: MissingCodes
) -> np.ndarray:
    if not covariates:
        return np.empty((len(table), 0))
    return np.hstack([covariate.values(table, missing) for covariate in covariates], dtype=float)
