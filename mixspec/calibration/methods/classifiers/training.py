"""Fitting a classifier: its settings and its probabilities come from inner cross-validation."""

import warnings

import numpy as np
import scipy.optimize
import scipy.special
from sklearn.exceptions import ConvergenceWarning

from mixspec.calibration.methods.classifiers.families import FAMILIES, Family, lda_on_components
from mixspec.calibration.methods.classifiers.features import best_polynomials
from mixspec.calibration.methods.models import (
    Chained,
    Linear,
    Model,
    Softmax,
    Standardised,
    TwoStep,
)
from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.recipe import Recipe
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import serial_blas, threaded_blas
from mixspec.spectra.components import principal_components, spreads

_FOLDS = 4
_SAMPLES_A_COLUMN = 3  # below this, plain LDA overfits, and works on principal components


def fit_classifier(
    recipe: Recipe, x: np.ndarray, y: np.ndarray, inner: Inner, apart: int | None = None
) -> Model:
    """A model of the probabilities of the classes of `y`, samples × classes of 0 or 1.

    With `apart`, that class is first told from the rest.
    """
    present = y.sum(axis=0) > 0
    if present.sum() < 2:
        return Linear(np.zeros((x.shape[1], len(present))), present * 1.0)
    if apart is not None:
        rest = y[:, apart] == 0
        first = fit_classifier(recipe, x, np.column_stack([rest, ~rest]) * 1.0, inner)
        second = fit_classifier(recipe, x[rest], np.delete(y[rest], apart, 1), inner.take(rest))
        return TwoStep(apart, first, second)
    with warnings.catch_warnings(), serial_blas(), threaded_blas(recipe.method == "polynomial-lda"):
        warnings.simplefilter("ignore", ConvergenceWarning)  # limits on work act as penalties
        steps = _steps(recipe, x, y[:, present], inner)
    if not present.all():
        steps.append(Linear(np.eye(len(present))[present], np.zeros(len(present))))
    return Chained(tuple(steps))


def _steps(recipe: Recipe, x: np.ndarray, y: np.ndarray, inner: Inner) -> list[Model]:
    method, family = recipe.method, FAMILIES[recipe.method]
    steps: list[Model] = []

    def add(step: Model) -> None:
        nonlocal x
        steps.append(step)
        x = step.predict(x)

    if recipe.factors and method != "pls-da":
        space = principal_components(x, recipe.factors, recipe.scale)
        add(Linear(space.rotation, -space.mean @ space.rotation))
    if method == "polynomial-lda":
        require_memory(64.0 * len(x) * recipe.best_features, method, "Lower --best-features.")
        add(best_polynomials(x, y, recipe.polynomials, recipe.best_features, recipe.seed))
    if method == "svm":
        require_memory(32.0 * len(x) ** 2, method, "Use fewer samples, or another method.")
    if method not in ("pls-da", "random-forest") and (method != "lda" or recipe.scale):
        add(Standardised(x.mean(axis=0), spreads(x)))
    if (
        method == "lda"
        and not recipe.factors
        and len(x) < _SAMPLES_A_COLUMN * x.shape[1] * (1 + recipe.augment)
    ):
        family = lda_on_components
    elif method in ("lda", "random-forest"):
        return [*steps, *family(x, y, recipe), *[Softmax()] * (method == "lda")]
    candidates = family(x, y, recipe)
    best, sharpness = _tune(family, x, y, inner, recipe, len(candidates))
    return [*steps, candidates[best], Softmax(sharpness)]


def _tune(
    family: Family, x: np.ndarray, y: np.ndarray, inner: Inner, recipe: Recipe, count: int
) -> tuple[int, float]:
    """The candidate with the least held-out log-loss, and the factor that turns its scores into
    log-odds. One factor for all classes leaves the winning class as it is."""
    scores, classes = [], []
    for rows in inner.masks(_FOLDS):
        if y[rows].any(axis=0).all() and rows.sum() > y.shape[1]:
            scores.append([model.predict(x[~rows]) for model in family(x[rows], y[rows], recipe)])
            classes.append(y[~rows])
    if not scores:
        return count // 2, 1.0
    candidates = zip(*scores, strict=False)  # a smaller set may hold fewer
    results = [_sharpen(np.vstack(parts), np.vstack(classes)) for parts in candidates][:count]
    best = int(np.argmin([loss for loss, _ in results]))
    return best, results[best][1]


def _sharpen(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    # Slightly uncertain targets keep the factor finite where the classes separate (Platt 1999).
    targets, unit = (len(y) * y + 1) / (len(y) + y.shape[1]), np.ptp(scores, axis=1).mean() or 1.0

    def loss(log_factor: float) -> float:
        logs = scipy.special.log_softmax(np.exp(log_factor) / unit * scores, axis=1)
        return -float((targets * logs).sum())

    found = scipy.optimize.minimize_scalar(loss, bounds=(-5, 8), method="bounded")
    return float(found.fun), float(np.exp(found.x) / unit)
