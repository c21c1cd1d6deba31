"""Replicated simulations that compare the routes, at every combination of some settings."""

import itertools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixspec.api.calibrate import calibrate
from mixspec.api.evaluate import evaluate
from mixspec.errors import InputError
from mixspec.io.options import saved
from mixspec.io.reading.reader import PathLike
from mixspec.naming import option
from mixspec.routes.comparison import Evaluation
from mixspec.routes.joint import JOINT
from mixspec.runtime.cluster import cluster, spread
from mixspec.runtime.progress import hushed, report_progress
from mixspec.simulation.scenario import TRAIT, Scenario, simulate_scenario
from mixspec.simulation.study_result import SETTINGS, Study, summarise
from mixspec.vocabulary import listed

MODEL = "~ C(parity) + log(dim) + animal(cow) + pe(cow) + (1 | herd:date)"
_METHOD_OF_SCORES: dict[str, Any] = {"pls": "pls", "pca": "pcr"}
_FEWEST_REFERENCE_COWS = 100
_COLUMNS = [*SETTINGS, "replicate", "route", "status", "ebv_accuracy", "phenotype_accuracy"]
_TASK = "Replicates"


class _Common(NamedTuple):
    """What all runs share."""

    cows: int
    reference_cows: int
    seed: int


class _Run(NamedTuple):
    """One replicate of one combination of settings, in the order of the table's columns."""

    r2: float
    difference: float
    scores: str
    factors: int
    replicate: int


def study(
    *,
    r2: str | float | Sequence[float],
    factors: str | int | Sequence[int],
    scores: str | Sequence[str],
    difference: str | float | Sequence[float],
    cows: int,
    reference_cows: int,
    replicates: int,
    seed: int,
    scheduler: str | None,
    out: PathLike | None,
) -> Study:
    """The job of `mixspec.study`."""
    combinations = itertools.product(
        _numbers("r2", r2, float, limits=(0.01, 1)),
        _numbers("difference", difference, float, limits=(0, 1)),
        _score_names(scores),
        _numbers("factors", factors, int, limits=(1, 8)),
        range(1, replicates + 1),
    )
    runs = [_Run(*combination) for combination in combinations]
    if reference_cows and not _FEWEST_REFERENCE_COWS <= reference_cows <= cows:
        raise InputError(
            f"{option('reference_cows')} takes 0, or a whole number from "
            f"{_FEWEST_REFERENCE_COWS} to {cows:,}; not {reference_cows}."
        )
    Study.check_destination(out)
    common = _Common(cows, reference_cows, seed)
    with cluster(scheduler):
        table = _accuracies(common, runs)
    notes = []
    failed = int((table["status"] == "not_converged").sum())
    if failed:
        notes.append(f"{failed} fit(s) did not converge, and are left out.")
    document = {
        "cows": cows,
        "reference_cows": reference_cows,
        "replicates": replicates,
        "seed": seed,
        "model": MODEL,
        "notes": notes,
    }
    return saved(Study(document, summarise(table)), out)


def _distinct_texts(name: str, value: object) -> list[str]:
    texts = listed(value, split=True)
    if not texts:
        raise InputError(f"{option(name)} needs at least one value.")
    return list(dict.fromkeys(texts))


def _numbers[Number: (int, float)](
    name: str, value: object, number_type: type[Number], limits: tuple[float, float]
) -> list[Number]:
    lowest, highest = limits
    numbers = []
    for text in _distinct_texts(name, value):
        try:
            number = number_type(text)
        except ValueError:
            number = None
        if number is None or not lowest <= number <= highest:
            what = "a whole number" if number_type is int else "a number"
            raise InputError(f"{option(name)} takes {what} from {lowest} to {highest}; not {text}.")
        if number not in numbers:
            numbers.append(number)
    return numbers


def _score_names(scores: str | Sequence[str]) -> list[str]:
    names = _distinct_texts("scores", scores)
    for name in names:
        if name not in _METHOD_OF_SCORES:
            raise InputError(f"{option('scores')} takes pls, pca or both; not {name!r}.")
    return names


def _accuracies(common: _Common, runs: list[_Run]) -> pd.DataFrame:
    rows = []
    report_progress(_TASK, 0, len(runs))
    for done, rows_of_run in enumerate(spread(_rows_of_run, common, runs), 1):
        rows += rows_of_run
        report_progress(_TASK, done, len(runs), f"Finished {done} of {len(runs)} runs.")
    return pd.DataFrame(rows, columns=_COLUMNS)


def _rows_of_run(common: _Common, run: _Run) -> list[tuple[Any, ...]]:
    """One for each route, and one for the calibration's own predictions."""
    data = simulate_scenario(common.cows, run.r2, run.difference, [common.seed, run.replicate])
    with hushed(logging.ERROR):
        evaluation = _calibrate_and_evaluate(data, run, common.reference_cows)
    accuracies = evaluation.comparison.query("statistic == 'accuracy_recorded'")
    ebv_accuracy = accuracies.set_index("route")["estimate"]

    def with_phenotypes(values: pd.Series) -> float:
        return float(np.corrcoef(values, data.phenotypes)[0, 1])

    rows = []
    for route, fit in evaluation.routes.items():
        phenotype_accuracy = np.nan
        if route != JOINT:
            phenotype_accuracy = with_phenotypes(fit.fitted["fitted"])
        rows.append((*run, route, fit.status, ebv_accuracy[route], phenotype_accuracy))
    predictions = evaluation.routes["ip"].fitted["observed"]
    rows.append((*run, "calibration", "given", np.nan, with_phenotypes(predictions)))
    return rows


def _calibrate_and_evaluate(data: Scenario, run: _Run, reference_cows: int) -> Evaluation:
    cows_by_herd = data.samples.sort_values(["herd", "cow"])["cow"].unique()
    is_measured = data.samples["cow"].isin(cows_by_herd[:reference_cows])  # in whole herds
    measurements = np.where(is_measured, data.phenotypes, np.nan)
    calibration = calibrate(
        data.training,
        trait=TRAIT,
        method=_METHOD_OF_SCORES[run.scores],
        factors=run.factors,
        max_factors=run.factors,
        folds=2,
    )
    return evaluate(
        data.samples.assign(**{TRAIT: measurements}),
        calibration,
        data.pedigree,
        model=MODEL,
        true_bv=data.true_bv,
        joint=reference_cows > 0,
        missing="none",
    )
