"""The job `validate`: EBVs from the earlier records against those from all."""

from dataclasses import dataclass, replace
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
from mixspec.inference.model_builder import ModelBuilder
from mixspec.inference.ruined_spectra import (
    LISTING,
    Screened,
    measures_of_applied,
    measures_of_predictions,
)
from mixspec.inference.solver import Settings, with_remedies
from mixspec.io.cells.numbers import is_number
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.result import Result
from mixspec.io.table import Table
from mixspec.model.build import Frame, Model, build_model
from mixspec.model.conditions import satisfied
from mixspec.model.specification import Specification
from mixspec.naming import option
from mixspec.routes.comparison import Evaluation
from mixspec.routes.dp_and_ip import DP, IP, Matrices, describe_prediction, one_trait, trait_names
from mixspec.routes.evaluate import EvaluateOptions
from mixspec.routes.monthly import earlier_components, matrices_by_term

_FEWEST_ANIMALS = 3


@dataclass(frozen=True)
class _Cut:
    """Where the later records begin, as conditions on the records."""

    text: str  # as the user gave it
    column: str
    limit: str

    @classmethod
    def parse(cls, text: str) -> _Cut:
        column, _, value = text.partition("=")
        column = column.strip()
        value = value.strip()
        if not (column and value) or "`" in text or '"' in text:
            raise InputError(f"{option('from_')} takes COL=VALUE, as in date=2024-07-01.")
        limit = value if is_number(value) else f'"{value}"'
        return cls(text, column, limit)

    @property
    def is_earlier(self) -> str:
        return f"`{self.column}` < {self.limit}"

    @property
    def is_later(self) -> str:
        return f"`{self.column}` >= {self.limit}"

    @property
    def is_dated(self) -> str:
        return f"{self.is_earlier} or {self.is_later}"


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
    """Compare EBVs from the records before `from_`, which is COL=VALUE, with those from all."""
    settings = replace(settings, records=join)
    reader = settings.reader()
    solving = settings.solver(out, estimating=False)
    spec = settings.specification(model)
    cut = _Cut.parse(from_)
    Validation.check_destination(out)
    if calibration is not None:
        calibration = one_trait(open_calibration(calibration), trait)
    by_route = _components(reader, components, calibration)
    builder = ModelBuilder(settings, reader, pedigree, settings.keep_ruined_spectra)
    screened = _screened_records(settings, builder, records, spec, cut, calibration)
    if calibration and not spec.traits:
        spec = spec.with_traits(trait_names(calibration, IP))
    fingerprint = calibration.fingerprint if calibration else fingerprint_of(screened.table)
    for table in by_route.values():
        check_same_calibration(table, fingerprint)
        spec = reuse.completed(spec, table)
    earlier, whole = _frames(builder, spec, screened, cut)
    split = _split(earlier, whole, cut)

    revisions = {
        route: _revision(earlier, whole, table, calibration, route, split, solving)
        for route, table in by_route.items()
    }
    traits = trait_names(calibration, IP) if calibration else list(revisions[""].whole.traits)
    with with_remedies():
        tables, summary = validation_tables(revisions, traits, settings.seed)
    if screened.notes:
        tables[LISTING] = screened.listing
    notes = describe_prediction(calibration) if calibration else []
    undated = whole.selection.removed[f"keep {cut.is_dated}"]
    if undated:
        notes.append(f"{undated:,} record(s) have no {cut.column}, and are left out of both runs.")
    document = summary | {
        "from": from_,
        "animals": len(split.focal),
        "base_animals": len(split.base),
        "notes": [*notes, *screened.notes],
    }
    document |= provenance(reader, settings.seed)
    return saved(Validation(document, tables, _inputs=reader.paths()), out)


def _components(
    reader: Reader, source: Source | Result, calibration: Calibration | None
) -> dict[str, Table]:
    """By route, which is empty without a calibration."""
    if isinstance(source, str | Path) and Path(source, "evaluation.json").exists():
        source = Evaluation.load(source)
    if isinstance(source, Evaluation):
        if calibration is None:
            raise InputError(f"The components of an evaluation need its {option('calibration')}.")
        return earlier_components(source, list(source.routes), calibration, reader)
    table = read_components(reader, source, "components")
    are_of_scores = any(entry.first.trait == "score1" for entry in read_entries(table))
    if calibration is None:
        return {"": table}
    route = DP if are_of_scores else IP
    return {route: table}


def _screened_records(
    settings: EvaluateOptions,
    builder: ModelBuilder,
    records: Source,
    spec: Specification,
    cut: _Cut,
    calibration: Calibration | None,
) -> Screened:
    """The records may hold spectra, to which the calibration is then applied."""
    reader = builder.reader
    names = reader.open(records, "records")[0].names
    if calibration and trait_names(calibration, IP)[0] not in names and "score1" not in names:
        applied = Application(settings, reader, records, calibration).whole()
        samples = applied.samples
        measures = measures_of_applied(applied, calibration)
    else:
        if settings.records is None:
            table = builder.read_records(records, spec, [cut.column])
        else:  # a join compares all the columns that its tables share
            table = reader.read(records, "records")
        if calibration:
            check_same_calibration(table, calibration.fingerprint)
        samples = settings.join(reader, table)
        measures = measures_of_predictions(table)
        if not (calibration or calibration_of_traits(table, spec)):
            measures["ruined"] = False
    return builder.screen(samples.table, measures, samples.has_record)


def _frames(
    builder: ModelBuilder, spec: Specification, screened: Screened, cut: _Cut
) -> tuple[Frame, Frame]:
    """The frame of the earlier records, and that of all."""
    edits = replace(screened.edits, keep=[*screened.edits.keep, cut.is_dated])
    whole = builder.frame(spec, screened.table, edits)
    if whole.genetic != "animal":
        raise InputError("validate needs an animal(COLUMN) term in the model.")
    left_out = np.ones(len(screened.table), bool)  # what the whole fit lacks, the earlier must too
    left_out[whole.rows] = False
    earlier_edits = replace(
        edits,
        keep=[*edits.keep, cut.is_earlier],
        add_founders=not edits.require_pedigree,
        unmatched=left_out,
    )
    earlier = builder.frame(spec, screened.table, earlier_edits, beside=whole)
    return earlier, whole


def _split(earlier: Frame, whole: Frame, cut: _Cut) -> Split:
    if any(effects.paths != earlier.random[name].paths for name, effects in whole.random.items()):
        raise InputError("The earlier records span less of a curve. Give legendre() its limits.")
    is_later = satisfied(cut.is_later, whole.variables)[whole.rows]
    animal_of_record = whole.random["animal"].codes[0]
    base = np.setdiff1d(earlier.random["animal"].codes[0], [-1])
    focal = np.setdiff1d(animal_of_record[is_later], np.append(animal_of_record[~is_later], -1))
    if len(focal) < _FEWEST_ANIMALS:
        raise InputError(
            f"Only {len(focal)} animal(s) have all their records from {cut.text} on. Choose an "
            "earlier value."
        )
    return Split(base, focal)


def _revision(
    earlier: Frame,
    whole: Frame,
    components: Table,
    calibration: Calibration | None,
    route: str,
    split: Split,
    settings: Settings,
) -> Revision:
    if calibration:
        traits = trait_names(calibration, route)
        earlier = earlier.with_traits(traits)
        whole = whole.with_traits(traits)
    earlier_model = build_model(earlier)
    whole_model = build_model(whole)
    matrices = matrices_by_term(components, whole_model)
    earlier_fit = _blup(earlier_model, matrices, settings)
    whole_fit = _blup(whole_model, matrices, settings)
    if calibration and route == DP:
        combination = calibration.pls.y_loadings[None]
    else:
        combination = np.eye(len(whole_fit.traits))
    return Revision(earlier_fit, whole_fit, combination, split, settings.backend)


def _blup(model: Model, matrices: Matrices, settings: Settings) -> Estimates:
    estimates = solver.blup(model, [matrices[term] for term in model.blocks], settings)
    if estimates.outcome.status == "not_converged":
        raise InputError(f"BLUP did not converge. Use {option('engine', 'exact')}.")
    return estimates
