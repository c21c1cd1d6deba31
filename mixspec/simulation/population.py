"""Herds, a pedigree and test days, shaped like a national milk-recording scheme.

The pedigree grows backwards from the recorded cows, and thins out as real ones do. Maternal lines
stay in their herd, while a few AI bulls sire most cows and tie all herds together. That gives the
mixed model equations their dense core.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.covariances.generations import generations
from mixspec.covariances.operators import Additive

_HERD_SIZE = 11.5
_KNOWN = (
    (1.0, 1.0),
    (0.9, 0.9),
    (0.8, 0.8),
    (0.6, 0.7),
    (0.35, 0.5),
)  # sire and dam, by generation
_CALVES = 0.05  # young candidates for each recorded cow


@dataclass(frozen=True, eq=False)
class Population:
    additive: Additive
    pedigree: pd.DataFrame  # id, sire, dam, sex, birth_year; parents first, 0 for unknown
    records: pd.DataFrame  # sample, cow, herd, date, parity, dim


class _Herdbook:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.size = rng, 0
        self.cohorts: list[tuple[int, str, int]] = []
        self.links: list[tuple[np.ndarray, int, np.ndarray]] = []

    def register(self, count: int, sex: str, born: int) -> np.ndarray:
        self.cohorts.append((count, sex, born))
        self.size += count
        return np.arange(self.size - count, self.size)

    def popular(self, pool: np.ndarray, count: int, inequality: float) -> np.ndarray:
        """Draws with log-normal popularity."""
        popularity = np.exp(inequality * self.rng.normal(size=len(pool)))
        return np.asarray(self.rng.choice(pool, count, p=popularity / popularity.sum()))

    def set_parents(self, animals: np.ndarray, side: int, parents: np.ndarray) -> None:
        self.links.append((animals, side, parents))


def simulate_population(cows: int, rng: np.random.Generator) -> Population:
    book = _Herdbook(rng)
    herds = max(4, round(cows / _HERD_SIZE))
    herd = np.sort(book.popular(np.arange(herds), cows, 1.0))
    recorded = book.register(cows, "F", 2020)
    bulls = _ai_bulls(book, max(10, round(1.6 * cows**0.7)))
    _maternal_lines(book, recorded, herd, bulls)

    calves = book.register(max(1, round(_CALVES * cows)), "F", 2024)
    book.set_parents(calves, 0, book.popular(bulls[0], len(calves), 1.5))
    book.set_parents(calves, 1, rng.choice(recorded, len(calves), replace=False))
    return _numbered(book, recorded, herd)


def _ai_bulls(book: _Herdbook, youngest: int) -> list[np.ndarray]:
    """By generation. Bulls and their dams descend from a small elite, which brings inbreeding."""
    bulls = [
        book.register(max(5, round(youngest * 0.8**g)), "M", 2017 - 4 * g)
        for g in range(len(_KNOWN) + 2)
    ]
    for g, sons in enumerate(bulls[:-2]):
        dams = book.register(max(2, round(0.7 * len(sons))), "F", 2015 - 4 * g)
        book.set_parents(sons, 1, book.rng.choice(dams, len(sons)))
        for offspring, sires in (sons, bulls[g + 1]), (dams, bulls[g + 2]):
            book.set_parents(
                offspring, 0, book.popular(sires[: 4 + len(sires) // 12], len(offspring), 1.2)
            )
    return bulls


def _maternal_lines(
    book: _Herdbook, females: np.ndarray, herd: np.ndarray, bulls: list[np.ndarray]
) -> None:
    rng = book.rng
    for g, (sire_known, dam_known) in enumerate(_KNOWN):
        # Each herd uses a team of bulls that grows more slowly than the herd does.
        team = np.ceil(1.25 * np.bincount(herd) ** 0.75).astype(int)
        members = book.popular(np.concatenate(bulls[g : g + 2]), team.sum(), 1.9)
        natural = rng.random(len(members)) < 0.05
        members[natural] = book.register(natural.sum(), "M", 2018 - 4 * g)
        book.set_parents(members[natural], 0, book.popular(bulls[g + 1], natural.sum(), 1.9))
        sires = members[np.cumsum(team)[herd] - 1 - rng.integers(team[herd])]
        known = rng.random(len(females)) < sire_known
        book.set_parents(females[known], 0, sires[known])

        known = rng.random(len(females)) < dam_known
        daughters, herd = females[known], herd[known]
        half_sister = (np.diff(herd, prepend=-1) == 0) & (rng.random(len(herd)) < 0.08)
        females = book.register((~half_sister).sum(), "F", 2016 - 4 * g)
        book.set_parents(daughters, 1, females[np.cumsum(~half_sister) - 1])
        herd = herd[~half_sister]
        herd = np.where(rng.random(len(herd)) < 0.04, rng.permutation(herd), herd)  # bought in
        by_herd = np.argsort(herd, kind="stable")
        females, herd = females[by_herd], herd[by_herd]


def _numbered(book: _Herdbook, recorded: np.ndarray, herd: np.ndarray) -> Population:
    """Number the animals from 1, parents first."""
    parents = np.full((book.size, 2), -1, np.int32)
    for animals, side, named in book.links:
        parents[animals, side] = named
    depth = generations(parents)
    assert depth is not None
    order = np.argsort(depth, kind="stable")
    number = np.zeros(book.size + 1, np.int64)
    number[order] = np.arange(book.size) + 1
    counts, sex, born = zip(*book.cohorts, strict=True)
    sire, dam = number[parents[order]].T
    pedigree = pd.DataFrame({"id": number[order], "sire": sire, "dam": dam})
    pedigree = pedigree.assign(
        sex=np.repeat(sex, counts)[order], birth_year=np.repeat(born, counts)[order]
    )
    additive = Additive.from_parents(number[parents[order]] - 1)
    return Population(additive, pedigree, _test_days(book.rng, number[recorded], herd))


def _test_days(rng: np.random.Generator, cows: np.ndarray, herd: np.ndarray) -> pd.DataFrame:
    """Four visits to each herd, four weeks apart, with cows from 5 to 65 days in milk."""
    tests = rng.choice([1, 2, 3], len(cows), p=[0.55, 0.43, 0.02])
    first_dim, first_visit = rng.integers(5, 66 - 28 * (tests - 1)), rng.integers(5 - tests)
    cow = np.repeat(np.arange(len(cows)), tests)
    later = np.arange(len(cow)) - (np.cumsum(tests) - tests)[cow]
    day = rng.integers(28, size=herd.max() + 1)[herd[cow]] + 28 * (first_visit[cow] + later)
    columns = {
        "sample": np.arange(len(cow)) + 1,
        "cow": cows[cow],
        "herd": herd[cow] + 1,
        "date": (np.datetime64("2024-09-02") + day).astype(str),
        "parity": rng.choice([1, 2, 3, 4], len(cows), p=[0.33, 0.26, 0.18, 0.23])[cow],
        "dim": first_dim[cow] + 28 * later,
    }
    return pd.DataFrame(columns)
