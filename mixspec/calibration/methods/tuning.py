"""Choices made by cross-validation inside a training set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixspec.calibration.methods.factor_count import search_factors
from mixspec.calibration.methods.pls import FactorMethod
from mixspec.spectra.components import spreads

INNER_FOLDS = 10
_INNER_TEST_SHARE = 0.3


def assign_folds(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Whole groups, largest first and in random order within a size, each to the emptiest fold."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of = np.empty(len(sizes), int)
    filled = np.zeros(min(count, len(sizes)), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[groups]


def training_masks(folds: np.ndarray) -> np.ndarray:
    """Folds × samples: which samples lie outside each fold."""
    return np.asarray(folds != np.unique(folds)[:, None])


def random_training_sets(
    groups: np.ndarray, count: int, test_share: float, seed: int
) -> np.ndarray:
    """Each leaves out whole groups, as near to this share of the samples as their order allows."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rng = np.random.default_rng(seed)
    kept = np.ones((count, len(sizes)), bool)
    for is_kept in kept:
        order = rng.permutation(len(sizes))
        test_sizes = np.cumsum(sizes[order])[:-1]
        tested_groups = np.abs(test_sizes - test_share * len(groups)).argmin() + 1
        is_kept[order[:tested_groups]] = False
    return kept[:, groups]


@dataclass(frozen=True, eq=False)
class Inner:
    """Splits of one training set that keep its groups whole."""

    groups: np.ndarray
    seed: int

    @cached_property
    def _units(self) -> np.ndarray:
        """A lone group has to be split."""
        return self.groups if np.ptp(self.groups) else np.arange(len(self.groups))

    def take(self, rows: np.ndarray) -> Inner:
        return Inner(self.groups[rows], self.seed)

    def masks(self, count: int = INNER_FOLDS) -> np.ndarray:
        return training_masks(assign_folds(self._units, count, self.seed))

    def repeated(self, count: int) -> np.ndarray:
        return random_training_sets(self._units, count, _INNER_TEST_SHARE, self.seed)

    def paths(self, method: FactorMethod, x: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
        """Cross-validated predictions, samples × factor counts × traits."""
        masks = self.masks()
        smallest_set = int(masks.sum(axis=1).min())
        most = max(1, min(most, x.shape[1], smallest_set - 1))
        paths = np.empty((len(x), most, y.shape[1]))
        _, held_out_rows = np.nonzero(~masks)
        paths[held_out_rows] = np.concatenate(method.held_out(x, y, masks, most))
        return paths

    def factor_count(
        self, method: FactorMethod, x: np.ndarray, y: np.ndarray, rule: str, limit: int | None
    ) -> int:
        """The count that the rule picks from these splits' errors."""

        def errors_up_to(most: int) -> np.ndarray:
            return np.asarray((self.paths(method, x, y, most) - y[:, None]) / spreads(y))

        return search_factors(errors_up_to, rule, limit).factors
