"""`calibrate`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixspec.calibration.application import Application
from mixspec.calibration.calibration import Calibration
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.samples import SpectraOptions
from mixspec.calibration.screening import Screening
from mixspec.calibration.training import stacked, train
from mixspec.calibration.training_set import prepare
from mixspec.calibration.validation.measures import confusion
from mixspec.calibration.validation.splits import Scheme
from mixspec.io.cells.labels import index_of, keys
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.runtime.cluster import cluster
from mixspec.spectra.regions import default_region

log = logging.getLogger(__name__)

_CROSS_VALIDATION = "cross-validation"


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
    """Calibrate spectra to a trait or a class, and validate the calibration.

    The options are those of `mixspec calibrate`, such as `method`, `factors`, `savgol=(9, 2, 1)`
    and `group`, which names the column whose groups validation keeps whole, or is "none".
    """
    if recipe.grid:
        settings = replace(settings, interpolate=True)
    Calibration.check_destination(out)
    reader = settings.reader()
    prepared = prepare(settings, reader, spectra, trait, [recipe], scheme, screening)
    task, table = prepared.tasks[0], prepared.table
    response, sizes = task.response, (f"{size:,}" for size in task.data.absorbance.shape)
    log.info(
        "%s of %s on %s samples and %s points.", recipe.method, ", ".join(response.traits), *sizes
    )
    with cluster(scheduler):
        trained = train(task, prepared.splits, bool(settings.transmittance))
    document: dict[str, Any] = trained.document | {
        "region": recipe.region or default_region(prepared.axis),
        "spectral_columns": prepared.axis.prefix,
        "instrument_column": settings.instrument_column if settings.transfers else None,
    }

    held, kept = trained.held_out, trained.reasons == ""
    order = np.lexsort([held.split, held.sample])
    sets = {
        "training": (task.values[kept], trained.fitted[kept]),
        _CROSS_VALIDATION: (task.values[held.sample[order]], held.predicted[order]),
    }
    places = {_CROSS_VALIDATION: (table.positions.take(held.sample[order]), held.split[order] + 1)}
    if test is not None:
        draft = Calibration(document, {}, trained.arrays)
        application = Application(settings, reader, test, draft, "test set", response.traits)
        applied = application.whole()
        values, tested = application.held_out_values(applied), applied.samples.table
        if not response.classes:
            for name, fitted in zip(response.traits, response.targets(values).T, strict=True):
                if name in tested and (is_extreme := screening.extreme(tested[name], fitted)).any():
                    values[is_extreme] = np.nan
                    document["notes"].append(
                        f"The test leaves out {is_extreme.sum():,} extreme value(s) of {name}."
                    )
        known = np.flatnonzero(~np.isnan(values.sum(axis=1) + applied.outputs[:, 0]))
        sets["test"] = values[known], applied.outputs[known]
        places["test"] = tested.positions.take(known), np.zeros(len(known), int)
        group = scheme.group
        if (
            group
            and group in tested
            and (shared := (index_of(keys(tested[group]), keys(table[group])) >= 0).sum())
        ):
            document["notes"].append(
                f"{shared:,} test samples share a {group} with the training set, which flatters "
                "the test."
            )
    document["notes"] += prepared.notes
    if not kept.all():
        document["notes"].append(
            f"Edits left {(~kept).sum():,} of {len(kept):,} samples out of training; validation "
            "scores all."
        )

    validation = stacked(
        {name: response.measures(*pair, name == _CROSS_VALIDATION) for name, pair in sets.items()},
        "set",
    )
    validation.insert(1, "factors", document["factors"] or np.nan)
    listings = [
        response.listing(where.columns() | {"set": name, "fold": fold}, *sets[name])
        for name, (where, fold) in places.items()
    ]
    edited = pd.DataFrame(table.positions.columns() | {"reason": trained.reasons})[~kept]
    tables = trained.tables | {
        "validation.csv": validation,
        "predictions.csv": pd.concat(listings, ignore_index=True),
        "left_out.csv": pd.concat([prepared.left_out, edited], ignore_index=True).astype(
            {"file": "str", "reason": "str"}
        ),
        "unmatched.csv": prepared.unmatched,
    }
    if response.classes:
        counts = {
            name: confusion(y[:, 0].astype(int), p, response.classes)
            for name, (y, p) in sets.items()
        }
        tables["confusion.csv"] = stacked(counts, "set")
    result = Calibration(
        document | provenance(reader, int(recipe.seed)), tables, trained.arrays, {}, reader.paths()
    )
    if plots:
        from mixspec.plots.calibration import pictures

        result = replace(result, _files=pictures(result))
    return saved(result, out)
