"""The genetic PEVs of the large-data engines: approximate, measure the error, and refine."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from mixspec.covariances.additive import Additive
from mixspec.covariances.independent import Independent
from mixspec.errors import TooLargeError
from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.engines.iterative.equations import AbsorbedEquations
from mixspec.reml.reliability.checks import YOUNG, Sample, sample_classes
from mixspec.reml.reliability.drift import add_drift, period_weights, prior_drift
from mixspec.reml.reliability.loops import lost_variance, restore_variance
from mixspec.reml.reliability.propagation import Propagation

log = logging.getLogger(__name__)

_REGION_EQUATIONS = 4000  # genetic ones of a usual region's recorded animals
# The exact factor is taken outright if the regions would share few equations, which bounds its
# dense core, and if its diagonal blocks have few values, which bounds its memory.
_FEW_SHARED, _FEW_VALUES = 6000, 2e7
_MOST_IN_ONE = 0.4  # share of the records. A region with more costs about as much as all together.
# The error in the check that is accepted. It leaves room for the animals that are not checked.
_ACCEPTED = 0.025
_PERIODS = (1, 3)  # for the drift
_GROWTH = 4  # of the regions, after a failed check


def genetic_pev(
    equations: AbsorbedEquations, roots: list[np.ndarray], seed: int
) -> tuple[np.ndarray | None, dict[str, Any]]:
    """Animals × effects × effects, and the details for the result.

    There are none if the memory does not allow a result that passes the check.
    """
    design = equations.design
    if design.genetic_term is None:
        return None, {}
    log.info("Reliabilities.")
    effects = len(design.terms[design.genetic_term].effects)
    try:
        return _refined(equations, roots, seed, max(1, _REGION_EQUATIONS // effects))
    except TooLargeError as error:
        return None, {"reliabilities_left_out": str(error)}


def _refined(
    equations: AbsorbedEquations, roots: list[np.ndarray], seed: int, usual: int
) -> tuple[np.ndarray, dict[str, Any]]:
    """Regions start at `usual` recorded animals, and grow until the check passes."""
    design, samples = equations.design, None
    while _can_be_divided(design):
        propagation = Propagation(design, roots, usual)
        if _exact_is_cheap(design, propagation):
            break
        regions = len(propagation.regions)
        homes = propagation.homes
        of_regions, unsettled = propagation.pev()
        del propagation
        samples = samples or sample_classes(equations, unsettled, seed)
        for pev in _completed(equations, of_regions, homes):
            if (error := _error_to_mend(samples, pev)) <= _ACCEPTED:
                return pev, _report(samples, pev, regions)
        log.info("  An error of %.3f was found, so the %d regions are joined.", error, regions)
        usual *= _GROWTH
    return _exact(design, roots), {"reliability_regions": 1, "reliability_error": 0.0}


def _completed(
    equations: AbsorbedEquations, of_regions: np.ndarray, homes: np.ndarray
) -> Iterator[np.ndarray]:
    """The regions' PEVs with the loops and the drift that they miss, for ever more periods."""
    genetic = equations.design.genetic_term
    assert genetic is not None
    term = equations.design.terms[genetic]
    pedigree = term.relationship
    assert isinstance(pedigree, Additive)
    variances = (equations.roots[genetic] ** 2).sum(axis=1)
    lost = lost_variance(pedigree, homes)
    for periods in _PERIODS:
        weights = period_weights(term, periods)
        prior_error = lost - prior_drift(pedigree, weights)
        pev = restore_variance(pedigree, variances, of_regions, lost, prior_error)
        add_drift(equations, weights, pev)
        yield pev


def _can_be_divided(design: Design) -> bool:
    """A given matrix does not say which of its elements belong together."""
    return all(isinstance(term.relationship, Additive | Independent) for term in design.terms)


def _exact_is_cheap(design: Design, propagation: Propagation) -> bool:
    values = sum(term.relationship.size * len(term.effects) ** 2 for term in design.terms)
    is_small = propagation.shared_equations <= _FEW_SHARED and values <= _FEW_VALUES
    largest = max(len(region.records) for region in propagation.regions)
    return is_small or largest > _MOST_IN_ONE * len(design.y)


def _exact(design: Design, roots: list[np.ndarray]) -> np.ndarray:
    assert design.genetic_term is not None
    engine = ExactEngine(design, "numba")
    engine.likelihood(roots)
    return engine.pev(design.genetic_term)


def _error_to_mend(samples: dict[str, Sample], pev: np.ndarray) -> float:
    """Young animals count by their mean: an inbred one errs where its loop crosses regions."""
    errors = [
        sample.errors(pev).mean() if name == YOUNG else sample.errors(pev).max()
        for name, sample in samples.items()
    ]
    return float(max(errors, default=0))


def _report(samples: dict[str, Sample], pev: np.ndarray, regions: int) -> dict[str, Any]:
    by_class = {}
    for name, sample in samples.items():
        errors = sample.errors(pev)
        by_class[name] = {
            "checked": len(errors),
            "mean": float(errors.mean()),
            "worst": float(errors.max()),
        }
    details: dict[str, Any] = {"reliability_regions": regions, "reliability_error": 0.0}
    if by_class:
        worst_class = max(by_class, key=lambda name: by_class[name]["worst"])
        details["reliability_error"] = by_class[worst_class]["worst"]
        details["reliability_worst_class"] = worst_class
        details["reliabilities_checked"] = sum(len(sample.animals) for sample in samples.values())
        details["reliability_errors"] = by_class
    return details
