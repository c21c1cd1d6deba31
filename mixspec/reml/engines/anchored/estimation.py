"""REML on the anchored engine: converge roughly, anchor there, and converge finely."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.anchored.engine import FEW, MANY, Anchor, AnchoredEngine
from mixspec.reml.engines.anchored.monte_carlo import (
    MOST_ERROR,
    accepted_error,
    component_errors,
    spread,
)
from mixspec.reml.iteration import Iterate, Optimum, maximise
from mixspec.reml.sampling import sampling_root
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import require_memory
from mixspec.runtime.progress import report_progress

log = logging.getLogger(__name__)

_FOR_A_START = 0.1  # the Monte Carlo error that is accepted in a start for exact iterates
_FOR_MANY = 0.87  # the share of the accepted error that the many probes aim at
_FOR_ROUGHNESS = 0.3  # and the share that is allowed for solving them roughly

# Where the likelihood is far from quadratic, as on small data, probes are also cheap.
_CHEAP_FEW, _MOST_FEW = 300_000, 16  # values in all blocks of the few probes, and those blocks
_CHEAP_MANY, _MOST_MANY = 1_500_000, 512  # likewise for the many
_LOOSEST, _TIGHTEST = 0.018, 1e-4  # tolerances of the rough solves
_MOST_ROUNDS = 5  # of adding probes
_MOST_BLOCKS = 1024  # of the many probes
_MOST_SOLVED_TRAITS = 10  # above this, the information of complete records stays at its bound


@dataclass(frozen=True)
class _Stage:
    step: float  # stop when the next step is shorter: root mean square, in standard errors
    precision: float  # see AnchoredEngine.precision
    later: int = 0  # iterates that the later stages usually take


_ROUGH = _Stage(step=0.4, precision=0.3, later=3)
_FINE = _Stage(step=0.02, precision=0.03)
_FINER = _Stage(step=0.003, precision=0.005)


class AnchoredFit:
    def __init__(
        self, engine: AnchoredEngine, constraints: Constraints, max_iterations: int
    ) -> None:
        self.engine = engine
        self._constraints = constraints
        self._parameters = constraints.parameters
        self._max_iterations = max_iterations
        self._iterations = 0
        self._accepted = _FOR_A_START
        design = engine.design
        engine.blocks = int(np.clip(_CHEAP_FEW // design.workload, 1, _MOST_FEW))
        is_many = design.traits > _MOST_SOLVED_TRAITS
        engine.is_bounded = is_many and design.is_plain and design.is_balanced

    def run(self) -> tuple[Optimum, dict[str, Any]]:
        """Also returns the details for the result."""
        engine = self.engine
        optimum = self._converge_roughly()
        if optimum.converged:
            self._accepted = accepted_error(self._constraints, optimum)
            self._anchor_at(optimum)
            optimum = self._converge_finely(optimum)
        report_progress("REML", self._iterations, self._iterations)

        log.info("Standard errors.")
        optimum = replace(optimum, information=engine.information())
        details: dict[str, Any] = {
            "iterations": self._iterations,
            "probes": self._probes(),
            "monte_carlo_error": float(np.hypot(*self._errors(optimum)[:, 0])),
        }
        if engine.is_bounded:
            details["standard_errors_high_by"] = self._excess_of_bound(optimum)
        return optimum, details

    def near_optimum(self) -> np.ndarray:
        """The estimates alone, as a start for exact iterates. Their error is not checked."""
        optimum = self._converge_roughly()
        if optimum.converged:
            self._anchor_at(optimum)
            optimum = self._maximise(optimum.vector, _FINE)
        return optimum.vector

    def _converge_roughly(self) -> Optimum:
        constraints = self._constraints
        start = self.engine.start
        if constraints.structure.ranks and not constraints.structure.start:
            start = constraints.start(self._maximise(start, _ROUGH, constraints.unreduced()).vector)
        return self._maximise(start, _ROUGH)

    def _probes(self) -> int:
        anchor = self.engine.anchor
        return self.engine.blocks * LANES + (0 if anchor is None else len(anchor.many))

    def _anchor_at(self, optimum: Optimum) -> None:
        """With solves that are just fine enough for the few probes to correct."""
        engine = self.engine
        roots = self._parameters.roots(optimum.vector)
        tolerance = _LOOSEST
        while True:
            few = engine.rough_quadratics(roots, tolerance, FEW, range(engine.blocks))
            roughness = spread(self._parameters, optimum, engine.few - few).max()
            log.debug("  tolerance %.1e leaves an error of %.3f", tolerance, roughness)
            if roughness <= _FOR_ROUGHNESS * self._accepted or tolerance < _TIGHTEST:
                break
            tolerance /= 3
        engine.anchor = anchor = Anchor(roots, tolerance, few, many=few[:0])
        # A probe errs by about one standard error.
        needed = math.ceil((_FOR_MANY * self._accepted) ** -2 / LANES)
        cheap = min(_CHEAP_MANY // engine.design.workload, _MOST_MANY)
        self._add_many(anchor, max(needed, cheap))

    def _add_many(self, anchor: Anchor, blocks: int) -> None:
        """Up to that many blocks in all."""
        new = range(len(anchor.many) // LANES, blocks)
        if not new:
            return
        log.info("Solving %d probes.", len(new) * LANES)
        quadratics = self.engine.rough_quadratics(anchor.roots, anchor.tolerance, MANY, new)
        anchor.many = np.vstack([anchor.many, quadratics])

    def _add_few(self, anchor: Anchor, blocks: int) -> None:
        engine = self.engine
        new = range(engine.blocks, blocks)
        require_memory(
            4.0 * LANES * engine.design.y.size * len(new),
            f"Going on with {len(new) * LANES} more probes",
            "Fit fewer traits together.",
        )
        quadratics = engine.rough_quadratics(anchor.roots, anchor.tolerance, FEW, new)
        anchor.few = np.vstack([anchor.few, quadratics])
        engine.blocks = blocks

    def _converge_finely(self, optimum: Optimum) -> Optimum:
        """If the probes never suffice, the fit counts as not converged."""
        engine = self.engine
        anchor = engine.anchor
        assert anchor is not None
        stage = _FINER if engine.blocks == _MOST_FEW else _FINE
        for _ in range(_MOST_ROUNDS):
            optimum = self._maximise(optimum.vector, stage)
            of_many, of_few = self._errors(optimum).max(axis=1)
            error = np.hypot(of_many, of_few)
            log.debug("  Monte Carlo errors %.3f and %.3f", of_many, of_few)
            if error <= self._accepted or not optimum.converged:
                return optimum
            log.info("Monte Carlo error %.3f standard errors: going on with more probes.", error)
            if of_many > _FOR_MANY * self._accepted:
                growth = 1.1 * (of_many / (_FOR_MANY * self._accepted)) ** 2
                blocks = math.ceil(min(growth, 4) * len(anchor.many) / LANES)
                self._add_many(anchor, min(blocks, _MOST_BLOCKS))
            if of_few > np.sqrt(1 - _FOR_MANY**2) * self._accepted:
                self._add_few(anchor, 2 * engine.blocks)
        optimum = self._maximise(optimum.vector, stage)
        is_close = np.hypot(*self._errors(optimum)[:, 0]) <= MOST_ERROR
        return replace(optimum, converged=bool(optimum.converged and is_close))

    def _maximise(
        self, vector: np.ndarray, stage: _Stage, constraints: Constraints | None = None
    ) -> Optimum:
        """One stage, within the iterates that the fit has left."""
        engine = self.engine
        engine.precision = stage.precision
        engine.restart()
        earlier = self._iterations

        def report(iterate: Iterate) -> None:
            number = earlier + iterate.number
            detail = f"iterate {number}: log-likelihood about {iterate.short:.2g} short"
            report_progress("REML", number, number + iterate.to_come + stage.later, detail)

        optimum = maximise(
            engine,
            constraints or self._constraints,
            vector,
            tolerance=len(vector) * stage.step**2 / 2,
            max_iterations=self._max_iterations - earlier,
            report=report,
        )
        self._iterations += len(optimum.logliks)
        return optimum

    def _errors(self, optimum: Optimum) -> np.ndarray:
        """The `spread` of the many probes, and that of the few, at the latest point."""
        engine = self.engine
        if engine.anchor is None:
            return np.array([np.zeros(2), spread(self._parameters, optimum, engine.few)])
        parts = engine.anchor.many, engine.few - engine.anchor.few
        return np.array([spread(self._parameters, optimum, quadratics) for quadratics in parts])

    def _excess_of_bound(self, optimum: Optimum) -> float:
        """How much too large the standard errors are, as a share, on a sample of components."""
        root = sampling_root(self._parameters, optimum)
        errors = component_errors(self._parameters, root)
        chosen = errors[:, np.linspace(0, errors.shape[1] - 1, 2 * LANES).astype(int)]
        solved = self.engine.information_along(root @ chosen)
        return float(np.sqrt(np.diag(solved)).mean() - 1)
