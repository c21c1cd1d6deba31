"""The job `evaluate`: DP and IP from spectra to breeding values."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from mixspec.calibration.application import Application, Applied, open_calibration
from mixspec.calibration.calibration import Calibration
from mixspec.calibration.samples import SpectraOptions
from mixspec.errors import InputError
from mixspec.inference.components import reuse
from mixspec.inference.estimates import Estimates
from mixspec.inference.fit import Fit
from mixspec.inference.fit_assembly import make_fit
from mixspec.inference.fit_notes import approximations
from mixspec.inference.model_builder import ModelBuilder
from mixspec.inference.options import ModelOptions
from mixspec.inference.ruined_spectra import LISTING, Screened, measures_of_applied
from mixspec.io.cells.numbers import numbers
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.store.checkpoint import discard
from mixspec.model.build import Frame
from mixspec.model.specification import Specification
from mixspec.naming import option
from mixspec.routes import comparison
from mixspec.routes.comparison import Evaluation, Row
from mixspec.routes.dp_and_ip import (
    DP,
    IP,
    Routes,
    describe_prediction,
    one_trait,
    possible_routes,
    run_routes,
    trait_names,
)
from mixspec.routes.joint import JOINT, joint_rows, run_joint
from mixspec.routes.monthly import EarlierRun, open_earlier_run
from mixspec.routes.reference_values import fitted_scale, true_values, unseen_reference
from mixspec.vocabulary import FINGERPRINT_COLUMN

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ModelOptions, SpectraOptions):
    keep_ruined_spectra: bool = False


class _DataSet(NamedTuple):
    """The main set of spectra, or the validation set, ready for the routes."""

    application: Application
    applied: Applied
    screened: Screened
    frame: Frame


_WORST_STATUS_FIRST = ["not_converged", "boundary", "converged", "given"]
_FEWEST_REFERENCE_VALUES = 3  # for an R²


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
    """Estimate parameters and breeding values of a predicted trait by DP and by IP."""
    calibration = one_trait(open_calibration(calibration), trait)
    reader = settings.reader()
    solver = settings.solver(out, estimating=components is None)
    if joint:
        _check_joint(calibration, components)
    wanted = possible_routes(calibration, route)
    spec = _specification(model, calibration, settings)
    earlier = None
    if components is not None:
        earlier = open_earlier_run(components, out, wanted, calibration, reader)
        spec = earlier.completed(spec)
    Evaluation.check_destination(out)

    log.info("Predicting %s from the spectra.", calibration.trait)
    builder = ModelBuilder(settings, reader, pedigree, settings.keep_ruined_spectra)
    application = Application(
        settings, reader, spectra, calibration, reference_optional=validation is not None
    )
    main = _data_set(application, spec, builder)
    findings = _Findings(calibration, main, top)
    known_matrices = None
    if earlier:
        known_matrices = earlier.matrices(main.frame)
        findings.notes += earlier.check_records(main.frame, other_records)
    if true_bv is not None:
        findings.true_bv = true_values(reader, true_bv, calibration.trait, findings.animals.levels)
    held_out = None
    if validation is None:
        reference = _unseen_reference(main)
    else:
        held_out_model = validation_model or model
        held_out, reference = _validation_set(validation, held_out_model, main, builder, settings)
    reader.require_options_used()
    findings.add_ruined_spectra(main, held_out)
    findings.origin = provenance(reader, settings.seed)
    findings.origin[FINGERPRINT_COLUMN] = calibration.fingerprint

    joint_fit = None
    if joint:
        joint_fit = run_joint(main.frame, calibration, _unseen_reference(main), solver)
    routes = run_routes(main.frame, calibration, solver, wanted, known_matrices)
    findings.add_routes(routes)
    compared = routes
    if held_out:
        log.info("BLUP on the validation set.")
        compared = run_routes(held_out.frame, calibration, solver, wanted, routes.components())
        compared = compared.resting_on(routes)
        findings.add_validation(compared)
    findings.add_agreement(compared, reference)
    if joint_fit:
        findings.add_joint(*joint_fit)
    inputs = reader.paths()
    if earlier:
        findings.add_changes(earlier)
        inputs += earlier.paths
    result = saved(findings.evaluation(model, inputs), out)
    discard(solver.checkpoint)
    return result


def _check_joint(calibration: Calibration, components: Evaluation | PathLike | None) -> None:
    if components is not None or not calibration.factors:
        raise InputError(
            f"{option('joint', True)} estimates components, and needs factor scores. Leave out "
            f"{option('components')}, or use {option('pc_scores')}."
        )


def _specification(model: str, calibration: Calibration, settings: ModelOptions) -> Specification:
    spec = settings.specification(model)
    if spec.traits or len(spec.formulas) > 1:
        raise InputError(
            "The traits come from the calibration, so give one model, and start it with '~'."
        )
    if not any(term.kind in ("animal", "sire") for term in spec.formulas[0].random):
        raise InputError("Breeding values need an animal(COLUMN) term in the model.")
    return spec.with_traits(trait_names(calibration, IP))


def _data_set(application: Application, spec: Specification, builder: ModelBuilder) -> _DataSet:
    applied = application.whole()
    measures = measures_of_applied(applied, application.calibration)
    screened = builder.screen(applied.samples.table, measures, applied.samples.has_record)
    frame = builder.frame(spec, screened.table, screened.edits)
    return _DataSet(application, applied, screened, frame)


def _unseen_reference(main: _DataSet) -> np.ndarray:
    return np.asarray(unseen_reference(main.application, main.applied)[main.frame.rows])


def _validation_set(
    spectra: Source, model: str, main: _DataSet, builder: ModelBuilder, settings: EvaluateOptions
) -> tuple[_DataSet, np.ndarray]:
    """The set, and the reference values of its records. It takes the main set's residual model."""
    calibration = main.application.calibration
    spec = replace(
        _specification(model, calibration, settings),
        weight=main.frame.spec.weight,
        residual_classes=main.frame.spec.residual_classes,
    )
    needed = [calibration.trait]
    for variable in spec.predictors():
        needed += variable.columns()
    application = Application(
        settings, builder.reader, spectra, calibration, "validation set", needed
    )
    applied = application.whole()
    samples = applied.samples
    reference = fitted_scale(calibration, application.held_out_values(applied))
    measures = measures_of_applied(applied, calibration)
    screened = builder.screen(samples.table, measures, samples.has_record, is_validation_set=True)
    spec = reuse.with_limits_of(spec, main.frame)
    frame = builder.frame(spec, screened.table, screened.edits, beside=main.frame)
    reuse.require_same_terms(main.frame, frame)
    return _DataSet(application, applied, screened, frame), reference[frame.rows]


class _Findings:
    """Collects the fits, statistics, tables and notes of an evaluation, in the order shown."""

    def __init__(self, calibration: Calibration, main: _DataSet, top: int) -> None:
        assert main.frame.genetic is not None
        self.calibration = calibration
        self.main = main
        self.animals = main.frame.random[main.frame.genetic]
        self.top = max(1, min(top, len(self.animals.levels) // 10))
        self.true_bv: np.ndarray | None = None
        self.origin: dict[str, Any] = {}  # the provenance, which every fit repeats
        self.notes = describe_prediction(calibration)
        self._fits: dict[str, Fit] = {}  # of DP and IP on the main set
        self._parts: dict[str, Fit] = {}  # all fits, by folder
        self._rows: list[Row] = []
        self._tables = {"unmatched.csv": main.applied.samples.unmatched}

    def add_ruined_spectra(self, main: _DataSet, held_out: _DataSet | None) -> None:
        listings = [main.screened.listing]
        self.notes += main.screened.notes
        if held_out:
            listings.append(held_out.screened.listing)
            self.notes += held_out.screened.notes
        self._tables[LISTING] = pd.concat(listings, ignore_index=True)
        if main.applied.drift is not None:
            self._tables["drift.csv"] = main.applied.drift

    def add_routes(self, routes: Routes) -> None:
        share = None
        if DP in routes.predicted:
            samples = self.main.applied.samples.table.take(self.main.frame.rows)
            share = comparison.share_of_prediction(self.calibration, samples)
        if share is not None:
            self.notes.append(
                f"DP's principal components keep {share:.1%} of the prediction's variance."
            )
        self._fits = self._fits_of(routes)
        self._parts |= self._fits

        recorded = self.animals.recorded
        ebvs = {name: fit.main_ebv["ebv"].to_numpy() for name, fit in self._fits.items()}
        for name, fit in self._fits.items():
            self._rows += comparison.parameter_rows(name, fit, recorded)
        self._rows += comparison.agreement_rows(ebvs, self.top)
        if self.true_bv is not None:
            self._rows += comparison.accuracy_rows(ebvs, self.true_bv, recorded)
        if share is not None:
            self._rows.append(Row(DP, "share_of_prediction", share))

    def add_validation(self, routes: Routes) -> None:
        for name, fit in self._fits_of(routes).items():
            self._parts[f"validation/{name}"] = fit

    def add_agreement(self, routes: Routes, reference: np.ndarray) -> None:
        if np.count_nonzero(~np.isnan(reference)) >= _FEWEST_REFERENCE_VALUES:
            self._rows += comparison.reference_rows(routes.predicted, reference)
        self._rows.append(Row("pls", "r2_calibration", self.calibration.validated_r2))

    def add_joint(self, estimates: Estimates, notes: list[str]) -> None:
        fit = make_fit(estimates, notes, self.origin)
        self._parts[JOINT] = fit
        self._rows += joint_rows(estimates, self.calibration)
        self._rows += comparison.measured_rows(JOINT, fit, self.true_bv, self.animals.recorded)
        self.notes.append(f"The joint route alone is for {self.calibration.trait} as measured.")

    def add_changes(self, earlier: EarlierRun) -> None:
        earlier_fits = earlier.evaluation.routes
        tables = []
        for name, fit in self._fits.items():
            if name in earlier_fits:
                table, summary = comparison.changes_since(name, earlier_fits[name], fit, self.top)
                tables.append(table)
                self._rows += summary
        self._tables["changes.csv"] = pd.concat(tables, ignore_index=True)

    def evaluation(self, model: str, inputs: tuple[Path, ...]) -> Evaluation:
        main_fits = {name: fit for name, fit in self._parts.items() if "/" not in name}
        notes = self.notes + self._outlier_notes()
        for name, fit in main_fits.items():
            notes += [f"{name}: {text}" for text in approximations(fit.info)]
        statuses = [fit.status for fit in main_fits.values()]
        document = {
            "status": min(statuses, key=_WORST_STATUS_FIRST.index),
            "model": model,
            "trait": trait_names(self.calibration, IP)[0],
            "top": self.top,
            "notes": notes,
        }
        statistics = pd.DataFrame(self._rows, columns=list(Row._fields))
        tables = self._tables | {"comparison.csv": statistics}
        return Evaluation(document | self.origin, tables, _parts=self._parts, _inputs=inputs)

    def _fits_of(self, routes: Routes) -> dict[str, Fit]:
        fits = {}
        for name, estimates in routes.predicted.items():
            notes = list(self.notes)
            parts = {}
            if name == DP and routes.scores:
                notes.append(
                    "Converted from the fit of the scores, whose log-likelihood and ranks these "
                    "are."
                )
                parts["scores"] = make_fit(routes.scores, [], self.origin)
            fits[name] = make_fit(estimates, notes, self.origin, (), parts)
        return fits

    def _outlier_notes(self) -> list[str]:
        rows = self.main.frame.rows
        is_outlier = numbers(self.main.applied.samples.table["outlier"])
        outliers = int(is_outlier[rows].sum())
        if not outliers:
            return []
        return [
            f"{outliers:,} of {len(rows):,} spectra used are outliers; the condition "
            f'"outlier == 0" in {option("keep")} leaves them out.'
        ]
