"""From estimates to a `Fit`: its tables, counts and notes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixspec.errors import examples
from mixspec.inference.components.meaning import meanings_in_model, with_meanings
from mixspec.inference.curves import Curve, Trajectory, main_loadings, plan_curve
from mixspec.inference.estimates import Estimates
from mixspec.inference.fit import Fit
from mixspec.inference.hypotheses.likelihood import signature
from mixspec.inference.hypotheses.wald import wald_notes, wald_table
from mixspec.inference.origins import origin_arrays
from mixspec.inference.parameters import components_table, heritability_within, parameters_table
from mixspec.inference.solutions import ebv_table, fitted_table, fixed_table, random_table
from mixspec.inference.variances import repeatability_notes, scale_notes
from mixspec.model.formula import label
from mixspec.model.specification import RESIDUAL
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
    frame, outcome = estimates.model.frame, estimates.outcome
    meanings = meanings_in_model(frame, estimates.blocks, estimates.traits, estimates.y)
    tables = {
        "components.csv": with_meanings(components_table(estimates), meanings, outcome.status),
        "parameters.csv": parameters_table(estimates),
        "heritability_within.csv": heritability_within(estimates),
        "ebv.csv": ebv_table(estimates),
        "fixed.csv": fixed_table(estimates),
        "random.csv": random_table(estimates),
        "fitted.csv": fitted_table(estimates),
        "wald.csv": wald_table(estimates, every_test),
        **(listings or {}),
    }
    if curve := curve or plan_curve(frame):
        tables |= Trajectory(estimates, curve).tables()
    if FINGERPRINT_COLUMN in provenance:
        tables["components.csv"][FINGERPRINT_COLUMN] = provenance[FINGERPRINT_COLUMN]
    if frame.pedigree and frame.pedigree.problems:
        tables["problems.csv"] = problem_table(frame.pedigree.problems)

    errors = [own[:, *np.triu_indices(own.shape[1])] for own in estimates.errors.values()]
    arrays = {"sampling_errors": np.hstack(errors)} | origin_arrays(frame)
    if frame.genetic and (blocks := estimates.pev[frame.genetic]).shape[1] > 1:
        triangles = blocks[:, *np.tril_indices(blocks.shape[1])]
        arrays["pev_triangles"] = 4 * triangles if frame.genetic == "sire" else triangles
    if genetic := frame.genetic:
        arrays["genetic_matrix"] = estimates.matrices[genetic] * (4 if genetic == "sire" else 1)
        arrays["main_loadings"] = main_loadings(estimates, curve)
    document: dict[str, Any] = {
        "status": outcome.status,
        "loglik": outcome.loglik,
        **outcome.details,
        "model": str(frame.spec.with_traits(estimates.model.traits)),
        "id_column": frame.genetic and frame.random[frame.genetic].paths[0].term.variables[0].name,
        "genetic_term": frame.genetic,
        "weights": frame.spec.weight and frame.spec.weight.name,
        "residual_classes": label(frame.spec.residual_classes) or None,
        "traits": list(estimates.traits),
        "ranks": dict(zip(estimates.matrices, outcome.ranks, strict=True)),
        "fixed_terms": frame.fixed.summary,
        "counts": _counts(estimates),
        "notes": [*notes, *frame.fixed.hints, *_notes(estimates, tables["fixed.csv"])],
    }
    document["notes"] += repeatability_notes(estimates)
    document["notes"] += scale_notes(estimates) + wald_notes(estimates, tables["wald.csv"])
    if "free_parameters" in outcome.details and outcome.loglik is not None:
        document["aic"] = 2 * (outcome.details["free_parameters"] - outcome.loglik)
        document["signature"] = signature(estimates)
    return Fit(document | provenance, tables, arrays, parts or {}, inputs)


def _counts(estimates: Estimates) -> dict[str, Any]:
    frame, design = estimates.model.frame, estimates.model.design
    return {
        "records_read": len(frame.variables.table),
        "records_used": len(frame.rows),
        "records_removed": frame.selection.removed,
        "values_removed": frame.selection.values_removed,
        "observations": dict(
            zip(estimates.traits, design.observed.sum(axis=0).tolist(), strict=False)
        ),
        "fixed_rank": dict(zip(estimates.traits, design.kept.sum(axis=0).tolist(), strict=False)),
        "levels": {term: len(own.levels) for term, own in frame.random.items()},
        "pedigree": frame.pedigree.counts if frame.pedigree else {},
    }


def _notes(estimates: Estimates, fixed: pd.DataFrame) -> list[str]:
    outcome, notes = estimates.outcome, _model_notes(estimates)
    pedigree = estimates.model.frame.pedigree
    for key, who in ("parents_added", "parent"), ("recorded_animals_added", "recorded animal"):
        if count := pedigree and pedigree.counts.get(key):
            notes.append(f"{count:,} {who}(s) had no pedigree row, and count as founders.")
    notes += _group_notes(estimates, fixed)
    aliased = fixed[fixed["status"] == "aliased"]
    for trait, rows in aliased.groupby("trait", sort=False):
        names = (rows["term"] + " " + rows["level"].fillna("")).str.strip()
        notes.append(f"Aliased for {trait}, and set to 0 (see fixed.csv): {examples(names)}.")
    for k, (term, block) in enumerate(estimates.model.blocks.items()):
        rank, size = outcome.ranks[k], len(block.effects)
        intended = outcome.structure.most_rank(k, size)
        state = (
            f"The {term} variance is zero"
            if size == 1
            else f"The {term} matrix has rank {rank} of {size}"
        )
        if rank < size and block.term == RESIDUAL:
            share = "1e-8" if outcome.status == "given" else "1e-6"
            notes.append(f"{state}; the equations keep {share} of the total variance there.")
        elif rank < intended and outcome.status != "given":
            notes.append(f"{state}. Standard errors are rough on the boundary.")
    if outcome.status == "not_converged":
        short = outcome.details.get("predicted_further_gain")
        how_far = (
            f"One more step would add about {short:.2g} to the log-likelihood. " if short else ""
        )
        if _singular_residual(estimates):
            how_far += (
                "With a singular residual matrix it may have no maximum: fit fewer parameters. "
            )
        notes.append(f"{how_far}Do not use these values.")
    if outcome.errors and np.isnan(outcome.errors[0]).all():
        notes.append("The records are too few for standard errors: the information is singular.")
    return notes + approximations(outcome.details)


def _group_notes(estimates: Estimates, fixed: pd.DataFrame) -> list[str]:
    notes = []
    for (term, path), name in estimates.model.frame.groups.items():
        own = estimates.model.frame.random[term].paths[path]
        for k, (trait, effect) in enumerate(estimates.blocks[term].effects):
            errors = fixed.loc[
                (fixed["term"] == name) & (fixed["trait"] == estimates.traits[trait]), "se"
            ].dropna()
            spread = np.sqrt(estimates.matrices[term][k, k])
            if effect == own and len(errors) and errors.median() > spread > 0:
                notes.append(
                    f"The {name} of {estimates.traits[trait]} are poorly known: their median "
                    "standard error is "
                    f"{errors.median() / spread:.1f} genetic standard deviations. EBVs carry that "
                    "error, and reliabilities "
                    "do not show it. Use fewer groups."
                )
    return notes


def _singular_residual(estimates: Estimates) -> bool:
    pairs = zip(estimates.model.blocks.values(), estimates.outcome.ranks, strict=True)
    return any(block.term == RESIDUAL and rank < len(block.effects) for block, rank in pairs)


def _model_notes(estimates: Estimates) -> list[str]:
    frame, notes = estimates.model.frame, []
    if frame.genetic == "sire":
        notes.append(
            "EBVs are twice the sire effects. Heritability is four times their share of the "
            "variance, and at most 1."
        )
    if frame.groups:
        notes.append(
            "EBVs include the parent groups, so they are relative to the groups set to 0 in "
            "fixed.csv. "
            "PEV and reliability are those of an animal's deviation from its groups."
        )
    if lost := {why: count for why, count in frame.selection.values_removed.items() if count}:
        counts = "; ".join(f"{why}: {count:,}" for why, count in lost.items())
        notes.append(f"Values left out of records that other traits use, for {counts}.")
    return notes


def approximations(details: dict[str, Any]) -> list[str]:
    """Each approximation of an engine, with its size."""
    texts = {
        "starts": "With so few records the likelihood can have several maxima. This is the "
        "highest from {starts} starts.",
        "higher_without_maximum": "Another start rose {higher_without_maximum:.2g} higher, but "
        "reached no maximum.",
        "monte_carlo_error": "The components carry a Monte Carlo error of {monte_carlo_error:.3f} "
        "standard errors (rms), from {probes} probes.",
        "standard_errors_high_by": "Standard errors are upper bounds, about "
        "{standard_errors_high_by:.1%} too high.",
        "reliability_worst_class": "PEVs and reliabilities are approximate. Of "
        "{reliabilities_checked} animals that were solved exactly, the worst is off by "
        "{reliability_error:.4f} in reliability, among the {reliability_worst_class}.",
        "reliabilities_left_out": "PEVs and reliabilities are left empty, as accurate ones do not "
        "fit in memory. {reliabilities_left_out}",
    }
    return [text.format(**details) for key, text in texts.items() if key in details]
