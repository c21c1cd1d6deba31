"""Score and information for the outer iteration.

The score is ½ (y'P ∂V P y - tr(P ∂V)). With f for that quadratic on a probe, the trace is

    the mean of f at the anchor, roughly solved, over the many probes
    + the mean of (f here, well solved - f at the anchor, roughly solved) over the few.

It is unbiased, and the spread of each part gives its error.
"""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.anchored.bound import bounded_information
from mixspec.reml.engines.anchored.information import FOR_ERRORS, FOR_STEPS, solved_information
from mixspec.reml.engines.anchored.probes import quadratics, require_converged, solve_probes
from mixspec.reml.journal import Arrays, Journal
from mixspec.reml.parameters import Parameters
from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.equations import ReducedEquations
from mixspec.reml.reduced.fixed_factor import FixedFactor
from mixspec.reml.reduced.solver import Solver
from mixspec.reml.working import working_factors, working_weights
from mixspec.runtime.threads import in_parallel

log = logging.getLogger(__name__)

FEW, MANY = 0, 1  # the probes' streams of random numbers
_STALE = 0.2  # a relative change in the matrices, after which steps need new information


class _Point(NamedTuple):
    gain: float  # in the log-likelihood, since the restart
    vector: np.ndarray
    score: np.ndarray


@dataclass(eq=False)
class Anchor:
    """Arrays are the rough quadratics there, as probes × parameters."""

    roots: list[np.ndarray]
    tolerance: float
    few: np.ndarray
    many: np.ndarray


class AnchoredEngine:
    def __init__(
        self, design: Design, parameters: Parameters, start: np.ndarray, seed: int, journal: Journal
    ) -> None:
        self.design = design
        self.start = start
        self.blocks = 1  # of the few probes
        self.precision = 1.0  # the bias that solves may leave in the score, in standard errors
        self.is_bounded = False  # whether the information is left at its bound
        self.anchor: Anchor | None = None
        self._parameters = parameters
        self._seed = seed
        self._journal = journal
        self._reduced = ReducedDesign(design)
        self._y = self._reduced.sorted(design.y)[..., None]
        self._solver_roots = parameters.roots(start)
        self._solver: Solver | None = self._new_solver(self._solver_roots, None)
        self._fixed = self._solver.equations.fixed
        self._state: Arrays = {}  # solutions to start the next solves from, and Py
        self._information: np.ndarray | None = None
        self._informed_at = start
        self._accepted: _Point | None = None

    def _new_solver(self, roots: list[np.ndarray], fixed: FixedFactor | None) -> Solver:
        smooth = self._parameters.symmetric_roots(roots)
        return Solver(ReducedEquations(self._reduced, smooth, fixed))

    def solver_at(self, roots: list[np.ndarray]) -> Solver:
        is_there = all(map(np.array_equal, roots, self._solver_roots, strict=True))
        if self._solver is None or not is_there:
            self._solver = None  # so that two are never in memory
            self._solver = self._new_solver(roots, self._fixed)
            self._solver_roots = roots
        return self._solver

    def restart(self) -> None:
        """Count the likelihood from the next point, as the score is about to change."""
        self._accepted = None

    def likelihood(self, roots: list[np.ndarray]) -> float:
        """The gain since the restart, by the trapezoid rule on the score."""
        self._roots = roots
        result = self._journal.recall(self._quadratics, self._state)
        self.few = result["few"]  # probes × parameters
        traces = self.few.mean(axis=0)
        if self.anchor is not None:
            traces += self.anchor.many.mean(axis=0) - self.anchor.few.mean(axis=0)
        score = (result["data"][0] - traces) / 2
        vector = self._parameters.vector([root @ root.T for root in roots])
        gain = 0.0
        if self._accepted is not None:
            before = self._accepted
            gain = before.gain + float((score + before.score) @ (vector - before.vector)) / 2
        self._latest = _Point(gain, vector, score)
        return gain

    def _quadratics(self) -> Arrays:
        solver = self.solver_at(self._roots)
        # A trace is of the order of n, and its standard error √n: a systematic error weighs √n.
        tolerance = self.precision / np.sqrt(len(self._y))

        def solve(block: int | None) -> np.ndarray:
            name = "data" if block is None else f"probes {block}"
            start = self._state.get(name)
            if block is None:
                solution, py, progress = solver.project(self._y, tolerance, start=start)
                self._state["py"] = py.on_records[..., 0]
            else:
                seed = [self._seed, FEW, block]
                solution, py, progress = solve_probes(solver, seed, tolerance, start)
            require_converged(progress)
            log.debug("  %s: %d CG iterations", name, len(progress.steps))
            self._state[name] = solution
            return quadratics(self._reduced, py, self._parameters.directions)

        *few, data = in_parallel(solve, [*range(self.blocks), None])
        return {"data": data, "few": np.vstack(few)}

    def rough_quadratics(
        self, roots: list[np.ndarray], tolerance: float, stream: int, blocks: range
    ) -> np.ndarray:
        """Of these blocks of probes, as probes × parameters. No solution is kept."""

        def compute() -> Arrays:
            solver = self.solver_at(roots)

            def solve(block: int) -> np.ndarray:
                _, py, progress = solve_probes(solver, [self._seed, stream, block], tolerance)
                require_converged(progress)
                log.debug("  rough probes: %d CG iterations", len(progress.steps))
                return quadratics(self._reduced, py, self._parameters.directions)

            return {"quadratics": np.vstack(in_parallel(solve, blocks))}

        return self._journal.recall(compute)["quadratics"]

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        self._accepted = self._latest
        change = self._parameters.relative_change(self._informed_at, self._latest.vector)
        if self._information is None or change > _STALE:
            self._information = self.information(FOR_STEPS)
            self._informed_at = self._latest.vector
        return self._latest.score, self._information

    def information(self, tolerance: float = FOR_ERRORS) -> np.ndarray:
        """At the latest likelihood."""

        def compute() -> Arrays:
            factors, weights = self._working()
            if self.is_bounded:
                information = bounded_information(self.design, self._roots, factors, weights)
            else:
                solver = self.solver_at(self._roots)
                guess = self._information
                information = solved_information(solver, factors, weights, guess, tolerance)
            return {"information": information}

        return self._journal.recall(compute)["information"]

    def information_along(self, combinations: np.ndarray) -> np.ndarray:
        """Solved for a few combinations of the parameters, whose information is near 1."""
        factors, weights = self._working()
        guess = np.eye(combinations.shape[1])
        solver = self.solver_at(self._roots)
        return solved_information(solver, factors, weights @ combinations, guess, FOR_ERRORS)

    def _working(self) -> tuple[np.ndarray, np.ndarray]:
        design = self.design
        py = self._reduced.unsorted(self._state["py"])
        h = [term.predict(py, np.eye(len(term.effects))) for term in design.components]
        return working_factors(design, h), working_weights(design, self._parameters.directions)

    def data_solution(self) -> np.ndarray:
        """Of the reduced equations at the latest likelihood. The probes' solutions are let go."""
        solution = self._state["data"]
        self._state.clear()
        return solution
