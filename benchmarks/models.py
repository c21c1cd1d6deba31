"""Data for a maternal model, a random regression test-day model, and herds with stock bulls."""

import numpy as np
import pandas as pd

from mixspec.covariances.additive import Additive
from mixspec.model.variables import legendre
from tests.bound_bulls import SHARES, herds_with_stock_bulls, model_and_components, trait_names
from tests.dense import random_covariance

MATERNAL = "weight ~ C(group) + C(sex) + animal(id) + maternal(dam) + pe(dam)"
_CURVE = "legendre(dim, 2, 5, 305)"
TEST_DAY = f"milk ~ C(test_day) + {_CURVE} + animal(id, {_CURVE}) + pe(id, {_CURVE})"


def _breed_herds(rng: np.random.Generator, cows: int, years: int) -> tuple[pd.DataFrame, Additive]:
    """Each year every cow calves, a third are replaced by heifers, and half the bulls by sons."""
    herds = cows // 50
    sires = cows // 25
    count = cows + sires  # of the animals so far
    parents = [np.full((count, 2), -1)]
    herd = [np.arange(count) % herds]
    year = [np.zeros(count, int)]
    dams = np.arange(cows)
    bulls = cows + np.arange(sires)
    for born in range(1, years + 1):
        calves = count + np.arange(cows)
        count += cows
        parents.append(np.column_stack([rng.choice(bulls, cows), dams]))
        herd.append(np.arange(cows) % herds)
        year.append(np.full(cows, born))
        replaces_dam = rng.random(cows) < 1 / 3
        dams = np.where(replaces_dam, calves, dams)
        young_bulls = rng.choice(calves[~replaces_dam], sires // 2, replace=False)
        bulls = np.append(bulls[sires // 2 :], young_bulls)

    all_parents = np.vstack(parents)
    columns = {
        "id": np.arange(count) + 1,
        "sire": all_parents[:, 0] + 1,
        "dam": all_parents[:, 1] + 1,
        "herd": np.concatenate(herd),
        "year": np.concatenate(year),
    }
    return pd.DataFrame(columns), Additive.from_parents(all_parents)


def _breeding_values(
    rng: np.random.Generator, additive: Additive, matrix: list[list[float]]
) -> np.ndarray:
    values = rng.normal(size=(additive.size, len(matrix)))
    additive.multiply_by_root(values)
    return values @ np.linalg.cholesky(matrix).T


def maternal(cows: int = 5000) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pedigree, and the weaning weights of eight calf crops."""
    rng = np.random.default_rng(1)
    animals, additive = _breed_herds(rng, cows, years=8)
    direct, of_mothering = _breeding_values(rng, additive, [[150, -40], [-40, 90]]).T
    calves = animals[animals["year"] > 0].copy()
    calves["group"] = calves.groupby(["herd", "year"]).ngroup() + 1
    calves["sex"] = rng.integers(2, size=len(calves))

    calf = calves["id"] - 1
    dam = calves["dam"] - 1
    group_effects = rng.normal(0, 20, calves["group"].max() + 1)
    permanent = rng.normal(0, 40**0.5, len(animals))
    residuals = rng.normal(0, 350**0.5, len(calves))
    environment = group_effects[calves["group"]] + permanent[dam]
    weights = 200 + 15 * calves["sex"] + environment + direct[calf] + of_mothering[dam] + residuals
    calves["weight"] = weights.round(1)
    return animals[["id", "sire", "dam"]], calves[["weight", "id", "dam", "group", "sex"]]


def stock_bulls(
    traits: int, groups: str, population: dict[str, int]
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The pedigree, the records and the model, with herd-years as fixed or random `groups`."""
    rng = np.random.default_rng(1)
    records, pedigree = herds_with_stock_bulls(traits=traits, **population)
    matrices = {term: share * random_covariance(rng, traits) for term, share in SHARES.items()}
    additive = Additive.from_parents(pedigree[["sire", "dam"]].to_numpy() - 1)
    y = _breeding_values(rng, additive, matrices["animal"].tolist())[records["cow"] - 1]
    levels = {"pe": records["cow"], "herd_year": records["herd_year"], "residual": records.index}
    for term, codes in levels.items():
        normals = rng.normal(size=(codes.max() + 1, traits))
        y += normals[codes] @ np.linalg.cholesky(matrices[term]).T
    records[trait_names(traits)] = y.round(4)
    return pedigree, records, model_and_components(traits, groups)[0]


def test_days(cows: int = 3000) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pedigree, and ten monthly tests in the first lactation of each animal that calved."""
    rng = np.random.default_rng(1)
    animals, additive = _breed_herds(rng, cows, years=6)
    genetic_matrix = [[3.3, 0.6, -1.4], [0.6, 0.9, -0.3], [-1.4, -0.3, 1.0]]
    coefficients = _breeding_values(rng, additive, genetic_matrix)
    coefficients += rng.normal(size=coefficients.shape) * [2.6, 1.8, 1.5]  # permanent environment
    coefficients += [35, -5, -1]  # the mean curve

    milked = animals[animals["id"].isin(animals["dam"])]
    milked = milked.assign(start=rng.integers(360, size=len(milked)))
    tests = milked.merge(pd.Series(range(10), name="test"), how="cross")
    tests["dim"] = 5 + tests["start"] % 30 + 30 * tests["test"]
    tests["month"] = 12 * tests["year"] - tests["start"] // 30 + tests["test"]
    tests["test_day"] = tests.groupby(["herd", "month"]).ngroup() + 1

    polynomials = legendre(tests["dim"].to_numpy(), 2, 5, 305)
    curves = (polynomials * coefficients[tests["id"] - 1]).sum(axis=1)
    day_effects = rng.normal(0, 2, tests["test_day"].max() + 1)
    residuals = rng.normal(0, 1.9, len(tests))
    tests["milk"] = (curves + day_effects[tests["test_day"]] + residuals).round(1)
    return animals[["id", "sire", "dam"]], tests[["milk", "id", "dim", "test_day"]]
