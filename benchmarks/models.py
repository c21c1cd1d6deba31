"""Data for a maternal model and for a random regression test-day model."""

import numpy as np
import pandas as pd

from mixspec.covariances.operators import Additive
from mixspec.model.variables import legendre

MATERNAL = "weight ~ C(group) + C(sex) + animal(id) + maternal(dam) + pe(dam)"
_CURVE = "legendre(dim, 2, 5, 305)"
TEST_DAY = f"milk ~ C(test_day) + {_CURVE} + animal(id, {_CURVE}) + pe(id, {_CURVE})"


def _herds(rng, cows, herds, sires, years):
    """Each year every cow calves, and a third are replaced by heifers."""
    parents, herd, year = (
        [np.full((cows + sires, 2), -1)],
        [np.arange(cows + sires) % herds],
        [np.zeros(cows + sires, int)],
    )
    dams, bulls, count = np.arange(cows), cows + np.arange(sires), cows + sires
    for born in range(1, years + 1):
        parents.append(np.column_stack([rng.choice(bulls, cows), dams]))
        herd.append(np.arange(cows) % herds)
        year.append(np.full(cows, born))
        kept = rng.random(cows) < 1 / 3
        dams, young = np.where(kept, count + np.arange(cows), dams), count + np.flatnonzero(~kept)
        bulls = np.append(bulls[sires // 2 :], rng.choice(young, sires // 2, replace=False))
        count += cows
    parents = np.vstack(parents)
    table = pd.DataFrame({"id": np.arange(count), "sire": parents[:, 0], "dam": parents[:, 1]}) + 1
    return table.assign(
        herd=np.concatenate(herd), year=np.concatenate(year)
    ), Additive.from_parents(parents)


def _genetic(rng, additive, matrix):
    values = rng.normal(size=(additive.size, len(matrix)))
    additive.multiply_by_root(values)
    return values @ np.linalg.cholesky(matrix).T


def maternal(cows=5000):
    """Weaning weights of eight calf crops."""
    rng = np.random.default_rng(1)
    animals, additive = _herds(rng, cows, cows // 50, cows // 25, 8)
    u, calves = (
        _genetic(rng, additive, [[150, -40], [-40, 90]]),
        animals[animals["year"] > 0].copy(),
    )
    calves["group"], calves["sex"] = (
        calves.groupby(["herd", "year"]).ngroup() + 1,
        rng.integers(2, size=len(calves)),
    )
    own, dam = calves["id"] - 1, calves["dam"] - 1
    shared = (
        rng.normal(0, 20, calves["group"].max() + 1)[calves["group"]]
        + rng.normal(0, 40**0.5, len(u))[dam]
    )
    calves["weight"] = (
        200
        + 15 * calves["sex"]
        + shared
        + u[own, 0]
        + u[dam, 1]
        + rng.normal(0, 350**0.5, len(own))
    ).round(1)
    return animals.iloc[:, :3], calves[["weight", "id", "dam", "group", "sex"]]


def test_days(cows=3000):
    """Ten monthly tests in the first lactation of each heifer that became a dam."""
    rng = np.random.default_rng(1)
    animals, additive = _herds(rng, cows, cows // 50, cows // 25, 6)
    u = _genetic(rng, additive, [[3.3, 0.6, -1.4], [0.6, 0.9, -0.3], [-1.4, -0.3, 1.0]])
    u += rng.normal(size=u.shape) * [2.6, 1.8, 1.5]
    milked = animals[animals["id"].isin(animals["dam"])]
    tests = milked.assign(start=rng.integers(360, size=len(milked))).merge(
        pd.Series(range(10), name="test"), "cross"
    )
    tests["dim"] = 5 + tests["start"] % 30 + 30 * tests["test"]
    tests["month"] = 12 * tests["year"] - tests["start"] // 30 + tests["test"]
    tests["test_day"] = tests.groupby(["herd", "month"]).ngroup() + 1
    curves = (
        legendre(tests["dim"].to_numpy(), 2, 5, 305) * (u[tests["id"] - 1] + [35, -5, -1])
    ).sum(axis=1)
    day = rng.normal(0, 2, tests["test_day"].max() + 1)[tests["test_day"]]
    tests["milk"] = (curves + day + rng.normal(0, 1.9, len(tests))).round(1)
    return animals.iloc[:, :3], tests[["milk", "id", "dim", "test_day"]]
