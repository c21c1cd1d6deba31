"""A formula, records and a pedigree, turned into a design with its labels."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.labels import index_of
from mixspec.io.table import Table
from mixspec.model.design import Design, make_design, plain_term
from mixspec.model.edits import Edits, select_records
from mixspec.model.fixed import FixedEffects, fixed_effects, incidence
from mixspec.model.formula import Formula
from mixspec.model.missing import MissingCodes
from mixspec.model.variables import Variables
from mixspec.relationship.matrices import Independent, Relationship
from mixspec.relationship.pedigree import Pedigree

log = logging.getLogger(__name__)

MOST_TRAITS = 60


@dataclass(frozen=True, eq=False)
class Frame:
    """The records in use and the right side of the formula on them."""

    formula: Formula
    variables: Variables
    rows: np.ndarray
    removed: dict[str, int]
    pedigree: Pedigree | None
    fixed: FixedEffects
    levels: dict[str, pa.Array]  # by random term
    codes: dict[str, np.ndarray]  # by random term: each record's level
    relationships: dict[str, Relationship]


@dataclass(frozen=True, eq=False)
class Model:
    frame: Frame
    traits: tuple[str, ...]
    y: np.ndarray  # records × traits, NaN where missing
    design: Design
    offset: np.ndarray  # fixed columns × traits, already taken off design.y

    @property
    def term_names(self) -> list[str]:
        """Of the covariance matrices, in the design's order."""
        return [*self.frame.levels, "residual"]


def build_frame(
    formula: Formula, table: Table, pedigree: Pedigree | None, edits: Edits, missing: MissingCodes
) -> Frame:
    if not 0 < len(formula.traits) <= MOST_TRAITS:
        raise InputError(f"The formula needs 1 to {MOST_TRAITS} traits on the left of '~'.")
    if not (formula.intercept or formula.fixed or formula.random):
        raise InputError("The formula has no effect on the right of '~'. Add one, or write 1.")
    genetic = [term for term in formula.random if term.kind == "animal"]
    if bool(genetic) != bool(pedigree):
        raise InputError(
            "The formula has an animal() term, which needs --pedigree."
            if genetic
            else "A pedigree was given, but the formula does not use it. Add animal(COLUMN)."
        )
    ids = {
        term.variables[0].name.casefold() for term in formula.random if term.kind != "independent"
    }
    variables = Variables(table, missing, ids)
    selection, pedigree = select_records(variables, formula, pedigree, edits)

    levels, codes = {}, {}
    relationships: dict[str, Relationship] = {}
    for term in formula.random:
        labels = variables.levels(term.variables, selection.rows)
        if pedigree and term.kind == "animal":
            levels[term.name], relationships[term.name] = pedigree.ids, pedigree.additive
            codes[term.name] = index_of(labels.levels, pedigree.ids)[labels.codes]
        else:
            levels[term.name], codes[term.name] = labels.levels, labels.codes
            relationships[term.name] = Independent(len(labels.levels))
    fixed = fixed_effects(formula, variables, selection.rows)
    for hint in fixed.hints:
        log.warning(hint)
    return Frame(
        formula,
        variables,
        selection.rows,
        selection.removed,
        pedigree,
        fixed,
        levels,
        codes,
        relationships,
    )


def build_model(frame: Frame) -> Model:
    variables, traits = frame.variables, {}
    for trait in frame.formula.traits:
        name = str(trait) if trait.arguments else variables.table[trait.name].name
        if name in traits:
            raise InputError(f"The trait {name!r} appears twice in the formula. Remove one.")
        traits[name] = variables.covariate(trait, frame.rows, is_trait=True)
    if empty := [name for name, values in traits.items() if np.isnan(values).all()]:
        raise InputError(f"{examples(empty)} has no value in the records used. Remove it.")
    y = np.column_stack(list(traits.values()))
    terms = tuple(
        plain_term(relationship, incidence(frame.codes[name], relationship.size), len(traits))
        for name, relationship in frame.relationships.items()
    )
    design, offset = make_design(y, frame.fixed.x, frame.fixed.is_slope, terms)
    return Model(frame, tuple(traits), y, design, offset)
