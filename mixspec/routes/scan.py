"""The job `scan`: variance ratios at every point of the spectrum."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.recipe import Recipe
from mixspec.errors import InputError
from mixspec.inference.model_builder import ModelBuilder
from mixspec.inference.ruined_spectra import LISTING
from mixspec.inference.solver import with_remedies
from mixspec.io.cells.duplicates import spectrum_hashes
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.table import Column, Table
from mixspec.model.build import Model, build_model
from mixspec.model.checks import check_estimable
from mixspec.model.specification import Specification
from mixspec.naming import option
from mixspec.reml.scan.scanning import Scanner
from mixspec.routes.evaluate import EvaluateOptions
from mixspec.routes.heritability_spectrum import Scan, ratio_table
from mixspec.runtime.cluster import cluster
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import serial_blas
from mixspec.spectra.ruined import measure_spectra

_TRAIT = "the spectrum"


def scan(
    spectra: Source,
    pedigree: Source | None = None,
    *,
    model: str,
    region: str | None = None,
    savgol: str | Sequence[int] | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    settings: EvaluateOptions,
) -> Scan:
    """Estimate variance ratios by REML at every point of the spectrum."""
    reader = settings.reader()
    spec = _specification(model, settings)
    Scan.check_destination(out)
    source = settings.open_spectra(reader, spectra)
    axis = settings.axis_of(source)
    steps = Recipe(region=region, savgol=savgol).preprocessing(axis)
    samples = settings.join(reader, source.samples())
    table = samples.table
    require_memory(
        16.0 * len(table) * len(steps.points),
        "Holding these spectra",
        f"Scan one {option('region')} at a time.",
    )
    absorbance = settings.absorbance(source, table, steps.points, np.arange(len(table)))

    builder = ModelBuilder(settings, reader, pedigree, settings.keep_ruined_spectra)
    measures = measure_spectra(absorbance, absorbance)
    screened = builder.screen(_with_stand_in_trait(table, absorbance), measures, samples.has_record)
    frame = builder.frame(spec, screened.table, screened.edits)
    built = build_model(frame)
    _require_plain(built)
    with serial_blas(), with_remedies(), cluster(scheduler):
        check_estimable(built, {})
        if len(frame.rows) < len(table):
            absorbance = absorbance[frame.rows]
        absorbance = steps.filtered(absorbance)
        scanned = Scanner(built.design, absorbance, settings.backend).run()

    ratios = ratio_table(steps.points, list(built.blocks), scanned.variances, scanned.covariances)
    notes = _notes(scanned.anchors, scanned.error, scanned.variances)
    document = {
        "model": model,
        "points": len(steps.points),
        "records": len(frame.rows),
        "records_removed": frame.selection.removed,
        "anchors": scanned.anchors,
        "interpolation_error": scanned.error,
        "points_fitted_exactly": int(scanned.exact.sum()),
        "notes": [*frame.fixed.hints, *screened.notes, *notes],
    }
    document |= provenance(reader)
    tables = {
        "heritability.csv": ratios,
        "unmatched.csv": samples.unmatched,
        LISTING: screened.listing,
    }
    files = {"heritability.png": _picture(ratios)}
    return saved(Scan(document, tables, _inputs=reader.paths(), _files=files), out)


def _specification(model: str, settings: EvaluateOptions) -> Specification:
    spec = settings.specification(model)
    if spec.traits or len(spec.formulas) > 1 or not spec.random or settings.engine != "auto":
        raise InputError(
            "scan takes one model that starts with '~' and has a random term, and no "
            f"{option('engine')}."
        )
    return spec.with_traits([_TRAIT])


def _with_stand_in_trait(table: Table, absorbance: np.ndarray) -> Table:
    """A model's checks need a trait. Noise will do, if copies of a spectrum share their value."""
    noise = spectrum_hashes(absorbance) / 2.0**64
    noise += 0 * absorbance[:, 0]  # a missing spectrum has a missing value
    return table.with_columns([Column(_TRAIT, pa.array(noise), table.positions)])


def _require_plain(model: Model) -> None:
    if not model.design.is_plain:
        raise InputError(
            "scan takes no maternal effects, random regressions, residual classes or given "
            "matrices. Remove them, or use `fit` on chosen points."
        )


def _notes(anchors: int, interpolation_error: float, variances: np.ndarray) -> list[str]:
    notes = [
        f"The log-determinant is interpolated from {anchors} exact values; at the last ones, "
        f"that moved an estimate by up to {interpolation_error:.3f} standard errors."
    ]
    failed = int(np.isnan(variances[:, 0]).sum())
    if failed:
        notes.append(
            f"{failed:,} point(s) have no estimate: they do not vary, or REML did not converge."
        )
    return notes


def _picture(ratios: pd.DataFrame) -> bytes:
    from mixspec.plots.genetics import ratio_spectrum
    from mixspec.plots.style import png

    return png(ratio_spectrum(ratios))
