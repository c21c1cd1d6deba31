"""REML on the anchored engine: converge roughly, add probes until they suffice, converge finely."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.anchored.engine import AnchoredEngine
from mixspec.reml.iteration import Optimum, maximise
from mixspec.reml.sampling import sampling_errors, sampling_root
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import require_memory

log = logging.getLogger(__name__)

MONTE_CARLO_ERROR = 0.07  # root mean square, in standard errors
_AIM = 0.065  # so that one round of new probes is usually enough
_MOST_BLOCKS = 64  # that a small fit takes outright
_FEW_VALUES, _CHEAP_VALUES = 50_000, 1_400_000  # of a fit; of all its blocks together
_MOST_SOLVED_TRAITS = 10  # above this, the information stays at its Galerkin bound


@dataclass(frozen=True)
class _Stage:
    step: float  # stop when the next step is shorter: root mean square, in standard errors
    precision: float  # see AnchoredEngine.precision


_ROUGH, _FINE, _FINER = _Stage(0.5, 0.3), _Stage(0.02, 0.03), _Stage(0.001, 0.003)


class AnchoredFit:
    def __init__(
        self, engine: AnchoredEngine, constraints: Constraints, max_iterations: int
    ) -> None:
        self._engine, self._parameters, self._most = engine, constraints.parameters, max_iterations
        self._constraints = constraints
        self._iterations = 0

    def run(self, start: np.ndarray) -> tuple[Optimum, dict[str, Any]]:
        """Also returns the details for the result."""
        engine, parameters = self._engine, self._parameters
        engine.anchor_at(parameters.matrices(start))
        if not engine.design.is_balanced:
            first = self._maximise(start, _ROUGH, most=1)
            self._iterations = 0  # the same point is the first of the next stage
            self._sample_plainly_if_steadier(self._error(first))
        found = self._maximise(start, _ROUGH)
        if self._new_anchor_pays(found):
            engine.anchor_at(parameters.matrices(found.vector))
            found = self._maximise(found.vector, _ROUGH)

        # With few records a standard error moves quickly with the estimates, and probes are cheap.
        few = engine.design.y.size < _FEW_VALUES
        if few:
            engine.blocks = min(_MOST_BLOCKS, _CHEAP_VALUES // engine.design.y.size)
        elif found.converged:
            self._reduce_error(self._error(found))
        while found.converged:
            found = self._maximise(found.vector, _FINER if few else _FINE)
            if (error := self._error(found)) <= MONTE_CARLO_ERROR:
                break
            self._reduce_error(error)

        details: dict[str, Any] = {}
        if not engine.solve_information:
            log.info("Standard errors.")
            if engine.design.traits <= _MOST_SOLVED_TRAITS:
                found = replace(
                    found, information=engine.information(parameters.directions, solve=True)
                )
            else:
                details["standard_errors_high_by"] = self._excess_of_bound(found)
        details |= {
            "iterations": self._iterations,
            "probes": engine.probes,
            "trace_estimator": "plain" if engine.plain else "anchored",
            "monte_carlo_error": self._errors(found)[0],
        }
        return found, details

    def _maximise(self, vector: np.ndarray, stage: _Stage, most: int | None = None) -> Optimum:
        self._engine.precision = stage.precision
        self._engine.restart()
        tolerance, first = len(vector) * stage.step**2 / 2, self._iterations

        def report(iterate: int, gained: float, short: float) -> None:
            probes = self._engine.probes
            log.info(
                "  iterate %d: %d probes, log-likelihood about %.2g short",
                first + iterate,
                probes,
                short,
            )

        found = maximise(
            self._engine, self._constraints, vector, tolerance, most or self._most - first, report
        )
        self._iterations += len(found.logliks)
        return found

    def _error(self, found: Optimum) -> float:
        return max(self._errors(found))

    def _errors(self, found: Optimum) -> tuple[float, float]:
        """The Monte Carlo error, from the spread of the probes' own Newton steps.

        Returns its root mean squares over the components and over independent directions.
        """
        root = sampling_root(self._parameters, found)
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
        engine, blocks = self._engine, self._blocks_for(error)
        log.info(
            "Monte Carlo error %.3f standard errors: going on with %d probes.",
            error,
            blocks * LANES - 1,
        )
        require_memory(
            3 * 4 * LANES * engine.design.y.size * (blocks - engine.blocks),
            f"Going on with {blocks * LANES - 1} probes",
            "Fit fewer traits together.",
        )
        engine.blocks = blocks

    def _new_anchor_pays(self, found: Optimum) -> bool:
        """Whether factoring again costs less than the probes that a closer anchor may save."""
        engine = self._engine
        blocks = min(_MOST_BLOCKS, self._blocks_for(self._error(found)))
        spared = (blocks - engine.blocks) / 2
        # A block takes about 30 solves, each worth 1e5 dense flops a record.
        return 3 * engine.anchor.single.cholesky.flops < spared * 30 * 1e5 * len(engine.design.y)

    def _excess_of_bound(self, found: Optimum) -> float:
        """How much too large the standard errors are, as a share, on a sample of components."""
        engine, parameters = self._engine, self._parameters
        root = sampling_root(parameters, found)
        errors = self._component_errors(root)
        errors = errors[:, errors.any(axis=0)]
        chosen = errors[:, np.linspace(0, errors.shape[1] - 1, 2 * LANES).astype(int)]
        solved = engine.information_along(
            parameters.directions, root @ (chosen / np.linalg.norm(chosen, axis=0))
        )
        return float(np.sqrt(np.diag(solved)).mean() - 1)
