"""Henderson's equations at given matrices, for many data sets and contrasts on one design."""

import itertools
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.errors import BlupFailedError
from mixspec.reml.reduced.quantities import Quantity, error_variances
from mixspec.reml.reduced.solutions import Effects, all_effects
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.lanes import lane_groups
from mixspec.runtime.threads import in_parallel

# Relative residuals
_FOR_DATA = 1e-3
_FOR_VARIANCES = 1e-5


class Predictor(Protocol):
    def predict(self, y: np.ndarray) -> Effects:
        """For y of records × traits × columns. Values that are not observed do not count.

        Each array of the result ends in an axis of those columns.
        """

    def error_variances(self, term: int, quantities: Sequence[Quantity]) -> np.ndarray:
        """Of the errors in functions of one term and the fixed effects."""


class FactorPredictor:
    def __init__(self, design: Design, roots: list[np.ndarray], backend: Backend) -> None:
        self._engine = ExactEngine(design, backend)
        self._engine.likelihood(roots)
        self._roots = roots

    def predict(self, y: np.ndarray) -> Effects:
        *random, fixed = self._engine.solve_records(y)
        return Effects(fixed, [root @ v for root, v in zip(self._roots, random, strict=False)])

    def error_variances(self, term: int, quantities: Sequence[Quantity]) -> np.ndarray:
        equations = self._engine.equations
        right = np.zeros((equations.pattern.equations, len(quantities)))
        by_term = equations.split_columns(right)
        for column, quantity in enumerate(quantities):
            on_effects = np.outer(quantity.weights, quantity.loading @ self._roots[term])
            by_term[term][quantity.levels, :, column] = on_effects
            by_term[-1][:, :, column] = quantity.fixed * self._engine.design.kept
        return np.asarray((right * self._engine.cholesky.solve(right)).sum(axis=0))


class IterativePredictor:
    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        self._solver = Solver.of(design, roots)

    def predict(self, y: np.ndarray) -> Effects:
        solver = self._solver
        equations = solver.equations

        def solve(lanes: slice) -> list[list[np.ndarray]]:
            block = equations.as_block(solver.reduced.sorted(y[..., lanes]))
            v, py, progress = solver.project(block, _FOR_DATA)
            if not progress.converged:
                raise BlupFailedError("BLUP did not converge.")
            u = equations.effects(v)
            columns = range(lanes.stop - lanes.start)
            by_column = (all_effects(equations, u[:, k], py.on_units[..., k]) for k in columns)
            return [[effects.fixed, *effects.random] for effects in by_column]

        solved = itertools.chain.from_iterable(in_parallel(solve, lane_groups(y.shape[2])))
        fixed, *random = (np.stack(columns, axis=-1) for columns in zip(*solved, strict=True))
        return Effects(fixed, random)

    def error_variances(self, term: int, quantities: Sequence[Quantity]) -> np.ndarray:
        # They are compared between two fits, so they need more digits than float32 has.
        return error_variances(self._solver, term, quantities, _FOR_VARIANCES, precise=True)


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
