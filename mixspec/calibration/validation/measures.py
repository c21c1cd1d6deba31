"""How well predictions agree with what was observed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_LEAST_PROBABILITY = 1e-15


def agreement(
    observed: np.ndarray, predicted: np.ndarray, pooled: bool = False
) -> dict[str, float]:
    """`r2` is the squared correlation, `r2_explained` is 1 - SSE/SST, and the line is that of the
    observed on the predicted values.

    Predictions `pooled` over folds lean away from their own fold's mean, so a useless model has a
    negative correlation there. Its square is no accuracy, and counts as 0.
    """
    error, means = predicted - observed, (observed.mean(), predicted.mean())
    observed, predicted = observed - means[0], predicted - means[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        slope, rmse = observed @ predicted / (predicted @ predicted), np.sqrt(np.mean(error**2))
        r2 = slope * (observed @ predicted) / (observed @ observed)
        return {
            "samples": len(error),
            "r2": 0.0 if pooled and not slope > 0 else float(r2),
            "r2_explained": float(1 - error @ error / (observed @ observed)),
            "rmse": float(rmse),
            "bias": float(error.mean()),
            "slope": float(slope),
            "intercept": float(means[0] - slope * means[1]),
            "rpd": float(np.sqrt(observed @ observed / (len(error) - 1)) / rmse),
        }


def class_agreement(observed: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """`observed` holds class numbers. `majority_share` is the accuracy of always naming one."""
    right, counts = probabilities.argmax(axis=1) == observed, np.bincount(observed)
    own = probabilities[np.arange(len(observed)), observed]
    return {
        "samples": len(observed),
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(
            (np.bincount(observed, right)[counts > 0] / counts[counts > 0]).mean()
        ),
        "log_loss": float(-np.log(np.maximum(own, _LEAST_PROBABILITY)).mean()),
        "majority_share": float(counts.max() / len(observed)),
    }


def confusion(
    observed: np.ndarray, probabilities: np.ndarray, names: Sequence[str]
) -> pd.DataFrame:
    cells = np.bincount(
        observed * len(names) + probabilities.argmax(axis=1), minlength=len(names) ** 2
    )
    pairs = pd.MultiIndex.from_product([names, names], names=["observed", "predicted"])
    return pairs.to_frame(index=False).assign(samples=cells)
