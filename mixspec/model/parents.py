"""Records whose dam or sire is unknown. Each animal gets an unrelated stand-in of its own.

Stand-ins are the first levels of a term's equations, and results leave them out.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from mixspec.covariances.additive import Additive
from mixspec.covariances.given import Given
from mixspec.covariances.independent import Independent
from mixspec.covariances.protocol import Relationship
from mixspec.io.cells.labels import Labels, identifiers, index_of
from mixspec.io.table import Column, Table
from mixspec.model.formula import Interaction, RandomTerm, Variable
from mixspec.model.specification import PARENT_COLUMNS, Specification
from mixspec.model.variables import Variables
from mixspec.pedigrees.pedigree import Pedigree
from mixspec.pedigrees.unknown import without_unknown

# The columns of a pedigree's parents.
SIRE = 0
DAM = 1


def borrowed_columns(spec: Specification, table: Table) -> list[str]:
    """`sire` and `dam` come from the pedigree, where the records lack them."""
    if spec.animal_id is None:
        return []
    wanted = {variable.name for variable in spec.groupings() if not variable.arguments}
    return [name for name in PARENT_COLUMNS if name in wanted and name not in table]


def with_parents(
    table: Table, spec: Specification, pedigree: Pedigree | None
) -> tuple[Table, dict[Variable, int]]:
    """The table with the parents that it lacks and the pedigree knows.

    Also returns the columns that hold the pedigree's parents, each with its side. A column of
    foster or recipient dams differs from the pedigree, and is not one of them.
    """
    borrowed = borrowed_columns(spec, table)
    wanted = spec.parents() | {Variable(name): PARENT_COLUMNS.index(name) for name in borrowed}
    if not (pedigree and spec.animal_id and wanted):
        return table, {}
    animals = index_of(identifiers(table[spec.animal_id.name]), pedigree.ids)
    sides = {}
    for variable, side in wanted.items():
        parents = np.where(animals < 0, -1, pedigree.additive.parents[animals, side])
        from_pedigree = Labels(parents, pedigree.ids).text()
        if variable.name in borrowed:
            column = Column(variable.name, from_pedigree, table.positions)
        else:
            in_records = table[variable.name]
            recorded = without_unknown(identifiers(in_records), pedigree.ids)
            is_recorded = recorded.is_valid().to_numpy(zero_copy_only=False)
            differs = index_of(recorded, pedigree.ids) != parents
            if (is_recorded & (parents >= 0) & differs).any():
                continue
            column = Column(
                in_records.name, recorded.fill_null(from_pedigree), in_records.positions
            )
        table = table.with_columns([column])
        sides[variable] = side
    return table, sides


@dataclass(frozen=True, eq=False)
class StandIns:
    """Those of one random term."""

    codes: dict[Interaction, np.ndarray]  # by level column: each record's stand-in, or -1
    offspring: np.ndarray  # of each, as a level of the term; -1 unless it is that animal's dam

    def __len__(self) -> int:
        return len(self.offspring)

    def padded(self, values: np.ndarray) -> np.ndarray:
        """Values by the term's own levels, with rows of zeros for the stand-ins before them."""
        return np.concatenate([np.zeros((len(self), *values.shape[1:])), values])

    def added_to(self, relationship: Relationship) -> Relationship:
        """The relationship of the stand-ins and then of the term's own levels."""
        count = len(self)
        if count == 0:
            return relationship
        if isinstance(relationship, Independent):
            return Independent(count + relationship.size)
        if not isinstance(relationship, Additive):
            blocks = [sp.eye_array(count), relationship.inverse]
            return Given(sp.csr_array(sp.block_diag(blocks, format="csr")))
        parents = np.where(relationship.parents < 0, -1, relationship.parents + count)
        dams = np.flatnonzero(self.offspring >= 0)
        parents[self.offspring[dams], DAM] = dams
        # A dam who is a founder explains ¼ of the variance that was her offspring's own.
        mendelian_variance = relationship.mendelian_variance.copy()
        mendelian_variance[self.offspring[dams]] -= 0.25
        return Additive(
            np.concatenate([np.full((count, 2), -1), parents]).astype(np.int32),
            np.append(np.zeros(count), relationship.inbreeding),
            np.append(np.ones(count), mendelian_variance),
        )


@dataclass(frozen=True, eq=False)
class UnknownParents:
    """Finds the stand-ins that the records in use need."""

    spec: Specification
    variables: Variables
    rows: np.ndarray
    pedigree: Pedigree | None
    sides: dict[Variable, int]  # see `with_parents`

    def stand_ins(self, terms: list[RandomTerm], relationship: Relationship) -> StandIns:
        """For the terms that share this relationship and one covariance matrix."""
        codes = {}
        offspring = np.empty(0, int)
        has_direct_effect = any(term.kind == "animal" for term in terms)
        on_pedigree = self.pedigree is not None and relationship is self.pedigree.additive
        for ids in dict.fromkeys(term.variables for term in terms):
            codes[ids] = np.full(len(self.rows), -1)
            unknown = self._lacking_parent(ids)
            if len(unknown) == 0:
                continue
            first, numbers = self._numbered(ids, self.rows[unknown])
            codes[ids][unknown] = len(offspring) + numbers
            animals = np.full(len(first), -1)
            if has_direct_effect and on_pedigree and self.sides.get(ids[0]) == DAM:
                animals = self._in_pedigree(self.rows[unknown[first]])
                animals[np.isin(animals, offspring)] = -1
            offspring = np.append(offspring, animals)
        return StandIns(codes, offspring)

    def notes(self) -> list[str]:
        counts = {parent: len(self._lacking_parent((parent,))) for parent in self.spec.parents()}
        return [
            f"{count:,} record(s) have an unknown {parent}, and count as having an unrelated one "
            "of their own."
            for parent, count in counts.items()
            if count
        ]

    def _lacking_parent(self, ids: Interaction) -> np.ndarray:
        """The records whose level is missing for want of a parent."""
        lacking = np.zeros(len(self.rows), bool)
        for parent in self.spec.parents().keys() & set(ids):
            lacking |= self.variables.levels((parent,), self.rows).codes < 0
        return np.flatnonzero(lacking)

    def _numbered(self, ids: Interaction, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One record of each stand-in, and each record's stand-in. An animal's records share it."""
        owner = self.spec.record_owner
        if owner is None:
            return np.arange(len(rows)), np.arange(len(rows))
        levels = [self.variables.levels((column,), rows) for column in (owner, *ids)]
        codes = np.column_stack([labels.codes for labels in levels])
        _, first, numbers = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        return first, numbers

    def _in_pedigree(self, rows: np.ndarray) -> np.ndarray:
        assert self.pedigree and self.spec.animal_id
        animals: pa.Array = self.variables.levels((self.spec.animal_id,), rows).text()
        return index_of(animals, self.pedigree.ids)
