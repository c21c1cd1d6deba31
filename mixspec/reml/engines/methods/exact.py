"""The exact engine, for any model whose sparse factor fits in memory."""

import contextlib
import logging
from typing import Any

import numpy as np

from mixspec.errors import TooLargeError
from mixspec.linalg.backends import factor_bytes
from mixspec.model.design import Design
from mixspec.model.moments import Moments
from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.engines.methods.anchored import anchored_fit
from mixspec.reml.engines.methods.protocol import LEAST_START, NO_INVERSE, Cost, Job, factor_details
from mixspec.reml.engines.protocol import Blup, Likelihood
from mixspec.reml.errors import ExactTooLargeError
from mixspec.reml.iteration import Iterate, Optimum, maximise
from mixspec.reml.journal import JournalledEngine
from mixspec.reml.restarts import highest_maximum, may_be_local
from mixspec.runtime.memory import free_bytes, require_memory
from mixspec.runtime.progress import report_progress

log = logging.getLogger(__name__)

_COSTLY = 1e9  # flops of a factorisation from which every iterate counts, and is saved
_WORTH_A_GUIDE, _GUIDE_A_VALUE = 5e10, 8e5  # and from which probes find the start
_TIGHT = 1e-8  # the predicted gain of a step of 0.00014 standard errors
_LOOSE = 1e-5  # and of one of 0.0045
_ROUGH = 0.1  # the gain at which a search for a start ends
_LEAST_WORDS = 20  # that this engine holds for each value of a level's block, with no fill
_LEAST_FLOPS = 3e4  # that take as long as all its work on such a value
_MOST_LEVELS = 2_000_000  # above which finding the cost takes as long as another engine
_TOO_MANY = Cost(np.inf, description="the equations are too many for a quick exact solution")
_HOPELESS = Cost(np.inf, fits=False, description="an exact factor would not fit in memory")


class ExactMethod:
    name = "exact"

    def __init__(self, job: Job) -> None:
        self._job = job
        self._flops = 0.0  # of a factorisation, once the job is taken
        self._analysis: ExactEngine | None = None  # of all equations, if the cost needed it
        # Otherwise the analysis of one trait tells the cost of all.
        self._is_analysed_whole = job.design.traits == 1 or not job.design.is_plain

    def unsupported(self) -> str | None:
        return None if self._job.design.has_inverses else NO_INVERSE

    def cost(self, bearable: float) -> Cost:
        terms = self._job.design.terms
        block_values = sum(term.relationship.size * len(term.effects) ** 2 for term in terms)
        if 8.0 * _LEAST_WORDS * block_values > free_bytes():
            return _HOPELESS
        levels = sum(term.relationship.size for term in terms)
        if _LEAST_FLOPS * block_values > bearable or levels > _MOST_LEVELS:
            return _TOO_MANY
        try:
            flops, needed = self._flops_and_bytes()
        except TooLargeError:
            return _HOPELESS
        description = f"an exact factorisation takes {flops:.0e} flops and {needed / 1e9:.1f} GB"
        return Cost(flops, needed <= free_bytes(), description)

    def _flops_and_bytes(self) -> tuple[float, float]:
        job = self._job
        if not self._is_analysed_whole:
            flops = job.one_trait.cholesky.flops * job.design.traits**3
            return flops, self._bytes_from_one_trait()
        if self._analysis is None:
            self._analysis = ExactEngine(job.design, job.controls.backend)
        cholesky = self._analysis.cholesky
        needed = factor_bytes(self._analysis.equations.pattern, cholesky.tree, "numba")
        return cholesky.flops, needed

    def _bytes_from_one_trait(self) -> float:
        design = self._job.design
        single = self._job.one_trait
        pattern = single.equations.pattern
        traits = design.traits
        needed = factor_bytes(pattern, single.cholesky.tree, "numba") * traits**2
        if self._job.estimating:  # the average information takes a column for each parameter
            parameters = len(design.components) * traits * (traits + 1) / 2
            needed += 8 * parameters * traits * (pattern.equations + 2 * len(design.y))
        return needed

    def prepare(self) -> None:
        self._flops, needed = self._flops_and_bytes()
        if self._is_analysed_whole:  # that analysis makes its own check
            return
        try:
            require_memory(needed, f"The exact engine, on {self._job.design.traits} traits,", "")
        except TooLargeError as error:
            raise ExactTooLargeError(str(error).rstrip()) from None

    def _engine_for(self, design: Design) -> ExactEngine:
        """It takes over any analysis that the cost needed."""
        analysis = self._analysis
        self._analysis = None
        if analysis is not None and analysis.design is design:
            return analysis
        del analysis
        return ExactEngine(design, self._job.controls.backend)

    def predict(self, roots: list[np.ndarray]) -> Blup:
        job = self._job
        engine = self._engine_for(job.design)
        loglik = engine.likelihood(roots)
        return Blup(engine.solution(roots, job.contrast), loglik, factor_details(engine))

    def estimate(self, constraints: Constraints, moments: Moments) -> tuple[Optimum, Blup]:
        job = self._job
        parameters = constraints.parameters
        is_guided = self._flops > max(_WORTH_A_GUIDE, _GUIDE_A_VALUE * job.design.workload)
        pruned = job.design if is_guided else job.design.pruned()
        engine = self._engine_for(pruned)
        details = factor_details(engine)
        if is_guided:
            optimum = self._maximise_guided(engine, constraints, moments)
        elif engine.cholesky.flops > _COSTLY:
            optimum = self._maximise_costly(engine, constraints, moments)
        else:
            optimum, of_starts = self._maximise_cheap(engine, constraints)
            details |= of_starts
        details |= {"iterations": len(optimum.logliks), "loglik_by_iteration": optimum.logliks}

        if pruned is not job.design:
            del engine  # its factor must go before the whole pedigree's is allocated
            engine = ExactEngine(job.design, job.controls.backend)
        solution = engine.solution(parameters.roots(optimum.vector), job.contrast)
        return optimum, Blup(solution, optimum.logliks[-1], details)

    def _maximise_guided(
        self, engine: ExactEngine, constraints: Constraints, moments: Moments
    ) -> Optimum:
        """From the anchored engine's estimates, which leave about two exact iterates."""
        job = self._job
        journal = job.journal(self.name, constraints.structure)
        start = constraints.start(constraints.parameters.vector(moments.estimates, LEAST_START))
        with contextlib.suppress(np.linalg.LinAlgError):  # the exact iterates need no guide
            start = anchored_fit(job, constraints, moments, journal).near_optimum()
        return self._climb(JournalledEngine(engine, journal), constraints, start, _LOOSE)

    def _maximise_costly(
        self, engine: ExactEngine, constraints: Constraints, moments: Moments
    ) -> Optimum:
        """From the moment estimates, and with a checkpoint."""
        start = constraints.parameters.vector(moments.estimates, LEAST_START)
        journal = self._job.journal(self.name, constraints.structure)
        return self._maximise(JournalledEngine(engine, journal), constraints, start, _LOOSE)

    def _maximise_cheap(
        self, engine: ExactEngine, constraints: Constraints
    ) -> tuple[Optimum, dict[str, Any]]:
        """From an even start, as moments are too noisy on small data, and perhaps from others."""
        optimum = self._maximise(engine, constraints, constraints.parameters.even_start(), _TIGHT)
        if not may_be_local(optimum, constraints, self._job.design.observed.sum()):
            return optimum, {}
        log.info("  The records are few, so other starts are tried.")
        max_iterations = self._job.controls.max_iterations
        return highest_maximum(engine, constraints, optimum, _TIGHT, max_iterations)

    def _maximise(
        self, likelihood: Likelihood, constraints: Constraints, start: np.ndarray, tolerance: float
    ) -> Optimum:
        structure = constraints.structure
        if structure.ranks and not structure.start:
            start = self._maximise(likelihood, constraints.unreduced(), start, _ROUGH).vector
        return self._climb(likelihood, constraints, constraints.start(start), tolerance)

    def _climb(
        self, likelihood: Likelihood, constraints: Constraints, start: np.ndarray, tolerance: float
    ) -> Optimum:
        optimum = maximise(
            likelihood,
            constraints,
            start,
            tolerance=tolerance,
            max_iterations=self._job.controls.max_iterations,
            report=_report,
        )
        report_progress("REML", len(optimum.logliks), len(optimum.logliks))
        return optimum


def _report(iterate: Iterate) -> None:
    detail = (
        f"iterate {iterate.number}: log-likelihood {iterate.loglik:.4f}, "
        f"about {iterate.short:.2g} short"
    )
    report_progress("REML", iterate.number, iterate.number + iterate.to_come, detail)
