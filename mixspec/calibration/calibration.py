"""A saved calibration: its predictor, its validation, and what it knows of its training set."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mixspec.calibration import storage
from mixspec.calibration.methods.pls import Pls
from mixspec.calibration.migration import from_version_1, from_version_2
from mixspec.calibration.predictor import Predictor
from mixspec.calibration.response import Response
from mixspec.calibration.validation.recognition import TrainingSummary
from mixspec.errors import InputError, examples
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.result import Result, show

_OUTLIER_DISTANCE = 3.0
_SEALED = ("traits", "log", "classes", "transmittance", "predictor")


def sealed(document: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """With a checksum of all that decides a prediction. A new calibration is named after it."""
    checksum = storage.checksum([document[key] for key in _SEALED], arrays)
    return {"fingerprint": f"cal-{checksum[:16]}"} | document | {"checksum": checksum}


class Calibration(Result):
    """Tables: validation, predictions, left_out and unmatched, and those of its method."""

    kind = "calibration"
    format_version = 3
    usual_files = ("validation.csv", "coefficients.csv", "predictions.csv")

    @property
    def method(self) -> str:
        return str(self._document["method"])

    @property
    def response(self) -> Response:
        traits, log, classes = (self._document[key] for key in ("traits", "log", "classes"))
        return Response(tuple(traits), log, tuple(classes))

    @property
    def trait(self) -> str:
        """The first, if there are several, or the one chosen with `for_trait`."""
        return str(self._document["trait"])

    def for_trait(self, trait: str) -> Self:
        traits = self.response.traits
        found = [name for name in traits if name == trait] or [
            n for n in traits if n.casefold() == trait.casefold()
        ]
        if not found:
            raise InputError(f"The calibration predicts {examples(traits)}, not {trait!r}.")
        return replace(self, _document=self._document | {"trait": found[0]})

    @property
    def factors(self) -> int:
        """The number of scores; 0 for a method that has none."""
        return len(self.predictor.space.variance) if self.predictor.basis else 0

    @property
    def fingerprint(self) -> str:
        return str(self._document["fingerprint"])

    @property
    def validated_r2(self) -> float:
        """The squared correlation in the test set or, without one, in cross-validation."""
        rows = self.validation[self.validation["trait"] == self.response.fitted_name(self.trait)]
        return float(rows["r2"].iloc[-1]) if "r2" in rows else np.nan

    @cached_property
    def predictor(self) -> Predictor:
        predictor: Predictor = storage.decode(self._document["predictor"], self._arrays)
        return predictor

    @property
    def training(self) -> TrainingSummary:
        mean, signatures, values = (
            self._arrays[n] for n in ("absorbance_mean", "signatures", "trait_values")
        )
        return TrainingSummary(mean, self._document["absorbance_spread"], signatures, values)

    @property
    def pls(self) -> Pls:
        """The scores' rotation and the trait's loadings."""
        if not (basis := self.predictor.basis):
            raise InputError(f"A {self.method} calibration has no factor scores.")
        return basis.for_trait(self.response.traits.index(self.trait))

    @classmethod
    def _migrate(cls, version: int, saved: Self) -> Self:
        if version == 1:
            document, tables, arrays = from_version_1(saved._document, saved._tables, saved._arrays)
            saved = cls(sealed(document, arrays), tables, arrays)
        return replace(saved, _document=from_version_2(saved._document))

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        loaded = super().load(folder)
        try:
            intact = sealed(loaded._document, loaded._arrays) == loaded._document and bool(
                loaded.predictor
            )
        except (KeyError, TypeError):
            intact = False
        if not intact:
            raise InputError(
                f"The calibration in {folder} was changed after it was saved. Restore it."
            )
        return loaded

    def columns(self, outputs: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        """From the predictor's results: predictions, scores, distance and outlier flag.

        The distance is the global H: the squared Mahalanobis distance of the scores, per factor.
        """
        distance = scores**2 @ (1 / self.predictor.space.variance) / scores.shape[1]
        named = {f"score{k + 1}": scores[:, k] for k in range(self.factors)}
        flag = (distance > _OUTLIER_DISTANCE) * 1
        return self.response.columns(outputs) | named | {"distance": distance, "outlier": flag}

    def __repr__(self) -> str:
        info, features = self._document, self.predictor.features
        points, method = (
            features.steps.points,
            self.method.upper() if len(self.method) < 5 else self.method,
        )
        steps = ["absorbance from transmittance"] * info[
            "transmittance"
        ] + features.steps.describe()
        steps += ["scaled"] * info["scale"]
        if len(features.columns) < len(features.steps.places):
            steps.append(f"{len(features.columns):,} selected")
        count = (
            f": {info['factors']} factors ({info['factors_chosen_by']})" if info["factors"] else ""
        )
        lines = [
            f"{method} calibration of "
            f"{', '.join(map(self.response.fitted_name, info['traits']))}{count}",
            "; ".join(
                [
                    f"Region {info['region']}: {len(points):,} points from {points[0]:g} to "
                    f"{points[-1]:g}",
                    *steps,
                ]
            ),
            f"Cross-validation: {info['split']}",
            *info["notes"],
            "",
            show(_informative(self.validation)),
        ]
        if info["classes"]:
            last = self.confusion[self.confusion["set"] == self.validation["set"].iloc[-1]]
            matrix = last.pivot(index="observed", columns="predicted", values="samples")
            return "\n".join([*lines, "", matrix.to_string()])
        lines.append("r2 is the squared correlation; r2_explained is 1 - SSE/SST.")
        if "edge_errors" in self.tables:
            lines += ["", show(_informative(self.edge_errors))]
        return "\n".join(lines)


def _informative(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(axis=1, how="all").drop(columns=["trait"] * (table["trait"].nunique() == 1))
