"""What the estimators share: checks on their input, and their parameters as a recipe."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.recipe import Recipe

RandomState = int | np.random.RandomState | None


class Estimator(BaseEstimator):
    def _training_data(
        self, X: ArrayLike, y: ArrayLike, *, y_numeric: bool = False, multi_output: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        spectra, targets = validate_data(
            self,
            X,
            y,
            dtype=np.float64,
            order="C",
            ensure_min_samples=3,
            y_numeric=y_numeric,
            multi_output=multi_output,
        )
        return spectra, targets

    def _training_spectra(self, X: ArrayLike) -> np.ndarray:
        """For an estimator that learns from the spectra alone."""
        return np.asarray(validate_data(self, X, dtype=np.float64, order="C"))

    def _new_spectra(self, X: ArrayLike) -> np.ndarray:
        """Checks that the estimator is fitted, and that X has the columns that it was fitted to."""
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, order="C", reset=False))

    def _recipe(self, method: str | None = None) -> Recipe:
        """The parameters that are options of `calibrate`, checked as it checks them."""
        option_names = {field.name for field in dataclasses.fields(Recipe)}
        parameters = self.get_params(deep=False)
        options = {name: value for name, value in parameters.items() if name in option_names}
        if method is not None:
            options["method"] = method
        return Recipe(**options, seed=self._seed())

    def _seed(self) -> int:
        state = getattr(self, "random_state", 1)
        if isinstance(state, int | np.integer):
            return int(state)
        return int(check_random_state(state).randint(2**31 - 1))


def inner_splits(recipe: Recipe, spectra: np.ndarray, groups: ArrayLike | None) -> Inner:
    """Without `groups`, each sample is a group of its own."""
    check_consistent_length(spectra, groups)
    if groups is None:
        return Inner(np.arange(len(spectra)), recipe.seed)
    _, codes = np.unique(groups, return_inverse=True)
    return Inner(codes, recipe.seed)


def class_indicators(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and samples × classes of 0 or 1."""
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, np.eye(len(classes))[codes]
