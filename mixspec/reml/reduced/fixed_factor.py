"""The equations of the fixed effects alone, X'R⁻¹X, as a factor."""

from dataclasses import replace

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.residuals import Residuals


class FixedFactor:
    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        """From a root of each residual class's matrix."""
        self._design = design
        self.noise = Residuals(design, roots)
        self._cholesky = None
        self.logdet = 0.0  # log|X'R⁻¹X|
        if design.x.shape[1]:
            y = np.zeros_like(design.y)
            engine = ExactEngine(replace(design, y=y, terms=(), tested=design.tested[:0]), "numba")
            self.logdet = -2 * engine.likelihood(roots) - self.noise.logdet
            self._cholesky = engine.cholesky

    def solve(self, right: np.ndarray) -> np.ndarray:
        """(X'R⁻¹X)⁻¹·right, for fixed columns × traits, with or without an axis of columns."""
        if self._cholesky is None:
            return right
        kept = self._design.kept.reshape(-1, 1)
        return self._cholesky.solve(right.reshape(len(kept), -1) * kept).reshape(right.shape)
