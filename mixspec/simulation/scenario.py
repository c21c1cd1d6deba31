"""Data in which the spectra's accuracy and the genetic architecture are set outright."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.linalg.stacks import symmetric_root
from mixspec.simulation.population import simulate_population
from mixspec.simulation.traits import covariance_matrices, simulate_traits

TRAIT = "trait"
_SHARES = np.array([0.2, 0.15, 0.15, 0.5])  # of animal, pe, herd test day and residual
_CONSTITUENTS = 8
_POINTS = 60
_CALIBRATION_SAMPLES = 500
_NOISE_SD = 0.02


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
    matrices = _constituent_matrices(difference, rng)
    total = np.sum(matrices, axis=0)
    weights = _trait_weights(total, r2, rng)
    profiles = _absorbance_profiles(rng)

    amounts, breeding_values = simulate_traits(population, matrices, rng)
    training_amounts = rng.normal(size=(_CALIBRATION_SAMPLES, len(total))) @ symmetric_root(total)
    spectra = _spectra(amounts, profiles, rng)
    training = _spectra(training_amounts, profiles, rng)
    training[TRAIT] = training_amounts @ weights
    return Scenario(
        pedigree=population.pedigree,
        samples=pd.concat([population.records, spectra], axis=1),
        phenotypes=amounts @ weights,
        true_bv=pd.DataFrame({"id": population.pedigree["id"], TRAIT: breeding_values @ weights}),
        training=training,
    )


def _constituent_matrices(difference: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Each term's covariances. A last, independent constituent is what no spectrum shows."""
    distinct, common = covariance_matrices(np.ones((_CONSTITUENTS, 2)), rng)
    genetic = common + difference * (distinct - common)
    matrices = []
    for share, correlations in zip(_SHARES, [genetic, common, common, common], strict=True):
        matrix = share * np.eye(_CONSTITUENTS + 1)
        matrix[:-1, :-1] = share * correlations
        matrices.append(matrix)
    return matrices


def _trait_weights(total: np.ndarray, r2: float, rng: np.random.Generator) -> np.ndarray:
    """Weights that give the trait a variance of 1, of which the spectra show the share `r2`."""
    direction = np.append(rng.normal(size=_CONSTITUENTS), 0)
    weights = direction * np.sqrt(r2 / (direction @ total @ direction))
    weights[-1] = np.sqrt(1 - r2)
    return np.asarray(weights)


def _absorbance_profiles(rng: np.random.Generator) -> np.ndarray:
    """Constituents × points. Each constituent has two Gaussian bands."""
    centres = rng.uniform(0, _POINTS, (2, _CONSTITUENTS, 1))
    heights = rng.lognormal(0, 0.5, (2, _CONSTITUENTS, 1))
    distances = (np.arange(_POINTS) - centres) / 4
    return np.asarray((heights * np.exp(-(distances**2))).sum(axis=0))


def _spectra(amounts: np.ndarray, profiles: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    noise = rng.normal(0, _NOISE_SD, (len(amounts), _POINTS))
    absorbances = (10 + amounts[:, :-1]) @ profiles + noise
    return pd.DataFrame(absorbances, columns=[str(1000 + point) for point in range(_POINTS)])
