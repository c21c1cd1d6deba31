"""The joint route: the measured trait, on a few cows, fitted together with the factor scores."""

import logging
from collections.abc import Iterator

import numpy as np

from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.inference.estimates import Estimates
from mixspec.inference.solver import Settings, reml
from mixspec.inference.variances import Record, correlation, weighted
from mixspec.model.build import Frame, build_model
from mixspec.model.specification import RESIDUAL
from mixspec.model.structure import Structure
from mixspec.naming import option
from mixspec.routes.comparison import Row
from mixspec.routes.dp_and_ip import DP, trait_names

log = logging.getLogger(__name__)

JOINT = "joint"
_FEWEST_COWS = 30


def run_joint(
    frame: Frame, calibration: Calibration, reference: np.ndarray, settings: Settings
) -> tuple[Estimates, list[str]]:
    """`reference` has a value for each record used, or NaN. Each cow's first one counts."""
    animals = frame.random.get("animal")
    has_further_paths = any(len(term.paths) > 1 for term in frame.random.values())
    if animals is None or frame.classes or has_further_paths:
        raise InputError(
            f"{option('joint', True)} needs an animal model without maternal effects, curves or "
            "residual classes."
        )
    measured = np.flatnonzero(~np.isnan(reference))
    _, first_of_cow = np.unique(animals.codes[0][measured], return_index=True)
    used = measured[first_of_cow]
    if len(used) < _FEWEST_COWS:
        raise InputError(
            f"{option('joint', True)} needs {calibration.trait} for at least {_FEWEST_COWS} cows, "
            f"in samples that the calibration was not trained on, and has {len(used)}. Give more "
            f"with {option('reference')}."
        )
    trait = calibration.response.fitted_name(calibration.trait)
    values = np.full(len(frame.variables.table), np.nan)
    values[frame.rows[used]] = reference[used]
    traits = [trait, *trait_names(calibration, DP)]
    model = build_model(frame.with_values(trait, values).with_traits(traits))

    # With one record a cow, her permanent and residual variances are known only as a sum.
    id_columns = animals.paths[0].term.variables
    permanent_variances = [
        (k, 0, 0)
        for k, (name, effects) in enumerate(frame.random.items())
        if name != "animal" and effects.paths[0].term.variables == id_columns
    ]
    log.info("Route %s: REML of %s, on %s cows, with the scores.", JOINT, trait, f"{len(used):,}")
    estimates, notes = reml(model, settings, JOINT, Structure(loose=permanent_variances))
    notes.append(
        f"{trait} is the measured trait, from one sample each of {len(used):,} cows; "
        f"{len(measured) - len(used):,} later ones were left out."
    )
    if permanent_variances:
        estimates.uninformed[RESIDUAL][0, 0] = True
        notes.append(f"The permanent and residual variances of {trait} are known only as a sum.")
    return estimates, notes


def joint_rows(estimates: Estimates, calibration: Calibration) -> Iterator[Row]:
    """The genetic parameters of the measured trait, and how well its cows connect to the rest."""
    heritability, error = Record(estimates).share([("animal", "")], 0)
    yield Row(JOINT, "heritability", heritability, error)

    # These weights make the measured and the predicted trait from the fitted ones.
    measured = np.eye(len(estimates.traits))[0]
    predicted = np.append(0, calibration.pls.y_loadings)
    measured_variance = weighted(estimates, "animal", np.outer(measured, measured))
    predicted_variance = weighted(estimates, "animal", np.outer(predicted, predicted))
    covariance = weighted(estimates, "animal", np.outer(measured, predicted))
    on_boundary = estimates.outcome.status == "boundary"
    estimate, error = correlation(measured_variance, predicted_variance, covariance, on_boundary)
    yield Row(JOINT, "genetic_correlation_with_prediction", estimate, error)
    yield from _connection_rows(estimates)


def _connection_rows(estimates: Estimates) -> Iterator[Row]:
    frame = estimates.model.frame
    animals = frame.random["animal"]
    is_measured = ~np.isnan(estimates.y[:, 0])
    cows = np.unique(animals.codes[0][is_measured])
    other_cows = np.setdiff1d(animals.codes[0], cows)
    yield Row(JOINT, "reference_cows", float(len(cows)))
    if not len(other_cows):
        return
    related = np.bincount(cows, minlength=len(animals.levels))[:, None] / len(cows)
    animals.relationship.multiply(related)
    yield Row(JOINT, "mean_relationship_with_other_cows", float(related[other_cows].mean()))
    if frame.pedigree and animals.relationship is frame.pedigree.additive:
        sire_of = frame.pedigree.additive.parents[:, 0]
        sires = np.setdiff1d(sire_of[cows], [-1])
        share = np.isin(sire_of[other_cows], sires).mean()
        yield Row(JOINT, "reference_sires", float(len(sires)))
        yield Row(JOINT, "share_of_other_cows_by_these_sires", float(share))
