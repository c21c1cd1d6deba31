"""`study`."""

import itertools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mixspec.api.calibrate import calibrate
from mixspec.api.evaluate import evaluate
from mixspec.calibration.recipe import check_option
from mixspec.errors import InputError
from mixspec.io.cells.numbers import is_number
from mixspec.io.options import saved
from mixspec.io.reading.reader import PathLike
from mixspec.routes.joint import JOINT
from mixspec.runtime.cluster import cluster, spread
from mixspec.simulation.scenario import TRAIT, simulate_scenario
from mixspec.simulation.study_result import SETTINGS, Study, summarise
from mixspec.vocabulary import listed

log = logging.getLogger(__name__)

MODEL = "~ C(parity) + log(dim) + animal(cow) + pe(cow) + (1 | herd:date)"
_METHODS = {"pls": "pls", "pca": "pcr"}


def study(
    *,
    r2: str | float | Sequence[float] = (0.3, 0.7),
    factors: str | int | Sequence[int] = (2, 4),
    scores: str | Sequence[str] = ("pls", "pca"),
    difference: str | float | Sequence[float] = (0, 1),
    cows: int = 1500,
    reference_cows: int = 300,
    replicates: int = 10,
    seed: int = 1,
    scheduler: str | None = None,
    out: PathLike | None = None,
) -> Study:
    """Simulate, calibrate and evaluate at every combination of the first four settings."""
    grid = [
        _values("r2", r2, (float, 0.01, 1)),
        _values("difference", difference, (float, 0, 1)),
        _values("scores", scores, tuple(_METHODS)),
        _values("factors", factors, (int, 1, 8)),
    ]
    check_option("cows", cows, (int, 200, 200_000))
    check_option("reference_cows", reference_cows, (int, 100 if reference_cows else 0, cows))
    check_option("replicates", replicates, (int, 2, 10_000))
    check_option("seed", seed, (int, 0, 2**32 - 1))
    Study.check_destination(out)
    jobs, rows = list(itertools.product(*grid, range(1, replicates + 1))), []
    with cluster(scheduler):
        for done, found in enumerate(spread(_replicate, (cows, reference_cows, seed), jobs), 1):
            rows += found
            log.info("Finished %d of %d runs.", done, len(jobs))
    table = pd.DataFrame(
        rows,
        columns=[*SETTINGS, "replicate", "route", "status", "ebv_accuracy", "phenotype_accuracy"],
    )
    failed = int((table["status"] == "not_converged").sum())
    notes = [f"{failed} fit(s) did not converge, and are left out."] * bool(failed)
    document = {
        "cows": cows,
        "reference_cows": reference_cows,
        "replicates": replicates,
        "seed": seed,
        "model": MODEL,
        "notes": notes,
    }
    return saved(Study(document, summarise(table)), out)


def _values(name: str, given: object, allowed: Any) -> list[Any]:
    values: list[Any] = listed(given, split=True)
    if allowed[0] in (int, float):
        values = [
            allowed[0](text)
            if (text.isdecimal() if allowed[0] is int else is_number(text))
            else text
            for text in values
        ]
    if not values:
        raise InputError(f"--{name} needs at least one value.")
    for value in values:
        check_option(name, value, allowed)
    return list(dict.fromkeys(values))


def _replicate(shared: tuple[int, int, int], job: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    (cows, reference_cows, seed), (r2, difference, scores, factors, replicate) = shared, job
    data = simulate_scenario(cows, r2, difference, [seed, replicate])
    order = data.samples.sort_values(["herd", "cow"])["cow"].unique()  # whole herds are measured
    samples = data.samples.assign(
        **{
            TRAIT: np.where(
                data.samples["cow"].isin(order[:reference_cows]), data.phenotypes, np.nan
            )
        }
    )
    steps = logging.getLogger("mixspec")
    level = steps.level
    steps.setLevel(logging.ERROR)
    try:
        calibration = calibrate(
            data.training,
            trait=TRAIT,
            method=_METHODS[scores],
            factors=factors,
            max_factors=factors,
            folds=2,
        )
        found = evaluate(
            samples,
            calibration,
            data.pedigree,
            model=MODEL,
            true_bv=data.true_bv,
            joint=bool(reference_cows),
            missing="none",
        )
    finally:
        steps.setLevel(level)
    accuracy = found.comparison.query("statistic == 'accuracy_recorded'").set_index("route")[
        "estimate"
    ]

    def with_phenotypes(route: str, column: str) -> float:
        values = found.routes[route].fitted[column]
        return np.nan if route == JOINT else float(np.corrcoef(values, data.phenotypes)[0, 1])

    rows = [
        (*job, route, fit.status, accuracy[route], with_phenotypes(route, "fitted"))
        for route, fit in found.routes.items()
    ]
    return [*rows, (*job, "calibration", "given", np.nan, with_phenotypes("ip", "observed"))]
