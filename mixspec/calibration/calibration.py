"""A saved calibration: its predictor, its validation, and what it knows of its training set."""

from collections.abc import Iterator, Mapping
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
from mixspec.calibration.task import without_lone_trait
from mixspec.calibration.validation.recognition import TrainingSummary
from mixspec.errors import InputError, examples
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.display import Section, ShownTable
from mixspec.io.store.result import Result, TableField

_OUTLIER_DISTANCE = 3.0
_SEALED = ("traits", "log", "classes", "transmittance", "predictor")


def sealed(document: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """With a checksum of all that decides a prediction. A new calibration is named after it."""
    checksum = storage.checksum([document[key] for key in _SEALED], arrays)
    return {"fingerprint": f"cal-{checksum[:16]}"} | document | {"checksum": checksum}


class Calibration(Result):
    """A trained and validated calibration, as `calibrate` returns it.

    `tables` lists the tables that this calibration has, as some depend on its method.

    Attributes
    ----------
    validation : pandas.DataFrame
        The accuracy in the training set, in cross-validation and in any test set.
    predictions : pandas.DataFrame
        Each held-out sample's observed and predicted value. If the spectra were a DataFrame, the
        column `index` holds each sample's label there; it is not saved.
    coefficients : pandas.DataFrame
        The points and covariates of the model, with their coefficients if it is linear.
    spectra : pandas.DataFrame
        The median of the training spectra, and the band that holds 95% of them.
    left_out : pandas.DataFrame
        The samples that were not used, and why.
    unmatched : pandas.DataFrame
        The rows of a joined file that have no partner.
    factor_errors : pandas.DataFrame
        For factor methods, the cross-validated accuracy at each factor count.
    chains : pandas.DataFrame
        For Bayesian methods, the R-hat and effective sample size of each quantity.
    edge_errors : pandas.DataFrame
        For local methods, the accuracy at the centre and at the edge of the training spectra.
    splits : pandas.DataFrame
        For repeated splits and splits by date, the accuracy in each one.
    confusion : pandas.DataFrame
        For classifiers, the sample counts by observed and predicted class.
    method : str
        The name of the method.
    trait : str
        The predicted trait; see `for_trait` if there are several.
    factors : int
        The number of scores.
    validated_r2 : float
        The squared correlation in the test set or, without one, in cross-validation.
    fingerprint : str
        A checksum of all that decides a prediction.
    """

    validation = TableField("The accuracy in training, in cross-validation and in any test set.")
    predictions = TableField("Each held-out sample's observed and predicted value.", by_line=True)
    coefficients = TableField("The model's points and covariates, with any coefficients.")
    spectra = TableField("The median training spectrum, and the band that holds 95% of them.")
    left_out = TableField("The samples that were not used, and why.")
    unmatched = TableField("The rows of a joined file that have no partner.")
    factor_errors = TableField("The cross-validated accuracy at each factor count.")
    chains = TableField("The R-hat and effective sample size of each sampled quantity.")
    edge_errors = TableField("The accuracy at the centre and at the edge of the training spectra.")
    splits = TableField("The accuracy in each repeated split, or in each period.")
    confusion = TableField("The sample counts by set, observed class and predicted class.")

    kind = "calibration"
    format_version = 3
    usual_files = ("validation.csv", "coefficients.csv", "predictions.csv")

    @property
    def method(self) -> str:
        return str(self._document["method"])

    @property
    def response(self) -> Response:
        document = self._document
        return Response(tuple(document["traits"]), document["log"], tuple(document["classes"]))

    @property
    def trait(self) -> str:
        """The first, if there are several, or the one chosen with `for_trait`."""
        return str(self._document["trait"])

    def for_trait(self, trait: str) -> Self:
        """The same calibration, with another of its traits as the chosen one."""
        traits = self.response.traits
        if trait not in traits:
            in_any_case = [name for name in traits if name.casefold() == trait.casefold()]
            if not in_any_case:
                raise InputError(f"The calibration predicts {examples(traits)}, not {trait!r}.")
            trait = in_any_case[0]
        return replace(self, _document=self._document | {"trait": trait})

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
        return TrainingSummary(
            mean=self._arrays["absorbance_mean"],
            spread=self._document["absorbance_spread"],
            signatures=self._arrays["signatures"],
            values=self._arrays["trait_values"],
        )

    @property
    def pls(self) -> Pls:
        """The scores' rotation and the trait's loadings."""
        basis = self.predictor.basis
        if basis is None:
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
        if not loaded._is_intact():
            raise InputError(
                f"The calibration in {folder} was changed after it was saved. Restore it."
            )
        return loaded

    def _is_intact(self) -> bool:
        try:
            if sealed(self._document, self._arrays) != self._document:
                return False
            return self.predictor is not None  # Decoding fails on an unknown class or field.
        except KeyError, TypeError:
            return False

    def columns(self, outputs: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        """From the predictor's results: predictions, scores, distance and outlier flag.

        The distance is the global H: the squared Mahalanobis distance of the scores, per factor.
        """
        distance = scores**2 @ (1 / self.predictor.space.variance) / scores.shape[1]
        columns = self.response.columns(outputs)
        for k in range(self.factors):
            columns[f"score{k + 1}"] = scores[:, k]
        columns["distance"] = distance
        columns["outlier"] = (distance > _OUTLIER_DISTANCE).astype(int)
        return columns

    def _sections(self) -> Iterator[Section]:
        yield self._title()
        yield self._describe_features()
        yield f"Cross-validation: {self._document['split']}"
        yield from self._document["notes"]
        if self.response.classes:
            yield ShownTable(_informative(self.validation))
            yield ShownTable(self._confusion_matrix(), row_labels=True)
            return
        footnote = "r2 is the squared correlation; r2_explained is 1 - SSE/SST."
        yield ShownTable(_informative(self.validation), footnote=footnote)
        if "edge_errors" in self.tables:
            yield ShownTable(_informative(self.edge_errors))

    def _title(self) -> str:
        document = self._document
        is_acronym = len(self.method) < 5
        method = self.method.upper() if is_acronym else self.method
        traits = ", ".join(map(self.response.fitted_name, self.response.traits))
        title = f"{method} calibration of {traits}"
        if document["factors"]:
            title += f": {document['factors']} factors ({document['factors_chosen_by']})"
        return title

    def _describe_features(self) -> str:
        document = self._document
        features = self.predictor.features
        points = features.steps.points
        span = f"{len(points):,} points from {points[0]:g} to {points[-1]:g}"
        phrases = [f"Region {document['region']}: {span}"]
        if document["transmittance"]:
            phrases.append("absorbance from transmittance")
        phrases += features.steps.describe()
        if document["scale"]:
            phrases.append("scaled")
        if len(features.columns) < len(features.steps.places):
            phrases.append(f"{len(features.columns):,} selected")
        return "; ".join(phrases)

    def _confusion_matrix(self) -> pd.DataFrame:
        """Of the test set or, without one, of cross-validation."""
        last_set = self.validation["set"].iloc[-1]
        counts = self.confusion[self.confusion["set"] == last_set]
        return counts.pivot(index="observed", columns="predicted", values="samples")


def _informative(table: pd.DataFrame) -> pd.DataFrame:
    return without_lone_trait(table.dropna(axis=1, how="all"))
