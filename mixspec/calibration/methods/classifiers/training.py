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
        return Linear(np.zeros((x.shape[1], len(present))), present.astype(float))
    if apart is not None:
        rest = y[:, apart] == 0
        rest_or_apart = np.column_stack([rest, ~rest]).astype(float)
        first = fit_classifier(recipe, x, rest_or_apart, inner)
        second = fit_classifier(recipe, x[rest], np.delete(y[rest], apart, 1), inner.take(rest))
        return TwoStep(apart, first, second)
    with warnings.catch_warnings(), serial_blas(), threaded_blas(recipe.method == "polynomial-lda"):
        warnings.simplefilter("ignore", ConvergenceWarning)  # limits on work act as penalties
        steps, features = _feature_steps(recipe, x, y[:, present])
        steps += _classifying_steps(recipe, features, y[:, present], inner)
    if not present.all():
        steps.append(Linear(np.eye(len(present))[present], np.zeros(len(present))))
    return Chained(tuple(steps))


def _feature_steps(recipe: Recipe, x: np.ndarray, y: np.ndarray) -> tuple[list[Model], np.ndarray]:
    """The steps that prepare the columns for the classifier, and the columns that they give."""
    method = recipe.method
    steps: list[Model] = []

    def add(step: Model) -> None:
        nonlocal x
        steps.append(step)
        x = step.predict(x)

    if recipe.factors and method != "pls-da":
        space = principal_components(x, recipe.factors, recipe.scale)
        add(Linear(space.rotation, -space.mean @ space.rotation))
    if method == "polynomial-lda":
        needed = 64.0 * len(x) * recipe.best_features
        require_memory(needed, method, "Keep fewer of the best features.")
        add(best_polynomials(x, y, recipe.polynomials, recipe.best_features, recipe.seed))
    if method == "svm":
        require_memory(32.0 * len(x) ** 2, method, "Use fewer samples, or another method.")
    if method not in ("pls-da", "random-forest") and (method != "lda" or recipe.scale):
        add(Standardised(x.mean(axis=0), spreads(x)))
    return steps, x


def _classifying_steps(recipe: Recipe, x: np.ndarray, y: np.ndarray, inner: Inner) -> list[Model]:
    """The steps from the prepared columns to probabilities."""
    family = FAMILIES[recipe.method]
    if recipe.method == "random-forest":
        return family(x, y, recipe)
    if recipe.method == "lda":
        enough_samples = _SAMPLES_A_COLUMN * x.shape[1] * (1 + recipe.augment)
        if recipe.factors or len(x) >= enough_samples:
            return [*family(x, y, recipe), Softmax()]
        family = lda_on_components
    candidates = family(x, y, recipe)
    best, sharpness = _tune(family, x, y, inner, recipe, count=len(candidates))
    return [candidates[best], Softmax(sharpness)]


def _tune(
    family: Family, x: np.ndarray, y: np.ndarray, inner: Inner, recipe: Recipe, count: int
) -> tuple[int, float]:
    """The candidate with the least held-out log-loss, and the sharpness that gives it."""
    scores = []
    classes = []
    for rows in inner.masks(_FOLDS):
        has_all_classes = y[rows].any(axis=0).all()
        if has_all_classes and rows.sum() > y.shape[1]:
            models = family(x[rows], y[rows], recipe)
            scores.append([model.predict(x[~rows]) for model in models])
            classes.append(y[~rows])
    if not scores:
        return count // 2, 1.0

    losses = []
    sharpnesses = []
    for by_fold in zip(*scores, strict=False):  # A smaller set may hold fewer candidates.
        loss, sharpness = _sharpen(np.vstack(by_fold), np.vstack(classes))
        losses.append(loss)
        sharpnesses.append(sharpness)
    best = int(np.argmin(losses[:count]))
    return best, sharpnesses[best]


def _sharpen(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The least log-loss, and the factor that turns the scores into log-odds with that loss.

    One factor for all classes leaves the winning class as it is.
    """
    # Slightly uncertain targets keep the factor finite where the classes separate (Platt 1999).
    targets = (len(y) * y + 1) / (len(y) + y.shape[1])
    unit = np.ptp(scores, axis=1).mean() or 1.0

    def loss(log_factor: float) -> float:
        logs = scipy.special.log_softmax(np.exp(log_factor) / unit * scores, axis=1)
        return -float((targets * logs).sum())

    optimum = scipy.optimize.minimize_scalar(loss, bounds=(-5, 8), method="bounded")
    return float(optimum.fun), float(np.exp(optimum.x) / unit)
