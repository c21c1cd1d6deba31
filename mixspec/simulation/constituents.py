"""The constituents of simulated milk, and the mid-infrared spectra that they give."""

from typing import NamedTuple

import numpy as np

from mixspec.spectra.axis import FOSS_PINS, FOSS_STEPS

WAVENUMBERS = FOSS_PINS * FOSS_STEPS[0]


class Constituent(NamedTuple):
    mean: float
    deviation: float
    shares: tuple[float, float, float, float]  # of its variance, in the order of traits.TERMS
    in_trait: float  # its weight in the reference trait, per standard deviation
    bands: tuple[tuple[float, float, float], ...] = ()  # centre, width, absorbance at the mean


# The values are made up, but the bands lie where the constituent absorbs.
CONSTITUENTS = {
    "milk": Constituent(mean=30, deviation=5, shares=(0.15, 0.3, 0.25, 0.3), in_trait=0.1),
    "fat": Constituent(
        mean=4.2,
        deviation=0.7,
        shares=(0.18, 0.12, 0.15, 0.55),
        in_trait=0.3,
        bands=(
            (1163, 28, 0.11),
            (1240, 22, 0.04),
            (1462, 16, 0.06),
            (1746, 13, 0.27),
            (2855, 13, 0.23),
            (2924, 19, 0.42),
        ),
    ),
    "protein": Constituent(
        mean=3.2,
        deviation=0.3,
        shares=(0.25, 0.2, 0.15, 0.4),
        in_trait=-0.25,
        bands=((1248, 35, 0.06), (1400, 25, 0.05), (1548, 26, 0.26), (1650, 28, 0.3)),
    ),
    "lactose": Constituent(
        mean=4.8,
        deviation=0.2,
        shares=(0.25, 0.2, 0.12, 0.43),
        in_trait=-0.25,
        bands=(
            (995, 20, 0.07),
            (1042, 20, 0.25),
            (1078, 17, 0.26),
            (1118, 15, 0.1),
            (1157, 14, 0.07),
            (2890, 50, 0.04),
        ),
    ),
    "urea": Constituent(
        mean=25,
        deviation=6,
        shares=(0.1, 0.1, 0.4, 0.4),
        in_trait=0.0,
        bands=((1160, 16, 0.004), (1468, 18, 0.014)),
    ),
    "oleic_acid": Constituent(
        mean=0.9,
        deviation=0.2,
        shares=(0.12, 0.15, 0.2, 0.53),
        in_trait=0.3,
        bands=((968, 10, 0.01), (2940, 14, -0.03), (3008, 12, 0.02)),
    ),
    "ketones": Constituent(
        mean=1,
        deviation=0.3,
        shares=(0.2, 0.15, 0.15, 0.5),
        in_trait=0.4,
        bands=((1238, 9, 0.008), (1370, 11, 0.016), (1565, 14, 0.008)),
    ),
    # This is the part of the trait that no spectrum shows.
    "unseen": Constituent(mean=0, deviation=1, shares=(0.08, 0.1, 0.12, 0.7), in_trait=0.65),
}


def simulate_absorbances(standardised: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points × samples, from samples × constituents in standard deviations from their means.

    The path length and the baseline vary by sample, and noise drowns the bands of water.
    """
    samples = len(standardised)
    variation = np.zeros(len(CONSTITUENTS))  # coefficients of variation
    profiles = np.zeros((len(CONSTITUENTS), len(WAVENUMBERS)))
    for k, constituent in enumerate(CONSTITUENTS.values()):
        if constituent.bands:
            variation[k] = constituent.deviation / constituent.mean
        for centre, width, height in constituent.bands:
            profiles[k] += height * _band(centre, width)

    amounts = 1 + standardised * variation
    path_lengths = rng.normal(1, 0.004, (samples, 1))
    amounts *= path_lengths
    baselines = np.array([np.ones(len(WAVENUMBERS)), np.linspace(-1, 1, len(WAVENUMBERS))])
    baseline_sizes = rng.normal(0, 4e-4, (samples, 2))
    weights = np.hstack([amounts, baseline_sizes]).astype(np.float32)
    shapes = np.vstack([profiles, baselines]).astype(np.float32)
    spectra = np.asarray(shapes.T @ weights.T)

    noise = 3e-4 + 0.05 * _band(1645, 16) + 0.2 * _band(3350, 90) + 1e-3 * _band(5010, 500)
    for at_point, noise_sd in zip(spectra, noise.astype(np.float32), strict=True):
        at_point += noise_sd * rng.standard_normal(samples, np.float32)
    return spectra


def _band(centre: float, width: float) -> np.ndarray:
    """A Gaussian peak of height 1."""
    return np.asarray(np.exp(-0.5 * ((WAVENUMBERS - centre) / width) ** 2))
