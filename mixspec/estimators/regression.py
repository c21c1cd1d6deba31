"""Regressors that are linear in the spectrum: factor methods and Bayesian regressions."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin

from mixspec.calibration.methods.bayes.posterior import diagnose
from mixspec.calibration.methods.models import Linear, Model
from mixspec.calibration.methods.regression import fit_bayesian, fit_factors
from mixspec.calibration.predictor import as_linear
from mixspec.estimators.base import Estimator, RandomState, inner_splits
from mixspec.vocabulary import DEFAULT_FACTOR_RULE


class Regressor(RegressorMixin, Estimator):
    """The base of the estimators that wrap a regression method of `calibrate`."""

    _method: ClassVar[str]
    _takes_several_traits: ClassVar[bool] = False
    model_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several_traits
        return tags

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict each row of X. The result has as many dimensions as y had in `fit`."""
        spectra = self._new_spectra(X)
        return np.asarray(self.model_.predict(spectra)[:, self._trait_index])

    def _spectra_and_traits(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The methods take samples × traits. `_trait_index` undoes that for a y of one axis."""
        spectra, traits = self._training_data(
            X, y, y_numeric=True, multi_output=self._takes_several_traits
        )
        self._trait_index = 0 if traits.ndim == 1 else slice(None)
        return spectra, np.asarray(traits, float).reshape(len(traits), -1)

    def _keep_model(self, model: Model) -> None:
        self.model_ = model
        linear = as_linear(model)
        if isinstance(linear, Linear):
            self.coef_ = linear.weights.T[self._trait_index]
            self.intercept_ = linear.intercept[self._trait_index]


class PLS(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Regressor):
    """Partial least squares regression, for one trait or several.

    Parameters
    ----------
    factors : int or None, default=None
        The number of factors. None lets inner cross-validation choose it.
    max_factors : int or None, default=None
        The most factors to try. None tries 20, or 40 if the error is still falling.
    factor_rule : {"paired-se", "first-minimum", "minimum", "one-se"}, default="paired-se"
        How the count is chosen from the cross-validated errors. The default takes the fewest
        factors whose error exceeds the least by at most the standard error of that difference.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Attributes
    ----------
    factors_ : int
        The number of factors used.
    coef_ : ndarray of shape (n_points,) or (n_traits, n_points)
        The coefficients, on the scale of X.
    intercept_ : float or ndarray of shape (n_traits,)
        The prediction for a spectrum of zeros.
    y_loadings_ : ndarray of shape (factors_,) or (factors_, n_traits)
        The regression of the traits on the scores that `transform` gives.
    vip_ : ndarray of shape (n_points,)
        Each point's variable importance in projection.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import PLS
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> pls = PLS(factors=5).fit(X, y)
    >>> pls.coef_[:2].round(1)
    array([ 2., -1.])
    >>> pls.transform(X).shape
    (80, 5)
    """

    _method = "pls"
    _takes_several_traits = True

    def __init__(
        self,
        factors: int | None = None,
        *,
        max_factors: int | None = None,
        factor_rule: str = DEFAULT_FACTOR_RULE,
        scale: bool = False,
        random_state: RandomState = 1,
    ) -> None:
        self.factors = factors
        self.max_factors = max_factors
        self.factor_rule = factor_rule
        self.scale = scale
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to samples × points. Inner cross-validation keeps any `groups` whole."""
        spectra, traits = self._spectra_and_traits(X, y)
        recipe = self._recipe(self._method)
        model = fit_factors(recipe, spectra, traits, inner_splits(recipe, spectra, groups))
        self.factors_ = len(model.y_loadings)
        self.y_loadings_ = model.y_loadings[:, self._trait_index]
        self.vip_ = model.vip
        self._n_features_out = self.factors_
        self._keep_model(model)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The scores, as samples × factors."""
        spectra = self._new_spectra(X)
        return np.asarray(self.model_.scores(spectra))


class ModifiedPLS(PLS):
    """Modified PLS for one trait: each weight is a column's correlation with the residual trait.

    It has the attributes and methods of `PLS`.

    Parameters
    ----------
    factors : int or None, default=None
        The number of factors. None lets inner cross-validation choose it.
    max_factors : int or None, default=None
        The most factors to try. None tries 20, or 40 if the error is still falling.
    factor_rule : {"paired-se", "first-minimum", "minimum", "one-se"}, default="paired-se"
        How the count is chosen from the cross-validated errors. The default takes the fewest
        factors whose error exceeds the least by at most the standard error of that difference.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import ModifiedPLS
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> ModifiedPLS(factors=5).fit(X, y).coef_[:2].round(1)
    array([ 2., -1.])
    """

    _method = "mpls"
    _takes_several_traits = False


class PCR(PLS):
    """Regression on principal components, for one trait or several.

    It has the attributes and methods of `PLS`.

    Parameters
    ----------
    factors : int or None, default=None
        The number of factors. None lets inner cross-validation choose it.
    max_factors : int or None, default=None
        The most factors to try. None tries 80.
    factor_rule : {"paired-se", "first-minimum", "minimum", "one-se"}, default="paired-se"
        How the count is chosen from the cross-validated errors. The default takes the fewest
        factors whose error exceeds the least by at most the standard error of that difference.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import PCR
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> PCR().fit(X, y).factors_
    10
    """

    _method = "pcr"


class BayesRR(Regressor):
    """Bayesian ridge regression: the effects of the standardised points share one variance.

    The priors are BGLR's defaults.

    Parameters
    ----------
    iterations : int, default=2500
        The length of each chain.
    burn_in : int or None, default=None
        How many of the first iterations to drop. None drops a fifth.
    chains : int, default=4
        The number of chains, which run in parallel.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Attributes
    ----------
    coef_ : ndarray of shape (n_points,)
        The posterior means of the coefficients, on the scale of X.
    intercept_ : float
        The prediction for a spectrum of zeros.
    dic_, pd_ : float
        The deviance information criterion, and its effective number of parameters.
    inclusion_ : ndarray of shape (n_points,)
        The posterior probability that each point has an effect. Only `BayesB` leaves points out.
    chains_ : pandas.DataFrame
        R-hat and the effective sample size of each sampled quantity.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import BayesRR
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> BayesRR(iterations=200).fit(X, y).coef_[:2].round()
    array([ 2., -1.])
    """

    _method = "bayes-rr"

    def __init__(
        self,
        *,
        iterations: int = 2500,
        burn_in: int | None = None,
        chains: int = 4,
        random_state: RandomState = 1,
    ) -> None:
        self.iterations = iterations
        self.burn_in = burn_in
        self.chains = chains
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Sample the posterior, given samples × points and one trait."""
        recipe = self._recipe(self._method)
        spectra, traits = self._spectra_and_traits(X, y)
        posterior = fit_bayesian(recipe, spectra, traits)
        self.dic_ = posterior.dic
        self.pd_ = posterior.pd
        self.inclusion_ = posterior.inclusion
        self.chains_ = diagnose(posterior)
        self._keep_model(posterior.model)
        return self


class BayesA(BayesRR):
    """Bayes A: each point's effect has a variance of its own, so large effects shrink less.

    It has the attributes and methods of `BayesRR`.

    Parameters
    ----------
    iterations : int, default=2500
        The length of each chain.
    burn_in : int or None, default=None
        How many of the first iterations to drop. None drops a fifth.
    chains : int, default=4
        The number of chains, which run in parallel.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import BayesA
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> BayesA(iterations=200).fit(X, y).coef_[:2].round()
    array([ 2., -1.])
    """

    _method = "bayes-a"


class BayesB(BayesRR):
    """Bayes B: as Bayes A, but a share of the points has no effect at all.

    It has the attributes and methods of `BayesRR`.

    Parameters
    ----------
    iterations : int, default=2500
        The length of each chain.
    burn_in : int or None, default=None
        How many of the first iterations to drop. None drops a fifth.
    chains : int, default=4
        The number of chains, which run in parallel.
    random_state : int, RandomState or None, default=1
        Seeds the random draws. None takes NumPy's global state.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import BayesB
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> model = BayesB(iterations=200).fit(X, y)
    >>> np.flatnonzero(model.inclusion_ > 0.9)
    array([0, 1])
    """

    _method = "bayes-b"
