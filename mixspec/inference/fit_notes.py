"""What a fit has to tell its reader: how to read it, what was set aside, what is approximate."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixspec.errors import examples
from mixspec.inference.estimates import Estimates
from mixspec.inference.hypotheses.wald import wald_notes
from mixspec.inference.repeatability import surrounding_effects
from mixspec.inference.variances import Record, joined_terms, matrix_scale
from mixspec.model.specification import RESIDUAL

# Each text applies if the engine's details have its key.
_APPROXIMATE_COMPONENTS = {
    "starts": (
        "With so few records the likelihood can have several maxima. This is the highest from "
        "{starts} starts."
    ),
    "higher_without_maximum": (
        "Another start rose {higher_without_maximum:.2g} higher, but reached no maximum."
    ),
    "monte_carlo_error": (
        "The components carry a Monte Carlo error of {monte_carlo_error:.3f} standard errors "
        "(rms), from {probes} probes."
    ),
    "standard_errors_high_by": (
        "Standard errors are upper bounds, about {standard_errors_high_by:.1%} too high."
    ),
}
_APPROXIMATE_RELIABILITIES = {
    "reliability_worst_class": (
        "PEVs and reliabilities are approximate. Of {reliabilities_checked} animals that were "
        "solved exactly, the worst is off by {reliability_error:.4f} in reliability, among the "
        "{reliability_worst_class}."
    ),
    "reliabilities_left_out": (
        "PEVs and reliabilities are left empty, as accurate ones do not fit in memory. "
        "{reliabilities_left_out}"
    ),
}


def fit_notes(estimates: Estimates, fixed: pd.DataFrame, wald: pd.DataFrame) -> list[str]:
    """`fixed` and `wald` are the fit's tables."""
    return [
        *estimates.model.frame.fixed.hints,
        *_model_notes(estimates),
        *_founder_notes(estimates),
        *_group_notes(estimates, fixed),
        *_aliasing_notes(fixed),
        *_rank_notes(estimates),
        *_convergence_notes(estimates),
        *_information_notes(estimates),
        *approximations(estimates.outcome.details),
        *_repeatability_notes(estimates),
        *_scale_notes(estimates),
        *wald_notes(estimates, wald),
    ]


def ebv_warnings(estimates: Estimates, fixed: pd.DataFrame) -> list[str]:
    """Those of the notes that must go wherever the EBVs and reliabilities go."""
    return [
        *_group_notes(estimates, fixed),
        *_convergence_notes(estimates),
        *_filled_in(_APPROXIMATE_RELIABILITIES, estimates.outcome.details),
    ]


def approximations(details: Mapping[str, Any]) -> list[str]:
    """Each approximation of an engine, with its size."""
    return _filled_in(_APPROXIMATE_COMPONENTS | _APPROXIMATE_RELIABILITIES, details)


def _filled_in(texts: Mapping[str, str], details: Mapping[str, Any]) -> list[str]:
    return [text.format(**details) for key, text in texts.items() if key in details]


def _model_notes(estimates: Estimates) -> Iterator[str]:
    frame = estimates.model.frame
    if frame.genetic == "sire":
        yield (
            "EBVs are twice the sire effects. Heritability is four times their share of the "
            "variance, and at most 1."
        )
    if frame.groups:
        yield (
            "EBVs include the parent groups, so they are relative to the groups set to 0 in "
            "fixed.csv. PEV and reliability are those of an animal's deviation from its groups."
        )
    lost = [f"{why}: {count:,}" for why, count in frame.selection.values_removed.items() if count]
    if lost:
        yield f"Values left out of records that other traits use, for {'; '.join(lost)}."


def _founder_notes(estimates: Estimates) -> Iterator[str]:
    pedigree = estimates.model.frame.pedigree
    if pedigree is None:
        return
    for key, who in ("parents_added", "parent"), ("recorded_animals_added", "recorded animal"):
        if count := pedigree.counts.get(key):
            yield f"{count:,} {who}(s) had no pedigree row, and count as founders."


def _group_notes(estimates: Estimates, fixed: pd.DataFrame) -> Iterator[str]:
    frame = estimates.model.frame
    for (term, path_number), groups in frame.groups.items():
        grouped_path = frame.random[term].paths[path_number]
        for row, (trait, path) in enumerate(estimates.blocks[term].effects):
            name = estimates.traits[trait]
            errors = fixed.loc[(fixed["term"] == groups) & (fixed["trait"] == name), "se"].dropna()
            genetic_sd = np.sqrt(estimates.matrices[term][row, row])
            if path == grouped_path and len(errors) and errors.median() > genetic_sd > 0:
                yield (
                    f"The {groups} of {name} are poorly known: their median standard error is "
                    f"{errors.median() / genetic_sd:.1f} genetic standard deviations. EBVs carry "
                    "that error, and reliabilities do not show it. Use fewer groups."
                )


def _aliasing_notes(fixed: pd.DataFrame) -> Iterator[str]:
    aliased = fixed[fixed["status"] == "aliased"]
    for trait, rows in aliased.groupby("trait", sort=False):
        names = (rows["term"] + " " + rows["level"].fillna("")).str.strip()
        yield f"Aliased for {trait}, and set to 0 (see fixed.csv): {examples(names)}."


def _rank_notes(estimates: Estimates) -> Iterator[str]:
    outcome = estimates.outcome
    for number, (name, block) in enumerate(estimates.model.blocks.items()):
        rank = outcome.ranks[number]
        size = len(block.effects)
        if size == 1:
            state = f"The {name} variance is zero"
        else:
            state = f"The {name} matrix has rank {rank} of {size}"
        if rank < size and block.term == RESIDUAL:
            is_exact_blup = outcome.status == "given" and outcome.details["engine"] == "exact"
            share = "1e-8" if is_exact_blup else "1e-6"
            yield f"{state}; the equations keep {share} of the total variance there."
        elif rank < outcome.structure.most_rank(number, size) and outcome.status != "given":
            yield f"{state}. Standard errors are rough on the boundary."


def _convergence_notes(estimates: Estimates) -> Iterator[str]:
    if estimates.outcome.status != "not_converged":
        return
    sentences = []
    if gain := estimates.outcome.details.get("predicted_further_gain"):
        sentences.append(f"One more step would add about {gain:.2g} to the log-likelihood.")
    if _has_singular_residual(estimates):
        sentences.append(
            "With a singular residual matrix it may have no maximum: fit fewer parameters."
        )
    yield " ".join([*sentences, "Do not use these values."])


def _has_singular_residual(estimates: Estimates) -> bool:
    pairs = zip(estimates.model.blocks.values(), estimates.outcome.ranks, strict=True)
    return any(block.term == RESIDUAL and rank < len(block.effects) for block, rank in pairs)


def _information_notes(estimates: Estimates) -> Iterator[str]:
    errors = estimates.outcome.errors
    if errors and np.isnan(errors[0]).all():
        yield "The records are too few for standard errors: the information is singular."


def _repeatability_notes(estimates: Estimates) -> list[str]:
    """What is in the numerator, where a term outside it also makes an animal's records alike."""
    record = Record(estimates)
    notes = []
    for trait in range(len(estimates.traits)):
        lasting = record.lasting(trait)
        if outside := surrounding_effects(record.sources(trait), lasting):
            notes.append(
                f"Repeatability counts {joined_terms(lasting)}. It leaves out "
                f"{joined_terms(outside)}, though no animal changes level there. For the "
                "correlation between an animal's records, add the ratio of each term left out."
            )
    return list(dict.fromkeys(notes))


def _scale_notes(estimates: Estimates) -> Iterator[str]:
    for name, term in estimates.model.frame.random.items():
        scale = matrix_scale(term)
        if scale != 1:
            yield (
                f"The given matrix of {name} has a mean diagonal of {scale:.4g}, so ratios count "
                "its variance that many times."
            )
