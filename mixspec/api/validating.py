"""`validate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixspec.api.applying import Application, open_calibration
from mixspec.api.earlier import earlier_components
from mixspec.api.evaluating import EvaluateOptions
from mixspec.api.genetics import read_components
from mixspec.api.options import provenance, saved
from mixspec.api.samples import Samples
from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.evaluation import solver
from mixspec.evaluation.comparison import Evaluation
from mixspec.evaluation.curves import main_loadings, plan_curve
from mixspec.evaluation.estimates import Estimates
from mixspec.evaluation.forward import Validation, forward_test, lr_statistics
from mixspec.evaluation.given import (
    check_same_calibration,
    fingerprint_of,
    given_matrices,
    read_entries,
)
from mixspec.evaluation.routes import DP, IP, describe_prediction, one_trait, trait_names
from mixspec.io.numbers import is_number
from mixspec.io.read import PathLike, Reader, Source
from mixspec.io.result import Result
from mixspec.io.table import Table
from mixspec.model.build import Frame, build_frame, build_model
from mixspec.model.conditions import satisfied
from mixspec.reml.solve import Settings

_FEWEST = 3


def validate(
    records: Source,
    pedigree: Source | None = None,
    *,
    model: str | list[str],
    components: Source | Result,
    from_: str,
    calibration: Calibration | PathLike | None = None,
    trait: str | None = None,
    join: Source | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> Validation:
    """Compare EBVs from the records before `from_`, which is COL=VALUE, with those from all.

    With a `calibration`, `records` holds its predictions or spectra, and `components` may be an
    evaluation: both routes are then validated, and set against the later records. `join` adds
    the columns of another table.
    """
    settings = EvaluateOptions(**options, records=join)
    reader, solving, spec = (
        settings.reader(),
        settings.solver(out, estimating=False),
        settings.specification(model),
    )
    column, _, value = (part.strip() for part in from_.partition("="))
    if not (column and value) or set('`"') & set(from_):
        raise InputError("--from takes COL=VALUE, as in date=2024-07-01.")
    Validation.check_destination(out)
    known = None if calibration is None else one_trait(open_calibration(calibration), trait)
    given = _components(reader, components, known)
    samples = _samples(settings, reader, records, known)
    if known and not spec.traits:
        spec = spec.with_traits(trait_names(known, IP))
    for table in given.values():
        check_same_calibration(table, known.fingerprint if known else fingerprint_of(samples.table))
    related = settings.read_pedigree(reader, pedigree), settings.read_matrices(reader)
    edits = replace(settings.edits(), unmatched=~samples.has_record)
    whole = build_frame(spec, samples.table, *related, edits, settings.missing_codes())
    if whole.genetic != "animal":
        raise InputError("validate needs an animal(COLUMN) term in the model.")
    limit = value if is_number(value) else f'"{value}"'
    earlier = replace(
        edits, keep=[*edits.keep, f"`{column}` < {limit}"], add_founders=not edits.require_pedigree
    )
    partial = build_frame(
        spec, samples.table, whole.pedigree, related[1], earlier, settings.missing_codes()
    )
    later = satisfied(f"`{column}` >= {limit}", whole.variables)[whole.rows]
    base, focal, families = _animals(whole, partial, later, from_)

    rows, fits, ebvs = [], {}, {}
    for route, table in given.items():
        fits[route] = [_blup(frame, table, known, route, solving) for frame in (partial, whole)]
        pair = [
            fit.effects["animal"] @ main_loadings(fit, plan_curve(whole)).T for fit in fits[route]
        ]
        before, after = (values[focal] - values[base].mean(axis=0) for values in pair)
        ebvs[route] = before[:, 0]
        for k, name in enumerate(fits[route][0].traits):
            statistics = lr_statistics(before[:, k], after[:, k], families, settings.seed)
            rows.append({"trait": name} | statistics | ({"route": route} if route else {}))
    tables = {"lr.csv": pd.DataFrame(rows)}
    document = {
        "from": from_,
        "animals": len(focal),
        "base_animals": len(base),
        "notes": describe_prediction(known) if known else [],
    }
    if len(given) > 1:
        tables["forward.csv"], verdict = forward_test(
            ebvs, _adjusted(fits[IP][1])[focal], families, settings.seed
        )
        document["verdict"] = verdict
    return saved(
        Validation(document | provenance(reader, settings.seed), tables, {}, {}, reader.paths()),
        out,
    )


def _components(
    reader: Reader, source: Source | Result, calibration: Calibration | None
) -> dict[str, Table]:
    """By route, which is empty without a calibration."""
    if isinstance(source, str | Path) and Path(source, "evaluation.json").exists():
        source = Evaluation.load(source)
    if isinstance(source, Evaluation):
        if calibration is None:
            raise InputError("The components of an evaluation need its --calibration.")
        return earlier_components(
            source, [r for r in (DP, IP) if r in source.routes], calibration, reader
        )
    table = read_components(reader, source, "components")
    of_scores = any(entry.one[0] == "score1" for entry in read_entries(table))
    return {"" if calibration is None else DP if of_scores else IP: table}


def _samples(
    settings: EvaluateOptions, reader: Reader, records: Source, calibration: Calibration | None
) -> Samples:
    names = reader.open(records, "records")[0].names
    if calibration and trait_names(calibration, IP)[0] not in names and "score1" not in names:
        return Application(settings, reader, records, calibration).whole().samples
    table = reader.read(records, "records")
    if calibration:
        check_same_calibration(table, calibration.fingerprint)
    return settings.join(reader, table)


def _animals(
    whole: Frame, partial: Frame, later: np.ndarray, cut: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those with earlier records; those with later ones alone; and the sire families of these."""
    if any(own.paths != partial.random[name].paths for name, own in whole.random.items()):
        raise InputError("The earlier records span less of a curve. Give legendre() its limits.")
    codes = whole.random["animal"].codes[0]
    base = np.setdiff1d(partial.random["animal"].codes[0], [-1])
    focal = np.setdiff1d(codes[later], np.append(codes[~later], -1))
    if len(focal) < _FEWEST:
        raise InputError(
            f"Only {len(focal)} animal(s) have all their records from {cut} on. Choose an earlier "
            "value."
        )
    on_pedigree = whole.pedigree and whole.random["animal"].relationship is whole.pedigree.additive
    sires = (
        whole.pedigree.additive.parents[focal, 0]
        if whole.pedigree and on_pedigree
        else np.full(len(focal), -1)
    )
    return base, focal, np.unique(np.where(sires < 0, -1 - focal, sires), return_inverse=True)[1]


def _blup(
    frame: Frame, table: Table, calibration: Calibration | None, route: str, settings: Settings
) -> Estimates:
    if calibration:
        frame = replace(frame, spec=frame.spec.with_traits(trait_names(calibration, route)))
    built = build_model(frame)
    found = solver.blup(
        built, given_matrices(table, list(built.blocks.values()), built.traits), settings
    )
    if found.outcome.status == "not_converged":
        raise InputError("BLUP did not converge. Use --engine exact.")
    if calibration and route == DP:
        return found.combined(
            trait_names(calibration, IP)[0], calibration.pls.y_loadings, calibration.pls.y_mean
        )
    return found


def _adjusted(fit: Estimates) -> np.ndarray:
    """Each animal's mean record, less the fixed and shared effects."""
    frame, values = fit.model.frame, fit.residuals[:, 0].copy()
    animals = frame.random["animal"]
    for (name, own), term in zip(frame.random.items(), fit.model.design.terms, strict=True):
        for k, effect in enumerate(term.effects):
            if own.paths[effect.incidence].term.variables == animals.paths[0].term.variables:
                values += own.incidences[effect.incidence] @ fit.effects[name][:, k]
    counts = np.bincount(animals.codes[0], minlength=len(animals.levels))
    return np.asarray(np.bincount(animals.codes[0], values, len(counts)) / np.maximum(counts, 1))
