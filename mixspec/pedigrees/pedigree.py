"""A checked pedigree in order of generation, under the user's ids."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mixspec.covariances.additive import Additive
from mixspec.io.origin import FrameType
from mixspec.io.reading.declared import Scoped
from mixspec.io.reading.formats import Part
from mixspec.linalg.pattern import starts
from mixspec.pedigrees.checks import Checker
from mixspec.pedigrees.groups import Grouping, Groups, by_year, take_named
from mixspec.pedigrees.problems import Findings, stop_on_errors
from mixspec.pedigrees.rows import read_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Pedigree:
    name: str
    ids: pa.Array
    additive: Additive
    problems: tuple[Findings, ...]
    counts: dict[str, int]
    sex: np.ndarray  # 0 male, 1 female, -1 not given
    born: np.ndarray  # NaN if not given
    groups: Groups | None = None
    id_type: FrameType | None = None  # how a DataFrame held the ids

    def with_founders(self, ids: pa.Array) -> "Pedigree":
        """With these unrelated animals added at the end."""
        old, count = self.additive, len(ids)
        additive = Additive(
            np.concatenate([old.parents, np.full((count, 2), -1, np.int32)]),
            np.append(old.inbreeding, np.zeros(count)),
            np.append(old.mendelian_variance, np.ones(count)),
        )
        counts = self.counts | {"animals": additive.size, "recorded_animals_added": count}
        groups = self.groups
        if groups:  # they join the group that most unknown parents of each sex are in
            usual = [
                np.bincount(side[unknown] + 1).argmax() - 1
                for side, unknown in zip(groups.of_parents.T, (old.parents < 0).T, strict=True)
            ]
            groups = replace(
                groups, of_parents=np.vstack([groups.of_parents, np.tile(usual, (count, 1))])
            )
        ids = pa.concat_arrays([self.ids, ids])
        sex, born = (
            np.append(self.sex, np.full(count, -1)),
            np.append(self.born, np.full(count, np.nan)),
        )
        return replace(
            self, ids=ids, additive=additive, counts=counts, sex=sex, born=born, groups=groups
        )


def load_pedigree(
    parts: list[Part],
    repair: bool = False,
    monoecious: bool = False,
    grouping: Grouping | None = None,
    columns: Scoped | None = None,
    chosen: Sequence[str] = (),
) -> Pedigree:
    """`columns` is --columns, and `chosen` is --pedigree-columns."""
    rows = read_rows(parts, columns, chosen)
    groups = None
    if grouping and grouping.rule != "year":
        rows, groups = take_named(rows, grouping)
    encoded = pa.concat_arrays(rows.ids).dictionary_encode()
    ids, codes = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy().reshape(3, -1).T
    # Codes count up in order of appearance, so an animal's first row sets a new maximum.
    first_row = np.flatnonzero(np.diff(np.maximum.accumulate(codes[:, 0]), prepend=-1))
    parents = np.full((len(ids), 2), -1, np.int32)
    parents[: len(first_row)] = codes[first_row, 1:]

    checker = Checker(rows, ids, codes, first_row, parents, list(rows.findings))
    checker.check_rows(groups.of_parents if groups else codes[:, :0])
    checker.check_ids(monoecious)
    checker.check_birth_order()
    depth = checker.order(repair)
    stop_on_errors(checker.found, rows.positions.name)
    for findings in checker.found:
        more = f" ({len(findings) - 1:,} more like it in problems.csv)" * (len(findings) > 1)
        log.warning("%s%s", findings.lines(1)[0], more)

    order, number = _by_generation_and_dam(parents, depth)
    counts = {
        "animals": len(ids),
        "founders": int((depth == 0).sum()),
        "generations": int(depth.max()) + 1,
        "parents_added": len(ids) - len(first_row),
        "equal_rows_merged": int((codes[:, 0] >= 0).sum()) - len(first_row),
    }
    additive = Additive.from_parents(number[parents[order]])
    name, unlisted = rows.positions.name, len(ids) - len(first_row)
    sex = np.append(rows.sex[first_row], np.full(unlisted, -1))[order]
    born = np.append(rows.born[first_row], np.full(unlisted, np.nan))[order]
    if groups:
        of_parents = np.vstack([groups.of_parents[first_row], np.full((unlisted, 2), -1)])
        groups = replace(groups, of_parents=of_parents[order])
    elif grouping:
        groups = by_year(additive.parents, born, grouping, name)
    if groups:
        ungrouped = int(((additive.parents < 0) & (groups.of_parents < 0)).sum())
        counts |= {"groups": len(groups.names), "unknown_parents_in_no_group": ungrouped}
    return Pedigree(
        name,
        ids.take(order),
        additive,
        tuple(checker.found),
        counts,
        sex,
        born,
        groups,
        rows.id_type,
    )


def _by_generation_and_dam(parents: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order, and each animal's place in it. Passes over it then meet the dams in sequence."""
    order = np.argsort(depth.astype(np.min_scalar_type(depth.max())), kind="stable")
    number = np.full(len(depth) + 1, -1, np.int32)
    for begin, end in itertools.pairwise(starts(np.bincount(depth))):
        animals = order[begin:end]
        animals[:] = animals[np.argsort(number[parents[animals, 1]], kind="stable")]
        number[animals] = np.arange(begin, end)
    return order, number
