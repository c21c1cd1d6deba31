"""Estimators that leave out points or samples."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, OutlierMixin, RegressorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from mixspec.calibration.edits import distance_limit, main_space, reasons_to_drop
from mixspec.calibration.methods.selection.choice import select_columns
from mixspec.estimators.base import Estimator, RandomState, class_indicators, inner_splits
from mixspec.estimators.regression import PLS


class PointSelector(SelectorMixin, Estimator):
    """Keep the spectral points that bear on a trait.

    Parameters
    ----------
    select : {"filter", "fisher", "rfe-vip", "rfe-coefficient", "genetic"}, default="rfe-vip"
        "filter" keeps the points related to the trait at the 5% level, and "fisher" those with
        the highest Fisher score. The "rfe" methods drop points step by step, by PLS's VIP or its
        coefficients. "genetic" searches for a set of intervals.
    select_count : int or None, default=None
        How many points "fisher" keeps. None keeps a quarter.
    classes : bool, default=False
        Whether y holds class labels, not measurements.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Attributes
    ----------
    columns_ : ndarray of int
        The indices of the points that are kept.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import PointSelector
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> PointSelector("fisher", select_count=2).fit(X, y).get_support(indices=True)
    array([0, 1])
    """

    def __init__(
        self,
        select: str = "rfe-vip",
        *,
        select_count: int | None = None,
        classes: bool = False,
        scale: bool = False,
        random_state: RandomState = 1,
    ) -> None:
        self.select = select
        self.select_count = select_count
        self.classes = classes
        self.scale = scale
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose among the columns of X. Inner cross-validation keeps any `groups` whole."""
        spectra, trait = self._training_data(X, y, y_numeric=not self.classes)
        if self.classes:
            recipe = self._recipe("lda")
            _, targets = class_indicators(trait)
        else:
            recipe = self._recipe("pls")
            targets = np.asarray(trait, float)[:, None]
        inner = inner_splits(recipe, spectra, groups)
        self.columns_ = select_columns(recipe, spectra, targets, inner)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.columns_)


class SpectralOutliers(OutlierMixin, Estimator):
    """Find spectra that lie far from the training spectra, on their main principal components.

    Parameters
    ----------
    max_h : float or None, default=3.0
        Samples with a global H above this are outliers. The global H is the squared Mahalanobis
        distance per principal component.
    mahalanobis : float or None, default=None
        Samples whose squared distance lies beyond this tail probability of χ² are outliers.

    Attributes
    ----------
    offset_ : float
        Minus the squared distance at which outliers begin.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import SpectralOutliers
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> SpectralOutliers().fit(X).predict([np.zeros(10), np.full(10, 5.0)])
    array([ 1, -1])
    """

    def __init__(self, max_h: float | None = 3.0, mahalanobis: float | None = None) -> None:
        self.max_h = max_h
        self.mahalanobis = mahalanobis

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the principal components of samples × points."""
        self.space_ = main_space(self._training_spectra(X))
        recipe = self._recipe()
        components = len(self.space_.variance)
        self.offset_ = -distance_limit(components, recipe.max_h, recipe.mahalanobis)
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Minus the squared Mahalanobis distance of each spectrum."""
        spectra = self._new_spectra(X)
        return -self.space_.squared_distances(spectra)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The score less `offset_`, which is negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """-1 for an outlier, and 1 for any other spectrum."""
        return np.where(self.decision_function(X) < 0, -1, 1)


class EditedRegressor(MetaEstimatorMixin, RegressorMixin, Estimator):
    """Fit a regressor to the training samples that pass the edits of `calibrate`.

    The edits apply in the order below, each to what the earlier ones left. None turns one off.

    Parameters
    ----------
    estimator : regressor or None, default=None
        The regressor to fit. None takes `PLS()`.
    max_h : float or None, default=None
        Samples with a global H above this are outliers. The global H is the squared Mahalanobis
        distance per principal component.
    mahalanobis : float or None, default=None
        Samples whose squared distance lies beyond this tail probability of χ² are outliers.
    trait_sd : float or None, default=None
        Drop samples that lie this many standard deviations from the trait's mean.
    residual_sd : float or None, default=None
        Drop samples whose cross-validated PLS residual is this many times the root mean square.
    residual_passes : int, default=2
        The most rounds of the edit on residuals.
    extremes : float or None, default=None
        Keep only this share of the samples, half from each tail of the trait.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Attributes
    ----------
    estimator_ : regressor
        The fitted copy of `estimator`.
    reasons_ : ndarray of shape (n_samples,)
        Why each training sample was dropped. It is empty text for those that were kept.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import EditedRegressor
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> y[7] = 50
    >>> model = EditedRegressor(trait_sd=4).fit(X, y)
    >>> np.flatnonzero(model.reasons_ != "")
    array([7])
    """

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        max_h: float | None = None,
        mahalanobis: float | None = None,
        trait_sd: float | None = None,
        residual_sd: float | None = None,
        residual_passes: int = 2,
        extremes: float | None = None,
        random_state: RandomState = 1,
    ) -> None:
        self.estimator = estimator
        self.max_h = max_h
        self.mahalanobis = mahalanobis
        self.trait_sd = trait_sd
        self.residual_sd = residual_sd
        self.residual_passes = residual_passes
        self.extremes = extremes
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Edit the samples, then fit. Any `groups` go on to an estimator that takes them."""
        spectra, trait = self._training_data(X, y, y_numeric=True)
        recipe = self._recipe()
        inner = inner_splits(recipe, spectra, groups)
        trait_column = np.asarray(trait, float)[:, None]
        self.reasons_ = reasons_to_drop(recipe, spectra, spectra.shape[1], trait_column, inner)
        kept = self.reasons_ == ""

        estimator = PLS() if self.estimator is None else clone(self.estimator)
        if groups is not None and has_fit_parameter(estimator, "groups"):
            self.estimator_ = estimator.fit(spectra[kept], trait[kept], groups=inner.groups[kept])
        else:
            self.estimator_ = estimator.fit(spectra[kept], trait[kept])
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict each row of X. New samples are never edited."""
        spectra = self._new_spectra(X)
        return np.asarray(self.estimator_.predict(spectra))
