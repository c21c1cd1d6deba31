"""The result of `fit` and `blup`, and of each route of `evaluate`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixspec.calibration.calibration import FINGERPRINT_COLUMN
from mixspec.errors import examples
from mixspec.evaluation.estimates import Estimates
from mixspec.evaluation.parameters import components_table, heritability_within, parameters_table
from mixspec.evaluation.solutions import ebv_table, fitted_table, fixed_table, random_table
from mixspec.io.result import Result, show
from mixspec.relationship.problems import problem_table

_HEADLINES = {
    "converged": "REML converged",
    "boundary": "REML converged on the boundary",
    "not_converged": "The iteration did NOT converge",
    "given": "BLUP with given components",
}


class Fit(Result):
    """Tables: components, parameters, heritability_within, ebv, fixed, random and fitted."""

    kind = "fit"
    usual_files = tuple(
        f"{n}.csv" for n in ("components", "parameters", "ebv", "fixed", "random", "fitted")
    )

    @property
    def status(self) -> str:
        return str(self._document["status"])

    @property
    def loglik(self) -> float | None:
        """None for the cg engine."""
        return None if self._document["loglik"] is None else float(self._document["loglik"])

    @property
    def traits(self) -> list[str]:
        return list(self._document["traits"])

    @property
    def scores(self) -> "Fit":
        """Of a DP route: the multi-trait fit of the factor scores."""
        part = self._parts.get("scores")
        if not isinstance(part, Fit):
            raise AttributeError("Only the DP route has a fit of scores.")
        return part

    @property
    def pev_blocks(self) -> np.ndarray:
        """Animals × traits × traits, in the order of `ebv`."""
        rows, columns = np.tril_indices(len(self.traits))
        packed = self._arrays.get("pev_triangles", self.ebv["pev"].to_numpy()[:, None])
        blocks = np.empty((len(packed), len(self.traits), len(self.traits)))
        blocks[:, rows, columns] = blocks[:, columns, rows] = packed
        return blocks

    @property
    def sampling_covariance(self) -> np.ndarray:
        """Of the estimates, in the order of `components`; NaN if they were given."""
        errors = self._arrays["sampling_errors"]
        return np.asarray(errors.T @ errors)

    def __repr__(self) -> str:
        info, counts = self._document, self._document["counts"]
        iterations = f" after {info['iterations']} iterations" * bool(info["iterations"])
        loglik = "" if self.loglik is None else f": log-likelihood {self.loglik:.4f}"
        if "loglik_error" in info:
            loglik = f": log-likelihood {self.loglik:.1f} ± {info['loglik_error']:.2g}"
        backend = f", {info['backend']} backend" if info["backend"] else ""
        removed = "; ".join(
            f"{why}: {count:,}" for why, count in counts["records_removed"].items() if count
        )
        fixed = ", ".join(f"{term}: {kind}" for term, kind in info["fixed_terms"].items())
        random = ", ".join(f"{term}: {count:,} levels" for term, count in counts["levels"].items())
        parameters = self.parameters
        shown = parameters[
            parameters["term"].isin(["animal", "phenotypic"])
            | (parameters["parameter"] != "correlation")
        ]
        lines = [
            f"{_HEADLINES[self.status]}{iterations}{loglik} ({info['engine']} engine{backend})",
            f"Model: {info['model']}",
            f"Records: {counts['records_used']:,} of {counts['records_read']:,}"
            + f" (removed for {removed})" * bool(removed),
            f"Fixed: {fixed or 'none'}",
            f"Random: {random or 'none'}",
            *(f"Note: {note}" for note in info["notes"]),
            "",
            show(self.components[["term", "trait1", "trait2", "estimate", "se"]]),
            "",
            "Ratios to the sum of all random terms and the residual, and correlations:",
            show(shown),
        ]
        if len(within := self.heritability_within):
            lines += ["", "Heritability with one term left out of the denominator:", show(within)]
        return "\n".join(lines)


def make_fit(
    estimates: Estimates,
    notes: list[str],
    provenance: dict[str, Any],
    inputs: tuple[Path, ...] = (),
    parts: dict[str, Fit] | None = None,
) -> Fit:
    """A `calibration_fingerprint` in the provenance also goes into the components."""
    frame, outcome = estimates.model.frame, estimates.outcome
    tables = {
        "components.csv": components_table(estimates),
        "parameters.csv": parameters_table(estimates),
        "heritability_within.csv": heritability_within(estimates),
        "ebv.csv": ebv_table(estimates),
        "fixed.csv": fixed_table(estimates),
        "random.csv": random_table(estimates),
        "fitted.csv": fitted_table(estimates),
    }
    if FINGERPRINT_COLUMN in provenance:
        tables["components.csv"][FINGERPRINT_COLUMN] = provenance[FINGERPRINT_COLUMN]
    if frame.pedigree and frame.pedigree.problems:
        tables["problems.csv"] = problem_table(frame.pedigree.problems)

    upper, lower = np.triu_indices(len(estimates.traits)), np.tril_indices(len(estimates.traits))
    arrays = {
        "sampling_errors": np.hstack([errors[:, *upper] for errors in estimates.errors.values()])
    }
    if len(estimates.traits) > 1:
        blocks = estimates.pev.get("animal", np.empty((0, *estimates.matrices["residual"].shape)))
        arrays["pev_triangles"] = blocks[:, *lower]
    document = {
        "status": outcome.status,
        "loglik": outcome.loglik,
        **outcome.details,
        "model": str(frame.formula.with_traits(list(estimates.model.traits))),
        "traits": list(estimates.traits),
        "ranks": dict(zip(estimates.matrices, outcome.ranks, strict=True)),
        "fixed_terms": frame.fixed.summary,
        "counts": _counts(estimates),
        "notes": [*notes, *frame.fixed.hints, *_notes(estimates, tables["fixed.csv"])],
    }
    return Fit(document | provenance, tables, arrays, parts or {}, inputs)


def _counts(estimates: Estimates) -> dict[str, Any]:
    frame, design = estimates.model.frame, estimates.model.design
    return {
        "records_read": len(frame.variables.table),
        "records_used": len(frame.rows),
        "records_removed": frame.removed,
        "observations": dict(
            zip(estimates.traits, design.observed.sum(axis=0).tolist(), strict=False)
        ),
        "fixed_rank": dict(zip(estimates.traits, design.kept.sum(axis=0).tolist(), strict=False)),
        "levels": {term: len(levels) for term, levels in frame.levels.items()},
        "pedigree": frame.pedigree.counts if frame.pedigree else {},
    }


def _notes(estimates: Estimates, fixed: pd.DataFrame) -> list[str]:
    outcome, size, notes = estimates.outcome, len(estimates.model.traits), []
    pedigree = estimates.model.frame.pedigree
    for key, who in ("parents_added", "parent"), ("recorded_animals_added", "recorded animal"):
        if count := pedigree and pedigree.counts.get(key):
            notes.append(f"{count:,} {who}(s) had no pedigree row, and count as founders.")
    aliased = fixed[fixed["status"] == "aliased"]
    for trait, rows in aliased.groupby("trait", sort=False):
        names = (rows["term"] + " " + rows["level"].fillna("")).str.strip()
        notes.append(f"Aliased for {trait}, and set to 0 (see fixed.csv): {examples(names)}.")
    for term, rank in zip(estimates.matrices, outcome.ranks, strict=True):
        state = (
            f"The {term} variance is zero"
            if size == 1
            else f"The {term} matrix has rank {rank} of {size}"
        )
        if rank < size and term == "residual":
            share = "1e-8" if outcome.status == "given" else "1e-6"
            notes.append(f"{state}; the equations keep {share} of the total variance there.")
        elif rank < size and outcome.status != "given":
            notes.append(f"{state}. Standard errors are rough on the boundary.")
    if outcome.status == "not_converged":
        short = outcome.details.get("predicted_further_gain")
        how_far = f"The log-likelihood is about {short:.2g} short. " if short else ""
        notes.append(f"{how_far}Do not use these values.")
    if outcome.errors and np.isnan(outcome.errors[0]).all():
        notes.append("The records are too few for standard errors: the information is singular.")
    return notes + approximations(outcome.details)


def approximations(details: dict[str, Any]) -> list[str]:
    """Each approximation of an engine, with its size."""
    texts = {
        "monte_carlo_error": "The components carry a Monte Carlo error of {monte_carlo_error:.3f} "
        "standard errors (rms), from {probes} probes.",
        "standard_errors_high_by": "Standard errors are upper bounds, about "
        "{standard_errors_high_by:.1%} too high.",
        "reliability_error": "PEVs and reliabilities are approximate: on {reliabilities_checked} "
        "random animals, reliability is {reliability_error:.4f} from the exact one on average.",
    }
    return [text.format(**details) for key, text in texts.items() if key in details]
