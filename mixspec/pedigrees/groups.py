"""Unknown parent groups (Westell et al. 1988): u = Qg + a, with Q each animal's share of each."""

import fnmatch
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from mixspec.covariances.additive import Additive
from mixspec.errors import InputError
from mixspec.io.cells.labels import encode, is_present
from mixspec.io.table import flags, matches
from mixspec.pedigrees.rows import PedigreeRows
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import require_memory

MOST_GROUPS = 1000
_SIDES = ("sire", "dam")


@dataclass(frozen=True)
class Grouping:
    """`rule` is year, negative, or a pattern such as UPG* for the groups' names."""

    rule: str
    years: int = 5
    fewest: int = 20

    def __post_init__(self) -> None:
        if self.rule not in ("year", "negative") and not set("*?[") & set(self.rule):
            raise InputError(
                f"--groups takes year, negative, or a pattern such as 'UPG*'; not {self.rule!r}."
            )
        if min(self.years, self.fewest) < 1:
            raise InputError("--group-years and --group-size must be at least 1.")

    def names_group(self, ids: pa.Array) -> np.ndarray:
        if self.rule == "negative":
            return matches(ids, r"^-\d+$")
        names = fnmatch.filter(ids.drop_null().unique().to_pylist(), self.rule)
        return flags(pc.is_in(ids, pa.array(names, ids.type)))


@dataclass(frozen=True, eq=False)
class Groups:
    names: pa.Array
    of_parents: np.ndarray  # animals × 2; -1 for a known parent, or an unknown one in no group

    def __post_init__(self) -> None:
        if not 0 < len(self.names) <= MOST_GROUPS:
            raise InputError(
                f"--groups finds {len(self.names):,} groups, and needs 1 to {MOST_GROUPS:,}. Check "
                "it."
            )

    def times(self, additive: Additive, effects: np.ndarray) -> np.ndarray:
        """Q·g, for g of groups × columns."""
        halves = np.vstack([effects / 2, np.zeros(effects.shape[1])])
        values = halves[self.of_parents[:, 0]] + halves[self.of_parents[:, 1]]
        additive.inherit(values)
        return np.asarray(values)

    def shares(self, additive: Additive, z: sp.csr_array) -> sp.csr_array:
        """Z·Q. The first row is stored whole, so that no column is empty."""
        blocks, eye = [], np.eye(len(self.names))
        for start in range(0, len(eye), LANES):
            block = z @ self.times(additive, eye[:, start : start + LANES])
            stored = np.nonzero((block != 0) | (np.arange(len(block)) == 0)[:, None])
            blocks.append(sp.csr_array((block[stored], stored), block.shape))
            require_memory(
                100.0 * sum(b.nnz for b in blocks),
                "Fitting these parent groups",
                "Use fewer groups.",
            )
        return sp.csr_array(sp.hstack(blocks, format="csr"))


def take_named(rows: PedigreeRows, grouping: Grouping) -> tuple[PedigreeRows, Groups]:
    """The rows with groups as unknown parents, and each row's groups. A group's own row is void."""
    own, *parents = (grouping.names_group(ids) for ids in rows.ids)
    if (listed := own & (is_present(rows.ids[1]) | is_present(rows.ids[2]))).any():
        row = int(listed.argmax())
        raise InputError(
            f"{rows.positions.describe(row)}: {rows.ids[0][row].as_py()!r} is named like a group, "
            "but "
            "has parents. Narrow --groups, or remove them."
        )
    labels = encode(
        pa.concat_arrays(
            [pc.if_else(m, ids, None) for m, ids in zip(parents, rows.ids[1:], strict=True)]
        )
    )
    names, codes = labels.levels, labels.codes
    if grouping.rule == "negative":  # -1 comes first
        names, codes = names[::-1], np.where(codes < 0, -1, len(names) - 1 - codes)
    ids = tuple(
        pc.if_else(mask, None, ids) for mask, ids in zip((own, *parents), rows.ids, strict=True)
    )
    return replace(rows, ids=ids), Groups(names, codes.reshape(2, -1).T)


def by_year(parents: np.ndarray, born: np.ndarray, grouping: Grouping, source: str) -> Groups:
    """By the missing parent's sex, and its offspring's birth year. Small periods join the next."""
    if np.isnan(born).all():
        raise InputError(f"--groups year needs birth years. Give {source} a column named year.")
    born = _completed(parents, born)
    periods = (born // grouping.years).astype(int)
    found: list[tuple[int, int, int]] = []
    of_parents = np.full(parents.shape, -1)
    for side, missing in enumerate((parents < 0).T):
        present, counts = np.unique(periods[missing], return_counts=True)
        starts, gathered = [present[0]], 0
        for period, count, left in zip(present, counts, counts[::-1].cumsum()[::-1], strict=True):
            if min(gathered, left) >= grouping.fewest:
                starts, gathered = [*starts, period], 0
            gathered += count
        of_parents[missing, side] = (
            len(found) + np.searchsorted(starts, periods[missing], "right") - 1
        )
        ends = [*starts[1:], present[-1] + 1]
        found += [
            (a * grouping.years, side, b * grouping.years - 1)
            for a, b in zip(starts, ends, strict=True)
        ]
    order = sorted(range(len(found)), key=found.__getitem__)
    names = [f"{_SIDES[side]} {first}-{last}" for first, side, last in sorted(found)]
    return Groups(pa.array(names, pa.large_string()), np.append(np.argsort(order), -1)[of_parents])


def _completed(parents: np.ndarray, born: np.ndarray) -> np.ndarray:
    """A missing year is one generation before the oldest offspring's or, failing that, after the
    younger parent's; or else the median year."""
    born = np.append(born, np.nan)
    gaps = (born[:-1, None] - born[parents]).ravel()
    interval = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 5.0
    while True:
        guess = np.full(len(born), np.nan)
        np.fmin.at(guess, parents, born[:-1, None] - interval)
        guess[-1] = np.nan
        if not (np.isnan(born) & ~np.isnan(guess)).any():
            guess[:-1] = np.fmax(*born[parents].T) + interval
        if not (filled := np.isnan(born) & ~np.isnan(guess)).any():
            return np.asarray(np.nan_to_num(born, nan=np.nanmedian(born))[:-1])
        born[filled] = guess[filled]
