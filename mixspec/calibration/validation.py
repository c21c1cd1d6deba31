"""Cross-validation: folds, the choice of the factor count, and measures of agreement."""

import itertools
import re
from collections.abc import Callable
from typing import Literal

import numpy as np

from mixspec.errors import InputError, examples
from mixspec.io.labels import keys
from mixspec.io.table import Table

FactorRule = Literal["first-minimum", "minimum", "one-se"]
# Learns on the rows of a mask, and predicts the others with 1, 2, ... factors.
Learner = Callable[[np.ndarray], np.ndarray]

_CLUSTER = re.compile(
    r"(?<![a-z])(cow|animal|herd|farm|flock|htd|test ?day|test ?date|date)(id|no|nr)?(?![a-z])"
)
_NOT_CLUSTER = re.compile(r"size|class|birth|calving|count|age")
_MOST_INNER_FOLDS = 10


def require_grouping_choice(samples: Table) -> None:
    """Samples of one cow, herd or day on both sides of a split flatter a calibration."""
    repeating = []
    for column in samples.columns:
        words = re.sub(r"[^a-z]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower())
        if _CLUSTER.search(words) and not _NOT_CLUSTER.search(words):
            known = keys(column).drop_null()
            repeating += [column.name] * (1 < len(known.unique()) < len(known))
    if repeating:
        raise InputError(
            f"{samples.positions.name}: samples share values of {examples(repeating)}, so a random "
            f"split would overstate the accuracy. Keep such groups whole with --group "
            f"{repeating[-1]}, or ask for a random split with --group none."
        )


def assign_folds(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Whole groups, largest first and in random order within a size, each to the emptiest fold."""
    sizes = np.bincount(groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of, filled = np.empty(len(sizes), int), np.zeros(min(count, len(sizes)), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[groups]


def choose_factors(errors: np.ndarray, rule: FactorRule) -> int:
    """From held-out errors of samples × factor counts."""
    squares = errors**2
    mean = squares.mean(axis=0)
    best = int(mean.argmin())
    if rule == "minimum":
        return best + 1
    if rule == "one-se":
        return (
            int((mean <= mean[best] + squares[:, best].std() / np.sqrt(len(errors))).argmax()) + 1
        )
    return int(np.append(np.diff(mean) >= 0, True).argmax()) + 1


def cross_predict(learn: Learner, folds: np.ndarray) -> np.ndarray:
    """Held-out predictions, samples × factor counts."""
    parts = [learn(folds != fold) for fold in range(folds.max() + 1)]
    predictions = np.empty((len(folds), parts[0].shape[1]))
    predictions[np.argsort(folds, kind="stable")] = np.concatenate(parts)
    return predictions


def nested_factor_counts(
    learn: Learner, y: np.ndarray, folds: np.ndarray, rule: FactorRule
) -> np.ndarray:
    """For each sample, the count that cross-validation picks without its fold.

    Leaving out two folds serves both as an inner split, which halves the fits. Beyond ten folds,
    they are merged into ten for this purpose.
    """
    folds = folds % _MOST_INNER_FOLDS
    errors: list[list[np.ndarray]] = [[] for _ in range(folds.max() + 1)]
    for one, other in itertools.combinations(range(len(errors)), 2):
        left_out = (folds == one) | (folds == other)
        missed = learn(~left_out) - y[left_out, None]
        errors[one].append(missed[folds[left_out] == other])
        errors[other].append(missed[folds[left_out] == one])
    return np.array([choose_factors(np.concatenate(inner), rule) for inner in errors])[folds]


def agreement(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """`r2` is the squared correlation, and `r2_explained` is 1 - SSE/SST."""
    error, observed, predicted = (
        predicted - observed,
        observed - observed.mean(),
        predicted - predicted.mean(),
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = observed @ predicted / (predicted @ predicted)
        return {
            "samples": len(error),
            "r2": float(slope * (observed @ predicted) / (observed @ observed)),
            "r2_explained": float(1 - error @ error / (observed @ observed)),
            "rmse": float(np.sqrt(np.mean(error**2))),
            "bias": float(error.mean()),
            "slope": float(slope),
        }
