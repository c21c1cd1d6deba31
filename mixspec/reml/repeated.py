"""Henderson's equations at given matrices, for many data sets and contrasts on one design."""

from typing import NamedTuple, Protocol

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.engines.iterative.equations import AbsorbedEquations
from mixspec.reml.errors import BlupFailedError
from mixspec.runtime.threads import in_parallel

# Relative residuals
_FOR_DATA = 1e-3
_FOR_VARIANCES = 1e-5


class Effects(NamedTuple):
    """Solutions, or the coefficients of linear functions of them. Each array ends in columns."""

    fixed: np.ndarray  # fixed columns × traits
    random: list[np.ndarray]  # by term: levels × effects


class Predictor(Protocol):
    def predict(self, y: np.ndarray) -> Effects:
        """For y of records × traits × columns. Values that are not observed do not count."""

    def error_variances(self, fixed: np.ndarray, term: int, random: np.ndarray) -> np.ndarray:
        """Of the errors in functions of the fixed effects and of one term, with these
        coefficients."""


class FactorPredictor:
    def __init__(self, design: Design, roots: list[np.ndarray], backend: Backend) -> None:
        self._engine = ExactEngine(design, backend)
        self._engine.likelihood(roots)
        self._roots = roots

    def predict(self, y: np.ndarray) -> Effects:
        *random, fixed = self._engine.solve_records(y)
        return Effects(fixed, [root @ v for root, v in zip(self._roots, random, strict=False)])

    def error_variances(self, fixed: np.ndarray, term: int, random: np.ndarray) -> np.ndarray:
        equations = self._engine.equations
        right = np.zeros((equations.pattern.equations, fixed.shape[2]))
        by_term = equations.split_columns(right)
        by_term[term][:] = self._roots[term].T @ random
        by_term[-1][:] = fixed * self._engine.design.kept[:, :, None]
        return np.asarray((right * self._engine.cholesky.solve(right)).sum(axis=0))


class IterativePredictor:
    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        self._equations = AbsorbedEquations(design, roots)

    def _solve(self, right: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
        v, progress = self._equations.solve(right, tolerance)
        if not progress.converged:
            raise BlupFailedError("BLUP did not converge.")
        return v, float(progress.quadratic_forms()[0])

    def predict(self, y: np.ndarray) -> Effects:
        equations = self._equations

        def solve(column: int) -> list[np.ndarray]:
            values = np.ascontiguousarray(y[:, :, column])
            v, _ = self._solve(equations.right_side(values), _FOR_DATA)
            fixed = equations.fixed.coefficients(values - equations.on_records(v))
            return [fixed, *equations.effects(v)]

        by_column = in_parallel(solve, range(y.shape[2]))
        fixed, *random = (np.stack(columns, axis=-1) for columns in zip(*by_column, strict=True))
        return Effects(fixed, random)

    def error_variances(self, fixed: np.ndarray, term: int, random: np.ndarray) -> np.ndarray:
        """With the fixed effects absorbed: k'(X'R⁻¹X)⁻¹k, and what the random effects add."""
        equations = self._equations

        def solve(column: int) -> float:
            absorbed = equations.fixed.solve(fixed[:, :, column])
            on_records = equations.fixed.noise.solve(equations.design.x @ absorbed)
            right = equations.on_levels(-on_records, equations.zeros())
            equations.split(right)[term] += random[:, :, column] @ equations.roots[term]
            of_fixed = float(np.vdot(absorbed, fixed[:, :, column]))
            return of_fixed + self._solve(right, _FOR_VARIANCES)[1]

        return np.array(in_parallel(solve, range(fixed.shape[2])))


def draw_records(
    design: Design, roots: list[np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray:
    """Data sets from the model with no fixed effects, as records × traits × count."""
    y = np.zeros((*design.y.shape, count))
    for term, root in zip(design.components, roots, strict=True):
        normals = rng.normal(size=(term.relationship.size, len(root) * count))
        term.relationship.multiply_by_root(normals)
        term.operator.add_to_records(root @ normals.reshape(-1, len(root), count), y)
    return y
