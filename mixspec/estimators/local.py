"""Regressors that fit a model to the nearest training spectra, for each spectrum they predict."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mixspec.calibration.methods.local import LocalChangepoint
from mixspec.calibration.methods.regression import fit_local
from mixspec.estimators.regression import Regressor


class _LocalRegressor(Regressor):
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep a copy of the samples × points and of the trait. Most work is done in `predict`."""
        spectra, traits = self._spectra_and_traits(X, y)
        recipe = self._recipe(self._method)
        self._keep_model(fit_local(recipe, spectra.copy(), traits.copy(), spectra.shape[1]))
        return self


class LocalPLS(_LocalRegressor):
    """LOCAL: PLS on the training spectra that are most correlated with the one to predict.

    Parameters
    ----------
    neighbours : int, default=100
        How many training spectra each model uses. It must exceed the number of factors.
    factors : int or None, default=None
        The number of factors. None takes a weighted mean of the predictions with `min_factors`
        to `max_factors`.
    min_factors : int, default=3
        The fewest factors in that mean.
    max_factors : int, default=20
        The most factors in that mean.
    modified : bool, default=False
        Whether to use modified PLS.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import LocalPLS
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> LocalPLS(neighbours=30, factors=8).fit(X, y).predict(np.eye(10)[:2]).round(1)
    array([ 2., -1.])
    """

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
        self.neighbours = neighbours
        self.factors = factors
        self.min_factors = min_factors
        self.max_factors = max_factors
        self.modified = modified
        self.scale = scale


class LocalChangepointPLS(_LocalRegressor):
    """PLS on the nearest training spectra, up to a changepoint in their sorted distances.

    The distances are Mahalanobis distances on four principal components. The neighbours end at
    the first change in mean that leaves more than 20 of them.

    Parameters
    ----------
    penalty : {"mbic", "sic"}, default="mbic"
        The penalty on each changepoint.
    factors : int or None, default=None
        The number of factors. None lets leave-one-out among the neighbours choose it.
    max_factors : int, default=20
        The most factors to try.
    raw_distances : bool, default=False
        Whether the principal components are those of the raw spectra, not the standardised ones.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import LocalChangepointPLS
    >>> X = np.random.default_rng(0).normal(size=(80, 10))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> LocalChangepointPLS().fit(X, y).predict(np.eye(10)[:2]).round(1)
    array([ 2., -1.])
    """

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
        self.penalty = penalty
        self.factors = factors
        self.max_factors = max_factors
        self.raw_distances = raw_distances
        self.scale = scale

    def neighbourhoods(self, X: ArrayLike) -> np.ndarray:
        """For each spectrum, its counts of neighbours and of factors."""
        spectra = self._new_spectra(X)
        return self.model_.details(spectra)[:, 1:].astype(int)
