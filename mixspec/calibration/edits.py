"""Which samples a calibration should not learn from, and why."""

import numpy as np
from scipy.special import chdtri

from mixspec.calibration.methods.pls import FactorMethod
from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.recipe import Recipe
from mixspec.errors import InputError
from mixspec.spectra.components import Space, principal_components, spreads

_MOST_COMPONENTS = 20
_EXPLAINED = 0.999


def main_space(spectra: np.ndarray) -> Space:
    """The principal components that hold 99.9% of the variance: at most 20, and n / 5."""
    space = principal_components(spectra, max(1, min(_MOST_COMPONENTS, len(spectra) // 5)))
    total = spectra.var(axis=0, ddof=1).sum()
    count = int(np.searchsorted(np.cumsum(space.variance), _EXPLAINED * total)) + 1
    return Space(space.mean, space.rotation[:, :count], space.variance[:count])


def distance_limit(components: int, max_h: float | None, tail: float | None) -> float:
    """For the squared Mahalanobis distance. The global H is that distance per component."""
    by_h = max_h * components if max_h else np.inf
    by_tail = chdtri(components, tail) if tail else np.inf
    return min(by_h, by_tail)


def reasons_to_drop(
    recipe: Recipe, x: np.ndarray, spectral: int, y: np.ndarray, inner: Inner
) -> np.ndarray:
    """By sample; empty for those that stay. Each edit sees what the earlier ones left.

    The first `spectral` columns of `x` are the spectrum.
    """
    reasons = np.full(len(x), "", object)
    if recipe.max_h or recipe.mahalanobis:
        _drop_spectral_outliers(reasons, recipe, x[:, :spectral])
    if recipe.trait_sd:
        kept_y = y[reasons == ""]
        sizes = np.abs((kept_y - kept_y.mean(axis=0)) / spreads(kept_y)).max(axis=1)
        _drop(reasons, sizes > recipe.trait_sd, "trait outlier: {:.1f} SD from the mean", sizes)
    if recipe.residual_sd:
        for turn in range(1, recipe.residual_passes + 1):
            rows = reasons == ""
            sizes = _residual_sizes(recipe, x[rows], y[rows], inner.take(rows))
            is_outlier = sizes > recipe.residual_sd
            _drop(reasons, is_outlier, f"residual outlier in pass {turn}: {{:.1f}} SD", sizes)
            if not is_outlier.any():
                break
    if recipe.extremes:
        kept_y = y[reasons == ""]
        low, high = np.quantile(kept_y, [recipe.extremes / 2, 1 - recipe.extremes / 2], axis=0)
        is_middling = ((kept_y > low) & (kept_y < high)).all(axis=1)
        _drop(reasons, is_middling, "not an extreme value", kept_y[:, 0])
    return reasons


def _drop(reasons: np.ndarray, is_dropped: np.ndarray, template: str, sizes: np.ndarray) -> None:
    """Give these samples a reason. `is_dropped` and `sizes` cover those that have none yet."""
    rows = np.flatnonzero(reasons == "")[is_dropped]
    reasons[rows] = [template.format(size) for size in sizes[is_dropped]]
    if (reasons == "").sum() < 3:
        raise InputError(
            f"The edits leave under 3 of {len(reasons)} training samples. Loosen them."
        )


def _drop_spectral_outliers(reasons: np.ndarray, recipe: Recipe, spectra: np.ndarray) -> None:
    space = main_space(spectra)
    count = len(space.variance)
    distances = space.squared_distances(spectra)
    is_far = distances > distance_limit(count, max_h=recipe.max_h, tail=None)
    _drop(reasons, is_far, "spectral outlier: global H {:.1f}", distances / max(1, count))

    distances = distances[~is_far]
    is_far = distances > distance_limit(count, max_h=None, tail=recipe.mahalanobis)
    template = f"spectral outlier: squared Mahalanobis distance {{:.1f}} on {count} components"
    _drop(reasons, is_far, template, distances)


def _residual_sizes(recipe: Recipe, x: np.ndarray, y: np.ndarray, inner: Inner) -> np.ndarray:
    """Each sample's cross-validated PLS error over the rms error; the largest over traits."""
    method = FactorMethod("pls", recipe.scale)
    factors = inner.factor_count(method, x, y, recipe.factor_rule, recipe.max_factors)
    predicted = inner.paths(method, x, y, factors)[:, -1]
    errors = (predicted - y) / spreads(y)
    rms = np.sqrt((errors**2).mean(axis=0))
    return np.asarray(np.abs(errors / np.maximum(rms, 1e-10)).max(axis=1))
