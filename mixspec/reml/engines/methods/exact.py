"""The exact engine, for any model whose sparse factor fits in memory."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from mixspec.errors import TooLargeError
from mixspec.linalg.backends import factor_bytes
from mixspec.model.moments import Moments
from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.exact import ExactEngine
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
_TIGHT = 1e-8  # the predicted gain of a step of 0.00014 standard errors
_LOOSE = 1e-5  # and of one of 0.0045
_ROUGH = 0.1  # the gain at which a search for a start ends
_LEAST_WORDS = 20  # that this engine holds for each value of a level's block, with no fill
_HOPELESS = Cost(np.inf, fits=False, description="an exact factor would not fit in memory")


class ExactMethod:
    name = "exact"

    def __init__(self, job: Job) -> None:
        self._job = job
        self._analysis: ExactEngine | None = None  # of all equations, if the cost needed it
        # Otherwise the analysis of one trait tells the cost of all.
        self._is_analysed_whole = job.design.traits == 1 or not job.design.is_plain

    def unsupported(self) -> str | None:
        return None if self._job.design.has_inverses else NO_INVERSE

    def pointless(self) -> str | None:
        return None

    def cost(self) -> Cost:
        job = self._job
        if not job.estimating and self._least_bytes() > free_bytes():
            return _HOPELESS
        try:
            flops, needed = self._flops_and_bytes()
        except TooLargeError:
            if job.estimating:  # every engine for REML needs a factor
                raise
            return _HOPELESS
        description = f"an exact factorisation takes {flops:.0e} flops and {needed / 1e9:.1f} GB"
        return Cost(flops, needed <= free_bytes(), description)

    def _least_bytes(self) -> float:
        terms = self._job.design.terms
        values = sum(term.relationship.size * len(term.effects) ** 2 for term in terms)
        return 8.0 * _LEAST_WORDS * values

    def _flops_and_bytes(self) -> tuple[float, float]:
        job = self._job
        if not self._is_analysed_whole:
            flops = job.one_trait.cholesky.flops * job.design.traits**3
            return flops, self._bytes_from_one_trait()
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
        if self._is_analysed_whole:  # that analysis makes its own check
            return
        needed = self._bytes_from_one_trait()
        try:
            require_memory(needed, f"The exact engine, on {self._job.design.traits} traits,", "")
        except TooLargeError as error:
            raise ExactTooLargeError(str(error).rstrip()) from None

    def predict(self, roots: list[np.ndarray]) -> Blup:
        job = self._job
        engine = self._analysis
        self._analysis = None
        if engine is None:
            engine = ExactEngine(job.design, job.controls.backend)
        loglik = engine.likelihood(roots)
        return Blup(engine.solution(roots, job.contrast), loglik, factor_details(engine))

    def estimate(self, constraints: Constraints, moments: Moments) -> tuple[Optimum, Blup]:
        job = self._job
        parameters = constraints.parameters
        pruned = job.design.pruned()
        engine = ExactEngine(pruned, job.controls.backend)
        details = factor_details(engine)
        if engine.cholesky.flops > _COSTLY:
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
            # A reduced rank has several maxima. The likeliest lies near the unreduced estimates.
            unreduced = Constraints(constraints.parameters, replace(structure, ranks={}))
            start = self._maximise(likelihood, unreduced, start, _ROUGH).vector
        optimum = maximise(
            likelihood,
            constraints,
            constraints.start(start),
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
