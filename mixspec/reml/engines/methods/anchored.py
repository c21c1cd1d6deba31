"""The anchored engine, for REML of any model and size. Its code is loaded only when it runs."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mixspec.model.moments import Moments
from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.methods.protocol import (
    LEAST_START,
    NO_INVERSE,
    QUICK_BLUP,
    QUICK_REML,
    Cost,
    Job,
    iterative_bytes,
)
from mixspec.reml.engines.protocol import Blup
from mixspec.reml.errors import BlupFailedError, EstimationFailedError
from mixspec.reml.iteration import Optimum
from mixspec.reml.journal import Journal
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import WORKERS

if TYPE_CHECKING:
    from mixspec.reml.engines.anchored.estimation import AnchoredFit
    from mixspec.reml.reduced.solver import Solver

_FLOPS_A_GIVEN_ENTRY = 4e4  # of an exact factorisation, for an entry that each iteration reads
_BLOCKS_A_THREAD = 6  # of records × traits × LANES, or as much in the equations


class AnchoredMethod:
    name = "anchored"

    def __init__(self, job: Job) -> None:
        self._job = job

    def unsupported(self) -> str | None:
        return None if self._job.design.has_inverses else NO_INVERSE

    def cost(self, bearable: float) -> Cost:
        job = self._job
        if not job.estimating:  # it adds only the log-likelihood to what the CG engine gives
            return Cost(np.inf)
        # With one effect a term, exact results cost little more than two factorisations.
        is_scalar = all(len(term.effects) == 1 for term in job.design.terms)
        quick = QUICK_BLUP if is_scalar else QUICK_REML
        return Cost(quick + _FLOPS_A_GIVEN_ENTRY * job.design.given_entries)

    def prepare(self) -> None:
        design = self._job.design
        solving = 4.0 * LANES * design.y.size * (1 + WORKERS * _BLOCKS_A_THREAD)
        require_memory(
            max(solving, iterative_bytes(design)),
            f"The anchored engine, on {design.traits} traits,",
            "Fit fewer traits or factors together.",
        )

    def predict(self, roots: list[np.ndarray]) -> Blup:
        from mixspec.reml.reduced.solver import Solver

        try:
            return self._blup(Solver.of(self._job.design, roots))
        except np.linalg.LinAlgError as error:
            raise BlupFailedError(str(error)) from None

    def _blup(self, solver: Solver, start: np.ndarray | None = None) -> Blup:
        from mixspec.reml.engines.anchored.likelihood import sampled_loglik
        from mixspec.reml.engines.iterative import iterative_blup

        job = self._job
        blup, squares = iterative_blup(solver, job.contrast, job.controls.seed, start)
        loglik, error = sampled_loglik(solver, squares, job.controls.seed)
        return Blup(blup.solution, loglik, blup.details | {"loglik_error": error})

    def estimate(self, constraints: Constraints, moments: Moments) -> tuple[Optimum, Blup]:
        try:
            return self._estimate(constraints, moments)
        except np.linalg.LinAlgError as error:
            message = f"The anchored engine cannot fit these data. {error}"
            raise EstimationFailedError(message) from None

    def _estimate(self, constraints: Constraints, moments: Moments) -> tuple[Optimum, Blup]:
        journal = self._job.journal(self.name, constraints.structure)
        fit = anchored_fit(self._job, constraints, moments, journal)
        optimum, details = fit.run()
        start = fit.engine.data_solution()
        solver = fit.engine.solver_at(constraints.parameters.roots(optimum.vector))
        blup = self._blup(solver, start)
        return optimum, replace(blup, details=details | blup.details)


def anchored_fit(
    job: Job, constraints: Constraints, moments: Moments, journal: Journal
) -> AnchoredFit:
    """Ready to run, from the moment estimates."""
    from mixspec.reml.engines.anchored.engine import AnchoredEngine
    from mixspec.reml.engines.anchored.estimation import AnchoredFit

    parameters = constraints.parameters
    start = constraints.start(parameters.vector(moments.estimates, LEAST_START))
    engine = AnchoredEngine(job.design, parameters, start, job.controls.seed, journal)
    return AnchoredFit(engine, constraints, job.controls.max_iterations)
