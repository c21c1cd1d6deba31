"""Score and information for the outer iteration, from solves on the data and on random probes.

∂l/∂G_k = ½ (Q'K_kQ - T_k), with Q = Py. The traces T_k are sampled in one of two ways.

- Anchored. Probes y* come from the anchor, Q* = Py* and Q₀* = P₀y*. T_k is the anchor's exact
  traces plus the mean of (Q* - Q₀*)'K_kQ₀*, so only the difference between the models is sampled.
- Plain. Probes come from the model itself, and T_k is the mean of Q*'K_kQ*. One probe errs by
  one standard error, whatever the design. That is better where many values are missing.
"""

import logging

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

# Unequal fixed effects put the noise in a few directions, where few probes misjudge its size.
_FIRST_BLOCKS, _FIRST_WITH_OWN_FIXED = 2, 8


class AnchoredEngine:
    """Lane 0 of block 0 carries the data; every other lane is a probe."""

    def __init__(self, design: Design, single: ExactEngine, seed: int, journal: Journal) -> None:
        self.design, self._single, self._seed, self._journal = design, single, seed, journal
        self.blocks, self.plain = (
            _FIRST_BLOCKS if design.shares_fixed else _FIRST_WITH_OWN_FIXED,
            False,
        )
        self.precision = 1.0  # the bias that solves may leave in the score, in standard errors
        self.solve_information = not design.is_balanced
        self._solutions: Arrays = {}  # by block, to start the next solve from
        self._probes: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by block: y* and Q₀*
        self._information: np.ndarray | None = None
        self._informed_at = np.empty(0)
        self._accepted: tuple[float, np.ndarray, np.ndarray] | None = None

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
        self._point = np.array([root @ root.T for root in roots])
        matrices = self.anchor.to_basis(self._point)
        found = self._journal.recall(lambda: self._gradients(matrices), self._solutions)
        self.gradients = found["gradients"]  # probes × components × traits × traits
        gradient, gain = self.gradients.mean(axis=0), 0.0
        if self._accepted:
            before, earlier_matrices, earlier_gradient = self._accepted
            gain = (
                before
                + float(np.vdot(gradient + earlier_gradient, matrices - earlier_matrices)) / 2
            )
        self._latest = gain, matrices, gradient
        return gain

    def _gradients(self, matrices: np.ndarray) -> Arrays:
        # A trace is of the order of n, and its standard error √n: a systematic error weighs √n.
        tolerance = self.precision / np.sqrt(len(self.design.y))
        roots = np.array([symmetric_root(matrix) for matrix in matrices])

        def sample(system: System, block: int) -> tuple[np.ndarray, int]:
            if self.plain:
                right, partner = self._draw(system, roots, block), None
            else:
                right, partner = self._probes[block] = self._probes.get(
                    block
                ) or self._anchored_probes(system, block)
            solved, progress = system.solve(
                matrices, right, tolerance, self._solutions.get(str(block))
            )
            self._solutions[str(block)] = solved
            if partner is None:
                return system.covariance.quadratics(solved, solved), len(progress.steps)
            difference = solved - partner
            if block == 0:
                difference[..., 0] = partner[..., 0] = solved[..., 0]
            return system.covariance.quadratics(difference, partner), len(progress.steps)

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
        right, solved = self._draw(system, self.anchor.roots, block), system.covariance.block()
        system.anchor_solve(right.copy(), solved)
        return right, solved

    def scores(self, directions: list[np.ndarray]) -> np.ndarray:
        """Probes × parameters, at the latest likelihood. Their mean is the score."""
        along = (self.anchor.to_basis(d) for d in directions)
        return np.hstack(
            [np.tensordot(self.gradients[:, k], d, ((1, 2), (1, 2))) for k, d in enumerate(along)]
        )

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        self._accepted = self._latest
        # A new stage starts where the last stopped, and solved information depends on no anchor.
        if not (self.solve_information and np.array_equal(self._point, self._informed_at)):
            self.information(directions, self.solve_information)
        assert self._information is not None
        return self.scores(directions).mean(axis=0), self._information

    def information(self, directions: list[np.ndarray], solve: bool) -> np.ndarray:
        """At the latest likelihood, by CG or else by the Galerkin bound."""

        def compute() -> Arrays:
            matrices, h = self._latest[1], self.kernel_products(self.data_solution())
            weights = column_weights([self.anchor.to_basis(along) for along in directions])
            if not solve:
                return {"information": galerkin_information(self.systems, matrices, h, weights)}
            return {
                "information": solved_information(
                    self.systems, matrices, h, weights, self._information
                )
            }

        self._information = self._journal.recall(compute)["information"]
        self._informed_at = self._point
        return self._information

    def information_along(
        self, directions: list[np.ndarray], combinations: np.ndarray
    ) -> np.ndarray:
        """By CG, for a few combinations of the parameters whose information is near 1."""
        weights = column_weights([self.anchor.to_basis(along) for along in directions])
        weights, h = (
            np.tensordot(combinations.T, weights, 1),
            self.kernel_products(self.data_solution()),
        )
        return solved_information(self.systems, self._latest[1], h, weights, np.eye(len(weights)))

    def data_solution(self) -> np.ndarray:
        """Q = Py at the latest likelihood, as records × traits."""
        return np.asarray(self._solutions["0"][..., 0].T, float, order="C")

    def kernel_products(self, q: np.ndarray) -> np.ndarray:
        """K_k Q side by side, in float64."""
        return np.hstack([term.kernel_times(q) for term in self.design.components])
