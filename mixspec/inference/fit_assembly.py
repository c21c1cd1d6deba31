"""From estimates to a `Fit`: its tables, counts and notes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixspec.inference.components.meaning import meanings_in_model, with_meanings
from mixspec.inference.curves import Curve, Trajectory, main_loadings, plan_curve
from mixspec.inference.estimates import Estimates
from mixspec.inference.fit import Fit
from mixspec.inference.fit_notes import ebv_warnings, fit_notes
from mixspec.inference.hypotheses.likelihood import signature
from mixspec.inference.hypotheses.wald import wald_table
from mixspec.inference.integer_labels import integer_labels
from mixspec.inference.origins import origin_arrays
from mixspec.inference.parameters import components_table, heritability_within, parameters_table
from mixspec.inference.solutions import ebv_table, fitted_table, fixed_table, random_table
from mixspec.model.build import Frame
from mixspec.model.design_arrays import design_arrays
from mixspec.model.formula import label
from mixspec.pedigrees.problems import problem_table
from mixspec.vocabulary import FINGERPRINT_COLUMN


def make_fit(
    estimates: Estimates,
    notes: list[str],
    provenance: dict[str, Any],
    inputs: tuple[Path, ...] = (),
    parts: dict[str, Fit] | None = None,
    curve: Curve | None = None,
    every_test: bool = False,
    listings: dict[str, pd.DataFrame] | None = None,
) -> Fit:
    """A `calibration_fingerprint` in the provenance also goes into the components.

    `listings` are further tables, by file name.
    """
    frame = estimates.model.frame
    outcome = estimates.outcome
    if curve is None:
        curve = plan_curve(frame)
    tables = _tables(estimates, curve, every_test, listings or {})
    if FINGERPRINT_COLUMN in provenance:
        tables["components.csv"][FINGERPRINT_COLUMN] = provenance[FINGERPRINT_COLUMN]

    document = _description(estimates) | integer_labels(frame)
    document["notes"] = notes + fit_notes(estimates, tables["fixed.csv"], tables["wald.csv"])
    document["ebv_warnings"] = ebv_warnings(estimates, tables["fixed.csv"])
    arrays = _arrays(estimates, curve)
    if "free_parameters" in outcome.details and outcome.loglik is not None:
        document["aic"] = 2 * (outcome.details["free_parameters"] - outcome.loglik)
        document["signature"] = signature(estimates)
        if "loglik_error" in outcome.details:
            arrays |= design_arrays(estimates.model.design)
    return Fit(
        document | provenance,
        tables,
        arrays,
        _parts=parts or {},
        _inputs=inputs,
        _indexes=frame.variables.table.positions.frame_indexes(),
    )


def _tables(
    estimates: Estimates, curve: Curve | None, every_test: bool, listings: dict[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    frame = estimates.model.frame
    meanings = meanings_in_model(frame, estimates.blocks, estimates.traits, estimates.y)
    components = with_meanings(components_table(estimates), meanings, estimates.outcome.status)
    tables = {
        "components.csv": components,
        "parameters.csv": parameters_table(estimates),
        "heritability_within.csv": heritability_within(estimates),
        "ebv.csv": ebv_table(estimates),
        "fixed.csv": fixed_table(estimates),
        "random.csv": random_table(estimates),
        "fitted.csv": fitted_table(estimates),
        "wald.csv": wald_table(estimates, every_test),
        **listings,
    }
    if curve:
        tables |= Trajectory(estimates, curve).tables()
    if frame.pedigree and frame.pedigree.problems:
        tables["problems.csv"] = problem_table(frame.pedigree.problems)
    return tables


def _arrays(estimates: Estimates, curve: Curve | None) -> dict[str, np.ndarray]:
    frame = estimates.model.frame
    triangles = [
        errors[:, *np.triu_indices(errors.shape[1])] for errors in estimates.errors.values()
    ]
    arrays = {"sampling_errors": np.hstack(triangles)} | origin_arrays(frame)
    genetic = frame.genetic
    if genetic is None:
        return arrays
    is_sire_model = genetic == "sire"  # a breeding value is twice a sire's effect
    pev = estimates.pev[genetic]
    if pev.shape[1] > 1:
        packed = pev[:, *np.tril_indices(pev.shape[1])]
        arrays["pev_triangles"] = 4 * packed if is_sire_model else packed
    arrays["genetic_matrix"] = estimates.matrices[genetic] * (4 if is_sire_model else 1)
    arrays["main_loadings"] = main_loadings(estimates, curve)
    return arrays


def _description(estimates: Estimates) -> dict[str, Any]:
    frame = estimates.model.frame
    outcome = estimates.outcome
    weight = frame.spec.weight
    return {
        "status": outcome.status,
        "loglik": outcome.loglik,
        **outcome.details,
        "model": str(frame.spec.with_traits(estimates.model.traits)),
        "id_column": _id_column(frame),
        "genetic_term": frame.genetic,
        "weights": weight.name if weight else None,
        "residual_classes": label(frame.spec.residual_classes) or None,
        "traits": list(estimates.traits),
        "ranks": dict(zip(estimates.matrices, outcome.ranks, strict=True)),
        "fixed_terms": frame.fixed.summary,
        "counts": _counts(estimates),
    }


def _id_column(frame: Frame) -> str | None:
    """The records' column of the animals that get breeding values."""
    if frame.genetic is None:
        return None
    return frame.random[frame.genetic].paths[0].term.variables[0].name


def _counts(estimates: Estimates) -> dict[str, Any]:
    frame = estimates.model.frame
    design = estimates.model.design

    def by_trait(mask: np.ndarray) -> dict[str, int]:
        return dict(zip(estimates.traits, mask.sum(axis=0).tolist(), strict=False))

    return {
        "records_read": len(frame.variables.table),
        "records_used": len(frame.rows),
        "records_removed": frame.selection.removed,
        "values_removed": frame.selection.values_removed,
        "observations": by_trait(design.observed),
        "fixed_rank": by_trait(design.kept),
        "levels": {name: len(term.levels) for name, term in frame.random.items()},
        "pedigree": frame.pedigree.counts if frame.pedigree else {},
    }
