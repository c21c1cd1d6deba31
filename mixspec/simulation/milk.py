"""Milk-like mid-infrared spectra of heritable constituents, and a trait that they predict."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mixspec.io.store.result import Result
from mixspec.simulation.population import simulate_population
from mixspec.simulation.traits import TERMS, covariance_matrices, simulate_traits
from mixspec.spectra.axis import FOSS_PINS, FOSS_STEPS

TRAIT = "bhb"
WAVENUMBERS = FOSS_PINS * FOSS_STEPS[0]


class Constituent(NamedTuple):
    mean: float
    deviation: float
    ratios: tuple[float, float, float, float]  # shares of its variance, by TERMS
    in_trait: float  # weight in the reference trait, per standard deviation
    bands: tuple[tuple[float, float, float], ...] = ()  # centre, width, absorbance at the mean


# Made-up values, with bands where the constituent absorbs.
_FAT = (
    (1163, 28, 0.11),
    (1240, 22, 0.04),
    (1462, 16, 0.06),
    (1746, 13, 0.27),
    (2855, 13, 0.23),
    (2924, 19, 0.42),
)
_LACTOSE = (
    (995, 20, 0.07),
    (1042, 20, 0.25),
    (1078, 17, 0.26),
    (1118, 15, 0.1),
    (1157, 14, 0.07),
    (2890, 50, 0.04),
)
CONSTITUENTS = {
    "milk": Constituent(30, 5, (0.15, 0.3, 0.25, 0.3), 0.1),
    "fat": Constituent(4.2, 0.7, (0.18, 0.12, 0.15, 0.55), 0.3, _FAT),
    "protein": Constituent(
        3.2,
        0.3,
        (0.25, 0.2, 0.15, 0.4),
        -0.25,
        ((1248, 35, 0.06), (1400, 25, 0.05), (1548, 26, 0.26), (1650, 28, 0.3)),
    ),
    "lactose": Constituent(4.8, 0.2, (0.25, 0.2, 0.12, 0.43), -0.25, _LACTOSE),
    "urea": Constituent(25, 6, (0.1, 0.1, 0.4, 0.4), 0.0, ((1160, 16, 0.004), (1468, 18, 0.014))),
    "oleic_acid": Constituent(
        0.9,
        0.2,
        (0.12, 0.15, 0.2, 0.53),
        0.3,
        ((968, 10, 0.01), (2940, 14, -0.03), (3008, 12, 0.02)),
    ),
    "ketones": Constituent(
        1,
        0.3,
        (0.2, 0.15, 0.15, 0.5),
        0.4,
        ((1238, 9, 0.008), (1370, 11, 0.016), (1565, 14, 0.008)),
    ),
    "unseen": Constituent(
        0, 1, (0.08, 0.1, 0.12, 0.7), 0.65
    ),  # what no spectrum shows of the trait
}
_RECORDED = ("milk", "fat", "protein", "lactose", "urea")
_TRAIT_MEAN, _TRAIT_SCALE = 1.0, 0.25
_MODEL_SEED = 2017  # the biology is the same in every study; the seed draws the animals


class Simulation(Result):
    """Tables: pedigree, records, spectra, reference and true_bv."""

    kind = "simulation"
    usual_files = ("pedigree.csv", "records.csv", "spectra.parquet", "reference.csv", "true_bv.csv")

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {what}" for what, count in self._document["counts"].items())
        return f"Simulated study (seed {self._document['seed']}): {counts}"


def _band(centre: float, width: float) -> np.ndarray:
    return np.asarray(np.exp(-0.5 * ((WAVENUMBERS - centre) / width) ** 2))


def _absorbances(standardised: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points × samples. Path length and baseline vary by sample, and water drowns its bands."""
    profiles = np.zeros((len(CONSTITUENTS), len(WAVENUMBERS)))
    for profile, constituent in zip(profiles, CONSTITUENTS.values(), strict=True):
        for centre, width, height in constituent.bands:
            profile += height * _band(centre, width)
    amounts = 1 + standardised * [c.deviation / (c.mean or 1) for c in CONSTITUENTS.values()]
    amounts *= rng.normal(1, 0.004, (len(amounts), 1))
    baselines = np.array([np.ones(len(WAVENUMBERS)), np.linspace(-1, 1, len(WAVENUMBERS))])
    weights = np.hstack([amounts, rng.normal(0, 4e-4, (len(amounts), 2))]).astype(np.float32)
    shapes = np.vstack([profiles, baselines]).astype(np.float32)
    noise = 3e-4 + 0.05 * _band(1645, 16) + 0.2 * _band(3350, 90) + 1e-3 * _band(5010, 500)
    spectra = np.asarray(shapes.T @ weights.T)
    for point, spread in zip(spectra, noise.astype(np.float32), strict=True):
        point += spread * rng.standard_normal(len(point), np.float32)
    return spectra


def simulate_study(cows: int, seed: int, reference_samples: int) -> Simulation:
    rng = np.random.default_rng(seed)
    population = simulate_population(cows, rng)
    _, deviations, ratios, in_trait, _ = map(list, zip(*CONSTITUENTS.values(), strict=True))
    matrices = covariance_matrices(np.array(ratios), np.random.default_rng(_MODEL_SEED))
    standardised, breeding_values = simulate_traits(population, matrices, rng)
    weights = _TRAIT_SCALE * np.array(in_trait)

    records = population.records.copy()
    true_bv = pd.DataFrame({"id": population.pedigree["id"], TRAIT: breeding_values @ weights})
    for k, (name, constituent) in enumerate(CONSTITUENTS.items()):
        if name in _RECORDED:
            records[name] = (constituent.mean + deviations[k] * standardised[:, k]).round(4)
            true_bv[name] = deviations[k] * breeding_values[:, k]
    spectra = pd.DataFrame(
        _absorbances(standardised, rng).T, columns=[f"{w:.2f}" for w in WAVENUMBERS], copy=False
    )
    spectra.insert(0, "sample", records["sample"])

    # The laboratory measures all samples of some herds.
    turn = rng.permutation(records["herd"].max() + 1)[records["herd"]]
    measured = turn <= np.sort(turn)[min(reference_samples, len(turn)) - 1]
    values = (_TRAIT_MEAN + standardised @ weights).round(4)
    reference = pd.DataFrame({"sample": records["sample"], TRAIT: values})[measured]
    document = {
        "seed": seed,
        "trait": TRAIT,
        "counts": {
            "records": len(records),
            "cows": cows,
            "herds": records["herd"].nunique(),
            "animals": len(true_bv),
            "reference values": len(reference),
        },
        "true_variances": {
            term: float(weights @ m @ weights) for term, m in zip(TERMS, matrices, strict=True)
        },
    }
    tables = population.pedigree, records, spectra, reference.reset_index(drop=True), true_bv
    return Simulation(document, dict(zip(Simulation.usual_files, tables, strict=True)))
