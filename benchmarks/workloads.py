"""Inputs of the benchmarks, from the project's own simulator or from the reference generator."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import run_command
from mixspec.io.store.files import write_table
from mixspec.simulation.population import simulate_population
from mixspec.simulation.traits import covariance_matrices, simulate_traits

COWS = {"small": 3_000, "medium": 20_000, "large": 107_988, "national": 1_079_880}
RIGHT = "C(parity) + C(stage) + animal(animal) + pe(animal) + (1 | herd_test_day)"
# Shares of animal, pe, herd test day and residual in five milk traits
_RATIOS = (
    np.array(
        [[10, 14, 17, 59], [22, 21, 8, 49], [18, 12, 16, 54], [16, 16, 14, 54], [5, 7, 50, 38]]
    )
    / 100
)


@dataclass(frozen=True)
class Workloads:
    work: Path
    shared: Path | None  # holds workloads/make_workload.py and data/

    def folder(self, size: str, traits: int = 5) -> Path:
        folder, traits = self.work / f"{size}-{max(traits, 5)}", max(traits, 5)
        if not (folder / "records.csv").exists():
            if self.shared:
                generator = self.shared / "workloads/make_workload.py"
                run_command(
                    [sys.executable, generator, folder, "--cows", COWS[size], "--traits", traits]
                )
            else:
                _simulate(folder, COWS[size], traits)
        return folder

    def fit_arguments(self, size: str, traits: int) -> list:
        folder = self.folder(size, traits)
        left = " + ".join(f"y{k + 1}" for k in range(traits))
        files = [folder / "records.csv", "--pedigree", folder / "pedigree.csv"]
        return [*files, "--model", f"{left} ~ {RIGHT}", "--out", self.work / "fit"]

    def components(self, size: str, traits: int) -> Path:
        """The matrices that the records were simulated with, as a components file."""
        folder = self.folder(size, traits)
        rows = [
            (term, f"y{i + 1}", f"y{j + 1}", value)
            for term, matrix in json.loads((folder / "truth.json").read_text()).items()
            for (i, j), value in np.ndenumerate(np.array(matrix))
            if i <= j
        ]
        write_table(
            pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"]),
            folder / "truth.csv",
        )
        return folder / "truth.csv"


def _simulate(folder, cows, traits):
    rng = np.random.default_rng(1)
    population = simulate_population(cows, rng)
    matrices = covariance_matrices(_RATIOS[np.arange(traits) % 5], rng)
    y, _ = simulate_traits(population, matrices, rng)
    records = population.records.rename(columns={"cow": "animal"})
    records["stage"] = np.minimum((records["dim"] - 5) // 10, 5) + 1
    records["herd_test_day"] = records.groupby(["herd", "date"]).ngroup() + 1
    records[[f"y{k + 1}" for k in range(traits)]] = y.round(5)
    folder.mkdir(parents=True, exist_ok=True)
    write_table(population.pedigree.iloc[:, :3], folder / "pedigree.csv")
    truth = zip(["animal", "pe", "herd_test_day", "residual"], matrices, strict=True)
    (folder / "truth.json").write_text(
        json.dumps({term: matrix.tolist() for term, matrix in truth})
    )
    write_table(records, folder / "records.csv")


def deep_pedigree(path: Path, animals: int, generations: int, sires: int) -> Path:
    """A closed population with complete parentage, and this many sires in each generation."""
    rng, size = np.random.default_rng(1), animals // generations
    before = np.repeat(np.arange(-1, generations - 1) * size, size)
    sire = before + 1 + rng.integers(sires, size=len(before))
    dam = before + 1 + rng.integers(size // 2, size, len(before))
    table = pd.DataFrame({"id": np.arange(len(before)) + 1, "sire": sire, "dam": dam}).clip(lower=0)
    write_table(table.sample(frac=1, random_state=rng), path)
    return path
