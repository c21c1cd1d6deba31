"""Which samples a calibration should not learn from, and why."""

import numpy as np
from scipy.special import chdtri

from mixspec.calibration.methods.pls import FactorMethod
from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.recipe import Recipe
from mixspec.errors import InputError
from mixspec.spectra.components import Space, principal_components, spreads

_MOST_COMPONENTS, _EXPLAINED = 20, 0.999


def main_space(spectra: np.ndarray) -> Space:
    """The principal components that hold 99.9% of the variance: at most 20, and n / 5."""
    space = principal_components(spectra, max(1, min(_MOST_COMPONENTS, len(spectra) // 5)))
    total = spectra.var(axis=0, ddof=1).sum()
    count = int(np.searchsorted(np.cumsum(space.variance), _EXPLAINED * total)) + 1
    return Space(space.mean, space.rotation[:, :count], space.variance[:count])


def distance_limit(components: int, max_h: float | None, tail: float | None) -> float:
    """For the squared Mahalanobis distance. The global H is that distance per component."""
    return min((max_h or np.inf) * components, chdtri(components, tail) if tail else np.inf)


def reasons_to_drop(
    recipe: Recipe, x: np.ndarray, spectral: int, y: np.ndarray, inner: Inner
) -> np.ndarray:
    """By sample; empty for those that stay. Each edit sees what the earlier ones left."""
    reasons = np.full(len(x), "", object)

    def drop(bad: np.ndarray, reason: str, sizes: np.ndarray) -> None:
        reasons[np.flatnonzero(reasons == "")[bad]] = [reason.format(size) for size in sizes[bad]]
        if (reasons == "").sum() < 3:
            raise InputError(f"The edits leave under 3 of {len(x)} training samples. Loosen them.")

    if recipe.max_h or recipe.mahalanobis:
        space = main_space(x[:, :spectral])
        distances, count = space.squared_distances(x[:, :spectral]), len(space.variance)
        far = distances > distance_limit(count, recipe.max_h, None)
        drop(far, "spectral outlier: global H {:.1f}", distances / max(1, count))
        distances = distances[~far]
        far = distances > distance_limit(count, None, recipe.mahalanobis)
        drop(
            far,
            f"spectral outlier: squared Mahalanobis distance {{:.1f}} on {count} components",
            distances,
        )
    if recipe.trait_sd:
        left = y[reasons == ""]
        sizes = np.abs((left - left.mean(axis=0)) / spreads(left)).max(axis=1)
        drop(sizes > recipe.trait_sd, "trait outlier: {:.1f} SD from the mean", sizes)
    for turn in range(recipe.residual_passes if recipe.residual_sd else 0):
        rows = reasons == ""
        method, left = FactorMethod("pls", recipe.scale), y[rows]
        folds = inner.take(rows)
        factors = folds.factor_count(method, x[rows], left, recipe.factor_rule, recipe.max_factors)
        predicted = folds.paths(method, x[rows], left, factors)[:, -1]
        errors = (predicted - left) / spreads(left)
        sizes = np.abs(errors / np.maximum(np.sqrt((errors**2).mean(axis=0)), 1e-10)).max(axis=1)
        drop(sizes > recipe.residual_sd, f"residual outlier in pass {turn + 1}: {{:.1f}} SD", sizes)
        if (reasons[rows] == "").all():
            break
    if recipe.extremes:
        left = y[reasons == ""]
        low, high = np.quantile(left, [recipe.extremes / 2, 1 - recipe.extremes / 2], axis=0)
        drop(((left > low) & (left < high)).all(axis=1), "not an extreme value", left[:, 0])
    return reasons
