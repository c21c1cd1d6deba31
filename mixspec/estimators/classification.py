"""Classifiers, and the random features that polynomial-lda uses."""

from collections.abc import Hashable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mixspec.calibration.methods.classifiers.features import augmented, random_polynomials
from mixspec.calibration.methods.classifiers.training import fit_classifier
from mixspec.errors import InputError
from mixspec.estimators.base import Estimator, RandomState, class_indicators, inner_splits
from mixspec.naming import option
from mixspec.vocabulary import CLASSIFIERS


class SpectralClassifier(ClassifierMixin, Estimator):
    """Any classifier of `calibrate`, with its settings and probabilities tuned on inner folds.

    Parameters
    ----------
    method : str, default="lda"
        One of "lda", "ridge", "pls-da", "lasso", "elastic-net", "svm", "random-forest", "mlp"
        and "polynomial-lda".
    factors : int or None, default=None
        The number of factors of "pls-da". Any other method then works on this many principal
        components.
    max_factors : int or None, default=None
        The most factors that "pls-da" tries. None tries 40.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.
    two_step : class label or None, default=None
        A class to tell from the rest first, before the rest are told apart.
    augment : int, default=0
        How many copies of each training spectrum to add, with a random gain, offset and slope.
    polynomials : int, default=17000
        How many random sums and products of points "polynomial-lda" adds to the points.
    best_features : int, default=7000
        How many of the points and polynomials it keeps, by F-test.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import SpectralClassifier
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> diet = np.where(X[:, 0] > 0, "grass", "silage")
    >>> SpectralClassifier("lda").fit(X, diet).predict([[2] + [0] * 9]).tolist()
    ['grass']
    """

    def __init__(
        self,
        method: str = "lda",
        *,
        factors: int | None = None,
        max_factors: int | None = None,
        scale: bool = False,
        two_step: Hashable | None = None,
        augment: int = 0,
        polynomials: int = 17_000,
        best_features: int = 7_000,
        random_state: RandomState = 1,
    ) -> None:
        self.method = method
        self.factors = factors
        self.max_factors = max_factors
        self.scale = scale
        self.two_step = two_step
        self.augment = augment
        self.polynomials = polynomials
        self.best_features = best_features
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to samples × points. Inner cross-validation keeps any `groups` whole."""
        if self.method not in CLASSIFIERS:
            raise InputError(
                f"{option('method')} takes one of {', '.join(CLASSIFIERS)}; not {self.method!r}."
            )
        spectra, labels = self._training_data(X, y)
        recipe = self._recipe()
        self.classes_, indicators = class_indicators(labels)
        first_class = self._two_step_index()

        # A copy of a spectrum keeps its source's class and group.
        sources = np.tile(np.arange(len(spectra)), 1 + self.augment)
        inner = inner_splits(recipe, spectra, groups).take(sources)
        with_copies = augmented(spectra, self.augment, recipe.seed)
        self.model_ = fit_classifier(recipe, with_copies, indicators[sources], inner, first_class)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probabilities, as samples × classes."""
        spectra = self._new_spectra(X)
        return self.model_.predict(spectra)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class of each sample."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def _two_step_index(self) -> int | None:
        if self.two_step is None:
            return None
        if self.two_step not in self.classes_:
            raise InputError(
                f"{option('two_step')} must be one of the classes, not {self.two_step!r}."
            )
        return list(self.classes_).index(self.two_step)


class RandomPolynomialFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """The columns, followed by random sums and products of a few of them.

    Parameters
    ----------
    count : int, default=17000
        How many sums and products to add.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import RandomPolynomialFeatures
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> RandomPolynomialFeatures(count=25).fit_transform(X).shape
    (80, 35)
    """

    def __init__(self, count: int = 17_000, random_state: RandomState = 1) -> None:
        self.count = count
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Draw the polynomials. Only the number of columns of X matters."""
        columns = self._training_spectra(X).shape[1]
        self.polynomials_ = random_polynomials(columns, self.count, self._recipe().seed)
        self._n_features_out = columns + self.count
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """X with the polynomials as further columns."""
        spectra = self._new_spectra(X)
        return self.polynomials_.predict(spectra)
