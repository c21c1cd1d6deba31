"""`fit` and `blup`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mixspec.api.options import ReadOptions, provenance, saved
from mixspec.calibration.calibration import FINGERPRINT_COLUMN
from mixspec.evaluation import solver
from mixspec.evaluation.fit import Fit, make_fit
from mixspec.evaluation.given import check_same_calibration, fingerprint_of, given_matrices
from mixspec.evaluation.solver import check_engine
from mixspec.io.read import PathLike, Reader, Source
from mixspec.io.table import Table
from mixspec.linalg.backends import Backend
from mixspec.model.build import Model, build_frame, build_model
from mixspec.model.edits import Edits
from mixspec.model.formula import parse_formula
from mixspec.relationship.pedigree import Pedigree, load_pedigree
from mixspec.reml.journal import discard
from mixspec.reml.solve import Settings
from mixspec.vocabulary import listed


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ReadOptions):
    repair: bool = False
    monoecious: bool = False
    keep: str | Sequence[str] | None = None
    min_records: str | Sequence[str] | Mapping[str, int] | None = None
    require_pedigree: bool = False
    add_founders: bool = False
    engine: Literal["auto", "exact", "anchored", "cg"] = "auto"
    backend: Backend = "auto"
    max_iterations: int = 200
    seed: int = 1
    restart: bool = False

    def edits(self) -> Edits:
        return Edits(
            listed(self.keep), listed(self.min_records), self.require_pedigree, self.add_founders
        )

    def solver(self, out: PathLike | None, estimating: bool) -> Settings:
        """REML keeps its checkpoint in the output folder, until the result is saved there."""
        checkpoint = Path(out, ".mixspec-checkpoint") if out is not None and estimating else None
        settings = Settings(self.engine, self.backend, self.max_iterations, self.seed, checkpoint)
        check_engine(settings, estimating)
        if self.restart:
            discard(checkpoint)
        return settings

    def read_pedigree(self, reader: Reader, source: Source | None) -> Pedigree | None:
        if source is None:
            return None
        return load_pedigree(
            reader.open(source, "pedigree", headed=False), self.repair, self.monoecious
        )


def fit(
    records: Source,
    pedigree: Source | None = None,
    *,
    model: str,
    out: PathLike | None = None,
    **options: Any,
) -> Fit:
    """Estimate variance components by REML, and predict breeding values with them.

    `model` is a formula such as `milk + fat ~ C(parity) + animal(cow) + pe(cow) + (1 | herd)`.
    The options are those of `mixspec fit`: keep, min_records, require_pedigree, add_founders,
    missing, decimal, dates, repair, monoecious, engine, backend, max_iterations, seed and restart.
    """
    settings = ModelOptions(**options)
    reader, solving = settings.reader(), settings.solver(out, estimating=True)
    Fit.check_destination(out)
    built, calibration = _read_model(reader, records, pedigree, model, settings)
    estimates, notes = solver.reml(built, solving)
    source = provenance(reader, settings.seed) | calibration
    result = saved(make_fit(estimates, notes, source, reader.paths()), out)
    discard(solving.checkpoint)
    return result


def blup(
    records: Source,
    pedigree: Source | None = None,
    *,
    model: str,
    components: Source | Fit,
    out: PathLike | None = None,
    **options: Any,
) -> Fit:
    """Predict breeding values from given components, which may be singular.

    `components` is a table like components.csv, an earlier fit, or its folder. Options as `fit`.
    """
    settings = ModelOptions(**options)
    reader, solving = settings.reader(), settings.solver(out, estimating=False)
    Fit.check_destination(out)
    if isinstance(components, Fit):
        components = components.components
    elif isinstance(components, str | Path) and Path(components).is_dir():
        components = Path(components, "components.csv")
    given = reader.read(components, "components")
    built, calibration = _read_model(reader, records, pedigree, model, settings)
    check_same_calibration(given, calibration.get(FINGERPRINT_COLUMN))
    estimates = solver.blup(built, given_matrices(given, built.term_names, built.traits), solving)
    return saved(
        make_fit(estimates, [], provenance(reader, settings.seed) | calibration, reader.paths()),
        out,
    )


def _read_model(
    reader: Reader, records: Source, pedigree: Source | None, model: str, settings: ModelOptions
) -> tuple[Model, dict[str, str]]:
    """Also returns the fingerprint of the calibration that the traits came from, if any."""
    formula, table = parse_formula(model), reader.read(records, "records")
    for variable in *formula.traits, *formula.predictors():
        for name in variable.columns():
            table[name]  # a slip in the formula shows before a large pedigree is read
    frame = build_frame(
        formula,
        table,
        settings.read_pedigree(reader, pedigree),
        settings.edits(),
        settings.missing_codes(),
    )
    built = build_model(frame)
    return built, _calibration_of(table, built.traits)


def _calibration_of(table: Table, traits: tuple[str, ...]) -> dict[str, str]:
    predicted = any(name.startswith("score") or name.endswith("_predicted") for name in traits)
    found = fingerprint_of(table) if predicted else None
    return {FINGERPRINT_COLUMN: found} if found else {}
