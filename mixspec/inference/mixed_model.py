"""`fit` and `blup`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixspec.inference import solver
from mixspec.inference.components import history, reuse
from mixspec.inference.components.source import fitted_beside, read_components
from mixspec.inference.components.table import (
    check_same_calibration,
    fingerprint_of,
    partial_matrices,
)
from mixspec.inference.curves import Curve, plan_curve
from mixspec.inference.estimates import Estimates
from mixspec.inference.fit import Fit
from mixspec.inference.fit_assembly import make_fit
from mixspec.inference.options import ModelOptions
from mixspec.inference.ruined_spectra import LISTING, measures_of_predictions, screen
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.result import Result
from mixspec.io.table import Table
from mixspec.model.build import Model, borrowed_columns, build_frame, build_model
from mixspec.model.specification import Specification
from mixspec.model.structure import make_structure
from mixspec.reml.journal import discard
from mixspec.vocabulary import FINGERPRINT_COLUMN, listed


@dataclass(frozen=True, kw_only=True)
class FitOptions(ModelOptions):
    at: str | float | Sequence[float] | None = None
    sum_over: str | Sequence[float] | None = None
    wald: bool = False
    keep_ruined_spectra: bool = False


class _Source(NamedTuple):
    """What a fit reports of predicted traits: their calibration, and any ruined spectra."""

    calibration: dict[str, str]
    notes: list[str]
    listings: dict[str, pd.DataFrame]


def fit(
    records: Source,
    pedigree: Source | None = None,
    *,
    model: str | Sequence[str],
    structure: str | Sequence[str] | Mapping[str, str] | None = None,
    hold: Source | Result | None = None,
    start: Source | Result | None = None,
    out: PathLike | None = None,
    settings: FitOptions,
) -> Fit:
    """Estimate variance components by REML, and predict breeding values with them.

    `model` is a formula such as `milk + fat ~ C(parity) + animal(cow) + pe(cow) + (1 | herd)`, or
    a list with each trait's own. `structure` maps terms to "diagonal" or "rank 2". `hold` and
    `start` are tables like components.csv. The further options are those of `mixspec fit`.
    """
    reader, solving = settings.reader(), settings.solver(out, estimating=True)
    Fit.check_destination(out)
    held = None if hold is None else read_components(reader, hold, "held elements")
    first = None if start is None else read_components(reader, start, "starting values")
    built, source = _read_model(reader, records, pedigree, model, settings, held)
    if held:
        check_same_calibration(held, source.calibration.get(FINGERPRINT_COLUMN))
        reuse.require_converged(held)
        reuse.require_same_meaning(held, built)
    if first:
        first = reuse.usable_as_start(first, built)
    labels = list(built.blocks.values()), built.traits
    restrictions = make_structure(
        built,
        listed(structure),
        partial_matrices(held, *labels) if held else (),
        partial_matrices(first, *labels, strict=False) if first else (),
    )
    curve = _curve(built, settings)
    estimates, notes = solver.reml(built, solving, structure=restrictions)
    result = saved(_reported(estimates, notes, source, curve, reader, settings), out)
    discard(solving.checkpoint)
    return result


def blup(
    records: Source,
    pedigree: Source | None = None,
    *,
    model: str | Sequence[str],
    components: Source | Result,
    other_records: bool = False,
    out: PathLike | None = None,
    settings: FitOptions,
) -> Fit:
    """Predict breeding values from given components, which may be singular.

    `components` is a table like components.csv, an earlier fit, or its folder. A fit's
    components bring their curve limits, weights and residual classes. `other_records` allows
    new records without that fit's own. The further options are those of `fit`.
    """
    reader, solving = settings.reader(), settings.solver(out, estimating=False)
    Fit.check_destination(out)
    given = read_components(reader, components, "components")
    built, source = _read_model(reader, records, pedigree, model, settings, given)
    check_same_calibration(given, source.calibration.get(FINGERPRINT_COLUMN))
    matrices = reuse.matrices_for(given, built)
    fitted = None if other_records else fitted_beside(components)
    notes = _check_history(built, given, fitted)
    curve = _curve(built, settings)
    estimates = solver.blup(built, matrices, solving)
    return saved(_reported(estimates, notes, source, curve, reader, settings), out)


def _check_history(model: Model, components: Table, fitted: pd.DataFrame | None) -> list[str]:
    """Notes on the records that the components' fit had, and this run lacks.

    Some of that fit's records may be evaluated alone. With new records, they must be nearly all.
    """
    frame = model.frame
    if finding := history.far_fewer_records(components, frame, model.traits):
        if fitted is not None and history.are_later_records(fitted, model):
            raise history.records_gone(finding)
        return [f"{finding} The EBVs rest on this run's records alone."]
    if fitted is None:
        return []
    values = np.full(len(frame.variables.table), np.nan)
    if not frame.spec.traits[0].arguments:  # a logarithm may not exist for the rows left out
        values = frame.variables.covariate(frame.spec.traits[0], np.arange(len(values)), True)
    values[frame.rows] = model.y[:, 0]
    turnover = history.turnover(fitted[fitted["trait"] == model.traits[0]], frame, values)
    if not (turnover and turnover.absent):
        return []
    if turnover.is_excessive and turnover.is_update:
        raise history.records_gone(str(turnover))
    return [str(turnover)]


def _reported(
    estimates: Estimates,
    notes: list[str],
    source: _Source,
    curve: Curve | None,
    reader: Reader,
    settings: FitOptions,
) -> Fit:
    return make_fit(
        estimates,
        [*notes, *source.notes],
        provenance(reader, settings.seed) | source.calibration,
        reader.paths(),
        curve=curve,
        every_test=settings.wald,
        listings=source.listings,
    )


def _curve(model: Model, settings: FitOptions) -> Curve | None:
    return plan_curve(
        model.frame, listed(settings.at, split=True), listed(settings.sum_over, split=True)
    )


def _read_model(
    reader: Reader,
    records: Source,
    pedigree: Source | None,
    model: str | Sequence[str],
    settings: FitOptions,
    components: Table | None = None,
) -> tuple[Model, _Source]:
    spec, table = settings.specification(model), reader.read(records, "records")
    if components:
        spec = reuse.completed(spec, components)
    for variable in *spec.traits, *spec.predictors():
        for name in set(variable.columns()).difference(borrowed_columns(spec, table)):
            table[name]  # a slip in the formula shows before a large pedigree is read
    related = settings.read_pedigree(reader, pedigree), settings.read_matrices(reader)
    edits = settings.edits()
    missing = settings.missing_codes()
    source = _Source({}, [], {})
    if fingerprint := calibration_of_traits(table, spec):
        measures = measures_of_predictions(table)
        screened = screen(table, measures, edits, missing, settings.keep_ruined_spectra)
        table, edits = screened.table, screened.edits
        listings = {LISTING: screened.listing}
        source = _Source({FINGERPRINT_COLUMN: fingerprint}, screened.notes, listings)
    frame = build_frame(spec, table, *related, edits, missing)
    reader.require_options_used()
    return build_model(frame), source


def calibration_of_traits(table: Table, spec: Specification) -> str | None:
    """Its fingerprint, if any trait is one that `predict` wrote."""
    columns = (name.casefold() for trait in spec.traits for name in trait.columns())
    predicted = any(name.startswith("score") or name.endswith("_predicted") for name in columns)
    return fingerprint_of(table) if predicted else None
