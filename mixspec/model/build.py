"""A specification, records and relationships, turned into a design with its labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from mixspec.covariances.protocol import Relationship
from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import Labels
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.table import Table
from mixspec.model.codes import check_slopes
from mixspec.model.design import Design, make_design
from mixspec.model.edits import Edits, Selection, select_records
from mixspec.model.effects import Path, RandomEffects, random_effects
from mixspec.model.fixed import FixedEffects, fixed_effects, incidence
from mixspec.model.formula import RandomTerm
from mixspec.model.matrix_file import LabelledMatrix
from mixspec.model.parents import DAM, UnknownParents, with_parents
from mixspec.model.parents import borrowed_columns as borrowed_columns
from mixspec.model.specification import RESIDUAL, Specification
from mixspec.model.variables import Variables
from mixspec.naming import option
from mixspec.pedigrees.pedigree import Pedigree

log = logging.getLogger(__name__)

MOST_TRAITS = 60
MOST_CLASSES = 100  # of the residual
MOST_EFFECTS = 60  # of one random term, over all traits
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
        for name in "animal", "sire":
            if name in self.random and self.random[name].kind == name:
                return name
        return None

    def with_traits(self, names: Sequence[str]) -> Frame:
        """The same records and terms, for other columns of the table as traits."""
        return replace(self, spec=self.spec.with_traits(names))

    def with_values(self, trait: str, values: np.ndarray) -> Frame:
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
        labels = []
        for trait, path in self.effects:
            effect = path.label if path and path.label else None
            labels.append((traits[trait], effect))
        return labels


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
        blocks = {}
        for (name, random), term in zip(self.frame.random.items(), self.design.terms, strict=True):
            rows = tuple((effect.trait, random.paths[effect.incidence]) for effect in term.effects)
            blocks[name] = Block(name, None, rows)
        residual_rows = tuple((trait, None) for trait in range(len(self.traits)))
        if self.frame.classes:
            for name in self.frame.classes.levels.to_pylist():
                blocks[f"{RESIDUAL} {name}"] = Block(RESIDUAL, name, residual_rows)
        else:
            blocks[RESIDUAL] = Block(RESIDUAL, None, residual_rows)
        return blocks


def build_frame(
    spec: Specification,
    table: Table,
    pedigree: Pedigree | None,
    matrices: Mapping[str, LabelledMatrix],
    edits: Edits,
    missing: MissingCodes,
) -> Frame:
    """Edit the records, and put the model's terms on them. `matrices` are given ones, by term."""
    _check(spec, pedigree, matrices)
    table, sides = with_parents(table, spec, pedigree)
    variables = _variables(spec, table, pedigree, missing)
    selection, pedigree = select_records(variables, spec, pedigree, matrices, edits)
    rows = selection.rows

    first_trait = variables.covariate(spec.traits[0], rows, is_trait=True)
    hints = check_slopes(variables, spec, rows, first_trait)
    unknown_parents = UnknownParents(spec, variables, rows, pedigree, sides)
    notes = [*selection.notes, *unknown_parents.notes(), *hints]
    fixed = fixed_effects(spec.formulas, variables, rows, notes)
    random = {}
    for name, members in spec.random.items():
        related = _relationship(members[0][1], matrices.get(name), pedigree)
        random[name] = random_effects(members, related, variables, rows, unknown_parents)
    groups: dict[tuple[str, int], str] = {}
    if pedigree and pedigree.groups:
        fixed, groups = _with_parent_groups(fixed, random, pedigree, len(spec.formulas))
    for hint in fixed.hints:
        log.warning(hint)
    classes = _residual_classes(spec, variables, rows)
    return Frame(spec, variables, selection, pedigree, fixed, random, groups, classes)


def _variables(
    spec: Specification, table: Table, pedigree: Pedigree | None, missing: MissingCodes
) -> Variables:
    id_columns = {
        term.variables[0].name.casefold()
        for term in spec.random_terms
        if term.kind != "independent"
    }
    parent_columns = {parent.name.casefold() for parent in spec.parents()}
    animals = pedigree.ids if pedigree else None
    return Variables(table, missing, id_columns, parent_columns, animals)


def _relationship(
    term: RandomTerm, matrix: LabelledMatrix | None, pedigree: Pedigree | None
) -> tuple[pa.Array, Relationship] | None:
    """A term's levels and their relationship, or None if they are independent."""
    if matrix is not None:
        return matrix.ids, matrix.relationship
    if pedigree and term.is_genetic:
        return pedigree.ids, pedigree.additive
    return None


def _residual_classes(spec: Specification, variables: Variables, rows: np.ndarray) -> Labels | None:
    if not spec.residual_classes:
        return None
    classes = variables.levels(spec.residual_classes, rows)
    if len(classes.levels) > MOST_CLASSES:
        raise InputError(
            f"{option('residual_classes')} gives {len(classes.levels):,} classes, and "
            f"{MOST_CLASSES} are allowed. Join them, as in cut(dim, [5, 50, 150, 305])."
        )
    return classes


def _with_parent_groups(
    fixed: FixedEffects, random: Mapping[str, RandomEffects], pedigree: Pedigree, formula_count: int
) -> tuple[FixedEffects, dict[tuple[str, int], str]]:
    """Add a fixed term of groups for each path on the pedigree. Also returns `Frame.groups`."""
    assert pedigree.groups
    levels = pedigree.groups.names.to_pylist()
    groups = {}
    for name, effects in random.items():
        if effects.relationship is not pedigree.additive:
            continue
        for k, path in enumerate(effects.paths):
            effect = f"{name} {path.label}" if path.label else name
            groups[name, k] = f"groups({effect})"
            formulas = np.isin(np.arange(formula_count), effects.formulas[k])
            shares, ungrouped = _group_shares(pedigree, effects, k)
            fixed = fixed.with_columns(groups[name, k], levels, shares, formulas)
            if ungrouped.nnz:
                fixed = fixed.with_columns(f"unknown({effect})", [""], ungrouped, formulas)
    return fixed, groups


def _group_shares(
    pedigree: Pedigree, effects: RandomEffects, path: int
) -> tuple[sp.csr_array, sp.csr_array]:
    """Z·Q of a path; and one column for its unknown parents whose group the pedigree cannot tell.

    A stand-in for an animal's dam is wholly of the group that the pedigree gives that dam.
    """
    assert pedigree.groups
    shares = pedigree.groups.shares(pedigree.additive, effects.incidences[path])
    z = effects.stand_in_incidences[path]
    offspring = effects.stand_ins.offspring
    if z.nnz:
        group = np.where(offspring < 0, -1, pedigree.groups.of_parents[offspring, DAM])
        dams = (z @ incidence(group, shares.shape[1])).tocoo()
        known = shares.tocoo()  # a sum of matrices would lose its stored zeros
        places = np.hstack([known.coords, dams.coords])
        shares = sp.csr_array((np.append(known.data, dams.data), tuple(places)), shares.shape)
    without_group = incidence(np.where(offspring < 0, 0, -1), 1)
    return shares, z @ without_group


def _check(
    spec: Specification, pedigree: Pedigree | None, matrices: Mapping[str, LabelledMatrix]
) -> None:
    if len(spec.traits) > MOST_TRAITS or not all(formula.traits for formula in spec.formulas):
        raise InputError(f"The formula needs 1 to {MOST_TRAITS} traits on the left of '~'.")
    if not all(formula.intercept or formula.fixed or formula.random for formula in spec.formulas):
        raise InputError("The formula has no effect on the right of '~'. Add one, or write 1.")
    if unknown := matrices.keys() - spec.random.keys():
        raise InputError(
            f"A matrix was given for {examples(sorted(unknown))}, but the random terms are "
            f"{examples(spec.random) or 'none'}. Name one of those."
        )
    terms = [members[0][1] for name, members in spec.random.items() if name not in matrices]
    genetic = [term.kind for term in terms if term.is_genetic]
    if genetic and not pedigree:
        article = "an" if genetic[0] == "animal" else "a"
        raise InputError(
            f"The formula has {article} {genetic[0]}() term, which needs {option('pedigree')}."
        )
    if pedigree and not genetic:
        remedy = "Add animal(COLUMN)."
        if matrices:
            remedy = "Leave it out, as a matrix takes its place."
        raise InputError(f"A pedigree was given, but the formula does not use it. {remedy}")


def build_model(frame: Frame) -> Model:
    """Read the frame's traits, and make the arrays that the engines take."""
    spec = frame.spec
    traits, y = _trait_values(frame)
    terms = tuple(
        effects.term(spec.formula_of, is_genetic=name == frame.genetic)
        for name, effects in frame.random.items()
    )
    if any(len(term.effects) > MOST_EFFECTS for term in terms):
        raise InputError(
            f"A random term may have {MOST_EFFECTS} effects over all traits. Fit fewer together."
        )
    fixed = frame.fixed
    classes = frame.classes.codes if frame.classes else None
    weights = frame.variables.covariate(spec.weight, frame.rows) if spec.weight else None
    allowed = fixed.allowed[:, spec.formula_of]
    tested = _small_terms(fixed, _MOST_TESTED // len(traits))
    design, offset = make_design(
        y, fixed.x, fixed.is_slope, terms, classes, weights, allowed, tested
    )
    return Model(frame, traits, y, design, offset)


def _trait_values(frame: Frame) -> tuple[tuple[str, ...], np.ndarray]:
    """The traits' names as the table spells them, and their values as records × traits."""
    spec = frame.spec
    columns = {}
    for trait in spec.traits:
        name = str(trait) if trait.arguments else frame.variables.table[trait.name].name
        if name in columns:
            raise InputError(f"The trait {name!r} appears twice in the formula. Remove one.")
        columns[name] = frame.variables.covariate(trait, frame.rows, is_trait=True)
    y = np.column_stack(list(columns.values()))
    if len(spec.formulas) > 1 or not spec.has_computed_traits:
        y[~frame.selection.observed] = np.nan
    empty = [name for name, values in zip(columns, y.T, strict=True) if np.isnan(values).all()]
    if empty:
        raise InputError(f"{examples(empty)} has no value in the records used. Remove it.")
    return tuple(columns), y


def _small_terms(fixed: FixedEffects, most: int) -> np.ndarray:
    """The columns of as many terms as fit, smallest first."""
    has_column = fixed.labels["column"] >= 0
    sizes = fixed.labels.loc[has_column, "term"].value_counts(ascending=True)
    return np.sort(fixed.columns_of(sizes.index[sizes.cumsum() <= most]))
