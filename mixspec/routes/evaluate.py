"""`evaluate`: DP and IP from spectra to breeding values."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixspec.calibration.application import Application, Applied, open_calibration
from mixspec.calibration.calibration import Calibration
from mixspec.calibration.samples import SpectraOptions
from mixspec.covariances.given import LabelledMatrix
from mixspec.errors import InputError
from mixspec.inference.components import reuse
from mixspec.inference.fit import Fit
from mixspec.inference.fit_assembly import approximations, make_fit
from mixspec.inference.options import ModelOptions
from mixspec.inference.ruined_spectra import LISTING, Screened, measures_of_applied, screen
from mixspec.io.cells.numbers import numbers
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.model.build import Frame, build_frame
from mixspec.model.edits import Edits
from mixspec.model.effects import RandomEffects
from mixspec.model.specification import Specification
from mixspec.pedigrees.pedigree import Pedigree
from mixspec.reml.journal import discard
from mixspec.routes import comparison
from mixspec.routes.comparison import Evaluation, Row
from mixspec.routes.dp_and_ip import (
    DP,
    IP,
    Routes,
    describe_prediction,
    one_trait,
    possible_routes,
    route_model,
    run_routes,
    trait_names,
)
from mixspec.routes.joint import JOINT, joint_rows, run_joint
from mixspec.routes.monthly import (
    check_earlier_records,
    earlier_components,
    earlier_run,
    matrices_of,
)
from mixspec.routes.reference_values import fitted_scale, true_values, unseen_reference
from mixspec.vocabulary import FINGERPRINT_COLUMN

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ModelOptions, SpectraOptions):
    keep_ruined_spectra: bool = False


def evaluate(
    spectra: Source,
    calibration: Calibration | PathLike,
    pedigree: Source | None = None,
    *,
    model: str,
    trait: str | None = None,
    validation: Source | None = None,
    validation_model: str | None = None,
    components: Evaluation | PathLike | None = None,
    other_records: bool = False,
    route: Literal["dp", "ip"] | None = None,
    joint: bool = False,
    true_bv: Source | None = None,
    top: int = 100,
    out: PathLike | None = None,
    settings: EvaluateOptions,
) -> Evaluation:
    """Estimate parameters and breeding values of a predicted trait by DP and by IP.

    `model` has no left side: `~ C(parity) + animal(cow) + pe(cow) + (1 | herd:date)`. With
    `components`, an earlier evaluation, only BLUP is run, on records that must hold nearly all the
    earlier ones unless `other_records` is set. `validation` is a separate set of spectra
    with reference values. `top` is the length of the top lists that are compared, at most a tenth
    of the pedigree. `trait` picks one of a calibration of several. `joint` adds the
    route that fits the measured trait with the scores. The further options are those
    of `fit` and of `predict`.
    """
    calibration = one_trait(open_calibration(calibration), trait)
    reader, solver = settings.reader(), settings.solver(out, estimating=components is None)
    if route not in (None, DP, IP) or top < 1 or (validation_model and validation is None):
        raise InputError(
            "--route takes dp or ip, --top a positive count, and --validation-model needs "
            "--validation."
        )
    if joint and (components is not None or not calibration.factors):
        raise InputError(
            "--joint estimates components, and needs factor scores. Leave out --components, or "
            "use --pc-scores."
        )
    wanted: Sequence[str] = possible_routes(calibration, route)
    spec = _specification(model, calibration, settings)
    earlier, inputs = earlier_run(components, out)
    tables_given = earlier_components(earlier, wanted, calibration, reader) if earlier else {}
    for table in tables_given.values():
        spec = reuse.completed(spec, table)
    Evaluation.check_destination(out)

    log.info("Predicting %s from the spectra.", calibration.trait)
    application = Application(
        settings, reader, spectra, calibration, reference_optional=validation is not None
    )
    applied = application.whole()
    samples = applied.samples
    related = settings.read_pedigree(reader, pedigree), settings.read_matrices(reader)
    screened = [_screened(applied, calibration, settings.edits(), settings)]
    frame = _frame(spec, screened[0], *related, settings)
    assert frame.genetic is not None
    animals = frame.random[frame.genetic]
    given = {
        name: matrices_of(table, route_model(frame, calibration, name))
        for name, table in tables_given.items()
    }
    on_history = []
    if earlier:
        on_history = check_earlier_records(earlier, tables_given, frame, calibration, other_records)
    true = (
        None if true_bv is None else true_values(reader, true_bv, calibration.trait, animals.levels)
    )
    if validation is not None:
        held_out = _specification(validation_model or model, calibration, settings)
        held_out = replace(held_out, weight=spec.weight, residual_classes=spec.residual_classes)
        held_frame, reference, held_screened = _validation_set(
            reader, validation, held_out, frame, related[1], calibration, settings
        )
        screened.append(held_screened)
    else:
        reference = unseen_reference(application, applied)[frame.rows]
    reader.require_options_used()

    measured = unseen_reference(application, applied)[frame.rows] if joint else None
    together = None if measured is None else run_joint(frame, calibration, measured, solver)
    routes = compared = run_routes(frame, calibration, solver, wanted, given or None)
    notes = describe_prediction(calibration) + on_history
    notes += [note for one_set in screened for note in one_set.notes]
    share = (
        comparison.share_of_prediction(calibration, samples.table.take(frame.rows))
        if DP in wanted
        else []
    )
    notes += [
        f"DP's principal components keep {row[2]:.1%} of the prediction's variance."
        for row in share
    ]
    source = provenance(reader, settings.seed) | {FINGERPRINT_COLUMN: calibration.fingerprint}
    fits = _fits(routes, notes, source)
    parts = dict(fits)
    if validation is not None:
        log.info("BLUP on the validation set.")
        compared = run_routes(held_frame, calibration, solver, wanted, routes.components())
        compared = compared.resting_on(routes)
        parts |= {f"validation/{name}": fit for name, fit in _fits(compared, notes, source).items()}

    top = max(1, min(top, len(animals.levels) // 10))
    rows = _statistics(fits, animals, true, top) + share
    if np.count_nonzero(~np.isnan(reference)) >= 3:
        rows += comparison.reference_rows(compared.predicted, reference)
    rows.append(("pls", "r2_calibration", calibration.validated_r2, np.nan))
    if together:
        parts[JOINT] = make_fit(*together, source)
        rows += [
            *joint_rows(together[0], calibration),
            *comparison.measured_rows(JOINT, parts[JOINT], true, animals.recorded),
        ]
        notes.append(f"The joint route alone is for {calibration.trait} as measured.")
    tables = {"unmatched.csv": samples.unmatched}
    tables[LISTING] = pd.concat([one_set.listing for one_set in screened], ignore_index=True)
    if applied.drift is not None:
        tables["drift.csv"] = applied.drift
    if earlier:
        changes = [
            comparison.changes_since(n, earlier.routes[n], fit, top)
            for n, fit in fits.items()
            if n in earlier.routes
        ]
        tables["changes.csv"] = pd.concat([table for table, _ in changes], ignore_index=True)
        rows += [row for _, summary in changes for row in summary]
    tables["comparison.csv"] = pd.DataFrame(rows, columns=comparison.COLUMNS)

    if outliers := int(numbers(samples.table["outlier"])[frame.rows].sum()):
        notes.append(
            f'{outliers:,} of {len(frame.rows):,} spectra used are outliers; --keep "outlier == 0" '
            "leaves them out."
        )
    notes += [
        f"{name}: {text}"
        for name, fit in parts.items()
        if "/" not in name
        for text in approximations(fit.info)
    ]
    status = min(
        (fit.status for name, fit in parts.items() if "/" not in name),
        key=["not_converged", "boundary", "converged", "given"].index,
    )
    document = {
        "status": status,
        "model": model,
        "trait": trait_names(calibration, IP)[0],
        "top": top,
        "notes": notes,
    }
    result = saved(Evaluation(document | source, tables, {}, parts, reader.paths() + inputs), out)
    discard(solver.checkpoint)
    return result


def _specification(model: str, calibration: Calibration, settings: ModelOptions) -> Specification:
    spec = settings.specification(model)
    if spec.traits or len(spec.formulas) > 1:
        raise InputError(
            "The traits come from the calibration, so give one model, and start it with '~'."
        )
    if not any(term.kind in ("animal", "sire") for term in spec.formulas[0].random):
        raise InputError("Breeding values need an animal(COLUMN) term in the model.")
    return spec.with_traits(trait_names(calibration, IP))


def _screened(
    applied: Applied, calibration: Calibration, edits: Edits, settings: EvaluateOptions
) -> Screened:
    return screen(
        applied.samples.table,
        measures_of_applied(applied, calibration),
        replace(edits, unmatched=~applied.samples.has_record),
        settings.missing_codes(),
        settings.keep_ruined_spectra,
    )


def _frame(
    spec: Specification,
    screened: Screened,
    pedigree: Pedigree | None,
    given: dict[str, LabelledMatrix],
    settings: ModelOptions,
) -> Frame:
    missing = settings.missing_codes()
    return build_frame(spec, screened.table, pedigree, given, screened.edits, missing)


def _validation_set(
    reader: Reader,
    spectra: Source,
    spec: Specification,
    main: Frame,
    given: dict[str, LabelledMatrix],
    calibration: Calibration,
    settings: EvaluateOptions,
) -> tuple[Frame, np.ndarray, Screened]:
    """Its frame and reference values. The edits on records belong to the main set alone."""
    needed = [
        calibration.trait,
        *(name for variable in spec.predictors() for name in variable.columns()),
    ]
    application = Application(settings, reader, spectra, calibration, "validation set", needed)
    applied = application.whole()
    reference = fitted_scale(calibration, application.held_out_values(applied))
    edits = replace(settings.edits(), keep=(), min_records=())
    screened = _screened(applied, calibration, edits, settings)
    matrices = {name: matrix for name, matrix in given.items() if name in spec.random}
    frame = _frame(reuse.with_limits_of(spec, main), screened, main.pedigree, matrices, settings)
    reuse.require_same_terms(main, frame)
    return frame, reference[frame.rows], screened


def _fits(routes: Routes, notes: list[str], source: dict[str, Any]) -> dict[str, Fit]:
    scores = {"scores": make_fit(routes.scores, [], source)} if routes.scores else {}
    converted = ["Converted from the fit of the scores, whose log-likelihood and ranks these are."]
    return {
        name: make_fit(
            estimates, notes + converted * (name == DP), source, (), scores if name == DP else {}
        )
        for name, estimates in routes.predicted.items()
    }


def _statistics(
    fits: dict[str, Fit], animals: RandomEffects, true: np.ndarray | None, top: int
) -> list[Row]:
    recorded = animals.recorded
    ebvs = {name: fit.main_ebv["ebv"].to_numpy() for name, fit in fits.items()}
    rows = [
        row for name, fit in fits.items() for row in comparison.parameter_rows(name, fit, recorded)
    ]
    rows += comparison.agreement_rows(ebvs, top)
    if true is not None:
        rows += comparison.accuracy_rows(ebvs, true, recorded)
    return rows
