"""What the pedigree says of the genotyped animals."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import index_of, near_misses
from mixspec.pedigrees.pedigree import Pedigree


@dataclass(frozen=True, eq=False)
class Families:
    """Each array has a row for each genotyped animal, and -1 or NaN for what is unknown."""

    is_absent: np.ndarray  # from the pedigree
    recorded_parents: np.ndarray  # sire and dam, by their numbers in the pedigree
    genotyped_parents: np.ndarray  # by their numbers among the genotyped
    sex: np.ndarray  # 0 male and 1 female, as recorded or from being a sire or a dam
    born: np.ndarray

    @classmethod
    def unknown(cls, animals: int) -> Families:
        parents = np.full((animals, 2), -1)
        sex = np.full(animals, -1)
        return cls(np.zeros(animals, bool), parents, parents, sex, np.full(animals, np.nan))

    @classmethod
    def from_pedigree(cls, pedigree: Pedigree, ids: pa.Array) -> Families:
        places = index_of(ids, pedigree.ids)
        _require_matching_ids(ids, places < 0, pedigree)
        # Each array gets a last element, for the number -1.
        recorded = np.vstack([pedigree.additive.parents, [-1, -1]])[places]
        genotyped = np.append(index_of(pedigree.ids, ids), -1)[recorded]
        sex = np.append(_sexes(pedigree), -1)[places]
        return cls(places < 0, recorded, genotyped, sex, np.append(pedigree.born, np.nan)[places])

    def may_be_twins(self, animals: np.ndarray) -> bool:
        """Whether they are full sibs, with no recorded difference in sex or year of birth."""
        parents = self.recorded_parents[animals]
        are_full_sibs = bool((parents >= 0).all() and (parents == parents[0]).all())
        sexes = set(self.sex[animals]) - {-1}
        born = self.born[animals]
        return are_full_sibs and len(sexes) <= 1 and len(set(born[~np.isnan(born)])) <= 1


def _sexes(pedigree: Pedigree) -> np.ndarray:
    """All are unknown in a species whose individuals can be both sire and dam."""
    size = len(pedigree.ids)
    sires, dams = pedigree.additive.parents.T
    is_sire = np.bincount(sires[sires >= 0], minlength=size) > 0
    is_dam = np.bincount(dams[dams >= 0], minlength=size) > 0
    if (is_sire & is_dam).any():
        return np.full(size, -1)
    return np.select([is_sire, is_dam], [0, 1], pedigree.sex)


def _require_matching_ids(ids: pa.Array, is_absent: np.ndarray, pedigree: Pedigree) -> None:
    absent = ids.filter(is_absent)
    places, twins = near_misses(absent, pedigree.ids)
    if len(places):
        raise InputError(
            f"The genotyped animal {absent[int(places[0])].as_py()!r} is not in {pedigree.name}, "
            f"but {twins[0].as_py()!r} is. {len(places):,} id(s) match only without leading zeros, "
            "spaces or letter case. Spell them alike in both, stored as text."
        )
    if is_absent.all():
        raise InputError(
            f"No genotyped animal is in {pedigree.name}. Their ids are "
            f"{examples(ids.to_pylist(), 3)}. Use the pedigree's ids in place of those of samples."
        )
