"""Calibration methods side by side, on the same splits."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr

from mixspec.calibration.task import Task, stacked
from mixspec.calibration.validation.held_out import HeldOut, validate
from mixspec.calibration.validation.splits import Splits
from mixspec.io.store.display import Section, ShownTable
from mixspec.io.store.result import Result, TableField
from mixspec.runtime.progress import report_progress


class Comparison(Result):
    """Methods that were validated on the same splits, as `compare` returns them.

    Attributes
    ----------
    summary : pandas.DataFrame
        Each method's accuracy over all splits, and the number of splits that it wins.
    splits : pandas.DataFrame
        Each method's accuracy in each split.
    pairs : pandas.DataFrame
        For each two methods, the mean difference in their losses, and its corrected t-test.
    edge_errors : pandas.DataFrame
        For measured traits, the accuracy at the centre and at the edge of the spectra.
    left_out : pandas.DataFrame
        The samples that were not used, and why.
    unmatched : pandas.DataFrame
        The rows of a joined file that have no partner.
    """

    summary = TableField("Each method's accuracy over all splits, and its wins.")
    splits = TableField("Each method's accuracy in each split.")
    pairs = TableField("The difference between each two methods, and its corrected t-test.")
    edge_errors = TableField("The accuracy at the centre and at the edge of the spectra.")
    left_out = TableField("The samples that were not used, and why.")
    unmatched = TableField("The rows of a joined file that have no partner.")

    kind = "comparison"
    usual_files = ("summary.csv", "splits.csv", "pairs.csv")

    def _sections(self) -> Iterator[Section]:
        document = self._document
        yield f"Methods for {document['trait']}, on the same splits: {document['split']}"
        yield ShownTable(self.summary.drop(columns="trait"))
        yield ShownTable(
            self.pairs,
            caption=f"Differences in {document['loss']} by split (negative favours the first); "
            "t-tests corrected for overlapping training sets:",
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
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _pairs(losses: pd.DataFrame, test_to_training: float) -> pd.DataFrame:
    rows = []
    for first, second in itertools.combinations(losses, 2):
        gaps = (losses[first] - losses[second]).to_numpy()
        error, p_value = corrected_t_test(gaps, test_to_training)
        rows.append(
            {
                "first": first,
                "second": second,
                "first_wins": int((gaps < 0).sum()),
                "second_wins": int((gaps > 0).sum()),
                "difference": gaps.mean(),
                "se": error,
                "p": p_value,
            }
        )
    table = pd.DataFrame(rows)
    return table.assign(p_holm=_holm(table["p"].to_numpy()))


def compare_methods(
    tasks: Mapping[str, Task], splits: Splits
) -> tuple[dict[str, pd.DataFrame], str]:
    """The tables, and the loss that decides a win. Errors are on the scale of the measurements."""
    held: dict[str, HeldOut] = {}
    for name, task in tasks.items():
        report_progress("Methods", len(held), len(tasks), f"Validating {name}.")
        held[name] = validate(task.recipe, task.data, splits)
    report_progress("Methods", len(tasks), len(tasks))
    first = next(iter(tasks.values()))
    loss = "log_loss" if first.response.classes else "rmse"

    def by_method(measure: Callable[[Task, HeldOut], pd.DataFrame]) -> pd.DataFrame:
        table = stacked({name: measure(task, held[name]) for name, task in tasks.items()}, "method")
        on_measured_scale = table["trait"] == first.response.traits[0]
        return table[on_measured_scale].reset_index(drop=True)

    by_split = by_method(Task.by_split)
    losses = by_split.pivot(index="split", columns="method", values=loss)[list(tasks)]
    wins = losses.eq(losses.min(axis=1), axis=0).sum().to_numpy()
    tables = {
        "summary.csv": by_method(Task.measures).assign(wins=wins),
        "splits.csv": by_split,
        "pairs.csv": _pairs(losses, splits.test.sum() / splits.training.sum()),
    }
    if not first.response.classes:
        tables["edge_errors.csv"] = by_method(partial(Task.by_place, edge=first.edge()))
    return tables, loss
