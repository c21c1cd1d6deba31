"""Correlated traits on a population: parity and stage, animal, pe, herd test day and residual."""

from collections.abc import Sequence

import numpy as np

from mixspec.linalg.stacks import symmetric_root
from mixspec.simulation.population import Population

TERMS = ("animal", "pe", "herd:date", "residual")


def covariance_matrices(ratios: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """For traits × TERMS shares of a unit variance. Each term gets correlations of its own."""
    matrices = []
    for shares in ratios.T:
        loadings = rng.normal(size=(len(shares), 2 * len(shares) + 2))
        loadings *= np.sqrt(shares / (loadings**2).sum(axis=1))[:, None]
        matrices.append(loadings @ loadings.T)
    return matrices


def simulate_traits(
    population: Population, matrices: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Records × traits, and the true breeding values of animals × traits."""
    records = population.records
    additive = population.additive

    def draw(matrix: np.ndarray, count: int) -> np.ndarray:
        return np.asarray(rng.normal(size=(count, len(matrix))) @ symmetric_root(matrix))

    genetic, permanent, test_day, residual = matrices
    breeding_values = draw(genetic, additive.size)
    additive.multiply_by_root(breeding_values)
    y = breeding_values[records["cow"] - 1] + draw(residual, len(records))
    class_effects = [(["cow"], permanent), (["herd", "date"], test_day), (["parity"], residual / 4)]
    for columns, matrix in class_effects:
        level = records.groupby(columns).ngroup().to_numpy()
        y += draw(matrix, level.max() + 1)[level]
    lactation_curve = np.exp(-records["dim"].to_numpy()[:, None] / 25)
    y += lactation_curve * draw(residual, 1)
    return y, breeding_values
