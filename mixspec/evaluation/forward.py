"""Validating breeding values on later records: the LR method, and a forward test of the routes."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from mixspec.io.result import Result, show

_RESAMPLES = 1000
Statistics = Callable[[np.ndarray], np.ndarray]  # of a weight for each animal


class Validation(Result):
    """Tables: lr and, where both routes ran, forward."""

    kind = "validation"
    usual_files = ("lr.csv",)

    def __repr__(self) -> str:
        info = self._document
        lines = [
            f"EBVs without the records from {info['from']} against those with all, for "
            f"{info['animals']:,} "
            "animals that have only such records. Ideally the bias is 0 and the dispersion 1.",
            *(f"Note: {note}" for note in info["notes"]),
            "",
            show(self.lr),
        ]
        if "forward" in self.tables:
            lines += [
                "",
                "Correlation of the earlier EBVs with the later adjusted records, with 95% "
                "intervals:",
                show(self.forward),
                info["verdict"],
            ]
        return "\n".join(lines)


def _resampled(
    statistics: Statistics, families: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The statistics and their bootstrap values. Half sibs share errors, so sires are drawn."""
    rng, count = np.random.default_rng(seed), int(families.max()) + 1
    draws = (
        np.bincount(rng.integers(count, size=count), minlength=count)[families]
        for _ in range(_RESAMPLES)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return statistics(np.ones(len(families))), np.array(
            [statistics(weights) for weights in draws]
        )


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = values @ weights / weights.sum()
    return means, (values - means[:, None]) * weights @ (values - means[:, None]).T


def lr_statistics(
    partial: np.ndarray, whole: np.ndarray, families: np.ndarray, seed: int
) -> dict[str, float]:
    """Legarra and Reverter (2018), for EBVs on one base."""
    values = np.array([partial, whole])

    def statistics(weights: np.ndarray) -> np.ndarray:
        means, ((own, shared), (_, other)) = _moments(values, weights)
        return np.array([means[0] - means[1], shared / own, shared / np.sqrt(own * other)])

    found, draws = _resampled(statistics, families, seed)
    names = ["bias", "dispersion", "accuracy_ratio"]
    errors = pd.DataFrame(draws).replace([np.inf, -np.inf], np.nan).std()
    return dict(zip([*names, *(f"{name}_se" for name in names)], [*found, *errors], strict=True))


def forward_test(
    ebvs: Mapping[str, np.ndarray], adjusted: np.ndarray, families: np.ndarray, seed: int
) -> tuple[pd.DataFrame, str]:
    """Two routes' correlations with the same records, and their difference. Also the verdict."""
    values, (first, second) = np.array([*ebvs.values(), adjusted]), ebvs

    def statistics(weights: np.ndarray) -> np.ndarray:
        squares = _moments(values, weights)[1]
        one, other = squares[:2, 2] / np.sqrt(np.diag(squares)[:2] * squares[2, 2])
        return np.array([one, other, one - other])

    found, draws = _resampled(statistics, families, seed)
    low, high = pd.DataFrame(draws).quantile([0.025, 0.975]).to_numpy()
    table = pd.DataFrame(
        {
            "route": [first, second, f"{first} less {second}"],
            "correlation": found,
            "low": low,
            "high": high,
        }
    )
    better = first if low[2] > 1e-6 else second if high[2] < -1e-6 else ""
    return (
        table,
        f"{better.upper()} predicts the later records better."
        if better
        else "These records do not tell the routes apart.",
    )
