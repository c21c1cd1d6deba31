"""Inputs of the benchmarks, from the project's own simulator or from the reference generator."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import run_command, run_mixspec
from mixspec.io.store.files import write_table
from mixspec.simulation.population import simulate_population
from mixspec.simulation.traits import covariance_matrices, simulate_traits

COWS = {"small": 3_000, "medium": 20_000, "large": 107_988, "national": 1_079_880}
# The right-hand side of the model for the studies that `mixspec simulate` writes
STUDY_TERMS = "C(parity) + log(dim) + animal(cow) + pe(cow) + (1 | herd:date)"
_WORKLOAD_TERMS = "C(parity) + C(stage) + animal(animal) + pe(animal) + (1 | herd_test_day)"
_RANDOM_TERMS = ("animal", "pe", "herd_test_day", "residual")
# Their percentages of the variance, in five milk traits
_PERCENTAGES = np.array(
    [[10, 14, 17, 59], [22, 21, 8, 49], [18, 12, 16, 54], [16, 16, 14, 54], [5, 7, 50, 38]]
)


@dataclass(frozen=True)
class Workloads:
    """Makes each input when it is first asked for, and keeps it in `work`."""

    work: Path
    shared: Path | None  # holds workloads/make_workload.py and data/

    def folder(self, size: str, traits: int = 5) -> Path:
        """With records.csv and pedigree.csv. Up to five traits share the files of five."""
        traits = max(traits, 5)
        folder = self.work / f"{size}-{traits}"
        if (folder / "records.csv").exists():
            return folder
        if self.shared:
            generator = self.shared / "workloads/make_workload.py"
            options = ["--cows", COWS[size], "--traits", traits]
            run_command([sys.executable, generator, folder, *options])
        else:
            _simulate(folder, COWS[size], traits)
        return folder

    def fit_arguments(self, size: str, traits: int) -> list[str | Path]:
        """The files and the model, for the commands `fit` and `blup`."""
        folder = self.folder(size, traits)
        pedigree = folder / "pedigree.csv"
        return [folder / "records.csv", "--pedigree", pedigree, "--model", model_of(traits)]

    def blup_arguments(self, size: str, traits: int) -> list[str | Path]:
        """With the matrices that the records were simulated with as the components."""
        folder = self.folder(size, traits)
        rows = []
        for term, matrix in json.loads((folder / "truth.json").read_text()).items():
            for i, j in zip(*np.triu_indices(len(matrix)), strict=True):
                rows.append((term, f"y{i + 1}", f"y{j + 1}", matrix[i][j]))
        components = pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"])
        write_table(components, folder / "truth.csv")
        return [*self.fit_arguments(size, traits), "--components", folder / "truth.csv"]

    def study(self, size: str) -> Path:
        """The folder of a simulated study with spectra."""
        folder = self.work / f"study-{size}"
        if not folder.exists():
            run_mixspec("simulate", "--cows", COWS[size], "--out", folder)
        return folder


def trait_names(traits: int) -> list[str]:
    return [f"y{k + 1}" for k in range(traits)]


def model_of(traits: int) -> str:
    return f"{' + '.join(trait_names(traits))} ~ {_WORKLOAD_TERMS}"


def spectra_arguments(study: Path) -> list[str | Path]:
    return [study / "spectra.parquet", "--records", study / "records.csv"]


def calibrate_arguments(study: Path, factors: int) -> list[object]:
    training = ["--reference", study / "reference.csv", "--trait", "bhb", "--group", "herd"]
    return [*spectra_arguments(study), *training, "--factors", factors]


def genetic_arguments(study: Path) -> list[str | Path]:
    """The files and the model, for the commands `evaluate` and `scan`."""
    pedigree = study / "pedigree.csv"
    return [*spectra_arguments(study), "--pedigree", pedigree, "--model", f"~ {STUDY_TERMS}"]


def _simulate(folder: Path, cows: int, traits: int) -> None:
    rng = np.random.default_rng(1)
    population = simulate_population(cows, rng)
    shares = _PERCENTAGES[np.arange(traits) % len(_PERCENTAGES)] / 100
    matrices = covariance_matrices(shares, rng)
    y, _ = simulate_traits(population, matrices, rng)
    records = population.records.rename(columns={"cow": "animal"})
    records["stage"] = np.minimum((records["dim"] - 5) // 10, 5) + 1
    records["herd_test_day"] = records.groupby(["herd", "date"]).ngroup() + 1
    records[trait_names(traits)] = y.round(5)

    folder.mkdir(parents=True, exist_ok=True)
    write_table(population.pedigree[["id", "sire", "dam"]], folder / "pedigree.csv")
    truth = {term: matrix.tolist() for term, matrix in zip(_RANDOM_TERMS, matrices, strict=True)}
    (folder / "truth.json").write_text(json.dumps(truth))
    write_table(records, folder / "records.csv")  # It comes last, as it marks the folder complete.


def deep_pedigree(path: Path, *, animals: int, generations: int, sires: int) -> Path:
    """A closed population with complete parentage, and this many sires in each generation."""
    rng = np.random.default_rng(1)
    size = animals // generations
    first_of_parents = 1 + np.repeat(np.arange(-1, generations - 1) * size, size)
    count = len(first_of_parents)
    sire = first_of_parents + rng.integers(sires, size=count)
    dam = first_of_parents + rng.integers(size // 2, size, count)
    table = pd.DataFrame({"id": np.arange(count) + 1, "sire": sire, "dam": dam}).clip(lower=0)
    write_table(table.sample(frac=1, random_state=rng), path)
    return path
