"""The joint route: the measured trait, on a few cows, fitted together with the factor scores."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.inference.estimates import Estimates
from mixspec.inference.solver import reml
from mixspec.inference.variances import Record, correlation, weighted
from mixspec.model.build import Frame, build_model
from mixspec.model.specification import RESIDUAL
from mixspec.model.structure import Structure
from mixspec.reml.solve import Settings
from mixspec.routes.comparison import Row
from mixspec.routes.dp_and_ip import DP, trait_names

log = logging.getLogger(__name__)

JOINT = "joint"
_FEWEST_COWS = 30


def run_joint(
    frame: Frame, calibration: Calibration, reference: np.ndarray, settings: Settings
) -> tuple[Estimates, list[str]]:
    """`reference` has a value for each record used, or NaN. Each cow's first one counts."""
    own, name = frame.random.get("animal"), calibration.response.fitted_name(calibration.trait)
    if own is None or frame.classes or any(len(term.paths) > 1 for term in frame.random.values()):
        raise InputError(
            "--joint needs an animal model without maternal effects, curves or residual classes."
        )
    measured = np.flatnonzero(~np.isnan(reference))
    first = measured[np.unique(own.codes[0][measured], return_index=True)[1]]
    if len(first) < _FEWEST_COWS:
        raise InputError(
            f"--joint needs {calibration.trait} for at least {_FEWEST_COWS} cows, in samples that "
            "the "
            f"calibration was not trained on, and has {len(first)}. Give more with --reference."
        )
    values = np.full(len(frame.variables.table), np.nan)
    values[frame.rows[first]] = reference[first]
    spec = frame.spec.with_traits([name, *trait_names(calibration, DP)])
    model = build_model(
        replace(frame, spec=spec, variables=frame.variables.with_trait(name, values))
    )
    # With one record a cow, her permanent and residual variances are known only as a sum.
    lasting = [
        k
        for k, (term, other) in enumerate(frame.random.items())
        if term != "animal" and other.paths[0].term.variables == own.paths[0].term.variables
    ]
    log.info("Route %s: REML of %s, on %s cows, with the scores.", JOINT, name, f"{len(first):,}")
    estimates, notes = reml(model, settings, JOINT, Structure(loose=[(k, 0, 0) for k in lasting]))
    notes.append(
        f"{name} is the measured trait, from one sample each of {len(first):,} cows; "
        f"{len(measured) - len(first):,} later ones were left out."
    )
    if lasting:
        estimates.uninformed[RESIDUAL][0, 0] = True
        notes.append(f"The permanent and residual variances of {name} are known only as a sum.")
    return estimates, notes


def joint_rows(estimates: Estimates, calibration: Calibration) -> Iterator[Row]:
    """Of the measured trait; and how well its cows connect to the other recorded ones."""
    yield JOINT, "heritability", *Record(estimates).share([("animal", "")], 0)
    trait, prediction = np.eye(len(estimates.traits))[0], np.append(0, calibration.pls.y_loadings)
    pairs = (trait, trait), (prediction, prediction), (trait, prediction)
    one, other, shared = (weighted(estimates, "animal", np.outer(*pair)) for pair in pairs)
    yield (
        JOINT,
        "genetic_correlation_with_prediction",
        *correlation(one, other, shared, estimates.outcome.status == "boundary"),
    )

    frame = estimates.model.frame
    animals = frame.random["animal"]
    cows = np.unique(animals.codes[0][~np.isnan(estimates.y[:, 0])])
    rest = np.setdiff1d(animals.codes[0], cows)
    yield JOINT, "reference_cows", float(len(cows)), np.nan
    if not len(rest):
        return
    related = np.bincount(cows, minlength=len(animals.levels))[:, None] / len(cows)
    animals.relationship.multiply(related)
    yield JOINT, "mean_relationship_with_other_cows", float(related[rest].mean()), np.nan
    if frame.pedigree and animals.relationship is frame.pedigree.additive:
        sires = frame.pedigree.additive.parents[:, 0]
        known = np.setdiff1d(sires[cows], [-1])
        yield JOINT, "reference_sires", float(len(known)), np.nan
        yield (
            JOINT,
            "share_of_other_cows_by_these_sires",
            float(np.isin(sires[rest], known).mean()),
            np.nan,
        )
