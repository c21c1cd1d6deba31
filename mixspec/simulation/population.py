"""Herds, a pedigree and test days, shaped like a national milk-recording scheme.

The pedigree grows backwards from the recorded cows, and thins out as real ones do. Maternal lines
stay in their herd, while a few AI bulls sire most cows and tie all herds together. That gives the
mixed model equations their dense core.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.covariances.additive import Additive
from mixspec.covariances.generations import generations

_SIRE = 0  # columns of an array of parents
_DAM = 1
_MEAN_HERD_SIZE = 11.5
_CALVES_PER_COW = 0.05  # young candidates, which have no records
# The shares of known sires and of known dams, by generation back from the recorded cows.
_KNOWN_PARENTS = ((1.0, 1.0), (0.9, 0.9), (0.8, 0.8), (0.6, 0.7), (0.35, 0.5))
_NATURAL_SERVICE_SHARE = 0.05  # of a herd's bulls
_HALF_SISTER_SHARE = 0.08  # of cows, which have the same dam as the cow before them in the herd
_BOUGHT_IN_SHARE = 0.04  # of dams, which belong to another herd than their daughters


@dataclass(frozen=True, eq=False)
class Population:
    additive: Additive
    pedigree: pd.DataFrame  # id, sire, dam, sex, birth_year; parents first, 0 for unknown
    records: pd.DataFrame  # sample, cow, herd, date, parity, dim


class _Herdbook:
    """Animals, numbered from 0 in the order of their registration, and their parents."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.size = 0
        self.cohorts: list[tuple[int, str, int]] = []  # count, sex and birth year
        self.links: list[tuple[np.ndarray, int, np.ndarray]] = []  # animals, side and parents

    def register(self, count: int, sex: str, born: int) -> np.ndarray:
        self.cohorts.append((count, sex, born))
        self.size += count
        return np.arange(self.size - count, self.size)

    def draw_by_popularity(self, pool: np.ndarray, count: int, inequality: float) -> np.ndarray:
        """Popularity is log-normal, and `inequality` is the SD of its logarithm."""
        popularity = np.exp(inequality * self.rng.normal(size=len(pool)))
        return np.asarray(self.rng.choice(pool, count, p=popularity / popularity.sum()))

    def set_parents(self, animals: np.ndarray, side: int, parents: np.ndarray) -> None:
        self.links.append((animals, side, parents))

    def draw_sires(self, animals: np.ndarray, bulls: np.ndarray, inequality: float) -> None:
        self.set_parents(animals, _SIRE, self.draw_by_popularity(bulls, len(animals), inequality))


def simulate_population(cows: int, rng: np.random.Generator) -> Population:
    book = _Herdbook(rng)
    herd_count = max(4, round(cows / _MEAN_HERD_SIZE))
    herd = np.sort(book.draw_by_popularity(np.arange(herd_count), cows, inequality=1.0))
    recorded = book.register(cows, "F", born=2020)
    bulls = _ai_bulls(book, youngest=max(10, round(1.6 * cows**0.7)))
    _maternal_lines(book, recorded, herd, bulls)

    calves = book.register(max(1, round(_CALVES_PER_COW * cows)), "F", born=2024)
    book.draw_sires(calves, bulls[0], inequality=1.5)
    book.set_parents(calves, _DAM, rng.choice(recorded, len(calves), replace=False))
    return _numbered(book, recorded, herd)


def _ai_bulls(book: _Herdbook, youngest: int) -> list[np.ndarray]:
    """By generation. Bulls and their dams descend from a small elite, which brings inbreeding."""
    bulls = []
    for generation in range(len(_KNOWN_PARENTS) + 2):
        count = max(5, round(youngest * 0.8**generation))
        bulls.append(book.register(count, "M", born=2017 - 4 * generation))
    for generation, sons in enumerate(bulls[:-2]):
        dams = book.register(max(2, round(0.7 * len(sons))), "F", born=2015 - 4 * generation)
        book.set_parents(sons, _DAM, book.rng.choice(dams, len(sons)))
        book.draw_sires(sons, _elite(bulls[generation + 1]), inequality=1.2)
        book.draw_sires(dams, _elite(bulls[generation + 2]), inequality=1.2)
    return bulls


def _elite(bulls: np.ndarray) -> np.ndarray:
    return bulls[: 4 + len(bulls) // 12]


def _maternal_lines(
    book: _Herdbook, females: np.ndarray, herd: np.ndarray, bulls: list[np.ndarray]
) -> None:
    """Give the females their parents, then their dams theirs, and so on."""
    for generation, (sires_known, dams_known) in enumerate(_KNOWN_PARENTS):
        sires = _sires_from_teams(book, herd, bulls, generation)
        has_sire = book.rng.random(len(females)) < sires_known
        book.set_parents(females[has_sire], _SIRE, sires[has_sire])
        has_dam = book.rng.random(len(females)) < dams_known
        females, herd = _add_dams(book, females[has_dam], herd[has_dam], born=2016 - 4 * generation)


def _sires_from_teams(
    book: _Herdbook, herd: np.ndarray, bulls: list[np.ndarray], generation: int
) -> np.ndarray:
    """A sire for each female. Each herd's team of bulls grows more slowly than the herd does."""
    team_sizes = np.ceil(1.25 * np.bincount(herd) ** 0.75).astype(int)
    on_offer = np.concatenate(bulls[generation : generation + 2])
    members = book.draw_by_popularity(on_offer, team_sizes.sum(), inequality=1.9)
    is_natural = book.rng.random(len(members)) < _NATURAL_SERVICE_SHARE
    members[is_natural] = book.register(int(is_natural.sum()), "M", born=2018 - 4 * generation)
    book.draw_sires(members[is_natural], bulls[generation + 1], inequality=1.9)
    last_of_team = np.cumsum(team_sizes)[herd] - 1
    return np.asarray(members[last_of_team - book.rng.integers(team_sizes[herd])])


def _add_dams(
    book: _Herdbook, daughters: np.ndarray, herd: np.ndarray, born: int
) -> tuple[np.ndarray, np.ndarray]:
    """The new dams and their herds. Both they and the daughters are sorted by herd."""
    rng = book.rng
    follows_herdmate = np.diff(herd, prepend=-1) == 0
    is_half_sister = follows_herdmate & (rng.random(len(herd)) < _HALF_SISTER_SHARE)
    has_new_dam = ~is_half_sister
    dams = book.register(has_new_dam.sum(), "F", born)
    book.set_parents(daughters, _DAM, dams[np.cumsum(has_new_dam) - 1])

    dam_herd = herd[has_new_dam]
    is_bought_in = rng.random(len(dams)) < _BOUGHT_IN_SHARE
    dam_herd = np.where(is_bought_in, rng.permutation(dam_herd), dam_herd)
    by_herd = np.argsort(dam_herd, kind="stable")
    return dams[by_herd], dam_herd[by_herd]


def _numbered(book: _Herdbook, recorded: np.ndarray, herd: np.ndarray) -> Population:
    """Number the animals from 1, parents first."""
    parents = np.full((book.size, 2), -1, np.int32)
    for animals, side, their_parents in book.links:
        parents[animals, side] = their_parents
    depth = generations(parents)
    assert depth is not None
    order = np.argsort(depth, kind="stable")
    ids = np.zeros(book.size + 1, np.int64)  # The extra 0 at index -1 is an unknown parent's id.
    ids[order] = np.arange(book.size) + 1
    parent_ids = ids[parents[order]]

    counts, sexes, birth_years = zip(*book.cohorts, strict=True)
    columns = {
        "id": ids[order],
        "sire": parent_ids[:, _SIRE],
        "dam": parent_ids[:, _DAM],
        "sex": np.repeat(sexes, counts)[order],
        "birth_year": np.repeat(birth_years, counts)[order],
    }
    return Population(
        additive=Additive.from_parents(parent_ids - 1),
        pedigree=pd.DataFrame(columns),
        records=_test_days(book.rng, ids[recorded], herd),
    )


def _test_days(rng: np.random.Generator, cows: np.ndarray, herd: np.ndarray) -> pd.DataFrame:
    """Four visits to each herd, four weeks apart, with cows from 5 to 65 days in milk."""
    tests = rng.choice([1, 2, 3], len(cows), p=[0.55, 0.43, 0.02])
    first_dim = rng.integers(5, 66 - 28 * (tests - 1))
    first_visit = rng.integers(5 - tests)
    herd_start_day = rng.integers(28, size=herd.max() + 1)
    parity = rng.choice([1, 2, 3, 4], len(cows), p=[0.33, 0.26, 0.18, 0.23])

    cow = np.repeat(np.arange(len(cows)), tests)  # of each record
    first_record = np.cumsum(tests) - tests
    earlier_tests = np.arange(len(cow)) - first_record[cow]
    day = herd_start_day[herd[cow]] + 28 * (first_visit[cow] + earlier_tests)
    columns = {
        "sample": np.arange(len(cow)) + 1,
        "cow": cows[cow],
        "herd": herd[cow] + 1,
        "date": (np.datetime64("2024-09-02") + day).astype(str),
        "parity": parity[cow],
        "dim": first_dim[cow] + 28 * earlier_tests,
    }
    return pd.DataFrame(columns)
