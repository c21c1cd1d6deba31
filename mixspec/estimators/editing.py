"""Leaving out points or samples."""

from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, OutlierMixin, RegressorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from mixspec.calibration.edits import distance_limit, main_space, reasons_to_drop
from mixspec.calibration.methods.selection.choice import select_columns
from mixspec.estimators.base import Estimator, indicators, inner_splits
from mixspec.estimators.regression import PLS


class PointSelector(SelectorMixin, Estimator):
    """`select` is filter, rfe-vip, rfe-coefficient, fisher or genetic."""

    def __init__(
        self,
        select: str = "rfe-vip",
        *,
        select_count: int | None = None,
        classes: bool = False,
        scale: bool = False,
        random_state: Any = 1,
    ) -> None:
        self.select, self.select_count, self.classes = select, select_count, classes
        self.scale, self.random_state = scale, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x, y = self._training(X, y, y_numeric=not self.classes)
        recipe = self._recipe(method="lda" if self.classes else "pls")
        targets = indicators(y)[1] if self.classes else np.asarray(y, float)[:, None]
        self.columns_ = select_columns(recipe, x, targets, inner_splits(recipe, x, groups))
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.columns_)


class SpectralOutliers(OutlierMixin, Estimator):
    """Predicts -1 above a global H of `max_h`, or beyond the χ² tail probability `mahalanobis`."""

    def __init__(self, max_h: float | None = 3.0, mahalanobis: float | None = None) -> None:
        self.max_h, self.mahalanobis = max_h, mahalanobis

    def fit(self, X: Any, y: Any = None) -> Self:
        self.space_, recipe = main_space(self._spectra(X, fitting=True)), self._recipe()
        self.offset_ = -distance_limit(len(self.space_.variance), recipe.max_h, recipe.mahalanobis)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the squared Mahalanobis distance."""
        x = self._spectra(X)
        return -self.space_.squared_distances(x)

    def decision_function(self, X: Any) -> np.ndarray:
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.decision_function(X) < 0, -1, 1)


class EditedRegressor(MetaEstimatorMixin, RegressorMixin, Estimator):
    """Fits `estimator`, by default PLS, to the samples that pass the edits. `reasons_` says for
    each training sample why it was dropped, and is empty for the others."""

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_h: float | None = None,
        mahalanobis: float | None = None,
        trait_sd: float | None = None,
        residual_sd: float | None = None,
        residual_passes: int = 2,
        extremes: float | None = None,
        random_state: Any = 1,
    ) -> None:
        self.estimator, self.random_state = estimator, random_state
        self.max_h, self.mahalanobis, self.trait_sd = max_h, mahalanobis, trait_sd
        self.residual_sd, self.residual_passes, self.extremes = (
            residual_sd,
            residual_passes,
            extremes,
        )

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        (x, y), recipe = self._training(X, y, y_numeric=True), self._recipe()
        inner = inner_splits(recipe, x, groups)
        self.reasons_ = reasons_to_drop(recipe, x, x.shape[1], np.asarray(y, float)[:, None], inner)
        kept, estimator = (
            self.reasons_ == "",
            PLS() if self.estimator is None else clone(self.estimator),
        )
        grouped = groups is not None and has_fit_parameter(estimator, "groups")
        self.estimator_ = estimator.fit(
            x[kept], y[kept], **({"groups": inner.groups[kept]} if grouped else {})
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        x = self._spectra(X)
        return np.asarray(self.estimator_.predict(x))
