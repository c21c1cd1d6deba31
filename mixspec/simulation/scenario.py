"""Data in which the spectra's accuracy and the genetic architecture are set outright."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.linalg.stacks import symmetric_root
from mixspec.simulation.population import simulate_population
from mixspec.simulation.traits import covariance_matrices, simulate_traits

TRAIT = "trait"
_SHARES = np.array([0.2, 0.15, 0.15, 0.5])  # of animal, pe, herd test day and residual
_CONSTITUENTS, _POINTS, _CALIBRATION_SAMPLES, _NOISE = 8, 60, 500, 0.02


@dataclass(frozen=True, eq=False)
class Scenario:
    pedigree: pd.DataFrame
    samples: pd.DataFrame  # records with their spectra
    phenotypes: np.ndarray
    true_bv: pd.DataFrame
    training: pd.DataFrame  # other cows' spectra, with the trait


def simulate_scenario(cows: int, r2: float, difference: float, seed: list[int]) -> Scenario:
    """Eight constituents absorb in random bands, and explain a share `r2` of the trait's variance.

    At a `difference` of 0 their genetic correlations are those of all other terms; at 1, they are
    drawn apart. A seed gives the same animals and draws at every setting.
    """
    rng = np.random.default_rng(seed)
    population = simulate_population(cows, rng)
    own, common = covariance_matrices(np.ones((_CONSTITUENTS, 2)), rng)
    matrices = [share * np.eye(_CONSTITUENTS + 1) for share in _SHARES]  # the last is unseen
    for k, matrix in enumerate(matrices):
        matrix[:-1, :-1] = _SHARES[k] * (common + (k == 0) * difference * (own - common))
    total, direction = np.sum(matrices, axis=0), np.append(rng.normal(size=_CONSTITUENTS), 0)
    weights = direction * np.sqrt(r2 / (direction @ total @ direction))
    weights[-1] = np.sqrt(1 - r2)
    centres, heights = (
        rng.uniform(0, _POINTS, (2, _CONSTITUENTS, 1)),
        rng.lognormal(0, 0.5, (2, _CONSTITUENTS, 1)),
    )
    bands = (heights * np.exp(-(((np.arange(_POINTS) - centres) / 4) ** 2))).sum(axis=0)

    def spectra(amounts: np.ndarray) -> pd.DataFrame:
        values = (10 + amounts[:, :-1]) @ bands + rng.normal(0, _NOISE, (len(amounts), _POINTS))
        return pd.DataFrame(values, columns=[str(1000 + point) for point in range(_POINTS)])

    amounts, breeding_values = simulate_traits(population, matrices, rng)
    others = rng.normal(size=(_CALIBRATION_SAMPLES, len(total))) @ symmetric_root(total)
    return Scenario(
        population.pedigree,
        pd.concat([population.records, spectra(amounts)], axis=1),
        amounts @ weights,
        pd.DataFrame({"id": population.pedigree["id"], TRAIT: breeding_values @ weights}),
        spectra(others).assign(**{TRAIT: others @ weights}),
    )
