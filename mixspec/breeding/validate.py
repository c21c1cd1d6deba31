"""`validate`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mixspec.breeding.lr_statistics import validation_tables
from mixspec.breeding.revisions import Revision, Split
from mixspec.breeding.validation import Validation
from mixspec.calibration.application import Application, open_calibration
from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.inference import solver
from mixspec.inference.components import reuse
from mixspec.inference.components.source import read_components
from mixspec.inference.components.table import check_same_calibration, fingerprint_of, read_entries
from mixspec.inference.estimates import Estimates
from mixspec.inference.mixed_model import calibration_of_traits
from mixspec.inference.ruined_spectra import (
    LISTING,
    Screened,
    measures_of_applied,
    measures_of_predictions,
    screen,
)
from mixspec.io.cells.numbers import is_number
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.result import Result
from mixspec.io.table import Table
from mixspec.model.build import Frame, Model, build_frame, build_model
from mixspec.model.conditions import satisfied
from mixspec.model.specification import Specification
from mixspec.reml.solve import Settings
from mixspec.routes.comparison import Evaluation
from mixspec.routes.dp_and_ip import (
    DP,
    IP,
    Matrices,
    describe_prediction,
    one_trait,
    route_model,
    trait_names,
)
from mixspec.routes.evaluate import EvaluateOptions
from mixspec.routes.monthly import earlier_components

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
    settings: EvaluateOptions,
) -> Validation:
    """Compare EBVs from the records before `from_`, which is COL=VALUE, with those from all.

    With a `calibration`, `records` holds its predictions or spectra, and `components` may be an
    evaluation: both routes are then validated, and set against the later records. `join` adds
    the columns of another table. Standard errors and intervals are those under the model.
    """
    settings = replace(settings, records=join)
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
    screened = _screened_records(settings, reader, records, spec, known)
    if known and not spec.traits:
        spec = spec.with_traits(trait_names(known, IP))
    for table in given.values():
        check_same_calibration(
            table, known.fingerprint if known else fingerprint_of(screened.table)
        )
        spec = reuse.completed(spec, table)
    related = settings.read_pedigree(reader, pedigree), settings.read_matrices(reader)
    limit = value if is_number(value) else f'"{value}"'
    is_dated = f"`{column}` < {limit} or `{column}` >= {limit}"
    edits = replace(screened.edits, keep=[*screened.edits.keep, is_dated])
    whole = build_frame(spec, screened.table, *related, edits, settings.missing_codes())
    if whole.genetic != "animal":
        raise InputError("validate needs an animal(COLUMN) term in the model.")
    left_out = np.ones(len(screened.table), bool)  # what the whole fit lacks, the earlier must too
    left_out[whole.rows] = False
    earlier = replace(
        edits,
        keep=[*edits.keep, f"`{column}` < {limit}"],
        add_founders=not edits.require_pedigree,
        unmatched=left_out,
    )
    partial = build_frame(
        spec, screened.table, whole.pedigree, related[1], earlier, settings.missing_codes()
    )
    later = satisfied(f"`{column}` >= {limit}", whole.variables)[whole.rows]
    split = _split(whole, partial, later, from_)

    revisions = {
        route: _revision(partial, whole, table, known, route, split, solving)
        for route, table in given.items()
    }
    traits = trait_names(known, IP) if known else list(revisions[""].whole.traits)
    tables, summary = validation_tables(revisions, traits, settings.seed)
    notes = describe_prediction(known) if known else []
    if undated := whole.selection.removed[f"keep {is_dated}"]:
        notes.append(f"{undated:,} record(s) have no {column}, and are left out of both runs.")
    document = summary | {
        "from": from_,
        "animals": len(split.focal),
        "base_animals": len(split.base),
        "notes": [*notes, *screened.notes],
    }
    if screened.notes:
        tables[LISTING] = screened.listing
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


def _screened_records(
    settings: EvaluateOptions,
    reader: Reader,
    records: Source,
    spec: Specification,
    calibration: Calibration | None,
) -> Screened:
    names = reader.open(records, "records")[0].names
    if calibration and trait_names(calibration, IP)[0] not in names and "score1" not in names:
        applied = Application(settings, reader, records, calibration).whole()
        samples = applied.samples
        measures = measures_of_applied(applied, calibration)
    else:
        table = reader.read(records, "records")
        if calibration:
            check_same_calibration(table, calibration.fingerprint)
        samples = settings.join(reader, table)
        measures = measures_of_predictions(table)
        if not (calibration or calibration_of_traits(table, spec)):
            measures["ruined"] = False
    edits = replace(settings.edits(), unmatched=~samples.has_record)
    missing = settings.missing_codes()
    return screen(samples.table, measures, edits, missing, settings.keep_ruined_spectra)


def _split(whole: Frame, partial: Frame, later: np.ndarray, cut: str) -> Split:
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
    return Split(base, focal)


def _revision(
    partial: Frame,
    whole: Frame,
    components: Table,
    calibration: Calibration | None,
    route: str,
    split: Split,
    settings: Settings,
) -> Revision:
    models = [
        route_model(frame, calibration, route) if calibration else build_model(frame)
        for frame in (partial, whole)
    ]
    matrices = reuse.matrices_for(components, models[1])
    by_term = dict(zip(models[1].blocks, matrices, strict=True))
    fits = [_blup(model, by_term, settings) for model in models]
    if calibration and route == DP:
        combination = calibration.pls.y_loadings[None]
    else:
        combination = np.eye(len(fits[0].traits))
    return Revision(fits[0], fits[1], combination, split, settings.backend)


def _blup(model: Model, matrices: Matrices, settings: Settings) -> Estimates:
    estimates = solver.blup(model, [matrices[term] for term in model.blocks], settings)
    if estimates.outcome.status == "not_converged":
        raise InputError("BLUP did not converge. Use --engine exact.")
    return estimates
