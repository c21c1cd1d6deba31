"""Calibration methods side by side, on the same splits."""

import itertools
import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtr

from mixspec.calibration.training import Task, stacked
from mixspec.calibration.validation.held_out import HeldOut, validate
from mixspec.calibration.validation.splits import Splits
from mixspec.io.store.result import Result, show

log = logging.getLogger(__name__)


class Comparison(Result):
    """Tables: summary, splits, pairs, left_out, unmatched and, for measured traits, edge_errors."""

    kind = "comparison"
    usual_files = ("summary.csv", "splits.csv", "pairs.csv")

    def __repr__(self) -> str:
        info = self._document
        return "\n".join(
            [
                f"Methods for {info['trait']}, on the same splits: {info['split']}",
                "",
                show(self.summary.drop(columns="trait")),
                "",
                f"Differences in {info['loss']} by split (negative favours the first); t-tests "
                "corrected for overlapping training sets:",
                show(self.pairs),
            ]
        )


def corrected_t_test(differences: np.ndarray, test_to_training: float) -> tuple[float, float]:
    """The mean's standard error and two-sided p-value, after Nadeau and Bengio (2003)."""
    count = len(differences)
    if count < 2:
        return np.nan, np.nan
    error = float(np.sqrt(differences.var(ddof=1) * (1 / count + test_to_training)))
    statistic = abs(differences.mean()) / max(error, 1e-300)
    return error, float(2 * stdtr(count - 1, -statistic))


def _holm(p_values: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _pairs(losses: pd.DataFrame, test_to_training: float) -> pd.DataFrame:
    rows = []
    for first, second in itertools.combinations(losses, 2):
        gaps = (losses[first] - losses[second]).to_numpy()
        wins = int((gaps < 0).sum()), int((gaps > 0).sum())
        rows.append((first, second, *wins, gaps.mean(), *corrected_t_test(gaps, test_to_training)))
    table = pd.DataFrame(
        rows, columns=["first", "second", "first_wins", "second_wins", "difference", "se", "p"]
    )
    return table.assign(p_holm=_holm(table["p"].to_numpy()))


def compare_methods(
    tasks: Mapping[str, Task], splits: Splits
) -> tuple[dict[str, pd.DataFrame], str]:
    """The tables, and the loss that decides a win. Errors are on the scale of the measurements."""
    held: dict[str, HeldOut] = {}
    for name, task in tasks.items():
        log.info("Validating %s.", name)
        held[name] = validate(task.recipe, task.data, splits)
    first = next(iter(tasks.values()))
    loss = "log_loss" if first.response.classes else "rmse"

    def table(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
        every = stacked(parts, "method")
        return every[every["trait"] == first.response.traits[0]].reset_index(drop=True)

    by_split = table({name: task.by_split(held[name]) for name, task in tasks.items()})
    losses = by_split.pivot(index="split", columns="method", values=loss)[list(tasks)]
    best = losses.eq(losses.min(axis=1), axis=0).sum().to_numpy()
    tables = {
        "summary.csv": table(
            {name: task.measures(held[name]) for name, task in tasks.items()}
        ).assign(wins=best),
        "splits.csv": by_split,
        "pairs.csv": _pairs(losses, splits.test.sum() / splits.training.sum()),
    }
    if not first.response.classes:
        edge = first.edge()
        tables["edge_errors.csv"] = table(
            {name: task.by_place(held[name], edge) for name, task in tasks.items()}
        )
    return tables, loss
