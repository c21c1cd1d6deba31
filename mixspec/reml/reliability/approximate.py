"""The genetic PEVs of the large-data engines: approximate, measure the error, and refine."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from mixspec.errors import TooLargeError
from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.reduced.solver import Solver
from mixspec.reml.reliability.checks import UNPROVEN, Sample, sample_classes
from mixspec.reml.reliability.drift import add_drift, period_weights, prior_drift
from mixspec.reml.reliability.loops import lost_variance, restore_variance
from mixspec.reml.reliability.partition import pedigree_of, record_regions
from mixspec.reml.reliability.propagation import Propagation

log = logging.getLogger(__name__)

_REGION_EQUATIONS = 4000  # genetic ones of a usual region's recorded animals
# The exact factor is taken outright if the regions would share few equations, which bounds its
# dense core, and if its diagonal blocks have few values, which bounds its memory.
_FEW_SHARED, _FEW_VALUES = 6000, 2e7
_MOST_IN_ONE = 0.4  # share of the records. A region with more costs about as much as all together.
# The error in the check that is accepted. It leaves room for the animals that are not checked.
_ACCEPTED = 0.015
_TOLERABLE = 0.02  # where nothing finer fits in memory
_ACCEPTED_UNPROVEN = 0.05  # an inbred animal with little information errs more
_PERIODS = (1, 3)  # for the drift
_GROWTH = 4  # of the regions, after a failed check


def genetic_pev(
    solver: Solver, roots: list[np.ndarray], seed: int
) -> tuple[np.ndarray | None, dict[str, Any]]:
    """Animals × effects × effects, and the details for the result.

    There are none if the memory does not allow a result that passes the check.
    """
    design = solver.design
    if design.genetic_term is None:
        return None, {}
    log.info("Reliabilities.")
    effects = len(design.terms[design.genetic_term].effects)
    usual = max(1, _REGION_EQUATIONS // effects)
    tolerable = None
    try:
        for pev, samples, regions in _approximations(solver, roots, seed, usual):
            if _passes(samples, pev, _ACCEPTED):
                return pev, _report(samples, pev, regions)
            if _passes(samples, pev, _TOLERABLE):
                tolerable = pev, _report(samples, pev, regions)
        return _exact(design, roots), {"reliability_regions": 1, "reliability_error": 0.0}
    except TooLargeError as error:
        return tolerable or (None, {"reliabilities_left_out": str(error)})


def _approximations(
    solver: Solver, roots: list[np.ndarray], seed: int, usual: int
) -> Iterator[tuple[np.ndarray, dict[str, Sample], int]]:
    """Ever finer PEVs, each with the animals to check it on and its number of regions.

    Regions start at `usual` recorded animals, and grow until the exact solution is as cheap.
    """
    design = solver.design
    samples = None
    while all(term.relationship.is_local for term in design.terms):
        record_region = record_regions(design, usual)
        if np.bincount(record_region).max() > _MOST_IN_ONE * len(record_region):
            return
        propagation = Propagation(design, roots, record_region, usual)
        if _exact_is_cheap(design, propagation):
            return
        regions = len(propagation.regions)
        homes = propagation.homes
        known_columns = propagation.known_columns
        of_regions, unsettled = propagation.pev()
        del propagation
        if samples is None:
            samples = sample_classes(solver, unsettled, record_region, seed)
        for pev in _completed(solver, of_regions, homes, known_columns):
            yield pev, samples, regions
        log.info("  The check found too large an error, so the %d regions are joined.", regions)
        usual *= _GROWTH


def _completed(
    solver: Solver, of_regions: np.ndarray, homes: np.ndarray, known_columns: np.ndarray
) -> Iterator[np.ndarray]:
    """The regions' PEVs with the loops and the drift that they miss, for ever more periods."""
    genetic = solver.design.genetic_term
    assert genetic is not None
    term = solver.design.genetic
    pedigree = pedigree_of(term)
    variances = (solver.roots[genetic] ** 2).sum(axis=1)
    lost = lost_variance(pedigree, homes)
    for periods in _PERIODS:
        weights = period_weights(term, periods)
        prior_error = lost - prior_drift(pedigree, weights)
        pev = restore_variance(pedigree, variances, of_regions, lost, prior_error)
        add_drift(solver, weights, known_columns, pev)
        yield pev


def _exact_is_cheap(design: Design, propagation: Propagation) -> bool:
    values = sum(term.relationship.size * len(term.effects) ** 2 for term in design.terms)
    return propagation.shared_equations <= _FEW_SHARED and values <= _FEW_VALUES


def _exact(design: Design, roots: list[np.ndarray]) -> np.ndarray:
    assert design.genetic_term is not None
    engine = ExactEngine(design, "numba")
    engine.likelihood(roots)
    return engine.pev(design.genetic_term)


def _passes(samples: dict[str, Sample], pev: np.ndarray, for_proven: float) -> bool:
    for name, sample in samples.items():
        accepted = _ACCEPTED_UNPROVEN if name in UNPROVEN else for_proven
        if not sample.errors(pev).max() <= accepted:
            return False
    return True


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
