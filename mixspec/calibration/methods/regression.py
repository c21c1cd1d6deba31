"""Fitting the regression method that a recipe names."""

import numpy as np

from mixspec.calibration.methods.bayes.posterior import Posterior, sample_posterior
from mixspec.calibration.methods.local import DISTANCE_COMPONENTS, Local, LocalChangepoint
from mixspec.calibration.methods.pls import FactorMethod, Pls
from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.recipe import Recipe
from mixspec.spectra.components import principal_components, spreads


def fit_factors(recipe: Recipe, x: np.ndarray, y: np.ndarray, inner: Inner) -> Pls:
    method = FactorMethod(recipe.method, recipe.scale)
    factors = recipe.factors
    if factors is None:
        factors = inner.factor_count(method, x, y, recipe.factor_rule, recipe.factor_limit)
    return method.fit(x, y, factors)


def fit_bayesian(recipe: Recipe, x: np.ndarray, y: np.ndarray) -> Posterior:
    return sample_posterior(
        recipe.method,
        x,
        y[:, 0],
        iterations=recipe.iterations,
        burn_in=recipe.dropped_draws,
        chains=recipe.chains,
        seed=recipe.seed,
    )


def fit_local(
    recipe: Recipe, x: np.ndarray, y: np.ndarray, spectral: int
) -> Local | LocalChangepoint:
    """The first `spectral` columns choose the neighbours."""
    spread = spreads(x) if recipe.scale else np.ones(x.shape[1])
    most = int(recipe.most_factors)
    if recipe.method == "local":
        return Local(
            x=x,
            y=y,
            spread=spread,
            spectral=spectral,
            neighbours=int(recipe.neighbours),
            fewest=int(recipe.factors or recipe.min_factors),
            most=most,
            modified=bool(recipe.modified),
        )
    space = principal_components(x[:, :spectral], DISTANCE_COMPONENTS, not recipe.raw_distances)
    return LocalChangepoint(
        x=x,
        y=y,
        spread=spread,
        space=space,
        penalty=recipe.penalty,
        fewest=int(recipe.factors or 1),
        most=most,
    )
