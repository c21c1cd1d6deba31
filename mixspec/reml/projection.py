"""Generalised least squares on the fixed effects alone: P_R = R⁻¹ - R⁻¹X (X'R⁻¹X)⁻¹ X'R⁻¹."""

from dataclasses import replace

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.residuals import Residuals


class FixedProjection:
    """Arrays are records × traits, with or without an axis of columns."""

    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        """From a root of each residual class's matrix."""
        self._design = design
        self.noise = Residuals(design, roots)
        self._cholesky = None
        self.logdet = self.noise.logdet  # log|R| + log|X'R⁻¹X|
        if design.x.shape[1]:
            y = np.zeros_like(design.y)
            engine = ExactEngine(replace(design, y=y, terms=(), tested=design.tested[:0]), "numba")
            self.logdet = -2 * engine.likelihood(roots)
            self._cholesky = engine.cholesky

    def solve(self, right: np.ndarray) -> np.ndarray:
        """(X'R⁻¹X)⁻¹·right, for fixed columns × traits, with or without an axis of columns."""
        if self._cholesky is None:
            return right
        kept = self._design.kept.reshape(-1, 1)
        return self._cholesky.solve(right.reshape(len(kept), -1) * kept).reshape(right.shape)

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        x = self._design.x
        right = x.T @ self.noise.solve(values).reshape(len(values), -1)
        return self.solve(right.reshape(x.shape[1], *values.shape[1:]))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        flat = self.coefficients(values).reshape(-1, values[0].size)
        fitted = np.asarray(self._design.x @ flat).reshape(values.shape)
        return np.subtract(values, fitted, out=fitted)

    def project(self, values: np.ndarray) -> np.ndarray:
        return self.noise.solve(self.residuals(values))
