"""Which records enter a model, and how many each rule removed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.cells.extremes import ExtremeValues, describe_gross_errors, values_to_drop
from mixspec.io.cells.labels import index_of, near_misses
from mixspec.model.conditions import satisfied
from mixspec.model.copies import check_no_copies
from mixspec.model.errors_in_bulk import errors_in_bulk
from mixspec.model.formula import Interaction, Variable, label, parse_interaction
from mixspec.model.matrix_file import LabelledMatrix
from mixspec.model.specification import Specification
from mixspec.model.variables import Variables
from mixspec.naming import option
from mixspec.pedigrees.pedigree import Pedigree

_MOST_ABSENT = 0.05  # share of recorded animals that may lack a pedigree row unremarked


@dataclass(frozen=True)
class Edits:
    keep: Sequence[str] = ()
    min_records: Sequence[str] = ()  # each TERM=COUNT
    require_pedigree: bool = False
    add_founders: bool = False
    unmatched: np.ndarray | None = None  # rows that a join left without a record
    extreme_values: ExtremeValues = "stop"
    keep_duplicates: bool = False

    def __post_init__(self) -> None:
        if self.require_pedigree and self.add_founders:
            raise InputError(
                f"Give {option('require_pedigree', True)} or {option('add_founders', True)}, "
                "not both."
            )


class Selection:
    """The rows still in use."""

    def __init__(self, variables: Variables, traits: int) -> None:
        self.variables = variables
        self.rows = np.arange(len(variables.table))
        self.observed = np.ones((len(self.rows), traits), bool)
        self.removed: dict[str, int] = {}
        self.values_removed: dict[str, int] = {}  # from records that other traits still use
        self.notes: list[str] = []

    def remove_values(self, reason: str, unwanted: np.ndarray, traits: np.ndarray) -> None:
        """Remove these traits' values from the unwanted records, and any record left empty."""
        if not traits.all():
            lost = self.observed & unwanted[:, None] & traits
            self.observed &= ~lost
            unwanted = self.observed.sum(axis=1) == 0
            count = int(lost[~unwanted].sum())
            self.values_removed[reason] = self.values_removed.get(reason, 0) + count
        self.remove(reason, unwanted)

    def remove(self, reason: str, unwanted: np.ndarray) -> None:
        self.removed[reason] = self.removed.get(reason, 0) + int(unwanted.sum())
        if unwanted.any():
            self.rows = self.rows[~unwanted]
            self.observed = self.observed[~unwanted]
        if len(self.rows) == 0:
            counts = "; ".join(f"{why}: {count:,}" for why, count in self.removed.items() if count)
            source = self.variables.table.positions.name
            raise InputError(f"No record of {source} is left. Removed for {counts}.")


class _RelatedTerm(NamedTuple):
    """A random term whose levels must be in the pedigree or in a given matrix."""

    name: str
    ids: Interaction
    source: Pedigree | LabelledMatrix


class _Absent(NamedTuple):
    """The recorded animals that a pedigree or matrix lacks."""

    records: np.ndarray  # a mask of the selected rows
    ids: pa.Array
    all_recorded: int  # the count of animals, absent or not


def select_records(
    variables: Variables,
    spec: Specification,
    pedigree: Pedigree | None,
    matrices: Mapping[str, LabelledMatrix],
    edits: Edits,
) -> tuple[Selection, Pedigree | None]:
    """Also returns the pedigree, with recorded animals that it lacked as founders."""
    selection = Selection(variables, len(spec.traits))
    if edits.unmatched is not None:
        selection.remove("no matching record", edits.unmatched)
    for condition in edits.keep:
        selection.remove(f"keep {condition}", ~satisfied(condition, variables)[selection.rows])
    _remove_incomplete(selection, spec)
    if spec.weight:
        _remove_weightless(selection, spec.weight)
    if not edits.keep_duplicates:
        check_no_copies(variables, spec, selection.rows)
    _screen_extremes(selection, spec, edits.extreme_values)

    related = _related_terms(spec, pedigree, matrices)
    if edits.require_pedigree:
        _remove_absent(selection, spec, related)
    _require_records(selection, [_minimum(text, spec) for text in edits.min_records], spec)
    for term in related:
        if isinstance(term.source, LabelledMatrix):
            _require_all(selection, term.ids, term.source)
        elif pedigree:
            pedigree = _with_recorded(selection, term.ids, pedigree, edits.add_founders)
    return selection, pedigree


def _remove_incomplete(selection: Selection, spec: Specification) -> None:
    variables = selection.variables
    traits = [variables.covariate(trait, selection.rows, is_trait=True) for trait in spec.traits]
    selection.observed = ~np.isnan(traits).T
    selection.remove("no trait value", selection.observed.sum(axis=1) == 0)
    for variable in spec.predictors():
        if spec.may_be_unknown(variable):
            continue
        missing = variables.is_missing(variable, selection.rows, variable in spec.groupings())
        selection.remove_values(f"missing {variable}", missing, _traits_needing(spec, variable))


def _traits_needing(spec: Specification, variable: Variable) -> np.ndarray:
    """A mask of the traits."""
    by_formula = np.array([variable in spec.needs(formula) for formula in spec.formulas])
    return np.asarray(by_formula[spec.formula_of])


def _remove_weightless(selection: Selection, weight: Variable) -> None:
    weights = selection.variables.covariate(weight, selection.rows)
    if (weights < 0).any():
        row = selection.rows[weights.argmin()]
        raise selection.variables.table[weight.name].error(row, "is a negative weight. Correct it.")
    selection.remove("a weight of 0", weights == 0)


def _related_terms(
    spec: Specification, pedigree: Pedigree | None, matrices: Mapping[str, LabelledMatrix]
) -> list[_RelatedTerm]:
    related = []
    for name, members in spec.random.items():
        for _, term in members:
            if name in matrices:
                related.append(_RelatedTerm(name, term.variables, matrices[name]))
            elif pedigree and term.is_genetic:
                related.append(_RelatedTerm(name, term.variables, pedigree))
    return related


def _remove_absent(selection: Selection, spec: Specification, related: list[_RelatedTerm]) -> None:
    if not related:
        raise InputError(
            f"{option('require_pedigree', True)} needs an animal() term in the formula."
        )
    for name, ids, source in related:
        formulas = [k for k, term in spec.random[name] if term.variables == ids]
        traits = np.isin(spec.formula_of, formulas)
        where = f"matrix of {name}" if isinstance(source, LabelledMatrix) else "pedigree"
        absent = _absent(selection, ids, source)
        selection.remove_values(f"not in the {where}", absent.records, traits)


def _screen_extremes(selection: Selection, spec: Specification, choice: ExtremeValues) -> None:
    """Gross errors in the traits, and in the covariates and weights that give records their say."""
    variables = selection.variables
    for variable, traits in _measured_variables(variables, spec):
        values = variables.covariate(variable, selection.rows, variable in spec.traits)
        values = np.where(selection.observed[:, traits].any(axis=1), values, np.nan)
        if variable == spec.weight:
            values = np.maximum(values, np.nanmedian(values))  # a tiny weight does no harm
        column = variables.table[variable.columns()[0]]
        find_many = partial(errors_in_bulk, variables, spec, variable, selection.rows)
        unwanted = values_to_drop(column, selection.rows, values, choice, find_many)
        if unwanted.any():
            listing = describe_gross_errors(column, selection.rows[unwanted])
            selection.notes.append(f"{listing} They are left out.")
            selection.remove_values(f"extreme {variable}", unwanted, traits)


def _measured_variables(
    variables: Variables, spec: Specification
) -> list[tuple[Variable, np.ndarray]]:
    """The traits, covariates and weight, each with a mask of the traits that depend on it."""
    measured: list[tuple[Variable, np.ndarray]] = []
    if not spec.has_computed_traits:
        measured += zip(spec.traits, np.eye(len(spec.traits), dtype=bool), strict=True)
    for variable in spec.predictors():
        is_count = variable.name == "count" and variable.arguments
        if variable in spec.groupings() or variables.is_class(variable) or is_count:
            continue
        measured.append((variable.without_curve(), _traits_needing(spec, variable)))
    return measured


def _absent(selection: Selection, ids: Interaction, source: Pedigree | LabelledMatrix) -> _Absent:
    """Stops if an id is absent only because it is spelt another way."""
    labels = selection.variables.levels(ids, selection.rows)
    lacking = index_of(labels.levels, source.ids) < 0
    absent_ids = labels.levels.filter(lacking)
    places, twins = near_misses(absent_ids, source.ids)
    if len(places):
        level = np.flatnonzero(lacking)[places[0]]
        row = selection.rows[(labels.codes == level).argmax()]
        raise selection.variables.table[ids[0].columns()[0]].error(
            row,
            f"is not in {source.name}, but {twins[0].as_py()!r} is. {len(places):,} id(s) match "
            "only without leading zeros, spaces or letter case. Spell them alike in both, stored "
            "as text.",
        )
    records = np.append(lacking, False)[labels.codes]
    return _Absent(records, absent_ids, all_recorded=len(lacking))


def _require_all(selection: Selection, ids: Interaction, matrix: LabelledMatrix) -> None:
    absent = _absent(selection, ids, matrix)
    if len(absent.ids):
        raise selection.variables.table[ids[0].columns()[0]].error(
            selection.rows[absent.records.argmax()],
            f"is not in {matrix.name}, nor are {len(absent.ids) - 1:,} more levels. Add them to "
            f"it, or leave their records out with {option('require_pedigree', True)}.",
        )


def _with_recorded(
    selection: Selection, ids: Interaction, pedigree: Pedigree, add_founders: bool
) -> Pedigree:
    """The pedigree with the recorded animals that it lacks, if they are few or are allowed."""
    absent = _absent(selection, ids, pedigree)
    if not len(absent.ids):
        return pedigree
    if pedigree.groups:
        is_group = index_of(absent.ids, pedigree.groups.names) >= 0
        if is_group.any():
            group = absent.ids[int(is_group.argmax())].as_py()
            raise InputError(
                f"{group!r} in column {ids[0].name!r} of the records is a parent group, not an "
                "animal. Write NA for an unknown parent there."
            )
    if len(absent.ids) > _MOST_ABSENT * absent.all_recorded and not add_founders:
        row = selection.rows[absent.records.argmax()]
        where = selection.variables.table[ids[0].name].positions.describe(row)
        raise InputError(
            f"{where}: {len(absent.ids):,} of {absent.all_recorded:,} recorded animals are not in "
            f"{pedigree.name}, such as {examples(absent.ids[:5].to_pylist())}; its ids look like "
            f"{examples(pedigree.ids[-2:].to_pylist())}. Check the id column, or use "
            f"{option('require_pedigree', True)} to leave them out or "
            f"{option('add_founders', True)} to keep them as unrelated."
        )
    return pedigree.with_founders(absent.ids)


def _minimum(text: str, spec: Specification) -> tuple[Interaction, int]:
    """The columns and the count of TERM=COUNT."""
    name, _, count = text.rpartition("=")
    name = name.strip()
    if not name or not count.strip().isdecimal():
        raise InputError(
            f"{option('min_records')} takes TERM=COUNT, as in herd:date=2, not {text!r}."
        )
    if name in spec.random:
        _, term = spec.random[name][0]
        return term.variables, int(count)
    return parse_interaction(name, f"term of {option('min_records')}"), int(count)


def _require_records(
    selection: Selection, minima: list[tuple[Interaction, int]], spec: Specification
) -> None:
    """Removing for one term can leave another short, so go round until all hold."""
    before = -1
    while minima and before != len(selection.rows):
        before = len(selection.rows)
        for term, least in minima:
            codes = selection.variables.levels(term, selection.rows).codes
            # A record may still lack a level that only other traits need.
            lacking = not set(term) <= set(spec.predictors())
            if least > 1 and any(map(spec.may_be_unknown, term)):
                lacking = True  # an unknown parent has no other offspring
            in_level = np.bincount(codes + 1)[codes + 1]
            short = np.where(codes < 0, lacking, in_level < least)
            selection.remove(f"under {least} records in {label(term)}", short)
