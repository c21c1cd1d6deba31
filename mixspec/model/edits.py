"""Which records enter a model, and how many each rule removed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from mixspec.covariances.given import LabelledMatrix
from mixspec.errors import InputError, examples
from mixspec.io.cells.extremes import ExtremeValues, describe_gross_errors, values_to_drop
from mixspec.io.cells.labels import index_of, near_misses
from mixspec.model.conditions import satisfied
from mixspec.model.copies import check_no_copies
from mixspec.model.errors_in_bulk import errors_in_bulk
from mixspec.model.formula import Interaction, Variable, label, parse_interaction
from mixspec.model.specification import Specification
from mixspec.model.variables import Variables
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
            raise InputError("Give --require-pedigree or --add-founders, not both.")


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
        if not traits.all():
            lost = self.observed & unwanted[:, None] & traits
            self.observed &= ~lost
            unwanted = self.observed.sum(axis=1) == 0
            self.values_removed[reason] = self.values_removed.get(reason, 0) + int(
                lost[~unwanted].sum()
            )
        self.remove(reason, unwanted)

    def remove(self, reason: str, unwanted: np.ndarray) -> None:
        self.removed[reason] = self.removed.get(reason, 0) + int(unwanted.sum())
        if unwanted.any():
            self.rows, self.observed = self.rows[~unwanted], self.observed[~unwanted]
        if len(self.rows) == 0:
            counts = "; ".join(f"{why}: {count:,}" for why, count in self.removed.items() if count)
            source = self.variables.table.positions.name
            raise InputError(f"No record of {source} is left. Removed for {counts}.")


def select_records(
    variables: Variables,
    spec: Specification,
    pedigree: Pedigree | None,
    given: Mapping[str, LabelledMatrix],
    edits: Edits,
) -> tuple[Selection, Pedigree | None]:
    """Also returns the pedigree, with recorded animals that it lacked as founders."""
    selection = Selection(variables, len(spec.traits))
    if edits.unmatched is not None:
        selection.remove("no matching record", edits.unmatched)
    for condition in edits.keep:
        selection.remove(f"keep {condition}", ~satisfied(condition, variables)[selection.rows])
    traits = [variables.covariate(trait, selection.rows, is_trait=True) for trait in spec.traits]
    selection.observed = ~np.isnan(traits).T
    selection.remove("no trait value", selection.observed.sum(axis=1) == 0)
    for variable in spec.predictors():
        if spec.may_be_unknown(variable):
            continue
        missing = variables.is_missing(variable, selection.rows, variable in spec.groupings())
        needing = np.array([variable in spec.needs(formula) for formula in spec.formulas])
        selection.remove_values(f"missing {variable}", missing, needing[spec.formula_of])
    if spec.weight:
        weights = variables.covariate(spec.weight, selection.rows)
        if (weights < 0).any():
            raise variables.table[spec.weight.name].error(
                selection.rows[weights.argmin()], "is a negative weight. Correct it."
            )
        selection.remove("a weight of 0", weights == 0)
    if not edits.keep_duplicates:
        check_no_copies(variables, spec, selection.rows)
    _screen_extremes(selection, spec, edits.extreme_values)

    related = [
        (name, term.variables, known)
        for name, members in spec.random.items()
        for _, term in members
        if (known := given.get(name) or (pedigree if term.is_genetic else None))
    ]
    if edits.require_pedigree and not related:
        raise InputError("--require-pedigree needs an animal() term in the formula.")
    for name, ids, known in related if edits.require_pedigree else ():
        needing = np.isin(
            spec.formula_of, [k for k, term in spec.random[name] if term.variables == ids]
        )
        reason = f"not in the {'matrix of ' + name if name in given else 'pedigree'}"
        selection.remove_values(reason, _absent(selection, ids, known)[0], needing)
    _require_records(selection, [_minimum(text, spec) for text in edits.min_records], spec)
    for name, ids, known in related:
        if name in given:
            _require_all(selection, ids, known)
        elif pedigree:
            pedigree = _with_recorded(selection, ids, pedigree, edits.add_founders)
    return selection, pedigree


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
        needing = np.array([variable in spec.needs(formula) for formula in spec.formulas])
        is_curve = variable.name == "legendre" and variable.arguments
        covariate = variable.arguments[0] if is_curve else variable
        measured.append((covariate, needing[spec.formula_of]))
    return measured


def _absent(
    selection: Selection, ids: Interaction, pedigree: Pedigree | LabelledMatrix
) -> tuple[np.ndarray, pa.Array, int]:
    """The rows and the ids of recorded animals that the pedigree lacks; the count of all."""
    labels = selection.variables.levels(ids, selection.rows)
    lacking = index_of(labels.levels, pedigree.ids) < 0
    places, twins = near_misses(labels.levels.filter(lacking), pedigree.ids)
    if len(places):
        row = selection.rows[(labels.codes == np.flatnonzero(lacking)[places[0]]).argmax()]
        raise selection.variables.table[ids[0].columns()[0]].error(
            row,
            f"is not in {pedigree.name}, but {twins[0].as_py()!r} is. {len(places):,} id(s) match "
            "only without leading zeros, spaces or letter case. Spell them alike in both, stored "
            "as text.",
        )
    return np.append(lacking, False)[labels.codes], labels.levels.filter(lacking), len(lacking)


def _require_all(selection: Selection, ids: Interaction, matrix: Pedigree | LabelledMatrix) -> None:
    rows, absent, _ = _absent(selection, ids, matrix)
    if len(absent):
        raise selection.variables.table[ids[0].columns()[0]].error(
            selection.rows[rows.argmax()],
            f"is not in {matrix.name}, nor are {len(absent) - 1:,} more levels. Add them to it, or "
            "leave their records out with --require-pedigree.",
        )


def _with_recorded(
    selection: Selection, ids: Interaction, pedigree: Pedigree, allowed: bool
) -> Pedigree:
    rows, absent, recorded = _absent(selection, ids, pedigree)
    if pedigree.groups and (named := index_of(absent, pedigree.groups.names) >= 0).any():
        raise InputError(
            f"{absent[int(named.argmax())].as_py()!r} in column {ids[0].name!r} of the records is "
            "a parent "
            "group, not an animal. Write NA for an unknown parent there."
        )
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


def _minimum(text: str, spec: Specification) -> tuple[Interaction, int]:
    name, _, count = (part.strip() for part in text.rpartition("="))
    if not name or not count.isdecimal():
        raise InputError(f"--min-records takes TERM=COUNT, as in herd:date=2, not {text!r}.")
    terms = {term: members[0][1].variables for term, members in spec.random.items()}
    return terms.get(name) or parse_interaction(name, "term of --min-records"), int(count)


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
            short = np.where(codes < 0, lacking, np.bincount(codes + 1)[codes + 1] < least)
            selection.remove(f"under {least} records in {label(term)}", short)
