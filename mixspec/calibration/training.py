"""Training a calibration, with everything that is learnt from data learnt again in each fold."""

from dataclasses import astuple, dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from mixspec.calibration.calibration import Preprocessing, fingerprint, signatures
from mixspec.calibration.pls import Pls, fit_pls
from mixspec.calibration.validation import (
    FactorRule,
    agreement,
    choose_factors,
    cross_predict,
    nested_factor_counts,
)
from mixspec.errors import InputError


@dataclass(frozen=True)
class Recipe:
    factors: int | None
    max_factors: int
    factor_rule: FactorRule
    scale: bool

    def __post_init__(self) -> None:
        if self.factor_rule not in get_args(FactorRule):
            raise InputError(f"--factor-rule takes one of {', '.join(get_args(FactorRule))}.")
        if self.max_factors < 1 or (self.factors is not None and self.factors < 1):
            raise InputError("--factors and --max-factors must be at least 1.")


@dataclass(frozen=True, eq=False)
class Trained:
    document: dict[str, Any]
    arrays: dict[str, np.ndarray]
    validation: list[dict[str, Any]]
    factor_errors: pd.DataFrame
    coefficients: pd.DataFrame
    held_out: np.ndarray  # each sample's cross-validated prediction


def train(
    absorbance: np.ndarray,
    y: np.ndarray,
    trait: str,
    steps: Preprocessing,
    recipe: Recipe,
    folds: np.ndarray,
) -> Trained:
    filtered = np.ascontiguousarray(steps.filtered(absorbance))
    most = _most_factors(recipe, filtered.shape[1], folds)

    def learn(rows: np.ndarray, factors: int) -> tuple[Pls, np.ndarray]:
        x = filtered[rows]
        reference = x.mean(axis=0)
        return fit_pls(steps.corrected(x, reference), y[rows], factors, recipe.scale), reference

    def predict_others(rows: np.ndarray) -> np.ndarray:
        pls, reference = learn(rows, most)
        return pls.predictions(steps.corrected(filtered[~rows], reference))

    by_count = cross_predict(predict_others, folds)
    if recipe.factors:
        factors, counts = recipe.factors, np.full(len(y), recipe.factors)
    else:
        factors = choose_factors(by_count - y[:, None], recipe.factor_rule)
        counts = nested_factor_counts(predict_others, y, folds, recipe.factor_rule)
    held_out = by_count[np.arange(len(y)), counts - 1]

    pls, reference = learn(np.ones(len(y), bool), factors)
    if not pls.y_loadings[-1]:
        held = np.count_nonzero(pls.y_loadings)
        raise InputError(f"These spectra hold only {held} factor(s) for {trait}. Lower --factors.")
    scores = pls.scores(steps.corrected(filtered, reference))
    mean = absorbance.mean(axis=0)
    arrays = {
        "points": steps.points,
        "stretches": steps.stretches,
        "emsc_reference": reference,
        "x_mean": pls.x_mean,
        "rotation": pls.rotation,
        "x_loadings": pls.x_loadings,
        "y_loadings": pls.y_loadings,
        "score_variance": scores.var(axis=0, ddof=1),
        "absorbance_mean": mean,
        "signatures": signatures(absorbance),
        "trait_values": y,
    }
    coefficients = pls.rotation @ pls.y_loadings
    document = {
        "trait": trait,
        "method": "pls",
        "factors": factors,
        "factors_chosen_by": "given" if recipe.factors else f"{recipe.factor_rule} of 1 to {most}",
        "savgol": steps.savgol and list(astuple(steps.savgol)),
        "emsc": steps.emsc_degree,
        "scale": recipe.scale,
        "y_mean": pls.y_mean,
        "intercept": float(pls.y_mean - pls.x_mean @ coefficients),
        "absorbance_spread": float(np.sqrt(np.mean((absorbance - mean) ** 2))),
    }
    sets = {"training": pls.y_mean + scores @ pls.y_loadings, "cross-validation": held_out}
    errors = [
        {"factors": k + 1} | agreement(y, predicted) for k, predicted in enumerate(by_count.T)
    ]
    return Trained(
        document | {"fingerprint": fingerprint(document, arrays)},
        arrays,
        [{"set": name, "factors": factors} | agreement(y, values) for name, values in sets.items()],
        pd.DataFrame(errors),
        pd.DataFrame({"wavenumber": steps.points, "coefficient": coefficients}),
        held_out,
    )


def _most_factors(recipe: Recipe, points: int, folds: np.ndarray) -> int:
    """The largest count that every training set can support."""
    sizes = np.sort(np.bincount(folds))
    needed = 2 if recipe.factors else 3
    if len(sizes) < needed:
        raise InputError(
            f"Cross-validation needs {needed} folds or groups here, and has {len(sizes)}. "
            "Give more, group by another column, or fix the count with --factors."
        )
    limit = min(points, int(sizes[: 1 - needed].sum()) - 1)
    if limit < (recipe.factors or 1):
        raise InputError(
            f"{len(folds)} samples and {points} points support at most {max(limit, 0)} factor(s) "
            "in cross-validation. Lower --factors, or add samples."
        )
    return min(limit, max(recipe.max_factors, recipe.factors or 1))
