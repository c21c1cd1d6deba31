"""The approximate engines against the exact one: `python -m benchmarks.accuracy [--shared DIR]`.

Prints the accuracy table of docs/large-data.md.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mixspec
from benchmarks.workloads import RIGHT, Workloads
from mixspec.io.reading.reader import Reader
from mixspec.linalg.stacks import symmetric_root
from mixspec.pedigrees.pedigree import load_pedigree
from mixspec.simulation.traits import covariance_matrices

SEEDS = range(1, 6)


def dairy(workloads, size, traits, change=lambda y, records, rng: y):
    folder, names = workloads.folder(size, traits), [f"y{k + 1}" for k in range(traits)]
    records = pd.read_csv(folder / "records.csv")
    records[names] = change(records[names].to_numpy(copy=True), records, np.random.default_rng(1))
    return records, folder / "pedigree.csv", f"{' + '.join(names)} ~ {RIGHT}"


def correlated(y, records, rng):
    return y / y.std(axis=0) @ (np.eye(y.shape[1]) + 1.2)


def with_gaps(y, records, rng):
    y = correlated(y, records, rng)
    y[:, 1:][rng.random(y[:, 1:].shape) < 0.2] = np.nan
    return y


def rare(y, records, rng):
    y[records["animal"] % 50 > 0, -1] = np.nan
    return y


def on_pedigree(path, animals, groups, by_dam, group_term):
    """Three traits on a real pedigree. Groups hold a dam's progeny, or follow birth order."""
    rng, pedigree = np.random.default_rng(1), load_pedigree(Reader().open(path, "pedigree", False))
    additive = pedigree.additive
    shares = np.array([[0.3, 0.15, 0.15, 0.4], [0.1, 0.2, 0.1, 0.6], [0.45, 0.1, 0.1, 0.35]])
    sizes = additive.size, additive.size, groups, 2 * animals
    genetic, permanent, shared, residual = (
        rng.normal(size=(size, 3)) @ symmetric_root(matrix)
        for size, matrix in zip(sizes, covariance_matrices(shares, rng), strict=True)
    )
    additive.multiply_by_root(genetic)
    animal = np.repeat(np.sort(rng.choice(additive.size, animals, replace=False)), 2)
    group = (
        additive.parents[animal, 1] % groups
        if by_dam
        else np.arange(len(animal)) * groups // len(animal)
    )
    records = pd.DataFrame(
        genetic[animal] + permanent[animal] + shared[group] + residual, columns=["a", "b", "c"]
    )
    records = records.assign(id=pedigree.ids.take(animal).to_pandas(), group=group)
    return records, path, f"a + b + c ~ animal(id) + pe(id) + {group_term}"


def designs(workloads):
    yield "Medium, 3 traits", dairy(workloads, "medium", 3)
    yield "Medium, 3 traits, correlated, 20% missing", dairy(workloads, "medium", 3, with_gaps)
    yield "Small, 5 traits", dairy(workloads, "small", 5)
    yield "Small, 10 traits", dairy(workloads, "small", 10)
    yield "Small, 5 traits correlated near 0.9", dairy(workloads, "small", 5, correlated)
    yield "The same with 20% missing", dairy(workloads, "small", 5, with_gaps)
    yield "Medium, 3 traits, one on 2% of cows", dairy(workloads, "medium", 3, rare)
    if workloads.shared:
        nucleus = workloads.shared / "data/nucleus_pedigree/pedigree.csv.gz"
        gazelle = workloads.shared / "data/gazelle_pedigree/pedigree.csv"
        yield (
            "Nucleus pedigree, a dam's progeny in one group",
            on_pedigree(nucleus, 15_000, 400, True, "(1 | group)"),
        )
        yield (
            "Nucleus pedigree, 2,000 fixed groups",
            on_pedigree(nucleus, 8000, 2000, False, "C(group)"),
        )
        yield (
            "Gazelle pedigree, mean F of 0.21",
            on_pedigree(gazelle, 800, 30, False, "(1 | group)"),
        )


def measure(records, pedigree, model):
    exact = mixspec.fit(records, pedigree, model=model, engine="exact")
    fits = [
        mixspec.fit(records, pedigree, model=model, engine="anchored", seed=seed) for seed in SEEDS
    ]
    errors = np.array(
        [
            (f.components["estimate"] - exact.components["estimate"]) / exact.components["se"]
            for f in fits
        ]
    )
    se_errors = np.array([f.components["se"] / exact.components["se"] - 1 for f in fits])
    at_first = mixspec.blup(records, pedigree, model=model, components=fits[0], engine="exact")
    blups = [
        mixspec.blup(records, pedigree, model=model, components=exact, engine=e).ebv
        for e in ("anchored", "cg")
    ]
    spread = exact.ebv.groupby("trait")["ebv"].transform("std")
    return [
        f"{np.sqrt(np.nanmean(errors**2, axis=1)).max():.3f}",
        f"{np.nanmax(np.abs(errors)):.2f}",
        f"{np.mean([f.info['monte_carlo_error'] for f in fits]):.3f}",
        f"{np.sqrt(np.nanmean(errors.var(axis=0, ddof=1))):.3f}",
        f"{np.nanmax(np.abs(se_errors)):.1%}",
        f"{(exact.loglik - at_first.loglik) / len(exact.components):.4f}",
        f"{max(((b['ebv'] - exact.ebv['ebv']).abs() / spread).max() for b in blups):.0e}",
        *(f"{(b['reliability'] - exact.ebv['reliability']).abs().mean():.4f}" for b in blups),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, help="folder with workloads/ and data/")
    shared = parser.parse_args().shared
    logging.disable(logging.WARNING)
    print(
        "| Design | rms | Worst | Reported | Spread | SEs | Short | EBVs | Reliability | By CG |\n"
        "|---|---|---|---|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as work:
        for name, design in designs(Workloads(Path(work), shared)):
            print("|", " | ".join([name, *measure(*design)]), "|", flush=True)


if __name__ == "__main__":
    main()
