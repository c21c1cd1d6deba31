"""Classifiers, and the features of the winning one."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mixspec.calibration.methods.classifiers.features import augmented, random_polynomials
from mixspec.calibration.methods.classifiers.training import fit_classifier
from mixspec.calibration.recipe import check_option
from mixspec.errors import InputError
from mixspec.estimators.base import Estimator, indicators, inner_splits
from mixspec.vocabulary import CLASSIFIERS


class SpectralClassifier(ClassifierMixin, Estimator):
    """Any classifier of `calibrate`, with its settings and probabilities tuned on inner folds."""

    def __init__(
        self,
        method: str = "lda",
        *,
        factors: int | None = None,
        max_factors: int | None = None,
        scale: bool = False,
        two_step: Any = None,
        augment: int = 0,
        polynomials: int = 17_000,
        best_features: int = 7_000,
        random_state: Any = 1,
    ) -> None:
        self.method, self.factors, self.max_factors, self.scale = (
            method,
            factors,
            max_factors,
            scale,
        )
        self.two_step, self.augment, self.random_state = two_step, augment, random_state
        self.polynomials, self.best_features = polynomials, best_features

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        check_option("method", self.method, CLASSIFIERS)
        (x, y), recipe = self._training(X, y), self._recipe()
        self.classes_, y = indicators(y)
        if self.two_step is not None and self.two_step not in self.classes_:
            raise InputError(f"`two_step` must be one of the classes, not {self.two_step!r}.")
        apart = None if self.two_step is None else list(self.classes_).index(self.two_step)
        rows = np.tile(np.arange(len(x)), 1 + self.augment)
        inner = inner_splits(recipe, x, groups).take(rows)
        self.model_ = fit_classifier(
            recipe, augmented(x, self.augment, recipe.seed), y[rows], inner, apart
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        x = self._spectra(X)
        return self.model_.predict(x)

    def predict(self, X: Any) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class RandomPolynomialFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """The columns, and then `count` random sums and products of a few of them."""

    def __init__(self, count: int = 17_000, random_state: Any = 1) -> None:
        self.count, self.random_state = count, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        columns = self._spectra(X, fitting=True).shape[1]
        self.polynomials_ = random_polynomials(columns, self.count, self._recipe().seed)
        self._n_features_out = columns + self.count
        return self

    def transform(self, X: Any) -> np.ndarray:
        x = self._spectra(X)
        return self.polynomials_.predict(x)
