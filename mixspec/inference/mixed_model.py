"""The jobs `fit` and `blup`: from records and a formula to a `Fit`."""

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
from mixspec.inference.model_builder import ModelBuilder
from mixspec.inference.options import ModelOptions
from mixspec.inference.ruined_spectra import LISTING, measures_of_predictions
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.checkpoint import discard
from mixspec.io.store.result import Result
from mixspec.io.table import Table
from mixspec.model.build import Model, borrowed_columns, build_model
from mixspec.model.specification import Specification
from mixspec.model.structure import Structure, make_structure
from mixspec.vocabulary import FINGERPRINT_COLUMN, listed


@dataclass(frozen=True, kw_only=True)
class FitOptions(ModelOptions):
    at: str | float | Sequence[float] | None = None
    sum_over: str | Sequence[float] | None = None
    wald: bool = False
    keep_ruined_spectra: bool = False


class RecordsModel(NamedTuple):
    """A model, with what its fit reports of any traits that were predicted from spectra."""

    model: Model
    fingerprint: str | None  # of their calibration
    notes: list[str]  # on ruined spectra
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
    """Estimate variance components by REML, and predict breeding values with them."""
    reader = settings.reader()
    solving = settings.solver(out, estimating=True)
    Fit.check_destination(out)
    held = None if hold is None else read_components(reader, hold, "held elements")
    starting = None if start is None else read_components(reader, start, "starting values")
    source = read_model(reader, records, pedigree, model, settings, held)
    if held:
        check_same_calibration(held, source.fingerprint)
    restrictions = _restrictions(source.model, listed(structure), held, starting)
    curve = _curve(source.model, settings)
    estimates, notes = solver.reml(source.model, solving, structure=restrictions)
    result = saved(_reported(estimates, notes, source, curve, reader, settings), out)
    discard(solving.checkpoint)
    return result


def _restrictions(
    model: Model, rules: list[str], held: Table | None, starting: Table | None
) -> Structure:
    blocks = list(model.blocks.values())
    held_matrices: list[np.ndarray] = []
    if held:
        reuse.require_converged(held)
        reuse.require_same_meaning(held, model)
        held_matrices = partial_matrices(held, blocks, model.traits)
    starting_matrices: list[np.ndarray] = []
    if starting:
        starting = reuse.usable_as_start(starting, model)
    if starting:
        starting_matrices = partial_matrices(starting, blocks, model.traits, strict=False)
    return make_structure(model, rules, held_matrices, starting_matrices)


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
    """Predict breeding values from given components, which may be singular."""
    reader = settings.reader()
    solving = settings.solver(out, estimating=False)
    Fit.check_destination(out)
    table = read_components(reader, components, "components")
    source = read_model(reader, records, pedigree, model, settings, table)
    check_same_calibration(table, source.fingerprint)
    matrices = reuse.matrices_for(table, source.model)
    fitted = None if other_records else fitted_beside(components)
    notes = _check_history(source.model, table, fitted)
    curve = _curve(source.model, settings)
    estimates = solver.blup(source.model, matrices, solving)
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
    first_trait = frame.spec.traits[0]
    if not first_trait.arguments:  # a logarithm may not exist for the rows left out
        values = frame.variables.covariate(first_trait, np.arange(len(values)), is_trait=True)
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
    source: RecordsModel,
    curve: Curve | None,
    reader: Reader,
    settings: FitOptions,
) -> Fit:
    origin = provenance(reader, settings.seed)
    if source.fingerprint:
        origin |= {FINGERPRINT_COLUMN: source.fingerprint}
    return make_fit(
        estimates,
        [*notes, *source.notes],
        origin,
        reader.paths(),
        curve=curve,
        every_test=settings.wald,
        listings=source.listings,
    )


def _curve(model: Model, settings: FitOptions) -> Curve | None:
    at = listed(settings.at, split=True)
    sum_over = listed(settings.sum_over, split=True)
    return plan_curve(model.frame, at, sum_over)


def read_model(
    reader: Reader,
    records: Source,
    pedigree: Source | None,
    model: str | Sequence[str],
    settings: FitOptions,
    components: Table | None = None,
) -> RecordsModel:
    """Read records, and build the model on them. Any `components` complete its specification."""
    spec = settings.specification(model)
    if components:
        spec = reuse.completed(spec, components)
    builder = ModelBuilder(settings, reader, pedigree, settings.keep_ruined_spectra)
    table = builder.read_records(records, spec)
    _require_columns(spec, table)
    edits = settings.edits()
    notes = []
    listings = {}
    fingerprint = calibration_of_traits(table, spec)
    if fingerprint:
        screened = builder.screen(table, measures_of_predictions(table))
        table = screened.table
        edits = screened.edits
        notes = screened.notes
        listings[LISTING] = screened.listing
    frame = builder.frame(spec, table, edits)
    reader.require_options_used()
    return RecordsModel(build_model(frame), fingerprint, notes, listings)


def _require_columns(spec: Specification, table: Table) -> None:
    """Show a slip in the formula before a large pedigree is read."""
    from_pedigree = borrowed_columns(spec, table)
    for variable in [*spec.traits, *spec.predictors()]:
        for name in variable.columns():
            if name not in from_pedigree:
                table[name]  # the look-up raises the error


def calibration_of_traits(table: Table, spec: Specification) -> str | None:
    """Its fingerprint, if any trait is one that `predict` wrote."""
    columns = (name.casefold() for trait in spec.traits for name in trait.columns())
    predicted = any(name.startswith("score") or name.endswith("_predicted") for name in columns)
    return fingerprint_of(table) if predicted else None
