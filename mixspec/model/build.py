"""A specification, records and relationships, turned into a design with its labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from mixspec.covariances.given import LabelledMatrix
from mixspec.covariances.operators import Relationship
from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import Labels
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.table import Table
from mixspec.model.codes import check_slopes
from mixspec.model.design import Design, make_design
from mixspec.model.edits import Edits, Selection, select_records
from mixspec.model.effects import Path, RandomEffects, random_effects
from mixspec.model.fixed import FixedEffects, fixed_effects, incidence
from mixspec.model.parents import DAM, UnknownParents, with_parents
from mixspec.model.parents import borrowed_columns as borrowed_columns
from mixspec.model.specification import RESIDUAL, Specification
from mixspec.model.variables import Variables
from mixspec.pedigrees.pedigree import Pedigree

log = logging.getLogger(__name__)

MOST_TRAITS, MOST_CLASSES, MOST_EFFECTS = 60, 100, 60
_MOST_TESTED = 600  # fixed equations whose joint covariance comes with the fit


@dataclass(frozen=True, eq=False)
class Frame:
    """The records in use and the right sides of the formulas on them."""

    spec: Specification
    variables: Variables
    selection: Selection
    pedigree: Pedigree | None
    fixed: FixedEffects
    random: dict[str, RandomEffects]
    groups: dict[tuple[str, int], str]  # the fixed term of parent groups, by random term and path
    classes: Labels | None  # of the residual

    @property
    def rows(self) -> np.ndarray:
        return self.selection.rows

    @property
    def genetic(self) -> str | None:
        """The term whose solutions give the breeding values."""
        named = (name for name in ("animal", "sire") if name in self.random)
        return next((name for name in named if self.random[name].kind == name), None)

    def with_traits(self, names: Sequence[str]) -> "Frame":
        """The same records and terms, for other columns of the table as traits."""
        return replace(self, spec=self.spec.with_traits(names))

    def with_values(self, trait: str, values: np.ndarray) -> "Frame":
        """With a trait's column added or replaced. There is a value for each row of the table."""
        return replace(self, variables=self.variables.with_trait(trait, values))


@dataclass(frozen=True)
class Block:
    """The labels of one covariance matrix."""

    term: str
    residual_class: str | None
    effects: tuple[tuple[int, Path | None], ...]  # trait and path of each row

    def labels(self, traits: tuple[str, ...]) -> list[tuple[str, str | None]]:
        """Trait and effect, as results name them."""
        return [(traits[trait], (path and path.label) or None) for trait, path in self.effects]


@dataclass(frozen=True, eq=False)
class Model:
    frame: Frame
    traits: tuple[str, ...]
    y: np.ndarray  # records × traits, NaN where missing
    design: Design
    offset: np.ndarray  # fixed columns × traits, already taken off design.y

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """In the design's order, by term; a residual class adds its name."""
        blocks = {
            name: Block(name, None, tuple((e.trait, own.paths[e.incidence]) for e in term.effects))
            for (name, own), term in zip(self.frame.random.items(), self.design.terms, strict=True)
        }
        plain = tuple((trait, None) for trait in range(len(self.traits)))
        for name in self.frame.classes.levels.to_pylist() if self.frame.classes else [None]:
            blocks[f"{RESIDUAL} {name}" if name else RESIDUAL] = Block(RESIDUAL, name, plain)
        return blocks


def build_frame(
    spec: Specification,
    table: Table,
    pedigree: Pedigree | None,
    given: Mapping[str, LabelledMatrix],
    edits: Edits,
    missing: MissingCodes,
) -> Frame:
    _check(spec, pedigree, given)
    terms = [term for formula in spec.formulas for term in formula.random]
    ids = {term.variables[0].name.casefold() for term in terms if term.kind != "independent"}
    table, sides = with_parents(table, spec, pedigree)
    parent_columns = {parent.name.casefold() for parent in spec.parents()}
    variables = Variables(table, missing, ids, parent_columns, pedigree.ids if pedigree else None)
    selection, pedigree = select_records(variables, spec, pedigree, given, edits)

    first_trait = variables.covariate(spec.traits[0], selection.rows, is_trait=True)
    hints = check_slopes(variables, spec, selection.rows, first_trait)
    unknown_parents = UnknownParents(spec, variables, selection.rows, pedigree, sides)
    notes = [*selection.notes, *unknown_parents.notes(), *hints]
    fixed = fixed_effects(spec.formulas, variables, selection.rows, notes)
    random, groups = {}, {}
    for name, members in spec.random.items():
        related: tuple[pa.Array, Relationship] | None = None
        if name in given:
            related = given[name].ids, given[name].relationship
        elif pedigree and members[0][1].is_genetic:
            related = pedigree.ids, pedigree.additive
        own = random[name] = random_effects(
            members, related, variables, selection.rows, unknown_parents
        )
        if pedigree and pedigree.groups and own.relationship is pedigree.additive:
            for k, path in enumerate(own.paths):
                effect = " ".join(filter(None, (name, path.label)))
                groups[name, k] = f"groups({effect})"
                formulas = np.isin(np.arange(len(spec.formulas)), own.formulas[k])
                shares, ungrouped = _group_shares(pedigree, own, k)
                names = pedigree.groups.names.to_pylist()
                fixed = fixed.with_columns(groups[name, k], names, shares, formulas)
                if ungrouped.nnz:
                    fixed = fixed.with_columns(f"unknown({effect})", [""], ungrouped, formulas)
    for hint in fixed.hints:
        log.warning(hint)
    classes = (
        variables.levels(spec.residual_classes, selection.rows) if spec.residual_classes else None
    )
    if classes and len(classes.levels) > MOST_CLASSES:
        raise InputError(
            f"--residual-classes gives {len(classes.levels):,} classes, and {MOST_CLASSES} are "
            "allowed. Join them, as in cut(dim, [5, 50, 150, 305])."
        )
    return Frame(spec, variables, selection, pedigree, fixed, random, groups, classes)


def _group_shares(
    pedigree: Pedigree, effects: RandomEffects, path: int
) -> tuple[sp.csr_array, sp.csr_array]:
    """Z·Q of a path; and one column for its unknown parents whose group the pedigree cannot tell.

    A stand-in for an animal's dam is wholly of the group that the pedigree gives that dam.
    """
    assert pedigree.groups
    shares = pedigree.groups.shares(pedigree.additive, effects.incidences[path])
    z, offspring = effects.stand_in_incidences[path], effects.stand_ins.offspring
    if z.nnz:
        group = np.where(offspring < 0, -1, pedigree.groups.of_parents[offspring, DAM])
        dams = (z @ incidence(group, shares.shape[1])).tocoo()
        known = shares.tocoo()  # a sum of matrices would lose its stored zeros
        places = np.hstack([known.coords, dams.coords])
        shares = sp.csr_array((np.append(known.data, dams.data), tuple(places)), shares.shape)
    return shares, z @ incidence(np.where(offspring < 0, 0, -1), 1)


def _check(
    spec: Specification, pedigree: Pedigree | None, given: Mapping[str, LabelledMatrix]
) -> None:
    if len(spec.traits) > MOST_TRAITS or not all(formula.traits for formula in spec.formulas):
        raise InputError(f"The formula needs 1 to {MOST_TRAITS} traits on the left of '~'.")
    if not all(formula.intercept or formula.fixed or formula.random for formula in spec.formulas):
        raise InputError("The formula has no effect on the right of '~'. Add one, or write 1.")
    if unknown := given.keys() - spec.random.keys():
        raise InputError(
            f"A matrix was given for {examples(sorted(unknown))}, but the random terms are "
            f"{examples(spec.random) or 'none'}. Name one of those."
        )
    genetic = [
        term
        for name, [(_, term), *_] in spec.random.items()
        if term.is_genetic and name not in given
    ]
    if genetic and not pedigree:
        raise InputError(
            f"The formula has {'an' if genetic[0].kind == 'animal' else 'a'} {genetic[0].kind}() "
            "term, which needs --pedigree."
        )
    if pedigree and not genetic:
        remedy = "Leave it out, as a matrix takes its place." if given else "Add animal(COLUMN)."
        raise InputError(f"A pedigree was given, but the formula does not use it. {remedy}")


def build_model(frame: Frame) -> Model:
    variables, spec, traits = frame.variables, frame.spec, {}
    for trait in spec.traits:
        name = str(trait) if trait.arguments else variables.table[trait.name].name
        if name in traits:
            raise InputError(f"The trait {name!r} appears twice in the formula. Remove one.")
        traits[name] = variables.covariate(trait, frame.rows, is_trait=True)
    y = np.column_stack(list(traits.values()))
    if len(spec.formulas) > 1 or not spec.has_computed_traits:
        y[~frame.selection.observed] = np.nan
    if empty := [name for name, values in zip(traits, y.T, strict=True) if np.isnan(values).all()]:
        raise InputError(f"{examples(empty)} has no value in the records used. Remove it.")
    terms = tuple(
        own.term(spec.formula_of, name == frame.genetic) for name, own in frame.random.items()
    )
    if any(len(term.effects) > MOST_EFFECTS for term in terms):
        raise InputError(
            f"A random term may have {MOST_EFFECTS} effects over all traits. Fit fewer together."
        )
    fixed = frame.fixed
    design, offset = make_design(
        y,
        fixed.x,
        fixed.is_slope,
        terms,
        frame.classes.codes if frame.classes else None,
        variables.covariate(spec.weight, frame.rows) if spec.weight else None,
        fixed.allowed[:, spec.formula_of],
        _small_terms(fixed, _MOST_TESTED // len(traits)),
    )
    return Model(frame, tuple(traits), y, design, offset)


def _small_terms(fixed: FixedEffects, most: int) -> np.ndarray:
    """The columns of as many terms as fit, smallest first."""
    sizes = fixed.labels.loc[fixed.labels["column"] >= 0, "term"].value_counts(ascending=True)
    return np.sort(fixed.columns_of(sizes.index[sizes.cumsum() <= most]))
