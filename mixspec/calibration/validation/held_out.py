"""Held-out predictions, with everything that is learnt from data learnt again in each split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from mixspec.calibration.methods.factor_count import USUAL_LIMIT, WIDE_LIMIT, search_factors
from mixspec.calibration.methods.pls import FactorMethod, Pls
from mixspec.calibration.methods.tuning import INNER_FOLDS
from mixspec.calibration.pipeline import TrainingSet, learn, learn_features
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.validation.splits import Splits
from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.runtime.cluster import on_cluster, spread
from mixspec.runtime.progress import tracked
from mixspec.runtime.tracked_jobs import tracked_in_parallel
from mixspec.spectra.components import spreads
from mixspec.vocabulary import BAYESIAN, CLASSIFIERS, FACTOR_METHODS

_PROGRESS = "Validation splits"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One row for each split and test sample, split by split."""

    split: np.ndarray
    sample: np.ndarray
    predicted: np.ndarray  # rows × traits or classes
    by_count: np.ndarray | None = None  # rows × factor counts × traits
    factors: int | None = None  # the count that these errors choose


def validate(recipe: Recipe, data: TrainingSet, splits: Splits) -> HeldOut:
    if recipe.method in FACTOR_METHODS and not recipe.select:
        if recipe.factors:
            return _with_given_count(recipe, data, splits, recipe.factors)
        return _with_chosen_counts(recipe, data, splits)
    if splits.training.sum(axis=1).min() < 3:
        raise InputError(f"{len(data.y)} samples are too few to validate. Add samples.")
    if recipe.method in BAYESIAN:  # Only the posterior mean is needed.
        recipe = replace(recipe, chains=1)

    # scikit-learn has its own threads, and its warning filters are not safe in ours.
    threaded = recipe.method not in CLASSIFIERS
    jobs = range(len(splits.test))
    predictions = _for_each_split(_predict_split, (recipe, data, splits), jobs, threaded=threaded)
    split, sample = np.nonzero(splits.test)
    return HeldOut(split, sample, np.concatenate(predictions))


def _for_each_split[S, T](
    function: Callable[[S, T], np.ndarray], shared: S, jobs: Sequence[T], *, threaded: bool
) -> list[np.ndarray]:
    """On the cluster if there is one, and otherwise here."""
    if threaded and not on_cluster():
        return tracked_in_parallel(partial(function, shared), jobs, _PROGRESS)
    return list(tracked(spread(function, shared, jobs), _PROGRESS, len(jobs)))


def _predict_split(shared: tuple[Recipe, TrainingSet, Splits], split: int) -> np.ndarray:
    recipe, data, splits = shared
    learnt = learn(recipe, data.take(splits.training[split]))
    tested = data.take(splits.test[split])
    return learnt.model.predict(learnt.inputs(tested))


def _with_given_count(recipe: Recipe, data: TrainingSet, splits: Splits, factors: int) -> HeldOut:
    """The other counts are scored too, for the table of errors by count."""
    supported = _supported_factors(recipe, data, [splits.training])
    most = max(factors, recipe.max_factors or USUAL_LIMIT)
    by_count = _paths(recipe, data, splits.training, splits.test, min(most, supported))
    split, sample = np.nonzero(splits.test)
    return HeldOut(split, sample, by_count[:, factors - 1], by_count, factors)


def _with_chosen_counts(recipe: Recipe, data: TrainingSet, splits: Splits) -> HeldOut:
    """Each split predicts with the count that its own inner splits choose."""
    inner = _inner_splits(splits, recipe.seed)
    inner_training = [training for training, _ in inner]
    supported = _supported_factors(recipe, data, [splits.training, *inner_training])
    split, sample = np.nonzero(splits.test)
    counts = _inner_counts(recipe, data, inner, supported)[split % len(inner)]

    @cache
    def paths_up_to(most: int) -> np.ndarray:
        return _paths(recipe, data, splits.training, splits.test, min(most, supported))

    def errors_up_to(most: int) -> np.ndarray:
        return np.asarray((paths_up_to(most) - data.y[sample, None]) / spreads(data.y))

    final = search_factors(errors_up_to, recipe.factor_rule, recipe.factor_limit)
    is_widened = max(final.tried, counts.max()) > USUAL_LIMIT
    searched = WIDE_LIMIT if is_widened else USUAL_LIMIT
    by_count = paths_up_to(recipe.factor_limit or searched)
    predicted = by_count[np.arange(len(split)), counts - 1]
    return HeldOut(split, sample, predicted, by_count[:, : final.tried], final.factors)


def _inner_splits(splits: Splits, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Training and test masks for each split. Beyond ten folds, fold k shares those of k % 10."""
    count = len(splits.test)
    if splits.folds is not None:
        count = min(count, INNER_FOLDS)
    inner = [splits.inner(split, seed) for split in range(count)]
    if any(len(training) < 2 for training, _ in inner):
        raise InputError(
            "Choosing the factor count needs 3 folds or groups, and 2 groups in each training set. "
            f"Give more, group by another column, or fix the count with {option('factors')}."
        )
    return inner


def _inner_counts(
    recipe: Recipe, data: TrainingSet, inner: list[tuple[np.ndarray, np.ndarray]], supported: int
) -> np.ndarray:
    """The factor count that each split's inner splits choose."""
    training = np.vstack([masks for masks, _ in inner])
    test = np.vstack([masks for _, masks in inner])
    _, sample = np.nonzero(test)
    ends = np.cumsum([masks.sum() for _, masks in inner])

    @cache
    def errors_by_split(most: int) -> list[np.ndarray]:
        """They are made together, since splits share training sets."""
        paths = _paths(recipe, data, training, test, min(most, supported))
        errors = (paths - data.y[sample, None]) / spreads(data.y)
        return np.split(errors, ends[:-1])

    def errors_up_to(split: int, most: int) -> np.ndarray:
        return errors_by_split(most)[split]

    choices = [
        search_factors(partial(errors_up_to, split), recipe.factor_rule, recipe.factor_limit)
        for split in range(len(inner))
    ]
    return np.array([choice.factors for choice in choices])


def _paths(
    recipe: Recipe, data: TrainingSet, training: np.ndarray, test: np.ndarray, most: int
) -> np.ndarray:
    """For these training and test masks, test rows × factor counts × traits."""
    # A training set that serves twice is fitted once.
    distinct = {rows.tobytes(): rows for rows in training}
    masks = list(distinct.values())
    learns_features = (
        data.steps.emsc_degree is not None or data.covariates.size > 0 or recipe.edits_samples
    )
    if learns_features or recipe.method == "pcr":
        shared = replace(recipe, factors=most), data
        paths = _for_each_split(_path, shared, masks, threaded=True)
    else:
        _, x = learn_features(data, recipe.scale)
        paths = FactorMethod(recipe.method, recipe.scale).held_out(x, data.y, np.array(masks), most)

    path_of = dict(zip(distinct, paths, strict=True))
    tested_paths = []
    for trained, tested in zip(training, test, strict=True):
        tested_paths.append(path_of[trained.tobytes()][tested[~trained]])
    return np.concatenate(tested_paths)


def _path(shared: tuple[Recipe, TrainingSet], rows: np.ndarray) -> np.ndarray:
    """Learn from these rows, and predict the others with each factor count."""
    recipe, data = shared
    learnt = learn(recipe, data.take(rows))
    assert isinstance(learnt.model, Pls) and recipe.factors
    return learnt.model.path(learnt.inputs(data.take(~rows)), recipe.factors)


def _supported_factors(recipe: Recipe, data: TrainingSet, training: list[np.ndarray]) -> int:
    """The largest count that every training set can support."""
    smallest = int(min(masks.sum(axis=1).min() for masks in training))
    columns = len(data.steps.places) + data.covariates.shape[1]
    limit = min(columns, smallest - 1)
    if limit < (recipe.factors or 1):
        raise InputError(
            f"{len(data.y)} samples and {columns} points support at most {max(limit, 0)} factor(s) "
            f"in cross-validation. Lower {option('factors')}, or add samples."
        )
    return limit
