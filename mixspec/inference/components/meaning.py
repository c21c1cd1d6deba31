"""What a variance component means, in the columns of components.csv that follow its value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixspec.covariances.given import Given
from mixspec.covariances.independent import Independent
from mixspec.errors import InputError
from mixspec.inference.components.table import read_entries
from mixspec.io.cells.numbers import numbers
from mixspec.io.table import Table
from mixspec.model.build import Block, Frame
from mixspec.model.effects import Path
from mixspec.model.formula import (
    Interaction,
    RandomTerm,
    Variable,
    parse_formula,
    parse_interaction,
)
from mixspec.model.specification import RESIDUAL, parse_specification

DEFINITION = "definition1"  # a row says what it means if this cell is filled
_TEXTS = (DEFINITION, "definition2", "relationship", "weights", "residual_classes")
_NUMBERS = ("scale", "trait_sd", "records", "trait_mean")
_FEWEST_FOR_SD = 30  # values of a trait


class Effect(NamedTuple):
    """One row and column of a covariance matrix, as components.csv labels it."""

    term: str
    trait: str
    effect: str


@dataclass(frozen=True)
class Meaning:
    """Of one effect. A number that is not known is NaN."""

    term: RandomTerm | None  # None for the residual; a curve has its limits, where they are known
    relationship: str = ""  # pedigree, matrix or independent
    weights: str = ""
    residual_classes: Interaction = ()
    scale: float = np.nan  # the weights' geometric mean, or a given matrix's mean diagonal
    trait_sd: float = np.nan
    records: float = np.nan
    trait_mean: float = np.nan

    @property
    def definition(self) -> str:
        """The term as it could be typed, with the limits of its curve in full."""
        if self.term is None:
            return RESIDUAL
        columns = Variable(typed(self.term.variables))
        curve = Variable(typed((self.term.curve,))) if self.term.curve else None
        return str(RandomTerm(self.term.kind, (columns,), curve))


def typed(variables: Interaction) -> str:
    """As a formula would have them, with no number rounded."""
    texts = []
    for variable in variables:
        if not variable.arguments:
            texts.append(str(variable.quoted()))
            continue
        parts = [typed(variable.arguments)]
        values = [repr(float(number)).removesuffix(".0") for number in variable.numbers]
        if variable.name == "cut":
            parts.append(f"[{', '.join(values)}]")
        else:
            parts += values
        texts.append(f"{variable.name}({', '.join(parts)})")
    return ":".join(texts)


def meanings_in_model(
    frame: Frame, blocks: Mapping[str, Block], traits: tuple[str, ...], y: np.ndarray
) -> dict[Effect, Meaning]:
    """`y` is records × traits, with NaN for a missing value."""
    means = np.full(len(traits), np.nan)
    spreads = np.full(len(traits), np.nan)
    for trait, values in enumerate(y.T):
        known = values[~np.isnan(values)]
        if len(known) >= _FEWEST_FOR_SD:
            means[trait] = known.mean()
            spreads[trait] = known.std()
    residual = residual_meaning(frame)
    meanings = {}
    for block in blocks.values():
        for trait, path in block.effects:
            meaning = random_meaning(frame, block.term, path) if path else residual
            effect = Effect(block.term, traits[trait], path.label if path else "")
            meanings[effect] = replace(
                meaning, trait_sd=spreads[trait], trait_mean=means[trait], records=len(frame.rows)
            )
    return meanings


def residual_meaning(frame: Frame) -> Meaning:
    meaning = Meaning(None, residual_classes=frame.spec.residual_classes)
    if frame.spec.weight is None:
        return meaning
    weights = frame.variables.covariate(frame.spec.weight, frame.rows)
    scale = float(np.exp(np.log(weights).mean()))
    return replace(meaning, weights=frame.spec.weight.name, scale=scale)


def random_meaning(frame: Frame, name: str, path: Path) -> Meaning:
    """Of one path of the random term of that name."""
    effects = frame.random[name]
    term = path.term
    if polynomial := path.polynomial:
        degree = max(sibling.polynomial.degree for sibling in effects.paths if sibling.polynomial)
        shape = (degree, polynomial.low, polynomial.high)
        term = replace(term, curve=Variable("legendre", (polynomial.covariate,), shape))
    if isinstance(effects.relationship, Given):
        return Meaning(term, "matrix", scale=float(effects.relationship.diagonal.mean()))
    is_independent = isinstance(effects.relationship, Independent)
    return Meaning(term, "independent" if is_independent else "pedigree")


def with_meanings(
    components: pd.DataFrame, meanings: Mapping[Effect, Meaning], status: str
) -> pd.DataFrame:
    """With the columns that describe each row. Those that no row needs are left out."""
    rows = []
    for row in components.fillna({"effect1": "", "effect2": ""}).to_dict("records"):
        first = meanings.get(Effect(row["term"], row["trait1"], row.get("effect1", "")))
        second = meanings.get(Effect(row["term"], row["trait2"], row.get("effect2", "")))
        rows.append(_cells(first, second) if first and second else {})
    types = dict.fromkeys(_TEXTS, "str") | dict.fromkeys(_NUMBERS, "float64")
    described = pd.DataFrame(rows, index=components.index, columns=list(types)).astype(types)
    unused = [name for name in described if name != DEFINITION and described[name].isna().all()]
    described = described.drop(columns=unused)
    if status == "not_converged":
        described["status"] = status
    return pd.concat([components, described], axis=1)


def _cells(first: Meaning, second: Meaning) -> dict[str, Any]:
    return {
        DEFINITION: first.definition,
        "definition2": second.definition,
        "relationship": first.relationship or None,
        "weights": first.weights or None,
        "residual_classes": typed(first.residual_classes) or None,
        "scale": first.scale,
        "trait_sd": first.trait_sd,
        "trait_mean": first.trait_mean,
        "records": first.records,
    }


class Described(NamedTuple):
    row: int
    effect: Effect
    meaning: Meaning


def meanings_in_table(table: Table) -> list[Described]:
    """Of both effects of each row that says what it means. A hand-written row does not."""
    if DEFINITION not in table:
        return []
    cells = _describing_columns(table)
    described = []
    for entry in read_entries(table):
        row = entry.row
        if not cells[DEFINITION][row]:
            continue
        classes = cells["residual_classes"][row]
        first = Meaning(
            term=_defined_term(table, DEFINITION, row, cells[DEFINITION][row]),
            relationship=cells["relationship"][row].casefold(),
            weights=cells["weights"][row],
            residual_classes=parse_interaction(classes, "residual_classes") if classes else (),
            scale=cells["scale"][row],
            trait_sd=cells["trait_sd"][row],
            records=cells["records"][row],
            trait_mean=cells["trait_mean"][row],
        )
        described.append(Described(row, Effect(entry.term, *entry.first), first))
        second_definition = cells["definition2"][row]
        if entry.second != entry.first and second_definition:
            term = _defined_term(table, "definition2", row, second_definition)
            second = replace(first, term=term, trait_sd=np.nan)
            described.append(Described(row, Effect(entry.term, *entry.second), second))
    return described


def _describing_columns(table: Table) -> dict[str, Any]:
    """By name. One that the table lacks is empty."""
    columns: dict[str, Any] = {}
    for name in _TEXTS:
        if name in table:
            columns[name] = table[name].text().fill_null("").to_pylist()
        else:
            columns[name] = [""] * len(table)
    for name in _NUMBERS:
        columns[name] = numbers(table[name]) if name in table else np.full(len(table), np.nan)
    return columns


def _defined_term(table: Table, column: str, row: int, definition: str) -> RandomTerm | None:
    if definition == RESIDUAL:
        return None
    try:
        (term,) = parse_formula(f"~ {definition}").random
    except InputError, ValueError:
        raise table[column].error(row, "is not one random term. Correct it.") from None
    return term


def meanings_in_document(
    components: pd.DataFrame, document: Mapping[str, Any]
) -> dict[Effect, Meaning]:
    """What the fit.json of format versions 1 and 2 tells. It lacks any default limits of curves."""
    formulas = re.findall(r"(?:`[^`]*`|[^;`])+", document["model"])
    spec = parse_specification(formulas)
    formula_of = dict(zip(document["traits"], spec.formula_of, strict=False))
    matrices = {role.partition(" of ")[2].strip() for role in document.get("inputs", {})}
    records = document["counts"]["records_used"]
    residual = replace(_residual_in_document(document), records=records)

    meanings = {}
    for row in components.to_dict("records"):
        label = row.get("effect1")
        effect = Effect(row["term"], row["trait1"], "" if pd.isna(label) else label)
        if effect.term == RESIDUAL:
            meanings[effect] = residual
        is_maternal = effect.effect.startswith("maternal")
        for formula, term in spec.random.get(effect.term, []):
            if formula == formula_of.get(effect.trait) and is_maternal == (term.kind == "maternal"):
                relationship = "pedigree" if term.is_genetic else "independent"
                if effect.term in matrices:
                    relationship = "matrix"
                meanings[effect] = Meaning(term, relationship, records=records)
    return meanings


def _residual_in_document(document: Mapping[str, Any]) -> Meaning:
    meaning = Meaning(None, weights=document.get("weights") or "")
    if classes := document.get("residual_classes"):
        try:
            meaning = replace(meaning, residual_classes=parse_interaction(classes, "classes"))
        except InputError:  # an odd column name, which was saved without its backticks
            meaning = replace(meaning, residual_classes=(Variable(classes),))
    if meaning.weights and "signature" in document:
        # The name of each residual row ends in the sum of the weights' logarithms.
        log_sum = float(document["signature"]["matrices"][-1]["rows"][0].split()[-1])
        scale = float(np.exp(log_sum / document["counts"]["records_used"]))
        meaning = replace(meaning, scale=scale)
    return meaning
