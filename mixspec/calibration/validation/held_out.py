"""Held-out predictions, with everything that is learnt from data learnt again in each split."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mixspec.calibration.methods.factor_count import USUAL_LIMIT, WIDE_LIMIT, search_factors
from mixspec.calibration.methods.pls import FactorMethod, Pls
from mixspec.calibration.methods.tuning import INNER_FOLDS
from mixspec.calibration.pipeline import TrainingSet, learn, learn_features
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.validation.splits import Splits
from mixspec.errors import InputError
from mixspec.runtime.cluster import spread
from mixspec.runtime.threads import in_parallel
from mixspec.spectra.components import spreads
from mixspec.vocabulary import BAYESIAN, CLASSIFIERS, FACTOR_METHODS

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One row for each split and test sample, split by split."""

    split: np.ndarray
    sample: np.ndarray
    predicted: np.ndarray  # rows × traits or classes
    by_count: np.ndarray | None = None  # rows × factor counts × traits
    factors: int | None = None  # the count that these errors choose


def validate(recipe: Recipe, data: TrainingSet, splits: Splits) -> HeldOut:
    split, sample = np.nonzero(splits.test)
    if recipe.method in FACTOR_METHODS and not recipe.select:
        return _by_factor_count(recipe, data, splits, split, sample)
    if splits.training.sum(axis=1).min() < 3:
        raise InputError(f"{len(data.y)} samples are too few to validate. Add samples.")
    if recipe.method in BAYESIAN:  # only the mean is needed
        recipe = replace(recipe, chains=1)

    # scikit-learn has its own threads, and its warning filters are not safe in ours.
    locally = map if recipe.method in CLASSIFIERS else in_parallel
    parts = spread(_predict_split, (recipe, data, splits), range(len(splits.test)), locally)
    return HeldOut(split, sample, np.concatenate(list(parts)))


def _predict_split(shared: tuple[Recipe, TrainingSet, Splits], k: int) -> np.ndarray:
    recipe, data, splits = shared
    learnt = learn(recipe, data.take(splits.training[k]))
    if (k + 1) % -(-len(splits.test) // 10) == 0:
        log.info("Validated split %d of %d.", k + 1, len(splits.test))
    return learnt.model.predict(learnt.inputs(data.take(splits.test[k])))


def _path(shared: tuple[Recipe, TrainingSet], rows: np.ndarray) -> np.ndarray:
    recipe, data = shared
    learnt = learn(recipe, data.take(rows))
    assert isinstance(learnt.model, Pls) and recipe.factors
    return learnt.model.path(learnt.inputs(data.take(~rows)), recipe.factors)


def _by_factor_count(
    recipe: Recipe, data: TrainingSet, splits: Splits, split: np.ndarray, sample: np.ndarray
) -> HeldOut:
    """Each split predicts with the count that its own inner splits choose."""
    tuned = len(splits.test) if splits.folds is None else min(len(splits.test), INNER_FOLDS)
    inner = [] if recipe.factors else [splits.inner(k, recipe.seed) for k in range(tuned)]
    if any(len(training) < 2 for training, _ in inner):
        raise InputError(
            "Choosing the factor count needs 3 folds or groups, and 2 groups in each training set. "
            "Give more, group by another column, or fix the count with --factors."
        )
    smallest = min(masks.sum(axis=1).min() for masks in [splits.training, *(t for t, _ in inner)])
    supported = _supported_factors(recipe, data, int(smallest))
    units = spreads(data.y)

    @cache
    def outer_paths(most: int) -> np.ndarray:
        return _path_maker(recipe, data, min(most, supported))(splits.training, splits.test)

    if recipe.factors:
        by_count = outer_paths(max(recipe.factors, recipe.max_factors or USUAL_LIMIT))
        return HeldOut(split, sample, by_count[:, recipe.factors - 1], by_count, recipe.factors)

    def outer_errors(most: int) -> np.ndarray:
        return np.asarray((outer_paths(most) - data.y[sample, None]) / units)

    @cache
    def inner_errors(most: int) -> list[np.ndarray]:
        """For each split. They are made together, since splits share training sets."""
        training, test = (np.vstack(masks) for masks in zip(*inner, strict=True))
        paths = _path_maker(recipe, data, min(most, supported))(training, test)
        errors = (paths - data.y[np.nonzero(test)[1], None]) / units
        return np.split(errors, np.cumsum([tested.sum() for _, tested in inner])[:-1])

    def count_for(k: int) -> int:
        rule, limit = recipe.factor_rule, recipe.factor_limit
        return search_factors(lambda most: inner_errors(most)[k], rule, limit).factors

    counts = np.array([count_for(k) for k in range(tuned)])[split % tuned]
    final = search_factors(outer_errors, recipe.factor_rule, recipe.factor_limit)
    is_widened = max(final.tried, counts.max()) > USUAL_LIMIT
    by_count = outer_paths(recipe.factor_limit or (WIDE_LIMIT if is_widened else USUAL_LIMIT))
    predicted = by_count[np.arange(len(split)), counts - 1]
    return HeldOut(split, sample, predicted, by_count[:, : final.tried], final.factors)


def _path_maker(
    recipe: Recipe, data: TrainingSet, most: int
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """From training and test masks to test rows × factor counts × traits."""
    learns_features = (
        data.steps.emsc_degree is not None or data.covariates.size or recipe.edits_samples
    )
    shared = (
        None if learns_features or recipe.method == "pcr" else learn_features(data, recipe.scale)[1]
    )

    def paths(training: np.ndarray, test: np.ndarray) -> np.ndarray:
        places = {rows.tobytes(): k for k, rows in enumerate(training)}  # a set may serve twice
        distinct = training[list(places.values())]
        if shared is None:
            found = list(
                spread(_path, (replace(recipe, factors=most), data), distinct, in_parallel)
            )
        else:
            found = FactorMethod(recipe.method, recipe.scale).held_out(
                shared, data.y, distinct, most
            )
        by_set = dict(zip(places, found, strict=True))
        pairs = zip(training, test, strict=True)
        return np.concatenate([by_set[rows.tobytes()][tested[~rows]] for rows, tested in pairs])

    return paths


def _supported_factors(recipe: Recipe, data: TrainingSet, smallest: int) -> int:
    """The largest count that every training set can support."""
    columns = len(data.steps.places) + data.covariates.shape[1]
    limit = min(columns, smallest - 1)
    if limit < (recipe.factors or 1):
        raise InputError(
            f"{len(data.y)} samples and {columns} points support at most {max(limit, 0)} factor(s) "
            "in cross-validation. Lower --factors, or add samples."
        )
    return limit
