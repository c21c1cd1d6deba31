"""How samples are split for validation."""

from dataclasses import dataclass

import numpy as np

from mixspec.calibration.methods.tuning import (
    INNER_FOLDS,
    assign_folds,
    random_training_sets,
    training_masks,
)
from mixspec.calibration.recipe import check_option
from mixspec.calibration.validation.grouping import require_grouping_choice
from mixspec.errors import InputError
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, cross
from mixspec.io.table import Table
from mixspec.runtime.memory import require_memory
from mixspec.vocabulary import SCHEMES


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
            usable, folds = self.training[split], np.full(len(self.groups), -1)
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
        check_option("scheme", self.scheme, SCHEMES)
        for name, allowed, schemes in (
            ("folds", (int, 1 + (self.scheme != "date"), 10**6), ("kfold", "stratified", "date")),
            ("repeats", (int, 2, 10_000), ("repeated",)),
            ("test_share", (float, 0.01, 0.9), ("repeated",)),
        ):
            if (value := getattr(self, name)) is not None:
                check_option(name, value, allowed)
                if self.scheme not in schemes:
                    raise InputError(
                        f"--{name.replace('_', '-')} needs --scheme {' or '.join(schemes)}."
                    )

    def split(
        self, table: Table, strata: np.ndarray, date: str | None, seed: int, twins: np.ndarray
    ) -> Splits:
        """`strata` holds the classes, or the trait. `twins` numbers the samples, alike where one
        copies another; they stay together in a random split."""
        if self.group is None and self.scheme != "date":
            require_grouping_choice(table, strata)
        grouped = self.group is not None and self.group.lower() != "none"
        groups = _groups(table, self.group) if self.group and grouped else twins
        count = int(groups.max()) + 1
        whole = f" that keep each of {count:,} groups of {self.group} whole" * grouped
        random = "" if grouped else "random "
        if count < 2:
            raise InputError(f"Validation needs 2 groups or more, and {self.group} has one.")
        wanted = count if self.scheme == "loo" else min(count, self.folds or 10)
        require_memory(4.0 * wanted * len(table), "This validation", "Use fewer folds.")
        if self.scheme == "date":
            return self._by_date(table, date, groups if grouped else None)
        if self.scheme == "repeated":
            share = self.test_share or 0.25
            training = random_training_sets(groups, self.repeats or 20, share, seed)
            text = f"{len(training)} random splits{whole}, each testing about {share:.0%}"
            return Splits(training, ~training, groups, text)
        if self.scheme == "stratified":
            folds = _stratified(strata, groups, wanted, seed)
            text = f"{folds.max() + 1} stratified folds{whole}"
        else:
            folds = assign_folds(groups, wanted, seed)
            text = (
                f"{wanted} {random}folds{whole}"
                if self.scheme == "kfold"
                else f"leave-one-out, {wanted:,} folds{whole}"
            )
        training = training_masks(folds)
        return Splits(training, ~training, groups, text, folds)

    def _by_date(self, table: Table, date: str | None, groups: np.ndarray | None) -> Splits:
        """The later half of the samples is tested, period by period, on what came before."""
        if date is None:
            raise InputError("--scheme date needs --date COL.")
        days = dates(table[date])
        if np.isnat(days).any():
            raise table[date].error(
                np.isnat(days).argmax(), "leaves a sample without a date. Fill it in."
            )
        count = min(self.folds or 5, len(days))
        starts = np.sort(days)[np.arange(count, 2 * count) * len(days) // (2 * count)]
        distinct, day = np.unique(days, return_inverse=True)
        if len(distinct) < 2:
            raise InputError(f"--scheme date needs two dates or more, and {date} has one.")
        starts = np.unique(np.maximum(starts, distinct[1]))
        period, turns = np.searchsorted(starts, days, "right"), np.arange(len(starts))[:, None] + 1
        training, test = period < turns, period == turns
        text = f"{len(starts)} period(s) from {starts[0]}, each predicted from earlier dates"
        if groups is not None:
            training &= ~np.array([np.isin(groups, groups[rows]) for rows in test])
            text += f" and other groups of {self.group}"
        if training.sum(axis=1).min() < 3:
            raise InputError(
                f"Under 3 samples are left to train on, with {text}. Change --group or --scheme."
            )
        return Splits(training, test, day if groups is None else groups, text)


def _groups(table: Table, group: str) -> np.ndarray:
    columns = [table[name] for name in ([group] if group in table else group.split(":"))]
    parts = [classes(column) for column in columns]
    for column, labels in zip(columns, parts, strict=True):
        if (labels.codes < 0).any():
            raise column.error(
                int(labels.codes.argmin()), "leaves a sample without a group. Fill it in."
            )
    return cross(parts).codes


def _stratified(strata: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Groups are sorted by their stratum, and dealt to the folds in shuffled rounds."""
    rng, sizes = np.random.default_rng(seed), np.bincount(groups)
    order = np.lexsort([rng.random(len(sizes)), np.bincount(groups, strata) / sizes])
    rounds = rng.permuted(np.tile(np.arange(count), (-(-len(sizes) // count), 1)), axis=1)
    fold_of = np.empty(len(sizes), int)
    fold_of[order] = rounds.ravel()[: len(sizes)]
    return fold_of[groups]
