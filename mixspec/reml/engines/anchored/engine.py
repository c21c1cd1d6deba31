"""Score and information for the outer iteration, from solves on the data and on random probes.

∂l/∂G_k = ½ (Q'K_kQ - T_k), with Q = Py. The traces T_k are sampled in one of two ways.

- Anchored. Probes y* come from the anchor, Q* = Py* and Q₀* = P₀y*. T_k is the anchor's exact
  traces plus the mean of (Q* - Q₀*)'K_kQ₀*, so only the difference between the models is sampled.
- Plain. Probes come from the model itself, and T_k is the mean of Q*'K_kQ*. One probe errs by
  one standard error, whatever the design. That is better where many values are missing.
"""

import logging
from typing import NamedTuple

import numpy as np

from mixspec.linalg.stacks import symmetric_root
from mixspec.model.design import Design
from mixspec.reml.engines.anchored.anchor import Anchor
from mixspec.reml.engines.anchored.information import (
    column_weights,
    galerkin_information,
    solved_information,
)
from mixspec.reml.engines.anchored.system import System, Systems
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.journal import Arrays, Journal
from mixspec.runtime.lanes import LANES

log = logging.getLogger(__name__)

_FIRST_BLOCKS = 2
# Unequal fixed effects put the noise in a few directions, where few probes misjudge its size.
_FIRST_WITH_UNEQUAL_FIXED = 8


class _Point(NamedTuple):
    """An evaluation, in the anchor's basis."""

    gain: float  # in the log-likelihood, since the restart
    matrices: np.ndarray
    gradient: np.ndarray


class AnchoredEngine:
    """Lane 0 of block 0 carries the data; every other lane is a probe."""

    def __init__(self, design: Design, single: ExactEngine, seed: int, journal: Journal) -> None:
        self.design = design
        self._single = single
        self._seed = seed
        self._journal = journal
        self.blocks = _FIRST_BLOCKS if design.shares_fixed else _FIRST_WITH_UNEQUAL_FIXED
        self.plain = False  # how the traces are sampled
        self.precision = 1.0  # the bias that solves may leave in the score, in standard errors
        self.solve_information = not design.is_balanced
        self._solutions: Arrays = {}  # by block, to start the next solve from
        self._probes: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by block: y* and Q₀*
        self._information: np.ndarray | None = None
        self._informed_at = np.empty(0)
        self._accepted: _Point | None = None

    @property
    def probes(self) -> int:
        return self.blocks * LANES - 1

    def anchor_at(self, matrices: list[np.ndarray]) -> None:
        self.anchor = Anchor(self._single, np.array(matrices))
        self.systems = Systems(self.design, self.anchor)
        self.forget_probes()

    def forget_probes(self) -> None:
        self._solutions.clear()
        self._probes.clear()

    def restart(self) -> None:
        """Count the likelihood from the next point, as the score is about to change."""
        self._accepted = None

    def likelihood(self, roots: list[np.ndarray]) -> float:
        """The gain since the restart, by the trapezoid rule on the score."""
        self._matrices = np.array([root @ root.T for root in roots])
        matrices = self.anchor.to_basis(self._matrices)
        result = self._journal.recall(lambda: self._gradients(matrices), self._solutions)
        self.gradients = result["gradients"]  # probes × components × traits × traits
        gradient = self.gradients.mean(axis=0)
        gain = 0.0
        if self._accepted is not None:
            before = self._accepted
            rise = float(np.vdot(gradient + before.gradient, matrices - before.matrices)) / 2
            gain = before.gain + rise
        self._latest = _Point(gain, matrices, gradient)
        return gain

    def _gradients(self, matrices: np.ndarray) -> Arrays:
        # A trace is of the order of n, and its standard error √n: a systematic error weighs √n.
        tolerance = self.precision / np.sqrt(len(self.design.y))
        roots = np.array([symmetric_root(matrix) for matrix in matrices])

        def sample(system: System, block: int) -> tuple[np.ndarray, int]:
            if self.plain:
                right = self._draw(system, roots, block)
            else:
                right, by_anchor = self._anchored_probes(system, block)
            start = self._solutions.get(str(block))
            solved, progress = system.solve(matrices, right, tolerance, start)
            self._solutions[str(block)] = solved
            if self.plain:
                return system.covariance.quadratics(solved, solved), len(progress.steps)
            difference = solved - by_anchor
            if block == 0:  # the data's lane gives Q'K_kQ itself
                difference[..., 0] = by_anchor[..., 0] = solved[..., 0]
            return system.covariance.quadratics(difference, by_anchor), len(progress.steps)

        samples, iterations = zip(*self.systems.map(sample, range(self.blocks)), strict=True)
        log.debug("  %d probes, %d CG iterations", self.probes, max(iterations))
        data, traces = np.split(np.concatenate(samples), [1])
        if not self.plain:
            traces += self.anchor.traces[:, :, None] * np.eye(self.design.traits)
        return {"gradients": (data - traces) / 2}

    def _draw(self, system: System, roots: np.ndarray, block: int) -> np.ndarray:
        right = system.covariance.draw(roots, [self._seed, block])
        if block == 0:
            right[..., 0] = self.anchor.basis @ self.design.y.T
        return right

    def _anchored_probes(self, system: System, block: int) -> tuple[np.ndarray, np.ndarray]:
        if block not in self._probes:
            right = self._draw(system, self.anchor.roots, block)
            solved = system.covariance.block()
            system.anchor_solve(right.copy(), solved)
            self._probes[block] = right, solved
        return self._probes[block]

    def scores(self, directions: list[np.ndarray]) -> np.ndarray:
        """Probes × parameters, at the latest likelihood. Their mean is the score."""
        scores = []
        for k, along in enumerate(directions):
            in_basis = self.anchor.to_basis(along)
            scores.append(np.tensordot(self.gradients[:, k], in_basis, ((1, 2), (1, 2))))
        return np.hstack(scores)

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        self._accepted = self._latest
        # A new stage starts where the last stopped, and solved information depends on no anchor.
        if not (self.solve_information and np.array_equal(self._matrices, self._informed_at)):
            self.information(directions, self.solve_information)
        assert self._information is not None
        return self.scores(directions).mean(axis=0), self._information

    def information(self, directions: list[np.ndarray], solve: bool) -> np.ndarray:
        """At the latest likelihood, by CG or else by the Galerkin bound."""

        def compute() -> Arrays:
            matrices = self._latest.matrices
            h = self._kernel_products()
            weights = self._column_weights(directions)
            if solve:
                guess = self._information
                information = solved_information(self.systems, matrices, h, weights, guess)
            else:
                information = galerkin_information(self.systems, matrices, h, weights)
            return {"information": information}

        self._information = self._journal.recall(compute)["information"]
        self._informed_at = self._matrices
        return self._information

    def information_along(
        self, directions: list[np.ndarray], combinations: np.ndarray
    ) -> np.ndarray:
        """By CG, for a few combinations of the parameters whose information is near 1."""
        weights = np.tensordot(combinations.T, self._column_weights(directions), 1)
        h = self._kernel_products()
        guess = np.eye(len(weights))
        return solved_information(self.systems, self._latest.matrices, h, weights, guess)

    def _column_weights(self, directions: list[np.ndarray]) -> np.ndarray:
        return column_weights([self.anchor.to_basis(along) for along in directions])

    def data_solution(self) -> np.ndarray:
        """Q = Py at the latest likelihood, as records × traits."""
        return np.asarray(self._solutions["0"][..., 0].T, float, order="C")

    def _kernel_products(self) -> np.ndarray:
        """K_k Q side by side, in float64."""
        q = self.data_solution()
        return np.hstack([term.kernel_times(q) for term in self.design.components])
