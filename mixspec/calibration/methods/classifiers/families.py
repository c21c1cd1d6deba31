"""Each family fits its candidates, simplest first. A candidate gives a score for every class.

`y` is samples × classes, 0 or 1, and every class occurs.
"""

from collections.abc import Callable

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge, lars_path_gram
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from mixspec.calibration.methods.factor_count import WIDE_LIMIT
from mixspec.calibration.methods.models import (
    Chained,
    Forest,
    Linear,
    Model,
    RadialKernel,
    Rectifier,
)
from mixspec.calibration.methods.pls import FactorMethod
from mixspec.calibration.recipe import Recipe
from mixspec.errors import InputError
from mixspec.runtime.threads import WORKERS
from mixspec.runtime.wide import cross_products
from mixspec.spectra.components import principal_components

Family = Callable[[np.ndarray, np.ndarray, Recipe], list[Model]]

_COMPONENT_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 60, 80, 120, 160)
_TREES = 300


def _scores(weights: np.ndarray, intercept: np.ndarray, classes: int) -> Linear:
    """scikit-learn gives two classes one column, the second's log-odds."""
    if weights.shape[1] < classes:
        return Linear(np.pad(weights, ((0, 0), (1, 0))), np.pad(intercept, (1, 0)))
    return Linear(weights, intercept)


def lda(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """With the unbiased pooled covariance, and priors from the training shares."""
    (count, classes), priors = y.shape, y.mean(axis=0)
    means = y.T @ x / y.sum(axis=0)[:, None]
    within = x - y @ means
    if not np.abs(within).max() > 1e-12 * np.abs(x).max():
        raise InputError("LDA needs spectra that vary within the classes. Add samples.")
    fitted = LinearDiscriminantAnalysis().fit(x, y.argmax(axis=1))
    # The scalings whiten the pooled covariance, whose divisor differs between releases.
    scalings = fitted.scalings_ / np.sqrt(
        ((within @ fitted.scalings_) ** 2).sum(axis=0) / (count - classes)
    )
    centres = (means - fitted.xbar_) @ scalings
    weights = scalings @ centres.T
    return [Linear(weights, np.log(priors) - (centres**2).sum(axis=1) / 2 - fitted.xbar_ @ weights)]


def lda_on_components(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    space = principal_components(x, max(1, min(_COMPONENT_COUNTS[-1], len(x) // 2)))
    scores, candidates = space.scores(x), []
    for count in _COMPONENT_COUNTS:
        if count <= max(1, scores.shape[1]):
            rotation = space.rotation[:, :count]
            steps = Linear(rotation, -space.mean @ rotation), *lda(scores[:, :count], y, recipe)
            candidates.append(Chained(steps))
    return list(candidates)


def ridge(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    penalties = x.size * np.logspace(0, -9, 19)
    fitted = Ridge(np.repeat(penalties, y.shape[1]), solver="svd").fit(
        x, np.tile(y, len(penalties))
    )
    parts = (np.split(values, len(penalties)) for values in (fitted.coef_, fitted.intercept_))
    return [Linear(weights.T, intercept) for weights, intercept in zip(*parts, strict=True)]


def pls_da(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    most = recipe.factors or recipe.max_factors or WIDE_LIMIT
    pls = FactorMethod("pls", recipe.scale, equal_traits=False).fit(x, y, most)
    counts = [most] if recipe.factors else range(1, most + 1)
    slopes = (pls.rotation[:, :count] @ pls.y_loadings[:count] for count in counts)
    return [Linear(weights, pls.y_mean - pls.x_mean @ weights) for weights in slopes]


def sparse(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """Lasso or elastic net on the 0/1 columns, by least angle regression, which is exact on
    collinear columns where coordinate descent crawls. The elastic net adds a ridge to X'X."""
    mean, penalties = x.mean(axis=0), 0.5 * np.logspace(0, -3.5, 22)
    x = x - mean
    ridge_share = 1e-9 if recipe.method == "lasso" else 1e-3
    gram = cross_products(x) + len(x) * ridge_share * np.eye(x.shape[1])
    weights = np.zeros((len(penalties), x.shape[1], y.shape[1]))
    for k, column in enumerate(y.T):
        knots, _, path = lars_path_gram(
            column @ x,
            gram,
            n_samples=len(x),
            alpha_min=penalties[-1],
            method="lasso",
            max_iter=1000,
        )
        place = np.interp(-penalties, -knots, np.arange(len(knots)))
        below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
        weights[..., k] = (path[:, below] + (place - below) * (path[:, above] - path[:, below])).T
    return [Linear(slopes, y.mean(axis=0) - mean @ slopes) for slopes in weights]


def svm(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """Each class against the rest, with a radial kernel."""
    candidates: list[Model] = []
    for width, costs in (0.01, (10, 1e3, 1e5)), (1.0, (1, 100)):
        gamma = width / x.shape[1]
        kernel = RadialKernel(x, gamma).predict(x)
        for cost in costs:
            weights, intercept = np.zeros(y.shape), np.zeros(y.shape[1])
            for k, column in enumerate(y.T):
                fitted = SVC(C=cost, kernel="precomputed", max_iter=300 * len(x)).fit(
                    kernel, column
                )
                weights[fitted.support_, k], intercept[k] = (
                    fitted.dual_coef_[0],
                    fitted.intercept_[0],
                )
            used = weights.any(axis=1)
            candidates.append(
                Chained((RadialKernel(x[used], gamma), Linear(weights[used], intercept)))
            )
    return candidates


def random_forest(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    fitted = RandomForestClassifier(_TREES, random_state=recipe.seed, n_jobs=WORKERS)
    trees = [estimator.tree_ for estimator in fitted.fit(x, y.argmax(axis=1)).estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees])[:-1]
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
    feature, threshold, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "value")
    )
    depth = int(max(tree.max_depth for tree in trees))
    return [Forest(roots, depth, feature.clip(0), threshold, np.vstack(children), value[:, 0])]


def mlp(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """One hidden layer of 32 rectifiers."""
    candidates: list[Model] = []
    for penalty in 10.0, 0.3:
        network = MLPClassifier((32,), solver="lbfgs", alpha=penalty, random_state=recipe.seed)
        network.fit(x, y.argmax(axis=1))
        hidden, output = zip(network.coefs_, network.intercepts_, strict=True)
        candidates.append(Chained((Linear(*hidden), Rectifier(), _scores(*output, y.shape[1]))))
    return candidates


FAMILIES: dict[str, Family] = {
    "lda": lda,
    "ridge": ridge,
    "pls-da": pls_da,
    "lasso": sparse,
    "elastic-net": sparse,
    "svm": svm,
    "random-forest": random_forest,
    "mlp": mlp,
    "polynomial-lda": lda,
}
