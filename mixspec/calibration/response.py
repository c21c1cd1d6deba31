"""What a calibration predicts: measured traits, perhaps as logarithms, or classes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.validation.measures import agreement, class_agreement
from mixspec.errors import examples
from mixspec.io.cells.labels import classes, index_of
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.table import Table
from mixspec.naming import option

_LARGEST_LOG = 700  # Its exponential is still finite.


class _Scale(NamedTuple):
    name: str
    observed: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class Response:
    traits: tuple[str, ...]
    log: bool = False
    classes: tuple[str, ...] = ()

    def fitted_name(self, trait: str) -> str:
        return f"log_{trait}" if self.log else trait

    def values(self, table: Table, missing: MissingCodes) -> np.ndarray:
        """Samples × traits as measured, or class numbers; NaN where missing."""
        if self.classes:
            return self._class_numbers(table, missing)[:, None]
        columns = [missing.numbers(table[name], is_trait=True) for name in self.traits]
        values = np.column_stack(columns)
        if self.log and (values <= 0).any():
            row, trait = np.argwhere(values <= 0)[0]
            problem = (
                "has no logarithm. Add a constant to the trait, name it with "
                f"{option('missing')}, or drop {option('log')}."
            )
            raise table[self.traits[trait]].error(row, problem)
        return values

    def _class_numbers(self, table: Table, missing: MissingCodes) -> np.ndarray:
        column = table[self.traits[0]]
        labels = classes(column, missing.codes(column, True))
        number_of_label = index_of(labels.levels, pa.array(self.classes, labels.levels.type))
        numbers = np.append(number_of_label, np.nan)[labels.codes]
        is_unknown = numbers < 0
        if is_unknown.any():
            problem = (
                f"is not one of the calibration's classes, {examples(self.classes)}. Correct or "
                "remove it."
            )
            raise column.error(is_unknown.argmax(), problem)
        return np.asarray(numbers)

    def targets(self, values: np.ndarray) -> np.ndarray:
        """On the scale that is fitted."""
        if self.classes:
            return np.asarray(values == np.arange(len(self.classes)), float)
        return np.log(values) if self.log else values

    def columns(self, outputs: np.ndarray) -> dict[str, Any]:
        """A model's outputs as `predict` writes them."""
        if self.classes:
            winner = pa.array(outputs.argmax(axis=1), mask=np.isnan(outputs[:, 0]))
            labels = pa.array(self.classes, pa.large_string()).take(winner)
            return {f"{self.traits[0]}_predicted": labels} | self._probabilities(outputs)
        return {f"{name}_predicted": values for name, values in self._by_scale(outputs).items()}

    def _probabilities(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        names = [f"probability_{name}" for name in self.classes]
        return dict(zip(names, outputs.T, strict=True))

    def _by_scale(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Each trait's predictions on the measured scale, and then on any logarithmic one."""
        fitted = dict(zip(map(self.fitted_name, self.traits), outputs.T, strict=True))
        if not self.log:
            return fitted
        measured = {
            name: np.exp(np.minimum(logs, _LARGEST_LOG))
            for name, logs in zip(self.traits, outputs.T, strict=True)
        }
        return measured | fitted

    def _scales(self, values: np.ndarray, outputs: np.ndarray) -> list[_Scale]:
        """As `_by_scale`, with the observed values."""
        observed = dict(zip(self.traits, values.T, strict=True))
        if self.log:
            for name, column in zip(self.traits, values.T, strict=True):
                observed[self.fitted_name(name)] = np.log(column)
        predicted = self._by_scale(outputs)
        return [_Scale(name, observed[name], predicted[name]) for name in predicted]

    def measures(
        self, values: np.ndarray, outputs: np.ndarray, pooled: bool = False
    ) -> pd.DataFrame:
        """A row for each trait and scale."""
        if self.classes:
            measures = class_agreement(values[:, 0].astype(int), outputs)
            return pd.DataFrame([measures | {"trait": self.traits[0]}])
        rows = [
            agreement(scale.observed, scale.predicted, pooled) | {"trait": scale.name}
            for scale in self._scales(values, outputs)
        ]
        return pd.DataFrame(rows)

    def listing(
        self, where: dict[str, Any], values: np.ndarray, outputs: np.ndarray
    ) -> pd.DataFrame:
        """Observed beside predicted values, on the fitted scale, after the columns `where`."""
        if self.classes:
            names = np.array(self.classes)
            labels = {
                "observed": names[values[:, 0].astype(int)],
                "predicted": names[outputs.argmax(axis=1)],
            }
            return pd.DataFrame(where | labels | self._probabilities(outputs))
        tables = []
        for name, observed, predicted in zip(self.traits, values.T, outputs.T, strict=True):
            columns = {
                "observed": self.targets(observed),
                "predicted": predicted,
                "trait": self.fitted_name(name),
            }
            tables.append(pd.DataFrame(where | columns))
        return pd.concat(tables)
