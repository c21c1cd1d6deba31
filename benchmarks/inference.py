"""How often tests reject a true hypothesis, and how often intervals cover the true value.

python -m benchmarks.inference [wald|lrt|validate|routes [REPLICATES]]
"""

import itertools
import logging
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import mixspec
from benchmarks.markdown import print_header, print_row
from tests.dense import matrices_of, pedigree_table, tabular_a

HERD_SIZES = [12, 20, 25, 40, 60, 90]
GENERATIONS = 3
COWS = 150  # in each generation
HERDS = 10
ANIMAL_MODEL = "~ C(herd) + animal(cow)"


def wald(replicates: int = 600) -> None:
    """A dummy diet, given to three of six herds."""
    print_header("Herds' share of the variance", "Rejected by F", "By χ²")
    herd = np.repeat(np.arange(6), HERD_SIZES)
    for share in 0.3, 0.05:
        rng = np.random.default_rng(0)
        tests = []
        for _ in range(replicates):
            herd_effects = rng.normal(0, share**0.5, 6)
            milk = herd_effects[herd] + rng.normal(0, (1 - share) ** 0.5, len(herd))
            diet = rng.permutation(list("aaabbb"))[herd]
            records = pd.DataFrame({"milk": milk, "diet": diet, "herd": herd})
            tests.append(mixspec.fit(records, model="milk ~ diet + (1 | herd)").wald)
        table = pd.concat(tests)
        by_chi_square = stats.chi2.sf(table["f"], 1)
        print_row(share, share_rejected(table["p"]), share_rejected(by_chi_square))


def share_rejected(p_values: pd.Series) -> str:
    return f"{np.mean(p_values < 0.05):.1%}"


def null_records(rng: np.random.Generator) -> pd.DataFrame:
    """Herds have a matrix of rank 1 on a to c, and of full rank on d to f, but none on g to i."""
    herd = np.arange(480) % 60
    table = pd.DataFrame({"herd": herd, "day": rng.integers(40, size=480), "dim": rng.random(480)})
    herd_effects = np.zeros((60, 9))
    herd_effects[:, :3] = rng.normal(size=(60, 1))
    herd_effects[:, 3:6] = rng.normal(size=(60, 3))
    table[list("abcdefghi")] = herd_effects[herd] + rng.normal(size=(480, 9))
    return table


def on_herds(traits: str, **options: str) -> dict[str, Any]:
    return {"model": f"{traits} ~ (1 | herd)"} | options


# For each test, the options of the simpler fit, whose model is true, and of the fuller one
NESTED: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "One variance": ({"model": "g ~ 1"}, on_herds("g")),
    "A variance with three covariances": (
        {"model": ["d + e + f ~ (1 | herd)", "g ~ 1"]},
        on_herds("d + e + f + g"),
    ),
    "A regression's slope": (on_herds("d"), {"model": "d ~ (legendre(dim, 1) | herd)"}),
    "Rank 2 of 3": (on_herds("a + b + d", structure="herd=rank2"), on_herds("a + b + d")),
    "Covariances": (on_herds("d + e + f", structure="herd=diagonal"), on_herds("d + e + f")),
    "Two variances": ({"model": "g ~ 1"}, {"model": "g ~ (1 | herd) + (1 | day)"}),
    "Two orders of a regression": (on_herds("d"), {"model": "d ~ (legendre(dim, 2) | herd)"}),
    "Rank 1 of 3": (on_herds("a + b + c", structure="herd=rank1"), on_herds("a + b + c")),
    "A term of three traits": ({"model": "g + h + i ~ 1"}, on_herds("g + h + i")),
}


def lrt(replicates: int = 200) -> None:
    print_header("Under test", "Distribution", "Rejected")
    for name, models in NESTED.items():
        rng = np.random.default_rng(0)
        tests = []
        for _ in range(replicates):
            records = null_records(rng)
            fits = [mixspec.fit(records, **options) for options in models]
            tests.append(mixspec.lrt(*fits).test)
        table = pd.concat(tests)
        print_row(name, table["distribution"].iloc[0], share_rejected(table["p"]))


class Population:
    """Each generation's cows have one record each, and their parents are of the one before."""

    def __init__(self, sires: int) -> None:
        rng = np.random.default_rng(0)
        size = COWS + sires
        parents = np.full(((GENERATIONS + 1) * size, 2), -1)
        for first in range(size, len(parents), size):
            parents[first : first + size, 0] = first - sires + rng.integers(sires, size=size)
            parents[first : first + size, 1] = first - size + rng.integers(COWS, size=size)
        animals = np.arange(len(parents))
        cows = animals[(animals >= size) & (animals % size < COWS)]
        herds = rng.integers(HERDS, size=len(cows))
        self.pedigree = pedigree_table(parents)
        self.design = pd.DataFrame({"cow": cows + 1, "born": cows // size, "herd": herds})
        self.root = np.linalg.cholesky(tabular_a(parents)[np.ix_(cows, cows)])

    def draw(self, matrices: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Records × traits, for the matrices `animal` and `residual`."""
        origin = np.zeros(len(matrices["animal"]))
        genetic = rng.multivariate_normal(origin, matrices["animal"], len(self.root))
        residual = rng.multivariate_normal(origin, matrices["residual"], len(self.root))
        return self.root @ genetic + residual

    def validate(self, columns: dict[str, Any], **options: Any) -> mixspec.Validation:
        records = self.design.assign(**columns)
        return mixspec.validate(records, self.pedigree, from_=f"born={GENERATIONS}", **options)


# Draws one data set and validates it, with a seed for the validation's own draws.
Replicate = Callable[[Population, np.random.Generator, int], mixspec.Validation]


def of_traits(count: int) -> Replicate:
    """A function that validates one data set of that many traits."""
    traits = [f"y{k}" for k in range(count)]
    matrices = {"animal": 0.15 + 0.15 * np.eye(count), "residual": 0.1 + 0.6 * np.eye(count)}
    rows = []
    for term, matrix in matrices.items():
        for i, j in zip(*np.triu_indices(count), strict=True):
            rows.append((term, traits[i], traits[j], matrix[i, j]))
    components = pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"])
    model = " + ".join(traits) + ANIMAL_MODEL

    def replicate(
        population: Population, rng: np.random.Generator, seed: int
    ) -> mixspec.Validation:
        columns = dict(zip(traits, population.draw(matrices, rng).T, strict=True))
        return population.validate(columns, model=model, components=components, seed=seed)

    return replicate


def of_routes() -> Replicate:
    """Likewise for DP and IP. The true matrices are DP's estimates from simulated spectra."""
    study = mixspec.simulate(3000)
    calibration = mixspec.calibrate(
        study.spectra, trait="bhb", reference=study.reference, factors=2
    )
    evaluation = mixspec.evaluate(
        study.spectra, calibration, study.pedigree, model=ANIMAL_MODEL, records=study.records
    )
    matrices = matrices_of(evaluation.routes["dp"].scores)

    def replicate(
        population: Population, rng: np.random.Generator, seed: int
    ) -> mixspec.Validation:
        scores = population.draw(matrices, rng)
        columns = {
            "score1": scores[:, 0],
            "score2": scores[:, 1],
            "bhb_predicted": scores @ calibration.pls.y_loadings,
            "calibration_fingerprint": calibration.fingerprint,
        }
        return population.validate(
            columns, model=ANIMAL_MODEL, components=evaluation, calibration=calibration, seed=seed
        )

    return replicate


def share_covered(table: pd.DataFrame, prefix: str, truth: float) -> str:
    inside = (table[f"{prefix}low"] <= truth) & (truth <= table[f"{prefix}high"])
    return f"{inside.mean():.1%}"


def validate(replicates: int = 400) -> None:
    _coverage({"One trait": of_traits(1), "Two traits": of_traits(2)}, replicates)


def routes(replicates: int = 400) -> None:
    _coverage({"Routes": of_routes()}, replicates)


def _coverage(cases: dict[str, Replicate], replicates: int) -> None:
    """The true value of a correlation is taken to be its mean over the replicates."""
    print_header("Case", "Sires", "Bias", "Dispersion", "Accuracy ratio", "Forward")
    for (case, replicate), sires in itertools.product(cases.items(), (5, 30)):
        population = Population(sires)
        rng = np.random.default_rng(sires)
        results = [replicate(population, rng, seed) for seed in range(replicates)]
        lr = pd.concat([result.lr for result in results])
        if "route" not in lr:
            print_row(case, sires, *_coverage_of_lr(lr), "")
            continue
        forward = {}
        for route, rows in pd.concat([result.forward for result in results]).groupby("route"):
            forward[route] = share_covered(rows, "", rows["correlation"].mean())
        for route, rows in lr.groupby("route"):
            print_row(route, sires, *_coverage_of_lr(rows), forward.get(route, ""))
        print_row("dp less ip", sires, "", "", "", forward["dp less ip"])


def _coverage_of_lr(rows: pd.DataFrame) -> list[str]:
    truths = {"bias": 0, "dispersion": 1, "accuracy_ratio": rows["accuracy_ratio"].mean()}
    return [share_covered(rows, f"{statistic}_", truth) for statistic, truth in truths.items()]


def main(chosen: str | None = None, *replicates: str) -> None:
    logging.disable(logging.WARNING)
    for job in wald, lrt, validate, routes:
        if chosen in (None, job.__name__):
            job(*map(int, replicates))


if __name__ == "__main__":
    main(*sys.argv[1:])
