"""What a calibration predicts: measured traits, perhaps as logarithms, or classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.validation.measures import agreement, class_agreement
from mixspec.errors import examples
from mixspec.io.cells.labels import classes, index_of
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.table import Table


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
            column = table[self.traits[0]]
            labels = classes(column, missing.codes(column, True))
            numbers = index_of(labels.levels, pa.array(self.classes, labels.levels.type))
            found = np.append(numbers, np.nan)[labels.codes]
            if (found < 0).any():
                problem = (
                    f"is not one of the calibration's classes, {examples(self.classes)}. Correct "
                    "or remove it."
                )
                raise column.error((found < 0).argmax(), problem)
            return found[:, None]
        values = np.column_stack(
            [missing.numbers(table[name], is_trait=True) for name in self.traits]
        )
        if self.log and (values <= 0).any():
            row, trait = np.argwhere(values <= 0)[0]
            problem = (
                "has no logarithm. Add a constant to the trait, name it with --missing, or drop "
                "--log."
            )
            raise table[self.traits[trait]].error(row, problem)
        return values

    def targets(self, values: np.ndarray) -> np.ndarray:
        """On the scale that is fitted."""
        if self.classes:
            return np.asarray(values == np.arange(len(self.classes)), float)
        return np.log(values) if self.log else values

    def columns(self, outputs: np.ndarray) -> dict[str, Any]:
        """A model's outputs as `predict` writes them."""
        if self.classes:
            winner = pa.array(outputs.argmax(axis=1), mask=np.isnan(outputs[:, 0]))
            label = {
                f"{self.traits[0]}_predicted": pa.array(self.classes, pa.large_string()).take(
                    winner
                )
            }
            return label | {
                f"probability_{c}": p for c, p in zip(self.classes, outputs.T, strict=True)
            }
        return {
            f"{name}_predicted": predicted
            for name, _, predicted in self._scales(outputs, outputs, False)
        }

    def _scales(
        self, values: np.ndarray, outputs: np.ndarray, observed: bool = True
    ) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """Name, observed and predicted values. The fitted scale comes last."""
        pairs = list(zip(self.traits, values.T, outputs.T, strict=True))
        if not self.log:
            return pairs
        measured = [(name, y, np.exp(np.minimum(p, 700))) for name, y, p in pairs]
        return measured + [
            (self.fitted_name(name), np.log(y) if observed else y, p) for name, y, p in pairs
        ]

    def measures(
        self, values: np.ndarray, outputs: np.ndarray, pooled: bool = False
    ) -> pd.DataFrame:
        """A row for each trait and scale."""
        if self.classes:
            return pd.DataFrame(
                [class_agreement(values[:, 0].astype(int), outputs) | {"trait": self.traits[0]}]
            )
        scales = self._scales(values, outputs)
        return pd.DataFrame([agreement(y, p, pooled) | {"trait": name} for name, y, p in scales])

    def listing(
        self, where: dict[str, Any], values: np.ndarray, outputs: np.ndarray
    ) -> pd.DataFrame:
        """Observed beside predicted values, on the fitted scale."""
        if self.classes:
            names, (_, *probabilities) = np.array(self.classes), self.columns(outputs).items()
            labels = {
                "observed": names[values[:, 0].astype(int)],
                "predicted": names[outputs.argmax(axis=1)],
            }
            return pd.DataFrame(where | labels | dict(probabilities))
        scales = self._scales(values, outputs)[-len(self.traits) :]
        return pd.concat(
            [
                pd.DataFrame(where | {"observed": y, "predicted": p, "trait": name})
                for name, y, p in scales
            ]
        )
