"""How samples are split for validation."""

import math
from dataclasses import dataclass

import numpy as np

from mixspec.calibration.methods.tuning import (
    INNER_FOLDS,
    assign_folds,
    random_training_sets,
    training_masks,
)
from mixspec.calibration.validation.grouping import require_grouping_choice
from mixspec.errors import InputError
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, cross
from mixspec.io.table import Table
from mixspec.naming import option
from mixspec.runtime.memory import require_memory

_SCHEMES_BY_OPTION = {
    "folds": ("kfold", "stratified", "date"),
    "repeats": ("repeated",),
    "test_share": ("repeated",),
}


@dataclass(frozen=True, eq=False)
class Splits:
    training: np.ndarray  # splits × samples
    test: np.ndarray
    groups: np.ndarray  # that inner splits keep whole
    description: str
    folds: np.ndarray | None = None  # where every sample is tested once, on all the others

    def inner(self, split: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Training and test masks that tune one split, without its test samples.

        Folds serve as each other's inner folds, which halves the fits; beyond ten, they are merged.
        """
        if self.folds is None:
            usable = self.training[split]
            folds = np.full(len(self.groups), -1)
            folds[usable] = assign_folds(self.groups[usable], INNER_FOLDS, seed)
        else:
            folds = self.folds % INNER_FOLDS
            usable = folds != split % INNER_FOLDS
        inside = folds == np.unique(folds[usable])[:, None]
        return usable & ~inside, inside


@dataclass(frozen=True, kw_only=True)
class Scheme:
    scheme: str = "kfold"
    group: str | None = None
    folds: int | None = None
    repeats: int | None = None
    test_share: float | None = None

    def __post_init__(self) -> None:
        if self.folds == 1 and self.scheme in ("kfold", "stratified"):
            raise InputError(
                f"{option('folds')} must be 2 or more, except with {option('scheme', 'date')}."
            )
        for name, schemes in _SCHEMES_BY_OPTION.items():
            if getattr(self, name) is not None and self.scheme not in schemes:
                choices = " or ".join(option("scheme", scheme) for scheme in schemes)
                raise InputError(f"{option(name)} needs {choices}.")

    @property
    def _group_column(self) -> str | None:
        if self.group is None or self.group.lower() == "none":
            return None
        return self.group

    def split(
        self, table: Table, strata: np.ndarray, date: str | None, seed: int, twins: np.ndarray
    ) -> Splits:
        """`strata` holds the classes, or the trait.

        `twins` numbers the samples, alike where one copies another. They stay together in a random
        split.
        """
        if self.group is None and self.scheme != "date":
            require_grouping_choice(table, strata)
        column = self._group_column
        groups = _groups(table, column) if column else twins
        group_count = int(groups.max()) + 1
        if group_count < 2:
            raise InputError(f"Validation needs 2 groups or more, and {self.group} has one.")
        fold_count = group_count if self.scheme == "loo" else min(group_count, self.folds or 10)
        require_memory(4.0 * fold_count * len(table), "This validation", "Use fewer folds.")
        if self.scheme == "date":
            return self._by_date(table, date, groups if column else None)

        whole = f" that keep each of {group_count:,} groups of {column} whole" if column else ""
        if self.scheme == "repeated":
            share = self.test_share or 0.25
            training = random_training_sets(groups, self.repeats or 20, share, seed)
            text = f"{len(training)} random splits{whole}, each testing about {share:.0%}"
            return Splits(training, ~training, groups, text)
        if self.scheme == "stratified":
            folds = _stratified(strata, groups, fold_count, seed)
        else:
            folds = assign_folds(groups, fold_count, seed)
        training = training_masks(folds)
        return Splits(training, ~training, groups, self._describe(folds) + whole, folds)

    def _describe(self, folds: np.ndarray) -> str:
        count = folds.max() + 1
        if self.scheme == "stratified":
            return f"{count} stratified folds"
        if self.scheme == "loo":
            return f"leave-one-out, {count:,} folds"
        return f"{count} folds" if self._group_column else f"{count} random folds"

    def _by_date(self, table: Table, date: str | None, groups: np.ndarray | None) -> Splits:
        """The later half of the samples is tested, period by period, on what came before."""
        if date is None:
            raise InputError(f"{option('scheme', 'date')} needs {option('date')}.")
        days = dates(table[date])
        is_undated = np.isnat(days)
        if is_undated.any():
            problem = "leaves a sample without a date. Fill it in."
            raise table[date].error(is_undated.argmax(), problem)
        distinct, day = np.unique(days, return_inverse=True)
        if len(distinct) < 2:
            raise InputError(
                f"{option('scheme', 'date')} needs two dates or more, and {date} has one."
            )

        count = min(self.folds or 5, len(days))
        first_ranks = np.arange(count, 2 * count) * len(days) // (2 * count)
        starts = np.unique(np.maximum(np.sort(days)[first_ranks], distinct[1]))
        period = np.searchsorted(starts, days, "right")
        tested_period = np.arange(len(starts))[:, None] + 1
        training = period < tested_period
        test = period == tested_period
        text = f"{len(starts)} period(s) from {starts[0]}, each predicted from earlier dates"
        if groups is not None:
            training &= ~np.array([np.isin(groups, groups[rows]) for rows in test])
            text += f" and other groups of {self.group}"
        if training.sum(axis=1).min() < 3:
            raise InputError(
                f"Under 3 samples are left to train on, with {text}. Change {option('group')} or "
                f"{option('scheme')}."
            )
        inner_groups = day if groups is None else groups
        return Splits(training, test, inner_groups, text)


def _groups(table: Table, group: str) -> np.ndarray:
    """Each sample's group in one column, or in several that are crossed as in herd:date."""
    names = [group] if group in table else group.split(":")
    factors = []
    for name in names:
        labels = classes(table[name])
        if (labels.codes < 0).any():
            problem = "leaves a sample without a group. Fill it in."
            raise table[name].error(int(labels.codes.argmin()), problem)
        factors.append(labels)
    return cross(factors).codes


def _stratified(strata: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Groups are sorted by their stratum, and dealt to the folds in shuffled rounds."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(groups)
    mean_stratum = np.bincount(groups, strata) / sizes
    order = np.lexsort([rng.random(len(sizes)), mean_stratum])
    round_count = math.ceil(len(sizes) / count)
    rounds = rng.permuted(np.tile(np.arange(count), (round_count, 1)), axis=1)
    fold_of = np.empty(len(sizes), int)
    fold_of[order] = rounds.ravel()[: len(sizes)]
    return fold_of[groups]
