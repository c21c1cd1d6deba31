"""`fit` and `blup`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mixspec.api.modelling import ModelOptions
from mixspec.api.options import provenance, saved
from mixspec.evaluation import solver
from mixspec.evaluation.curves import Curve, plan_curve
from mixspec.evaluation.fit import Fit
from mixspec.evaluation.given import (
    check_same_calibration,
    fingerprint_of,
    given_matrices,
    partial_matrices,
)
from mixspec.evaluation.reporting import make_fit
from mixspec.io.read import PathLike, Reader, Source
from mixspec.io.replacement import recover
from mixspec.io.result import Result
from mixspec.io.table import Table
from mixspec.model.build import Model, borrowed_columns, build_frame, build_model
from mixspec.model.structure import make_structure
from mixspec.reml.journal import discard
from mixspec.vocabulary import FINGERPRINT_COLUMN, listed


@dataclass(frozen=True, kw_only=True)
class FitOptions(ModelOptions):
    at: str | float | Sequence[float] | None = None
    sum_over: str | Sequence[float] | None = None
    wald: bool = False


def fit(
    records: Source,
    pedigree: Source | None = None,
    *,
    model: str | Sequence[str],
    structure: str | Sequence[str] | Mapping[str, str] | None = None,
    hold: Source | Result | None = None,
    start: Source | Result | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> Fit:
    """Estimate variance components by REML, and predict breeding values with them.

    `model` is a formula such as `milk + fat ~ C(parity) + animal(cow) + pe(cow) + (1 | herd)`, or
    a list with each trait's own. `structure` maps terms to "diagonal" or "rank 2". `hold` and
    `start` are tables like components.csv. The further options are those of `mixspec fit`.
    """
    settings = FitOptions(**options)
    reader, solving = settings.reader(), settings.solver(out, estimating=True)
    Fit.check_destination(out)
    held, first = (
        None if source is None else read_components(reader, source, role)
        for source, role in ((hold, "held elements"), (start, "starting values"))
    )
    built, calibration = _read_model(reader, records, pedigree, model, settings)
    labels = list(built.blocks.values()), built.traits
    restrictions = make_structure(
        built,
        listed(structure),
        partial_matrices(held, *labels) if held else (),
        partial_matrices(first, *labels, strict=False) if first else (),
    )
    curve = _curve(built, settings)
    estimates, notes = solver.reml(built, solving, structure=restrictions)
    source = provenance(reader, settings.seed) | calibration
    result = saved(
        make_fit(estimates, notes, source, reader.paths(), None, curve, settings.wald), out
    )
    discard(solving.checkpoint)
    return result


def blup(
    records: Source,
    pedigree: Source | None = None,
    *,
    model: str | Sequence[str],
    components: Source | Result,
    out: PathLike | None = None,
    **options: Any,
) -> Fit:
    """Predict breeding values from given components, which may be singular.

    `components` is a table like components.csv, an earlier fit, or its folder. Options as `fit`.
    """
    settings = FitOptions(**options)
    reader, solving = settings.reader(), settings.solver(out, estimating=False)
    Fit.check_destination(out)
    given = read_components(reader, components, "components")
    built, calibration = _read_model(reader, records, pedigree, model, settings)
    check_same_calibration(given, calibration.get(FINGERPRINT_COLUMN))
    curve = _curve(built, settings)
    estimates = solver.blup(
        built, given_matrices(given, list(built.blocks.values()), built.traits), solving
    )
    source = provenance(reader, settings.seed) | calibration
    return saved(make_fit(estimates, [], source, reader.paths(), None, curve, settings.wald), out)


def read_components(reader: Reader, source: Source | Result, role: str) -> Table:
    """From a table, or from a result that has one, or its folder."""
    if isinstance(source, Result):
        return reader.read(source.components, role)
    if isinstance(source, str | Path) and Path(source).is_dir():
        recover(Path(source))
        source = Path(source, "components.csv")
    return reader.read(source, role)


def _curve(model: Model, settings: FitOptions) -> Curve | None:
    return plan_curve(
        model.frame, listed(settings.at, split=True), listed(settings.sum_over, split=True)
    )


def _read_model(
    reader: Reader,
    records: Source,
    pedigree: Source | None,
    model: str | Sequence[str],
    settings: ModelOptions,
) -> tuple[Model, dict[str, str]]:
    """Also returns the fingerprint of the calibration that the traits came from, if any."""
    spec, table = settings.specification(model), reader.read(records, "records")
    for variable in *spec.traits, *spec.predictors():
        for name in set(variable.columns()).difference(borrowed_columns(spec, table)):
            table[name]  # a slip in the formula shows before a large pedigree is read
    related = settings.read_pedigree(reader, pedigree), settings.read_matrices(reader)
    built = build_model(
        build_frame(spec, table, *related, settings.edits(), settings.missing_codes())
    )
    return built, _calibration_of(table, built.traits)


def _calibration_of(table: Table, traits: tuple[str, ...]) -> dict[str, str]:
    predicted = any(name.startswith("score") or name.endswith("_predicted") for name in traits)
    found = fingerprint_of(table) if predicted else None
    return {FINGERPRINT_COLUMN: found} if found else {}
