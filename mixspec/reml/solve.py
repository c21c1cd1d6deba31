"""REML estimation and BLUP for a design, on the engine that suits it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mixspec.errors import InputError
from mixspec.linalg.backends import Backend
from mixspec.model.design import Design
from mixspec.model.moments import Moments
from mixspec.model.structure import Structure
from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.choice import Choice, choose_engine
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.engines.protocol import Blup, Outcome
from mixspec.reml.iteration import Optimum, maximise
from mixspec.reml.journal import Journal, JournalledEngine, checksum, discard
from mixspec.reml.parameters import Parameters
from mixspec.reml.restarts import highest_maximum, may_be_local
from mixspec.reml.sampling import sampling_errors, sampling_root, zero_variances

log = logging.getLogger(__name__)

_COSTLY = 1e9  # flops of a factorisation from which every iterate counts, and is saved
# Predicted gains, for steps of 0.00014 and 0.0045 standard errors.
_TIGHT, _LOOSE = 1e-8, 1e-5
_ROUGH = 0.1
_LEAST_START = 0.02  # eigenvalue of a moment estimate, as a share of the total variance
_LEAST_GIVEN_RESIDUAL = 1e-8  # likewise


@dataclass(frozen=True)
class Settings:
    engine: str = "auto"
    backend: Backend = "auto"
    max_iterations: int = 200
    seed: int = 1
    checkpoint: Path | None = None

    def journal(self, design: Design, engine: str, structure: Structure) -> Journal:
        restrictions = [structure.held, structure.ranks, [m.tolist() for m in structure.start]]
        return Journal(
            self.checkpoint,
            checksum(design, [engine, self.seed, self.max_iterations, *restrictions])
            if self.checkpoint
            else "",
        )


def estimate(
    design: Design, moments: Moments, structure: Structure, contrast: np.ndarray, settings: Settings
) -> Outcome:
    parameters = Parameters(design, moments.phenotypic, moments.uninformed)
    constraints = Constraints(parameters, structure)
    choice = _choose(design, settings, estimating=True)
    if choice.single and choice.engine == "anchored":
        try:
            found, prediction = _anchored_reml(
                design, choice.single, constraints, moments, settings
            )
        except np.linalg.LinAlgError as error:
            discard(settings.checkpoint)
            raise InputError(
                f"The anchored engine cannot fit these data. {error} Use --engine exact, or fit "
                "fewer traits together."
            ) from None
    else:
        found, prediction = _exact_reml(design, constraints, moments, contrast, settings)
    ranks = parameters.ranks(found.vector)
    status = "boundary" if constraints.on_boundary(ranks) else "converged"
    counts = {
        "predicted_further_gain": max(found.remaining_gain, 0.0),
        "free_parameters": constraints.free_parameters,
    }
    return Outcome(
        status
        if found.converged and prediction.details.get("cg_converged", True)
        else "not_converged",
        constraints.with_held(parameters.matrices(found.vector)),
        parameters.roots(found.vector),
        ranks,
        prediction.loglik,
        prediction.solution,
        _details(choice, prediction) | counts,
        sampling_errors(parameters, sampling_root(parameters, found)),
        moments.uninformed,
        zero_variances(parameters, found.vector),
        structure,
    )


def _exact_reml(
    design: Design,
    constraints: Constraints,
    moments: Moments,
    contrast: np.ndarray,
    settings: Settings,
) -> tuple[Optimum, Blup]:
    parameters, pruned = constraints.parameters, design.pruned()
    structure = constraints.structure
    engine = ExactEngine(pruned, settings.backend)
    details = _factor_details(engine)
    if engine.cholesky.flops > _COSTLY:
        start, tolerance = parameters.vector(moments.estimates, _LEAST_START), _LOOSE
        journal = settings.journal(design, "exact", structure)
    else:  # moment estimates are too noisy on small data
        start, tolerance, journal = parameters.even_start(), _TIGHT, Journal()

    def report(iterate: int, loglik: float, short: float) -> None:
        log.info("  iterate %d: log-likelihood %.4f, about %.2g short", iterate, loglik, short)

    journalled = JournalledEngine(engine, journal)
    if structure.ranks and not structure.start:
        # A reduced rank has several maxima. The likeliest lies near the unreduced estimates.
        wider = Constraints(parameters, replace(structure, ranks={}))
        start = maximise(
            journalled, wider, wider.start(start), _ROUGH, settings.max_iterations, report
        ).vector
    found = maximise(
        journalled,
        constraints,
        constraints.start(start),
        tolerance,
        settings.max_iterations,
        report,
    )
    if engine.cholesky.flops <= _COSTLY and may_be_local(found, constraints, design.observed.sum()):
        log.info("  The records are few, so other starts are tried.")
        found, more = highest_maximum(
            engine, constraints, found, tolerance, settings.max_iterations
        )
        details |= more
    if pruned is not design:
        del engine  # its factor must go before the whole pedigree's is allocated
        engine = ExactEngine(design, settings.backend)
    details |= {"iterations": len(found.logliks), "loglik_by_iteration": found.logliks}
    solution = engine.solution(parameters.roots(found.vector), contrast)
    return found, Blup(solution, found.logliks[-1], details)


def _anchored_reml(
    design: Design,
    single: ExactEngine,
    constraints: Constraints,
    moments: Moments,
    settings: Settings,
) -> tuple[Optimum, Blup]:
    from mixspec.reml.engines.anchored.blup import anchored_blup
    from mixspec.reml.engines.anchored.engine import AnchoredEngine
    from mixspec.reml.engines.anchored.estimation import AnchoredFit

    parameters, journal = (
        constraints.parameters,
        settings.journal(design, "anchored", constraints.structure),
    )
    engine = AnchoredEngine(design, single, settings.seed, journal)
    start = constraints.start(parameters.vector(moments.estimates, _LEAST_START))
    found, details = AnchoredFit(engine, constraints, settings.max_iterations).run(start)
    q = engine.data_solution()
    engine.forget_probes()
    blup = anchored_blup(engine.systems, parameters.roots(found.vector), settings.seed, q)
    return found, Blup(blup.solution, blup.loglik, _factor_details(single) | details | blup.details)


def predict(
    design: Design, matrices: list[np.ndarray], contrast: np.ndarray, settings: Settings
) -> Outcome:
    """BLUP with given positive semi-definite matrices, whose total variances must be positive."""
    total = np.zeros(design.traits)
    for k, (term, matrix) in enumerate(zip(design.components, matrices, strict=True)):
        share = 1 if k < len(design.terms) else 1 / (len(matrices) - len(design.terms))
        np.add.at(total, [effect.trait for effect in term.effects], share * np.diag(matrix))
    parameters = Parameters(design, np.diag(total), floor=_LEAST_GIVEN_RESIDUAL)
    choice = _choose(design, settings, estimating=False)
    roots = parameters.exact_roots(matrices)
    prediction = _blup(design, roots, contrast, choice, settings)
    status = "given" if prediction.details.get("cg_converged", True) else "not_converged"
    ranks = parameters.ranks(parameters.vector(matrices))
    details = {"iterations": 0} | _details(choice, prediction)
    return Outcome(status, matrices, roots, ranks, prediction.loglik, prediction.solution, details)


def _blup(
    design: Design,
    roots: list[np.ndarray],
    contrast: np.ndarray,
    choice: Choice,
    settings: Settings,
) -> Blup:
    if choice.engine == "cg":
        from mixspec.reml.engines.iterative.blup import cg_blup

        return cg_blup(design, roots, settings.seed)
    if choice.single and choice.engine == "anchored":
        from mixspec.reml.engines.anchored.anchor import Anchor
        from mixspec.reml.engines.anchored.blup import anchored_blup
        from mixspec.reml.engines.anchored.system import Systems

        matrices = [root @ root.T for root in roots]
        blup = anchored_blup(
            Systems(design, Anchor(choice.single, np.array(matrices))), roots, settings.seed
        )
        return Blup(blup.solution, blup.loglik, _factor_details(choice.single) | blup.details)
    engine = choice.single or ExactEngine(design, settings.backend)
    engine.design = design  # that of the analysis differs from it at most in y
    loglik = engine.likelihood(roots)
    return Blup(engine.solution(roots, contrast), loglik, _factor_details(engine))


def _choose(design: Design, settings: Settings, estimating: bool) -> Choice:
    choice = choose_engine(design, settings.engine, settings.backend, estimating)
    log.info("Engine: %s (%s).", choice.engine, choice.reason)
    return choice


def _details(choice: Choice, prediction: Blup) -> dict[str, Any]:
    return {
        "engine": choice.engine,
        "engine_reason": choice.reason,
        "backend": None,
    } | prediction.details


def _factor_details(engine: ExactEngine) -> dict[str, Any]:
    return {
        "backend": engine.cholesky.backend,
        "equations": engine.equations.pattern.equations,
        "factorisation_flops": engine.cholesky.flops,
    }
