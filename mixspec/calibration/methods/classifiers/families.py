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
_SVM_COSTS = {0.01: (10, 1e3, 1e5), 1.0: (1, 100)}  # by the kernel's γ times the column count


def _scores(weights: np.ndarray, intercept: np.ndarray, classes: int) -> Linear:
    """scikit-learn gives two classes one column, the second's log-odds."""
    if weights.shape[1] < classes:
        return Linear(np.pad(weights, ((0, 0), (1, 0))), np.pad(intercept, (1, 0)))
    return Linear(weights, intercept)


def lda(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """With the unbiased pooled covariance, and priors from the training shares."""
    count, classes = y.shape
    priors = y.mean(axis=0)
    means = y.T @ x / y.sum(axis=0)[:, None]
    within = x - y @ means
    if not np.abs(within).max() > 1e-12 * np.abs(x).max():
        raise InputError("LDA needs spectra that vary within the classes. Add samples.")
    fitted = LinearDiscriminantAnalysis().fit(x, y.argmax(axis=1))
    # The scalings whiten the pooled covariance, whose divisor differs between releases.
    variances = ((within @ fitted.scalings_) ** 2).sum(axis=0) / (count - classes)
    scalings = fitted.scalings_ / np.sqrt(variances)
    centres = (means - fitted.xbar_) @ scalings
    weights = scalings @ centres.T
    intercept = np.log(priors) - (centres**2).sum(axis=1) / 2 - fitted.xbar_ @ weights
    return [Linear(weights, intercept)]


def lda_on_components(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    most = max(1, min(_COMPONENT_COUNTS[-1], len(x) // 2))
    space = principal_components(x, most)
    scores = space.scores(x)
    candidates: list[Model] = []
    for count in _COMPONENT_COUNTS:
        if count <= max(1, scores.shape[1]):
            rotation = space.rotation[:, :count]
            projection = Linear(rotation, -space.mean @ rotation)
            discriminant = lda(scores[:, :count], y, recipe)[0]
            candidates.append(Chained((projection, discriminant)))
    return candidates


def ridge(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """One decomposition serves all penalties, as each gets its own copy of the classes."""
    penalties = x.size * np.logspace(0, -9, 19)
    fitted = Ridge(np.repeat(penalties, y.shape[1]), solver="svd")
    fitted.fit(x, np.tile(y, len(penalties)))
    slopes = np.split(fitted.coef_, len(penalties))
    intercepts = np.split(fitted.intercept_, len(penalties))
    return [Linear(slope.T, intercept) for slope, intercept in zip(slopes, intercepts, strict=True)]


def pls_da(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    most = recipe.factors or recipe.max_factors or WIDE_LIMIT
    pls = FactorMethod("pls", recipe.scale, equal_traits=False).fit(x, y, most)
    counts = [most] if recipe.factors else range(1, most + 1)
    slopes = (pls.rotation[:, :count] @ pls.y_loadings[:count] for count in counts)
    return [Linear(weights, pls.y_mean - pls.x_mean @ weights) for weights in slopes]


def sparse(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """Lasso or elastic net on the 0/1 columns. The elastic net adds a ridge to X'X.

    Least angle regression is exact on collinear columns, where coordinate descent crawls.
    """
    penalties = 0.5 * np.logspace(0, -3.5, 22)
    mean = x.mean(axis=0)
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
        # The path is linear between its knots.
        place = np.interp(-penalties, -knots, np.arange(len(knots)))
        below = np.floor(place).astype(int)
        above = np.ceil(place).astype(int)
        weights[..., k] = (path[:, below] + (place - below) * (path[:, above] - path[:, below])).T
    return [Linear(slopes, y.mean(axis=0) - mean @ slopes) for slopes in weights]


def svm(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """Each class against the rest, with a radial kernel."""
    candidates: list[Model] = []
    for width, costs in _SVM_COSTS.items():
        gamma = width / x.shape[1]
        kernel = RadialKernel(x, gamma).predict(x)
        for cost in costs:
            weights = np.zeros(y.shape)
            intercept = np.zeros(y.shape[1])
            for k, column in enumerate(y.T):
                machine = SVC(C=cost, kernel="precomputed", max_iter=300 * len(x))
                machine.fit(kernel, column)
                weights[machine.support_, k] = machine.dual_coef_[0]
                intercept[k] = machine.intercept_[0]
            is_support = weights.any(axis=1)
            steps = RadialKernel(x[is_support], gamma), Linear(weights[is_support], intercept)
            candidates.append(Chained(steps))
    return candidates


def random_forest(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    fitted = RandomForestClassifier(_TREES, random_state=recipe.seed, n_jobs=WORKERS)
    fitted.fit(x, y.argmax(axis=1))
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees])[:-1]
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        itself = np.arange(len(pairs))[:, None]
        children.append(root + np.where(pairs < 0, itself, pairs))
    forest = Forest(
        roots=roots,
        depth=int(max(tree.max_depth for tree in trees)),
        feature=np.concatenate([tree.feature for tree in trees]).clip(0),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        children=np.vstack(children),
        shares=np.concatenate([tree.value for tree in trees])[:, 0],
    )
    return [forest]


def mlp(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> list[Model]:
    """One hidden layer of 32 rectifiers."""
    candidates: list[Model] = []
    for penalty in 10.0, 0.3:
        network = MLPClassifier((32,), solver="lbfgs", alpha=penalty, random_state=recipe.seed)
        network.fit(x, y.argmax(axis=1))
        hidden = Linear(network.coefs_[0], network.intercepts_[0])
        output = _scores(network.coefs_[1], network.intercepts_[1], classes=y.shape[1])
        candidates.append(Chained((hidden, Rectifier(), output)))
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
