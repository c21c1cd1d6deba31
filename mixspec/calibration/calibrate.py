"""The job `calibrate`: read the samples, train, test, and gather the result."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixspec.calibration.application import Application
from mixspec.calibration.calibration import Calibration
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.response import Response
from mixspec.calibration.samples import SpectraOptions
from mixspec.calibration.screening import Screening
from mixspec.calibration.task import Task, stacked
from mixspec.calibration.training import Trained, train
from mixspec.calibration.training_set import Prepared, prepare
from mixspec.calibration.validation.measures import confusion
from mixspec.calibration.validation.splits import Scheme
from mixspec.io.cells.labels import index_of, keys
from mixspec.io.options import provenance, saved
from mixspec.io.origin import Positions
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.table import Table
from mixspec.runtime.cluster import cluster
from mixspec.spectra.regions import default_region

log = logging.getLogger(__name__)

_CROSS_VALIDATION = "cross-validation"


@dataclass(frozen=True, eq=False)
class _ScoredSet:
    """Reference values beside their predictions. Held-out sets also know their samples."""

    values: np.ndarray
    outputs: np.ndarray
    positions: Positions | None = None
    fold: np.ndarray | int = 0


def calibrate(
    spectra: Source,
    *,
    trait: str | Sequence[str],
    test: Source | None = None,
    plots: bool = False,
    scheduler: str | None = None,
    out: PathLike | None = None,
    recipe: Recipe,
    scheme: Scheme,
    screening: Screening,
    settings: SpectraOptions,
) -> Calibration:
    """Validate the recipe, train it on all samples, and score any test set."""
    if recipe.grid:
        settings = replace(settings, interpolate=True)
    Calibration.check_destination(out)
    reader = settings.reader()
    prepared = prepare(
        settings, reader, spectra, trait, recipes=[recipe], scheme=scheme, screening=screening
    )
    task = prepared.tasks[0]
    _announce(task)
    with cluster(scheduler):
        trained = train(task, prepared.splits, bool(settings.transmittance))
    document: dict[str, Any] = trained.document | {
        "region": recipe.region or default_region(prepared.axis),
        "spectral_columns": prepared.axis.prefix,
        "instrument_column": settings.instrument_column if settings.transfers else None,
    }

    sets = _training_and_cross_validation(task, trained, prepared.table)
    notes = document["notes"]
    if test is not None:
        draft = Calibration(document, {}, trained.arrays)
        traits = task.response.traits
        application = Application(settings, reader, test, draft, role="test set", needed=traits)
        sets["test"], test_notes = _test_set(application, screening, prepared.table, scheme.group)
        notes += test_notes
    notes += prepared.notes
    edited_out = np.count_nonzero(trained.reasons != "")
    if edited_out:
        notes.append(
            f"Edits left {edited_out:,} of {len(trained.reasons):,} samples out of training; "
            "validation scores all."
        )

    tables = trained.tables | {
        "validation.csv": _validation_table(task.response, sets, document["factors"]),
        "predictions.csv": _predictions_table(task.response, sets),
        "left_out.csv": _left_out_table(prepared, trained),
        "unmatched.csv": prepared.unmatched,
    }
    if task.response.classes:
        tables["confusion.csv"] = _confusion_table(task.response, sets)
    document = document | provenance(reader, int(recipe.seed))
    result = Calibration(
        document, tables, trained.arrays, _inputs=reader.paths(), _indexes=_frame_indexes(sets)
    )
    if plots:
        from mixspec.plots.calibration import pictures

        result = replace(result, _files=pictures(result))
    return saved(result, out)


def _frame_indexes(sets: dict[str, _ScoredSet]) -> dict[str, pd.Index]:
    indexes: dict[str, pd.Index] = {}
    for scored in sets.values():
        if scored.positions is not None:
            indexes |= scored.positions.frame_indexes()
    return indexes


def _announce(task: Task) -> None:
    traits = ", ".join(task.response.traits)
    samples, points = task.data.absorbance.shape
    size = f"{samples:,} samples and {points:,} points"
    log.info("%s of %s on %s.", task.recipe.method, traits, size)


def _training_and_cross_validation(
    task: Task, trained: Trained, table: Table
) -> dict[str, _ScoredSet]:
    is_kept = trained.reasons == ""
    held = trained.held_out
    by_sample = np.lexsort([held.split, held.sample])
    samples = held.sample[by_sample]
    return {
        "training": _ScoredSet(task.values[is_kept], trained.fitted[is_kept]),
        _CROSS_VALIDATION: _ScoredSet(
            values=task.values[samples],
            outputs=held.predicted[by_sample],
            positions=table.positions.take(samples),
            fold=held.split[by_sample] + 1,
        ),
    }


def _test_set(
    application: Application, screening: Screening, training: Table, group: str | None
) -> tuple[_ScoredSet, list[str]]:
    """The test samples that have sound values and a prediction, and any notes on them."""
    response = application.calibration.response
    applied = application.whole(scoring_only=True)
    values = application.held_out_values(applied)
    table = applied.samples.table
    notes = []
    if not response.classes:
        for name, fitted in zip(response.traits, response.targets(values).T, strict=True):
            if name not in table:
                continue
            is_extreme = screening.extreme(table[name], fitted)
            if is_extreme.any():
                values[is_extreme] = np.nan
                count = is_extreme.sum()
                notes.append(f"The test leaves out {count:,} extreme value(s) of {name}.")
    if group and group in table:
        shares_group = index_of(keys(table[group]), keys(training[group])) >= 0
        if shares_group.any():
            notes.append(
                f"{shares_group.sum():,} test samples share a {group} with the training set, "
                "which flatters the test."
            )
    rows = np.flatnonzero(~np.isnan(values.sum(axis=1) + applied.outputs[:, 0]))
    return _ScoredSet(values[rows], applied.outputs[rows], table.positions.take(rows)), notes


def _validation_table(
    response: Response, sets: dict[str, _ScoredSet], factors: int | None
) -> pd.DataFrame:
    measures = {
        name: response.measures(scored.values, scored.outputs, pooled=name == _CROSS_VALIDATION)
        for name, scored in sets.items()
    }
    table = stacked(measures, "set")
    table.insert(1, "factors", np.nan if factors is None else factors)
    return table


def _predictions_table(response: Response, sets: dict[str, _ScoredSet]) -> pd.DataFrame:
    listings = []
    for name, scored in sets.items():
        if scored.positions is not None:
            where = scored.positions.columns() | {"set": name, "fold": scored.fold}
            listings.append(response.listing(where, scored.values, scored.outputs))
    return pd.concat(listings, ignore_index=True)


def _left_out_table(prepared: Prepared, trained: Trained) -> pd.DataFrame:
    reasons = pd.DataFrame(prepared.table.positions.columns() | {"reason": trained.reasons})
    edited_out = reasons[trained.reasons != ""]
    table = pd.concat([prepared.left_out, edited_out], ignore_index=True)
    return table.astype({"file": "str", "reason": "str"})


def _confusion_table(response: Response, sets: dict[str, _ScoredSet]) -> pd.DataFrame:
    counts = {
        name: confusion(scored.values[:, 0].astype(int), scored.outputs, response.classes)
        for name, scored in sets.items()
    }
    return stacked(counts, "set")
