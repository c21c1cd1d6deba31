"""One recipe with its samples, and the accuracy of its held-out predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixspec.calibration.covariates import Covariate
from mixspec.calibration.methods.local import DISTANCE_COMPONENTS, at_edge
from mixspec.calibration.pipeline import TrainingSet, learn_features
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.response import Response
from mixspec.calibration.validation.held_out import HeldOut
from mixspec.spectra.components import principal_components


@dataclass(frozen=True, eq=False)
class Task:
    recipe: Recipe
    response: Response
    covariates: tuple[Covariate, ...]
    values: np.ndarray  # as measured
    data: TrainingSet

    def measures(self, held: HeldOut, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        observed = self.values[held.sample[rows]]
        return self.response.measures(observed, held.predicted[rows], pooled=True)

    def by_split(self, held: HeldOut) -> pd.DataFrame:
        starts = np.flatnonzero(np.diff(held.split)) + 1
        tables = []
        for rows in np.split(np.arange(len(held.split)), starts):
            number = held.split[rows[0]] + 1
            tables.append(self.measures(held, rows).assign(split=number))
        return pd.concat(tables, ignore_index=True)

    def edge(self) -> np.ndarray:
        """Which samples lie at the edge of the principal component space."""
        features, x = learn_features(self.data, self.recipe.scale)
        spectra = x[:, : len(features.columns)]
        space = principal_components(spectra, DISTANCE_COMPONENTS, not self.recipe.raw_distances)
        return at_edge(space, spectra)

    def by_place(self, held: HeldOut, edge: np.ndarray) -> pd.DataFrame:
        places = {"centre": ~edge[held.sample], "edge": edge[held.sample]}
        tables = {name: self.measures(held, rows) for name, rows in places.items() if rows.any()}
        return stacked(tables, "place")


def stacked(tables: dict[Any, pd.DataFrame], name: str) -> pd.DataFrame:
    """One table, whose first column holds the keys."""
    return pd.concat(tables, names=[name, None]).reset_index(0).reset_index(drop=True)


def without_lone_trait(table: pd.DataFrame) -> pd.DataFrame:
    if table["trait"].nunique() == 1:
        return table.drop(columns="trait")
    return table
