"""Regressors. Where `fit` takes `groups`, inner cross-validation keeps them whole."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin

from mixspec.calibration.methods.bayes.posterior import diagnose
from mixspec.calibration.methods.local import LocalChangepoint
from mixspec.calibration.methods.models import Linear, Model
from mixspec.calibration.methods.regression import fit_bayesian, fit_factors, fit_local
from mixspec.calibration.predictor import as_linear
from mixspec.estimators.base import Estimator, inner_splits
from mixspec.vocabulary import DEFAULT_FACTOR_RULE


class _Regressor(RegressorMixin, Estimator):
    _method: ClassVar[str]
    _several: ClassVar[bool] = False
    model_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several
        return tags

    def _data(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        x, y = self._training(x, y, y_numeric=True, multi_output=self._several)
        self._flat = y.ndim == 1
        return x, np.asarray(y, float).reshape(len(y), -1)

    def _keep(self, model: Model) -> Self:
        self.model_ = model
        if isinstance(linear := as_linear(model), Linear):
            own = 0 if self._flat else slice(None)
            self.coef_, self.intercept_ = linear.weights.T[own], linear.intercept[own]
        return self

    def predict(self, X: Any) -> np.ndarray:
        x = self._spectra(X)
        return np.asarray(self.model_.predict(x)[:, 0 if self._flat else slice(None)])


class PLS(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Regressor):
    """For one trait or several. `transform` gives the scores. Without `factors`, inner
    cross-validation chooses `factors_`."""

    _method, _several = "pls", True

    def __init__(
        self,
        factors: int | None = None,
        *,
        max_factors: int | None = None,
        factor_rule: str = DEFAULT_FACTOR_RULE,
        scale: bool = False,
        random_state: Any = 1,
    ) -> None:
        self.factors, self.max_factors, self.factor_rule = factors, max_factors, factor_rule
        self.scale, self.random_state = scale, random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        (x, y), recipe = self._data(X, y), self._recipe(method=self._method)
        pls = fit_factors(recipe, x, y, inner_splits(recipe, x, groups))
        self.factors_ = self._n_features_out = len(pls.y_loadings)
        self.y_loadings_, self.vip_ = pls.y_loadings[:, 0 if self._flat else slice(None)], pls.vip
        return self._keep(pls)

    def transform(self, X: Any) -> np.ndarray:
        x = self._spectra(X)
        return np.asarray(self.model_.scores(x))


class ModifiedPLS(PLS):
    _method, _several = "mpls", False


class PCR(PLS):
    """Regression on principal components."""

    _method = "pcr"


class BayesRR(_Regressor):
    """After fitting: `dic_`, `pd_`, `inclusion_`, and `chains_` with R-hat and effective sizes."""

    _method = "bayes-rr"

    def __init__(
        self,
        *,
        iterations: int = 2500,
        burn_in: int | None = None,
        chains: int = 4,
        random_state: Any = 1,
    ) -> None:
        self.iterations, self.burn_in, self.chains = iterations, burn_in, chains
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        posterior = fit_bayesian(self._recipe(method=self._method), *self._data(X, y))
        self.dic_, self.pd_, self.inclusion_ = posterior.dic, posterior.pd, posterior.inclusion
        self.chains_ = diagnose(posterior)
        return self._keep(posterior.model)


class BayesA(BayesRR):
    _method = "bayes-a"


class BayesB(BayesRR):
    _method = "bayes-b"


class _Local(_Regressor):
    def fit(self, X: Any, y: Any) -> Self:
        x, y = self._data(X, y)
        return self._keep(
            fit_local(self._recipe(method=self._method), x.copy(), y.copy(), x.shape[1])
        )


class LocalPLS(_Local):
    """LOCAL. Without `factors`, the counts from `min_factors` to `max_factors` are averaged."""

    _method = "local"

    def __init__(
        self,
        neighbours: int = 100,
        *,
        factors: int | None = None,
        min_factors: int = 3,
        max_factors: int = 20,
        modified: bool = False,
        scale: bool = False,
    ) -> None:
        self.neighbours, self.modified, self.scale = neighbours, modified, scale
        self.factors, self.min_factors, self.max_factors = factors, min_factors, max_factors


class LocalChangepointPLS(_Local):
    _method = "local-changepoint"
    model_: LocalChangepoint

    def __init__(
        self,
        penalty: str = "mbic",
        *,
        factors: int | None = None,
        max_factors: int = 20,
        raw_distances: bool = False,
        scale: bool = False,
    ) -> None:
        self.penalty, self.raw_distances, self.scale = penalty, raw_distances, scale
        self.factors, self.max_factors = factors, max_factors

    def neighbourhoods(self, X: Any) -> np.ndarray:
        """For each spectrum, its counts of neighbours and of factors."""
        x = self._spectra(X)
        return self.model_.details(x)[:, 1:].astype(int)
