"""A simulated study: milk records with their spectra, and a trait that the spectra predict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixspec.io.store.display import Section
from mixspec.io.store.result import Result, TableField
from mixspec.simulation.constituents import CONSTITUENTS, WAVENUMBERS, simulate_absorbances
from mixspec.simulation.population import simulate_population
from mixspec.simulation.traits import TERMS, covariance_matrices, simulate_traits

TRAIT = "bhb"
_TRAIT_MEAN = 1.0
_TRAIT_SCALE = 0.25
_RECORDED = ("milk", "fat", "protein", "lactose", "urea")
_BIOLOGY_SEED = 2017  # The covariances are the same in every study; its seed draws the animals.


class Simulation(Result):
    """A simulated study, whose true breeding values are known.

    `info["true_variances"]` holds the variance components of the reference trait, bhb.

    Attributes
    ----------
    pedigree : pandas.DataFrame
        Each animal's id, sire, dam, sex and birth_year. An unknown parent is 0.
    records : pandas.DataFrame
        One row a sample: its cow, herd, date, parity and dim, and five milk traits.
    spectra : pandas.DataFrame
        Each sample's absorbances at 1,060 wavenumbers.
    reference : pandas.DataFrame
        The laboratory's values of bhb, for the samples of some herds.
    true_bv : pandas.DataFrame
        Each animal's true breeding values for bhb and the milk traits.
    """

    kind = "simulation"
    usual_files = ("pedigree.csv", "records.csv", "spectra.parquet", "reference.csv", "true_bv.csv")

    pedigree = TableField("Each animal's id, sire, dam, sex and birth_year.")
    records = TableField("Each sample's cow, herd, date, parity, dim and milk traits.")
    spectra = TableField("Each sample's absorbances at 1,060 wavenumbers.")
    reference = TableField("The laboratory's values of bhb, for the samples of some herds.")
    true_bv = TableField("Each animal's true breeding values for bhb and the milk traits.")

    def _sections(self) -> Iterator[Section]:
        counts = ", ".join(f"{count:,} {what}" for what, count in self._document["counts"].items())
        yield f"Simulated study (seed {self._document['seed']}): {counts}"


def simulate_study(cows: int, seed: int, reference_samples: int) -> Simulation:
    rng = np.random.default_rng(seed)
    population = simulate_population(cows, rng)
    shares = np.array([constituent.shares for constituent in CONSTITUENTS.values()])
    matrices = covariance_matrices(shares, np.random.default_rng(_BIOLOGY_SEED))
    standardised, breeding_values = simulate_traits(population, matrices, rng)
    in_trait = np.array([constituent.in_trait for constituent in CONSTITUENTS.values()])
    weights = _TRAIT_SCALE * in_trait

    records = population.records.copy()
    true_bv = pd.DataFrame({"id": population.pedigree["id"], TRAIT: breeding_values @ weights})
    for k, (name, constituent) in enumerate(CONSTITUENTS.items()):
        if name in _RECORDED:
            records[name] = (constituent.mean + constituent.deviation * standardised[:, k]).round(4)
            true_bv[name] = constituent.deviation * breeding_values[:, k]
    spectra = _spectra_table(records["sample"], simulate_absorbances(standardised, rng))
    trait_values = (_TRAIT_MEAN + standardised @ weights).round(4)
    reference = _measure_whole_herds(records, trait_values, reference_samples, rng)

    counts = {
        "records": len(records),
        "cows": cows,
        "herds": records["herd"].nunique(),
        "animals": len(true_bv),
        "reference values": len(reference),
    }
    true_variances = {}
    for term, matrix in zip(TERMS, matrices, strict=True):
        true_variances[term] = float(weights @ matrix @ weights)
    document = {"seed": seed, "trait": TRAIT, "counts": counts, "true_variances": true_variances}
    tables = {
        "pedigree.csv": population.pedigree,
        "records.csv": records,
        "spectra.parquet": spectra,
        "reference.csv": reference,
        "true_bv.csv": true_bv,
    }
    return Simulation(document, tables)


def _spectra_table(samples: pd.Series, absorbances: np.ndarray) -> pd.DataFrame:
    headers = [f"{wavenumber:.2f}" for wavenumber in WAVENUMBERS]
    table = pd.DataFrame(absorbances.T, columns=headers, copy=False)
    table.insert(0, "sample", samples)
    return table


def _measure_whole_herds(
    records: pd.DataFrame, values: np.ndarray, wanted: int, rng: np.random.Generator
) -> pd.DataFrame:
    """The laboratory takes the herds in a random order, until it has `wanted` samples."""
    herd_turns = rng.permutation(records["herd"].max() + 1)
    sample_turns = herd_turns[records["herd"]]
    last_turn = np.sort(sample_turns)[min(wanted, len(records)) - 1]
    table = pd.DataFrame({"sample": records["sample"], TRAIT: values})
    return table[sample_turns <= last_turn].reset_index(drop=True)
