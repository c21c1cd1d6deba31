"""Unknown parent groups (Westell et al. 1988): u = Qg + a, with Q each animal's share of each."""

import fnmatch
import itertools
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from mixspec.covariances.additive import Additive
from mixspec.errors import InputError
from mixspec.io.cells.labels import encode, is_present
from mixspec.io.table import flags, matches
from mixspec.naming import option
from mixspec.pedigrees.rows import PedigreeRows
from mixspec.pedigrees.unknown import NEGATIVE_ID
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import require_memory

MOST_GROUPS = 1000
_SIDES = ("sire", "dam")
_USUAL_INTERVAL = 5.0  # years between generations, if no birth years show it


@dataclass(frozen=True)
class Grouping:
    """`rule` is year, negative, or a pattern such as UPG* for the groups' names."""

    rule: str
    years: int = 5
    fewest: int = 20

    def __post_init__(self) -> None:
        if self.rule not in ("year", "negative") and not set("*?[") & set(self.rule):
            raise InputError(
                f"{option('groups')} takes year, negative, or a pattern such as 'UPG*'; "
                f"not {self.rule!r}."
            )
        if min(self.years, self.fewest) < 1:
            raise InputError(
                f"{option('group_years')} and {option('group_size')} must be at least 1."
            )

    def names_group(self, ids: pa.Array) -> np.ndarray:
        if self.rule == "negative":
            return matches(ids, NEGATIVE_ID)
        names = fnmatch.filter(ids.drop_null().unique().to_pylist(), self.rule)
        return flags(pc.is_in(ids, pa.array(names, ids.type)))


@dataclass(frozen=True, eq=False)
class Groups:
    names: pa.Array
    of_parents: np.ndarray  # animals × 2; -1 for a known parent, or an unknown one in no group

    def __post_init__(self) -> None:
        if not 0 < len(self.names) <= MOST_GROUPS:
            raise InputError(
                f"{option('groups')} finds {len(self.names):,} groups, and needs 1 to "
                f"{MOST_GROUPS:,}. Check it."
            )

    def with_founders(self, parents: np.ndarray, count: int) -> Groups:
        """The parents of new founders join the group that has most unknown parents of that sex."""
        usual_groups = []
        for side in range(2):
            groups_of_unknown = self.of_parents[parents[:, side] < 0, side]
            usual_groups.append(np.bincount(groups_of_unknown + 1).argmax() - 1)
        added = np.tile(usual_groups, (count, 1))
        return replace(self, of_parents=np.vstack([self.of_parents, added]))

    def times(self, additive: Additive, effects: np.ndarray) -> np.ndarray:
        """Q·g, for g of groups × columns."""
        halves = np.vstack([effects / 2, np.zeros(effects.shape[1])])
        values = halves[self.of_parents[:, 0]] + halves[self.of_parents[:, 1]]
        additive.inherit(values)
        return np.asarray(values)

    def shares(self, additive: Additive, z: sp.csr_array) -> sp.csr_array:
        """Z·Q. The first row is stored whole, so that no column is empty."""
        blocks = []
        identity = np.eye(len(self.names))
        for start in range(0, len(identity), LANES):
            block = z @ self.times(additive, identity[:, start : start + LANES])
            is_stored = block != 0
            is_stored[:1] = True
            stored = np.nonzero(is_stored)
            blocks.append(sp.csr_array((block[stored], stored), block.shape))
            require_memory(
                100.0 * sum(b.nnz for b in blocks),
                "Fitting these parent groups",
                "Use fewer groups.",
            )
        return sp.csr_array(sp.hstack(blocks, format="csr"))


def take_named(rows: PedigreeRows, grouping: Grouping) -> tuple[PedigreeRows, Groups]:
    """The rows with groups as unknown parents, and each row's groups. A group's own row is void."""
    animals, sires, dams = rows.ids
    animal_is_group = grouping.names_group(animals)
    sire_is_group = grouping.names_group(sires)
    dam_is_group = grouping.names_group(dams)
    group_has_parents = animal_is_group & (is_present(sires) | is_present(dams))
    if group_has_parents.any():
        row = int(group_has_parents.argmax())
        raise InputError(
            f"{rows.positions.describe(row)}: {animals[row].as_py()!r} is named like a group, "
            f"but has parents. Narrow {option('groups')}, or remove them."
        )
    sire_groups = pc.if_else(sire_is_group, sires, None)
    dam_groups = pc.if_else(dam_is_group, dams, None)
    labels = encode(pa.concat_arrays([sire_groups, dam_groups]))
    names = labels.levels
    codes = labels.codes
    if grouping.rule == "negative":  # -1 comes first
        names = names[::-1]
        codes = np.where(codes < 0, -1, len(names) - 1 - codes)
    ids = (
        pc.if_else(animal_is_group, None, animals),
        pc.if_else(sire_is_group, None, sires),
        pc.if_else(dam_is_group, None, dams),
    )
    return replace(rows, ids=ids), Groups(names, codes.reshape(2, -1).T)


def by_year(parents: np.ndarray, born: np.ndarray, grouping: Grouping, source: str) -> Groups:
    """By the missing parent's sex, and its offspring's birth year. Small periods join the next."""
    if np.isnan(born).all():
        raise InputError(
            f"{option('groups', 'year')} needs birth years. Give {source} a column named year."
        )
    born = _completed(parents, born)
    periods = (born // grouping.years).astype(int)
    spans: list[tuple[int, int, int]] = []  # each group's first year, side and last year
    of_parents = np.full(parents.shape, -1)
    for side, missing in enumerate((parents < 0).T):
        bounds = _period_bounds(periods[missing], grouping.fewest)
        group_within_side = np.searchsorted(bounds, periods[missing], "right") - 1
        of_parents[missing, side] = len(spans) + group_within_side
        for start, end in itertools.pairwise(bounds):
            spans.append((start * grouping.years, side, end * grouping.years - 1))
    order = sorted(range(len(spans)), key=spans.__getitem__)
    renumbered = np.append(np.argsort(order), -1)
    names = [f"{_SIDES[side]} {first}-{last}" for first, side, last in sorted(spans)]
    return Groups(pa.array(names, pa.large_string()), renumbered[of_parents])


def _period_bounds(periods: np.ndarray, fewest: int) -> list[int]:
    """The first period of each group of `fewest` parents or more, and the end of the last."""
    present, counts = np.unique(periods, return_counts=True)
    counts_from_here = counts[::-1].cumsum()[::-1]
    starts = [present[0]]
    gathered = 0
    for period, count, remaining in zip(present, counts, counts_from_here, strict=True):
        if min(gathered, remaining) >= fewest:
            starts.append(period)
            gathered = 0
        gathered += count
    return [*starts, present[-1] + 1]


def _completed(parents: np.ndarray, born: np.ndarray) -> np.ndarray:
    """A missing year is one generation before the oldest offspring's or, failing that, after the
    younger parent's; or else the median year."""
    born = np.append(born, np.nan)
    gaps = (born[:-1, None] - born[parents]).ravel()
    interval = np.median(gaps[gaps > 0]) if (gaps > 0).any() else _USUAL_INTERVAL
    while True:
        guess = np.full(len(born), np.nan)
        np.fmin.at(guess, parents, born[:-1, None] - interval)
        guess[-1] = np.nan
        if not (np.isnan(born) & ~np.isnan(guess)).any():
            guess[:-1] = np.fmax(*born[parents].T) + interval
        filled = np.isnan(born) & ~np.isnan(guess)
        if not filled.any():
            return np.asarray(np.nan_to_num(born, nan=np.nanmedian(born))[:-1])
        born[filled] = guess[filled]
