"""A checked pedigree in order of generation, under the user's ids."""

import itertools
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
from mixspec.pedigrees.problems import Findings, stop_on_errors, warn_of
from mixspec.pedigrees.rows import read_rows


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

    def with_founders(self, ids: pa.Array) -> Pedigree:
        """With these unrelated animals added at the end."""
        count = len(ids)
        additive = Additive(
            np.concatenate([self.additive.parents, np.full((count, 2), -1, np.int32)]),
            np.append(self.additive.inbreeding, np.zeros(count)),
            np.append(self.additive.mendelian_variance, np.ones(count)),
        )
        groups = self.groups
        if groups:
            groups = groups.with_founders(self.additive.parents, count)
        return replace(
            self,
            ids=pa.concat_arrays([self.ids, ids]),
            additive=additive,
            counts=self.counts | {"animals": additive.size, "recorded_animals_added": count},
            sex=np.append(self.sex, np.full(count, -1)),
            born=np.append(self.born, np.full(count, np.nan)),
            groups=groups,
        )


def load_pedigree(
    parts: list[Part],
    repair: bool = False,
    monoecious: bool = False,
    grouping: Grouping | None = None,
    columns: Scoped | None = None,
    chosen: Sequence[str] = (),
) -> Pedigree:
    """Read, check and order a pedigree. `chosen` names its columns of animals, sires and dams."""
    rows = read_rows(parts, columns, chosen)
    groups = None
    if grouping and grouping.rule != "year":
        rows, groups = take_named(rows, grouping)
    checker = Checker.from_rows(rows)
    checker.check_rows(groups.of_parents if groups else None)
    checker.check_ids(monoecious)
    checker.check_birth_order()
    depth = checker.order(repair)
    name = rows.positions.name
    stop_on_errors(checker.findings, name)
    warn_of(checker.findings)

    order, number = _by_generation_and_dam(checker.parents, depth)
    additive = Additive.from_parents(number[checker.parents[order]])
    counts = _counts(checker, depth)
    first_row = checker.first_row
    unlisted = counts["parents_added"]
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
        name=name,
        ids=checker.ids.take(order),
        additive=additive,
        problems=tuple(checker.findings),
        counts=counts,
        sex=sex,
        born=born,
        groups=groups,
        id_type=rows.id_type,
    )


def _counts(checker: Checker, depth: np.ndarray) -> dict[str, int]:
    listed = len(checker.first_row)
    return {
        "animals": len(checker.ids),
        "founders": int((depth == 0).sum()),
        "generations": int(depth.max()) + 1,
        "parents_added": len(checker.ids) - listed,
        "equal_rows_merged": int((checker.codes[:, 0] >= 0).sum()) - listed,
    }


def _by_generation_and_dam(parents: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order, and each animal's place in it. Passes over it then meet the dams in sequence."""
    order = np.argsort(depth.astype(np.min_scalar_type(depth.max())), kind="stable")
    number = np.full(len(depth) + 1, -1, np.int32)
    for begin, end in itertools.pairwise(starts(np.bincount(depth))):
        animals = order[begin:end]
        animals[:] = animals[np.argsort(number[parents[animals, 1]], kind="stable")]
        number[animals] = np.arange(begin, end)
    return order, number
