"""REML on the anchored engine: converge roughly, add probes until they suffice, converge finely."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.anchored.engine import AnchoredEngine
from mixspec.reml.iteration import Iterate, Optimum, maximise
from mixspec.reml.sampling import sampling_errors, sampling_root
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import require_memory
from mixspec.runtime.progress import report_progress

log = logging.getLogger(__name__)

MONTE_CARLO_ERROR = 0.07  # root mean square, in standard errors
_AIM = 0.065  # so that one round of new probes is usually enough
_MOST_BLOCKS = 64  # that a small fit takes outright
_FEW_VALUES = 50_000  # of a fit that counts as small
_CHEAP_VALUES = 1_400_000  # of all its blocks together
_MOST_SOLVED_TRAITS = 10  # above this, the information stays at its Galerkin bound


@dataclass(frozen=True)
class _Stage:
    step: float  # stop when the next step is shorter: root mean square, in standard errors
    precision: float  # see AnchoredEngine.precision
    later: int = 0  # iterates that the later stages usually take


_ROUGH = _Stage(step=0.5, precision=0.3, later=3)
_FINE = _Stage(step=0.02, precision=0.03)
_FINER = _Stage(step=0.001, precision=0.003)


class AnchoredFit:
    def __init__(
        self, engine: AnchoredEngine, constraints: Constraints, max_iterations: int
    ) -> None:
        self._engine = engine
        self._constraints = constraints
        self._parameters = constraints.parameters
        self._max_iterations = max_iterations
        self._iterations = 0

    def run(self, start: np.ndarray) -> tuple[Optimum, dict[str, Any]]:
        """Also returns the details for the result."""
        engine = self._engine
        optimum = self._converge_finely(self._converge_roughly(start))
        report_progress("REML", self._iterations, self._iterations)

        details: dict[str, Any] = {}
        if not engine.solve_information:
            log.info("Standard errors.")
            if engine.design.traits <= _MOST_SOLVED_TRAITS:
                information = engine.information(self._parameters.directions, solve=True)
                optimum = replace(optimum, information=information)
            else:
                details["standard_errors_high_by"] = self._excess_of_bound(optimum)
        details |= {
            "iterations": self._iterations,
            "probes": engine.probes,
            "trace_estimator": "plain" if engine.plain else "anchored",
            "monte_carlo_error": self._errors(optimum)[0],
        }
        return optimum, details

    def _converge_roughly(self, start: np.ndarray) -> Optimum:
        engine = self._engine
        engine.anchor_at(self._parameters.matrices(start))
        if not engine.design.is_balanced:
            first = self._maximise(start, _ROUGH, most=1)
            self._iterations = 0  # the same point is the first of the next stage
            self._sample_plainly_if_steadier(self.monte_carlo_error(first))
        optimum = self._maximise(start, _ROUGH)
        if self._new_anchor_pays(optimum):
            engine.anchor_at(self._parameters.matrices(optimum.vector))
            optimum = self._maximise(optimum.vector, _ROUGH)
        return optimum

    def _converge_finely(self, optimum: Optimum) -> Optimum:
        values = self._engine.design.y.size
        if values < _FEW_VALUES:
            # A standard error then moves quickly with the estimates, and probes are cheap.
            stage = _FINER
            self._engine.blocks = min(_MOST_BLOCKS, _CHEAP_VALUES // values)
        else:
            stage = _FINE
            if optimum.converged:
                self._reduce_error(self.monte_carlo_error(optimum))
        while optimum.converged:
            optimum = self._maximise(optimum.vector, stage)
            error = self.monte_carlo_error(optimum)
            if error <= MONTE_CARLO_ERROR:
                break
            self._reduce_error(error)
        return optimum

    def _maximise(self, vector: np.ndarray, stage: _Stage, most: int | None = None) -> Optimum:
        """One stage, of at most `most` iterates, or else of those that the fit has left."""
        engine = self._engine
        engine.precision = stage.precision
        engine.restart()
        earlier = self._iterations
        if most is None:
            most = self._max_iterations - earlier

        def report(iterate: Iterate) -> None:
            number = earlier + iterate.number
            detail = (
                f"iterate {number}: {engine.probes} probes, "
                f"log-likelihood about {iterate.short:.2g} short"
            )
            report_progress("REML", number, number + iterate.to_come + stage.later, detail)

        optimum = maximise(
            engine,
            self._constraints,
            vector,
            tolerance=len(vector) * stage.step**2 / 2,
            max_iterations=most,
            report=report,
        )
        self._iterations += len(optimum.logliks)
        return optimum

    def monte_carlo_error(self, optimum: Optimum) -> float:
        """At the latest point, in standard errors. It decides how many probes are taken."""
        return max(self._errors(optimum))

    def _errors(self, optimum: Optimum) -> tuple[float, float]:
        """The Monte Carlo error, from the spread of the probes' own Newton steps.

        Returns its root mean squares over the components and over independent directions.
        """
        root = sampling_root(self._parameters, optimum)
        if np.isnan(root).any():
            raise np.linalg.LinAlgError("The information is singular.")
        scores = self._engine.scores(self._parameters.directions)
        steps = (scores - scores.mean(axis=0)) @ root / np.sqrt(len(scores) * (len(scores) - 1))
        errors = self._component_errors(root)
        variances = (errors**2).sum(axis=0)
        varies = variances > 0
        by_component = ((steps @ errors[:, varies]) ** 2).sum(axis=0) / variances[varies]
        return float(np.sqrt(by_component.mean())), float(np.sqrt((steps**2).sum(axis=0).mean()))

    def _component_errors(self, root: np.ndarray) -> np.ndarray:
        errors = sampling_errors(self._parameters, root)
        return np.hstack([matrix[:, *np.tril_indices(matrix.shape[1])] for matrix in errors])

    def _blocks_for(self, error: float) -> int:
        probes = self._engine.probes * (error / _AIM) ** 2
        return int(np.ceil((probes + 1) / LANES))

    def _sample_plainly_if_steadier(self, error: float) -> bool:
        """A plain probe errs by one standard error. Returns whether the engine changed to those."""
        engine = self._engine
        if engine.plain or error * np.sqrt(engine.probes) <= 1:
            return False
        engine.plain = True
        engine.forget_probes()
        return True

    def _reduce_error(self, error: float) -> None:
        """The anchor can become a poor guide at any stage, as a rare trait's estimates move."""
        if error <= MONTE_CARLO_ERROR:
            return
        if self._sample_plainly_if_steadier(error):
            error = self._engine.probes**-0.5
        if error > MONTE_CARLO_ERROR:
            self._add_probes(error)

    def _add_probes(self, error: float) -> None:
        engine = self._engine
        blocks = self._blocks_for(error)
        probes = blocks * LANES - 1
        log.info("Monte Carlo error %.3f standard errors: going on with %d probes.", error, probes)
        require_memory(
            3 * 4 * LANES * engine.design.y.size * (blocks - engine.blocks),
            f"Going on with {probes} probes",
            "Fit fewer traits together.",
        )
        engine.blocks = blocks

    def _new_anchor_pays(self, optimum: Optimum) -> bool:
        """Whether factoring again costs less than the probes that a closer anchor may save."""
        engine = self._engine
        blocks = min(_MOST_BLOCKS, self._blocks_for(self.monte_carlo_error(optimum)))
        spared = (blocks - engine.blocks) / 2
        # A block takes about 30 solves, each worth 1e5 dense flops a record.
        return 3 * engine.anchor.single.cholesky.flops < spared * 30 * 1e5 * len(engine.design.y)

    def _excess_of_bound(self, optimum: Optimum) -> float:
        """How much too large the standard errors are, as a share, on a sample of components."""
        parameters = self._parameters
        root = sampling_root(parameters, optimum)
        errors = self._component_errors(root)
        errors = errors[:, errors.any(axis=0)]
        chosen = errors[:, np.linspace(0, errors.shape[1] - 1, 2 * LANES).astype(int)]
        combinations = root @ (chosen / np.linalg.norm(chosen, axis=0))
        solved = self._engine.information_along(parameters.directions, combinations)
        return float(np.sqrt(np.diag(solved)).mean() - 1)
