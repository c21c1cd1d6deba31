"""The approximate engines against the exact one: `python -m benchmarks.accuracy [--shared DIR]`.

Prints the accuracy table of the manual's page on large data.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mixspec
from benchmarks import models
from benchmarks.markdown import print_header, print_row
from benchmarks.peers import read_pedigree
from benchmarks.workloads import Workloads, model_of, trait_names
from mixspec.linalg.stacks import symmetric_root
from mixspec.simulation.traits import covariance_matrices

SEEDS = range(1, 6)
Change = Callable[[np.ndarray, pd.DataFrame], np.ndarray]  # of records × traits, given the records


class Design(NamedTuple):
    records: pd.DataFrame
    pedigree: Path | pd.DataFrame
    model: str


def dairy(workloads: Workloads, size: str, traits: int, change: Change | None = None) -> Design:
    folder = workloads.folder(size, traits)
    records = pd.read_csv(folder / "records.csv")
    if change is not None:
        names = trait_names(traits)
        records[names] = change(records[names].to_numpy(copy=True), records)
    return Design(records, folder / "pedigree.csv", model_of(traits))


def correlated(y: np.ndarray, records: pd.DataFrame) -> np.ndarray:
    return y / y.std(axis=0) @ (np.eye(y.shape[1]) + 1.2)


def with_gaps(y: np.ndarray, records: pd.DataFrame) -> np.ndarray:
    """Correlated, and all traits but the first lack a fifth of their values."""
    y = correlated(y, records)
    later_traits = y[:, 1:]
    later_traits[np.random.default_rng(1).random(later_traits.shape) < 0.2] = np.nan
    return y


def rare(y: np.ndarray, records: pd.DataFrame) -> np.ndarray:
    """The last trait is recorded on one cow in 50."""
    y[records["animal"] % 50 > 0, -1] = np.nan
    return y


def on_pedigree(
    path: Path, *, animals: int, groups: int, by_dam: bool = False, group_term: str = "(1 | group)"
) -> Design:
    """Three traits on a real pedigree. Groups hold a dam's progeny, or follow birth order."""
    rng = np.random.default_rng(1)
    pedigree = read_pedigree(path)
    additive = pedigree.additive
    shares = np.array([[0.3, 0.15, 0.15, 0.4], [0.1, 0.2, 0.1, 0.6], [0.45, 0.1, 0.1, 0.35]])
    level_counts = [additive.size, additive.size, groups, 2 * animals]
    effects = []
    for count, matrix in zip(level_counts, covariance_matrices(shares, rng), strict=True):
        effects.append(rng.normal(size=(count, 3)) @ symmetric_root(matrix))
    genetic, permanent, of_group, residual = effects
    additive.multiply_by_root(genetic)

    recorded = np.sort(rng.choice(additive.size, animals, replace=False))
    animal = np.repeat(recorded, 2)
    if by_dam:
        group = additive.parents[animal, 1] % groups
    else:
        group = np.arange(len(animal)) * groups // len(animal)
    y = genetic[animal] + permanent[animal] + of_group[group] + residual
    records = pd.DataFrame(y, columns=["a", "b", "c"])
    records = records.assign(id=pedigree.ids.take(animal).to_pandas(), group=group)
    return Design(records, path, f"a + b + c ~ animal(id) + pe(id) + {group_term}")


def designs(workloads: Workloads) -> Iterator[tuple[str, Design]]:
    yield "Medium, 3 traits", dairy(workloads, "medium", 3)
    yield "Medium, 3 traits, correlated, 20% missing", dairy(workloads, "medium", 3, with_gaps)
    yield "Small, 5 traits", dairy(workloads, "small", 5)
    yield "Small, 10 traits", dairy(workloads, "small", 10)
    yield "Small, 5 traits correlated near 0.9", dairy(workloads, "small", 5, correlated)
    yield "The same with 20% missing", dairy(workloads, "small", 5, with_gaps)
    yield "Medium, 3 traits, one on 2% of cows", dairy(workloads, "medium", 3, rare)
    yield "Maternal, 8,000 calves", Design(*models.maternal(1000)[::-1], models.MATERNAL)
    yield "Test days, quadratic curves", Design(*models.test_days(1000)[::-1], models.TEST_DAY)
    population = {"herds": 300, "size": 15, "years": 8, "closed": 1}
    pedigree, records, model = models.stock_bulls(2, "fixed", population)
    yield "Closed herds with stock bulls, 2 traits", Design(records, pedigree, model)
    if workloads.shared:
        nucleus = workloads.shared / "data/nucleus_pedigree/pedigree.csv.gz"
        design = on_pedigree(nucleus, animals=15_000, groups=400, by_dam=True)
        yield "Nucleus pedigree, a dam's progeny in one group", design
        design = on_pedigree(nucleus, animals=8000, groups=2000, group_term="C(group)")
        yield "Nucleus pedigree, 2,000 fixed groups", design
        gazelle = workloads.shared / "data/gazelle_pedigree/pedigree.csv"
        yield "Gazelle pedigree, mean F of 0.21", on_pedigree(gazelle, animals=800, groups=30)


def measure(design: Design) -> list[str]:
    fit = partial(mixspec.fit, design.records, design.pedigree, model=design.model)
    blup = partial(mixspec.blup, design.records, design.pedigree, model=design.model)
    exact = fit(engine="exact")
    anchored = [fit(engine="anchored", seed=seed) for seed in SEEDS]
    at_first_estimates = blup(components=anchored[0], engine="exact")
    assert exact.loglik is not None and at_first_estimates.loglik is not None
    shortfall = (exact.loglik - at_first_estimates.loglik) / len(exact.components)
    approximate_ebvs = blup(components=exact, engine="cg").ebv
    return [
        *_errors_of_components(anchored, exact),
        f"{shortfall:.4f}",
        _error_of_ebvs(approximate_ebvs, exact.ebv),
    ]


def _errors_of_components(fits: list[mixspec.Fit], exact: mixspec.Fit) -> list[str]:
    """In standard errors. Components at a boundary have none, and are left out."""
    estimates = np.array([fit.components["estimate"] for fit in fits])  # seeds × components
    standard_errors = np.array([fit.components["se"] for fit in fits])
    exact_se = exact.components["se"].to_numpy()
    errors = (estimates - exact.components["estimate"].to_numpy()) / exact_se
    worst_rms = np.sqrt(np.nanmean(errors**2, axis=1)).max()
    reported = np.mean([fit.info["monte_carlo_error"] for fit in fits])
    spread_between_seeds = np.sqrt(np.nanmean(errors.var(axis=0, ddof=1)))
    return [
        f"{worst_rms:.3f}",
        f"{np.nanmax(np.abs(errors)):.2f}",
        f"{reported:.3f}",
        f"{spread_between_seeds:.3f}",
        f"{np.nanmax(np.abs(standard_errors / exact_se - 1)):.1%}",
    ]


def _error_of_ebvs(table: pd.DataFrame, exact: pd.DataFrame) -> str:
    """The worst error of an EBV, in standard deviations."""
    ebv_sd = exact.groupby(["trait", "effect"], dropna=False)["ebv"].transform("std")
    worst = ((table["ebv"] - exact["ebv"]).abs() / ebv_sd).max()
    return f"{worst:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, help="folder with workloads/ and data/")
    shared = parser.parse_args().shared
    logging.disable(logging.WARNING)
    of_components = ["rms", "Worst", "Reported", "Spread", "SEs", "Short"]
    print_header("Design", *of_components, "EBVs")
    with tempfile.TemporaryDirectory() as work:
        for name, design in designs(Workloads(Path(work), shared)):
            print_row(name, *measure(design))


if __name__ == "__main__":
    main()
