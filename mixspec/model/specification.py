"""A whole model: each trait's formula, the names of the random terms, and the residual."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mixspec.errors import InputError
from mixspec.model.formula import (
    Formula,
    Interaction,
    RandomTerm,
    Variable,
    label,
    parse_formula,
    parse_interaction,
)
from mixspec.naming import option

RESIDUAL = "residual"
PARENT_COLUMNS = ("sire", "dam")
_PARENT_NAMES = "sire|bull|father", "dam|mother"


def parent_side(name: str) -> int | None:
    """0 if a column's name is that of sires, 1 if of dams."""
    for side, names in enumerate(_PARENT_NAMES):
        if re.fullmatch(f"({names})[ _.]?(id|no|nr|code|number)?", name, re.I):
            return side
    return None


@dataclass(frozen=True)
class Specification:
    formulas: tuple[Formula, ...]
    weight: Variable | None = None
    residual_classes: Interaction = ()
    has_computed_traits: bool = False  # they come from spectra, which have checks of their own

    def __post_init__(self) -> None:
        used = [*self.traits, *self.predictors()]
        if twice := [trait for trait in self.traits if used.count(trait) > 1]:
            raise InputError(
                f"The trait {str(twice[0])!r} appears twice in the formula. Remove one."
            )

    @property
    def traits(self) -> list[Variable]:
        return [trait for formula in self.formulas for trait in formula.traits]

    @property
    def formula_of(self) -> list[int]:
        """By trait."""
        return [k for k, formula in enumerate(self.formulas) for _ in formula.traits]

    def needs(self, formula: Formula) -> list[Variable]:
        """What a record must have, to count for this formula's traits."""
        needed = [*formula.predictors(), *self.residual_classes]
        if self.weight:
            needed.append(self.weight)
        return needed

    def predictors(self) -> list[Variable]:
        needed = [variable for formula in self.formulas for variable in self.needs(formula)]
        return list(dict.fromkeys(needed))

    def groupings(self) -> set[Variable]:
        """The variables that give levels to random terms or to the residual."""
        terms = (term.variables for term in self.random_terms)
        return set(self.residual_classes).union(*terms)

    def parents(self) -> dict[Variable, int]:
        """The columns of sires (0) and dams (1), which a record may leave unknown."""
        sides = {}
        for term in self.random_terms:
            column = term.variables[0]
            named_side = parent_side(label(term.variables))
            if term.kind == "sire":
                sides[column] = 0
            elif term.kind == "maternal" or (term.kind == "pe" and named_side == 1):
                sides[column] = 1
            elif term.kind == "independent" and named_side is not None:
                sides.setdefault(column, named_side)
        if self.animal_id:
            sides.pop(self.animal_id, None)
        return sides

    def may_be_unknown(self, variable: Variable) -> bool:
        """A parent may, unless a fixed effect or the residual classes need it."""
        essential = [*self.fixed_variables, *self.residual_classes]
        needed = {name for predictor in essential for name in predictor.columns()}
        return variable in self.parents() and variable.name not in needed

    @property
    def animal_id(self) -> Variable | None:
        """The column of the first animal()."""
        for term in self.random_terms:
            if term.kind == "animal":
                return term.variables[0]
        return None

    @property
    def record_owner(self) -> Variable | None:
        """The column that says whose record it is: that of animal(), or else of pe()."""
        if self.animal_id:
            return self.animal_id
        for term in self.random_terms:
            if term.kind == "pe" and term.variables[0] not in self.parents():
                return term.variables[0]
        return None

    @property
    def fixed_terms(self) -> list[Interaction]:
        return [term for formula in self.formulas for term in formula.fixed]

    @property
    def fixed_variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.fixed_terms for variable in term))

    @property
    def random_terms(self) -> list[RandomTerm]:
        return [term for formula in self.formulas for term in formula.random]

    def with_traits(self, names: Sequence[str]) -> Specification:
        """Computed ones in place of the formulas' own, or as those of a lone formula."""
        rest = [Variable(name) for name in names]
        formulas = []
        for formula in self.formulas:
            count = len(formula.traits) if len(self.formulas) > 1 else len(names)
            formulas.append(replace(formula, traits=tuple(rest[:count])))
            del rest[:count]
        return replace(self, formulas=tuple(formulas), has_computed_traits=True)

    @cached_property
    def random(self) -> dict[str, list[tuple[int, RandomTerm]]]:
        """By name: the terms that share one covariance matrix, each with its formula's number.

        The same term in several formulas is one. So are their first animal() and maternal().
        """
        names: dict[tuple[str, frozenset[Variable]], str] = {}
        members: dict[str, list[tuple[int, RandomTerm]]] = {}
        for k, formula in enumerate(self.formulas):
            keys = {term: (term.kind, frozenset(term.variables)) for term in formula.random}
            for term, key in keys.items():
                if key not in names:
                    in_formula = {names.get(peer) for peer in keys.values() if peer[0] == term.kind}
                    names[key] = _name(term, members, in_formula)
                members.setdefault(names[key], []).append((k, term))
        return members

    def __str__(self) -> str:
        return "; ".join(map(str, self.formulas))


def _name(
    term: RandomTerm, members: dict[str, list[tuple[int, RandomTerm]]], in_formula: set[str | None]
) -> str:
    """`in_formula` holds the names that this formula already gives to terms of the kind."""
    if term.kind == "independent":
        name = label(term.variables)
        taken = name in members or name in (RESIDUAL, "animal", "pe")
    else:
        name = "animal" if term.kind == "maternal" else term.kind
        all_genetic = all(member.is_genetic for _, member in members.get(name, []))
        joins = term.is_genetic and name not in in_formula and all_genetic
        taken = name in members and not joins
    return str(replace(term, curve=None)) if taken else name


def parse_specification(
    models: Sequence[str], weights: str | None = None, residual_classes: str | None = None
) -> Specification:
    classes: Interaction = ()
    if residual_classes:
        classes = parse_interaction(residual_classes, option("residual_classes"))
    formulas = tuple(parse_formula(model) for model in models)
    if weights == "":
        raise InputError(f"{option('weights')} is empty. Name a column, or leave it out.")
    weight = Variable(weights) if weights else None
    return Specification(formulas, weight, classes)
