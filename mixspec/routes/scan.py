"""`scan`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mixspec.calibration.recipe import Recipe
from mixspec.errors import InputError
from mixspec.inference.ruined_spectra import LISTING, screen
from mixspec.io.cells.duplicates import spectrum_hashes
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.table import Column
from mixspec.model.build import build_frame, build_model
from mixspec.model.checks import check_estimable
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
    savgol: str | tuple[int, int, int] | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    settings: EvaluateOptions,
) -> Scan:
    """Estimate variance ratios by REML at every point of the spectrum.

    `model` has no left side. The further options are those of `mixspec scan`.
    """
    reader, spec = settings.reader(), settings.specification(model)
    if spec.traits or len(spec.formulas) > 1 or not spec.random or settings.engine != "auto":
        raise InputError(
            "scan takes one model that starts with '~' and has a random term, and no --engine."
        )
    Scan.check_destination(out)
    source = settings.open_spectra(reader, spectra)
    axis = settings.axis_of(source)
    steps, samples = (
        Recipe(region=region, savgol=savgol).preprocessing(axis),
        settings.join(reader, source.samples()),
    )
    table = samples.table
    require_memory(
        16.0 * len(table) * len(steps.points), "Holding these spectra", "Scan a --region at a time."
    )
    absorbance = settings.absorbance(source, table, steps.points, np.arange(len(table)))
    # The checks of a model need a trait. Noise will do, if copies of a spectrum share their value.
    noise = spectrum_hashes(absorbance) / 2.0**64 + 0 * absorbance[:, 0]
    table = table.with_columns([Column(_TRAIT, pa.array(noise), table.positions)])
    related = settings.read_pedigree(reader, pedigree), settings.read_matrices(reader)
    edits = replace(settings.edits(), unmatched=~samples.has_record)
    missing = settings.missing_codes()
    measures = measure_spectra(absorbance, absorbance)
    screened = screen(table, measures, edits, missing, settings.keep_ruined_spectra)
    spec = spec.with_traits([_TRAIT])
    frame = build_frame(spec, screened.table, *related, screened.edits, missing)
    built = build_model(frame)
    if not built.design.is_plain:
        raise InputError(
            "scan takes no maternal effects, random regressions, residual classes or given "
            "matrices. "
            "Remove them, or use `mixspec fit` on chosen points."
        )
    with serial_blas(), cluster(scheduler):
        check_estimable(built, {})
        absorbance = steps.filtered(
            absorbance if len(frame.rows) == len(table) else absorbance[frame.rows]
        )
        found = Scanner(built.design, absorbance, settings.backend).run()

    ratios = ratio_table(steps.points, list(built.blocks), found.variances, found.covariances)
    notes = [
        f"The log-determinant is interpolated from {found.anchors} exact values; at the last ones, "
        f"that moved an estimate by up to {found.error:.3f} standard errors."
    ]
    if failed := int(np.isnan(found.variances[:, 0]).sum()):
        notes.append(
            f"{failed:,} point(s) have no estimate: they do not vary, or REML did not converge."
        )
    document = {
        "model": model,
        "points": len(steps.points),
        "records": len(frame.rows),
        "records_removed": frame.selection.removed,
        "anchors": found.anchors,
        "interpolation_error": found.error,
        "points_fitted_exactly": int(found.exact.sum()),
        "notes": [*frame.fixed.hints, *screened.notes, *notes],
    }
    from mixspec.plots.genetics import ratio_spectrum
    from mixspec.plots.style import png

    tables = {
        "heritability.csv": ratios,
        "unmatched.csv": samples.unmatched,
        LISTING: screened.listing,
    }
    picture = {"heritability.png": png(ratio_spectrum(ratios))}
    return saved(Scan(document | provenance(reader), tables, {}, {}, reader.paths(), picture), out)
