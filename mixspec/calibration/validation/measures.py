"""How well predictions agree with what was observed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_LEAST_PROBABILITY = 1e-15


def agreement(
    observed: np.ndarray, predicted: np.ndarray, pooled: bool = False
) -> dict[str, float]:
    """The measures of a regression's accuracy.

    `r2` is the squared correlation, `r2_explained` is 1 - SSE/SST, and the line is that of the
    observed on the predicted values.

    Predictions `pooled` over folds lean away from their own fold's mean, so a useless model has a
    negative correlation there. Its square is no accuracy, and counts as 0.
    """
    error = predicted - observed
    observed_mean = observed.mean()
    predicted_mean = predicted.mean()
    observed = observed - observed_mean
    predicted = predicted - predicted_mean
    rmse = np.sqrt(np.mean(error**2))
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = observed @ predicted / (predicted @ predicted)
        r2 = slope * (observed @ predicted) / (observed @ observed)
        return {
            "samples": len(error),
            "r2": 0.0 if pooled and not slope > 0 else float(r2),
            "r2_explained": float(1 - error @ error / (observed @ observed)),
            "rmse": float(rmse),
            "bias": float(error.mean()),
            "slope": float(slope),
            "intercept": float(observed_mean - slope * predicted_mean),
            "rpd": float(np.sqrt(observed @ observed / (len(error) - 1)) / rmse),
        }


def class_agreement(observed: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """`observed` holds class numbers. `majority_share` is the accuracy of always naming one."""
    is_right = probabilities.argmax(axis=1) == observed
    counts = np.bincount(observed)
    occurs = counts > 0
    sensitivities = np.bincount(observed, is_right)[occurs] / counts[occurs]
    p_observed = probabilities[np.arange(len(observed)), observed]
    return {
        "samples": len(observed),
        "accuracy": float(is_right.mean()),
        "balanced_accuracy": float(sensitivities.mean()),
        "log_loss": float(-np.log(np.maximum(p_observed, _LEAST_PROBABILITY)).mean()),
        "majority_share": float(counts.max() / len(observed)),
    }


def confusion(
    observed: np.ndarray, probabilities: np.ndarray, names: Sequence[str]
) -> pd.DataFrame:
    cell = observed * len(names) + probabilities.argmax(axis=1)
    counts = np.bincount(cell, minlength=len(names) ** 2)
    pairs = pd.MultiIndex.from_product([names, names], names=["observed", "predicted"])
    return pairs.to_frame(index=False).assign(samples=counts)
