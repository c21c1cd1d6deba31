"""BLUP by preconditioned conjugate gradients, in time and memory linear in the animals."""

import logging
from typing import Any

import numpy as np

from mixspec.linalg.memory import require_memory
from mixspec.linalg.threads import in_parallel
from mixspec.model.design import Design
from mixspec.reml.engine import Prediction, iterative_solution
from mixspec.reml.iterative.checks import ReliabilityCheck
from mixspec.reml.iterative.equations import AbsorbedEquations
from mixspec.reml.iterative.reliability import approximate_pev

log = logging.getLogger(__name__)

_TOLERANCE, _FOR_VARIANCES = 1e-7, 3e-3  # relative residuals
_CHECKED = 6  # animals, each of which costs a solve
_CHUNK = 1 << 16


def cg_blup(design: Design, roots: list[np.ndarray], seed: int) -> Prediction:
    levels, genetic = sum(term.relationship.size for term in design.terms), design.genetic_term
    require_memory(
        8 * levels * design.traits * (10 + 2.5 * design.traits),
        f"BLUP on {levels * design.traits:,} equations",
        "Take fewer traits together.",
    )
    equations = AbsorbedEquations(design, roots)
    right = equations.on_levels(equations.fixed.project(design.y), equations.zeros())
    v, progress = equations.solve(right, _TOLERANCE)
    log.info("  conjugate gradients: %d iterations", len(progress.steps))
    details: dict[str, Any] = {
        "cg_iterations": len(progress.steps),
        "cg_converged": progress.converged,
    }
    left = design.y - equations.on_records(v)
    effects = [
        part @ root.T for part, root in zip(equations.split(v), equations.roots, strict=True)
    ]
    del v, right

    pev = None
    if genetic is not None:
        log.info("Approximate reliabilities.")
        matrices = [root @ root.T for root in roots]
        check = ReliabilityCheck(design, matrices[genetic], _CHECKED, seed)
        explained = _exactly_explained(equations, genetic, check)
        through_mean = _through_mean(equations, genetic)
        pev = approximate_pev(design, matrices)
        for first in range(0, len(pev), _CHUNK):
            part = through_mean[first : first + _CHUNK]
            pev[first : first + _CHUNK] += part @ part.mT
        details |= check.report(pev, explained)
    fixed, residuals = equations.fixed.coefficients(left), equations.fixed.residuals(left)
    return Prediction(iterative_solution(design, fixed, effects, pev, residuals), None, details)


def _exactly_explained(
    equations: AbsorbedEquations, genetic: int, check: ReliabilityCheck
) -> np.ndarray:
    def pev(sample: int) -> float:
        right = equations.zeros()
        equations.split(right)[genetic][check.animals[sample]] = equations.roots[genetic][
            check.traits[sample]
        ]
        progress = equations.solve(right, 10 * _FOR_VARIANCES)[1]
        return float(np.vdot(progress.steps, progress.energies[:-1]))

    return np.asarray(check.prior - in_parallel(pev, range(len(check.animals))))


def _through_mean(equations: AbsorbedEquations, genetic: int) -> np.ndarray:
    """S with SS' the part of each PEV block that comes from not knowing the traits' means.

    For the mean m = 1'R⁻¹Xb of each trait, that is cov(u, m) var(m)⁻¹ cov(m, u). It grows with the
    average relationship, and so matters in closed populations.
    """
    design, noise, root = equations.design, equations.fixed.noise, equations.roots[genetic]
    covariances = np.zeros(
        (design.terms[genetic].relationship.size, design.traits, design.traits), np.float32
    )
    scale = np.tensordot(noise.counts, noise.precisions, 1).diagonal() ** -0.5

    def variances(trait: int) -> np.ndarray:
        ones = np.zeros_like(design.y)
        ones[:, trait] = scale[trait]
        ones -= equations.fixed.residuals(ones)  # no change if the model has a constant
        right = equations.on_levels(noise.solve(ones), equations.zeros())
        v = equations.solve(right, _FOR_VARIANCES)[0]
        covariances[:, :, trait] = equations.split(v)[genetic] @ root.T
        total = ones + equations.on_records(v)
        return np.asarray(noise.solve(total - equations.fixed.residuals(total)).sum(axis=0) * scale)

    variance = np.array(in_parallel(variances, range(design.traits)))
    values, vectors = np.linalg.eigh((variance + variance.T) / 2)
    whitening = (vectors / np.sqrt(np.maximum(values, 1e-12))).astype(np.float32)
    return np.asarray(covariances.reshape(-1, design.traits) @ whitening).reshape(covariances.shape)
