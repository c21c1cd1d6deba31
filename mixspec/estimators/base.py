"""What the estimators share: checks on their input, and their parameters as a recipe."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.recipe import Recipe


class Estimator(BaseEstimator):
    def _training(self, x: Any, y: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        x, y = validate_data(
            self, x, y, dtype=np.float64, order="C", ensure_min_samples=3, **options
        )
        return x, y

    def _spectra(self, x: Any, fitting: bool = False) -> np.ndarray:
        if not fitting:
            check_is_fitted(self)
        return np.asarray(validate_data(self, x, dtype=np.float64, order="C", reset=fitting))

    def _recipe(self, **fixed: Any) -> Recipe:
        """Parameters are named as the options of `calibrate`."""
        own = {
            k: v for k, v in self.get_params(deep=False).items() if k in Recipe.__dataclass_fields__
        }
        state = getattr(self, "random_state", 1)
        seed = (
            state
            if isinstance(state, int | np.integer)
            else check_random_state(state).randint(2**31 - 1)
        )
        return Recipe(**own | fixed, seed=int(seed))


def inner_splits(recipe: Recipe, x: np.ndarray, groups: Any) -> Inner:
    check_consistent_length(x, groups)
    codes = np.arange(len(x)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return Inner(codes, recipe.seed)


def indicators(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and samples × classes of 0 or 1."""
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    return classes, np.eye(len(classes))[codes]
