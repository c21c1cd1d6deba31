"""Which records enter a model, and how many each rule removed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.labels import index_of, near_misses
from mixspec.model.conditions import satisfied
from mixspec.model.formula import Formula, Interaction, label, parse_interaction
from mixspec.model.variables import Variables
from mixspec.relationship.pedigree import Pedigree

_MOST_ABSENT = 0.05  # share of recorded animals that may lack a pedigree row unremarked


@dataclass(frozen=True)
class Edits:
    keep: Sequence[str] = ()
    min_records: Sequence[str] = ()  # each TERM=COUNT
    require_pedigree: bool = False
    add_founders: bool = False
    unmatched: np.ndarray | None = None  # rows that a join left without a record

    def __post_init__(self) -> None:
        if self.require_pedigree and self.add_founders:
            raise InputError("Give --require-pedigree or --add-founders, not both.")


class Selection:
    """The rows still in use."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.rows = np.arange(len(variables.table))
        self.removed: dict[str, int] = {}

    def remove(self, reason: str, unwanted: np.ndarray) -> None:
        self.removed[reason] = self.removed.get(reason, 0) + int(unwanted.sum())
        self.rows = self.rows[~unwanted]
        if len(self.rows) == 0:
            counts = "; ".join(f"{why}: {count:,}" for why, count in self.removed.items() if count)
            source = self.variables.table.positions.name
            raise InputError(f"No record of {source} is left. Removed for {counts}.")


def select_records(
    variables: Variables, formula: Formula, pedigree: Pedigree | None, edits: Edits
) -> tuple[Selection, Pedigree | None]:
    """Also returns the pedigree, with recorded animals that it lacked as founders."""
    selection = Selection(variables)
    if edits.unmatched is not None:
        selection.remove("no matching record", edits.unmatched)
    for condition in edits.keep:
        selection.remove(f"keep {condition}", ~satisfied(condition, variables)[selection.rows])
    traits = [variables.covariate(trait, selection.rows, is_trait=True) for trait in formula.traits]
    selection.remove("no trait value", np.logical_and.reduce(np.isnan(traits)))
    for variable in formula.predictors():
        as_class = any(variable in term.variables for term in formula.random)
        selection.remove(
            f"missing {variable}", variables.is_missing(variable, selection.rows, as_class)
        )

    genetic = [term.variables for term in formula.random if term.kind == "animal"]
    if edits.require_pedigree and not genetic:
        raise InputError("--require-pedigree needs an animal() term in the formula.")
    for ids in genetic if pedigree and edits.require_pedigree else ():
        assert pedigree is not None
        selection.remove("not in the pedigree", _absent(selection, ids, pedigree)[0])
    _require_records(selection, [_minimum(text, formula) for text in edits.min_records])
    for ids in genetic:
        assert pedigree is not None
        pedigree = _with_recorded(selection, ids, pedigree, edits.add_founders)
    return selection, pedigree


def _absent(
    selection: Selection, ids: Interaction, pedigree: Pedigree
) -> tuple[np.ndarray, pa.Array, int]:
    """The rows and the ids of recorded animals that the pedigree lacks; the count of all."""
    labels = selection.variables.levels(ids, selection.rows)
    lacking = index_of(labels.levels, pedigree.ids) < 0
    places, twins = near_misses(labels.levels.filter(lacking), pedigree.ids)
    if len(places):
        row = selection.rows[(labels.codes == np.flatnonzero(lacking)[places[0]]).argmax()]
        raise selection.variables.table[ids[0].name].error(
            row,
            f"is not in {pedigree.name}, but {twins[0].as_py()!r} is. {len(places):,} id(s) match "
            "only without leading zeros or letter case. Spell them alike in both, stored as text.",
        )
    return lacking[labels.codes], labels.levels.filter(lacking), len(lacking)


def _with_recorded(
    selection: Selection, ids: Interaction, pedigree: Pedigree, allowed: bool
) -> Pedigree:
    rows, absent, recorded = _absent(selection, ids, pedigree)
    if len(absent) > _MOST_ABSENT * recorded and not allowed:
        where = selection.variables.table[ids[0].name].positions.describe(
            selection.rows[rows.argmax()]
        )
        raise InputError(
            f"{where}: {len(absent):,} of {recorded:,} recorded animals are not in "
            f"{pedigree.name}, "
            f"such as {examples(absent[:5].to_pylist())}; its ids look like "
            f"{examples(pedigree.ids[-2:].to_pylist())}. Check the id column, or use "
            "--require-pedigree to leave them out or --add-founders to keep them as unrelated."
        )
    return pedigree.with_founders(absent) if len(absent) else pedigree


def _minimum(text: str, formula: Formula) -> tuple[Interaction, int]:
    name, _, count = (part.strip() for part in text.rpartition("="))
    if not name or not count.isdecimal():
        raise InputError(f"--min-records takes TERM=COUNT, as in herd:date=2, not {text!r}.")
    terms = {term.name: term.variables for term in formula.random}
    return terms.get(name) or parse_interaction(name, "term of --min-records"), int(count)


def _require_records(selection: Selection, minima: list[tuple[Interaction, int]]) -> None:
    """Removing for one term can leave another short, so go round until all hold."""
    before = -1
    while minima and before != len(selection.rows):
        before = len(selection.rows)
        for term, least in minima:
            codes = selection.variables.levels(term, selection.rows).codes
            short = (np.bincount(codes + 1)[codes + 1] < least) | (codes < 0)
            selection.remove(f"under {least} records in {label(term)}", short)
