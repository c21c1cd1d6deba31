"""Given variance components, from a table like components.csv."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import identifiers
from mixspec.io.cells.numbers import numbers
from mixspec.io.table import Table
from mixspec.model.build import Block
from mixspec.model.elements import ConflictingElement, first_gap, to_matrix
from mixspec.model.structure import check_semidefinite
from mixspec.vocabulary import FINGERPRINT_COLUMN


def loose_name(name: str | None) -> str:
    """Without spaces or letter case."""
    return "".join((name or "").split()).casefold()


def trait_among(name: str, traits: Sequence[str]) -> str:
    """The trait of that name, or else of that loose name; empty if there is none."""
    if name in traits:
        return name
    return next((trait for trait in traits if loose_name(trait) == loose_name(name)), "")


def fingerprint_of(table: Table) -> str | None:
    """The calibration that a table's scores or components belong to, if it says."""
    if FINGERPRINT_COLUMN not in table:
        return None
    fingerprints = table[FINGERPRINT_COLUMN].text().drop_null().unique().to_pylist()
    if len(fingerprints) > 1:
        raise InputError(
            f"{table.positions.name} mixes the calibrations {examples(fingerprints)}, whose scores "
            "cannot be compared. Predict all samples with one."
        )
    return fingerprints[0] if fingerprints else None


def check_same_calibration(components: Table, fingerprint: str | None) -> None:
    earlier = fingerprint_of(components)
    if earlier and fingerprint and earlier != fingerprint:
        raise InputError(
            f"{components.positions.name} belongs to the calibration {earlier}, not {fingerprint}. "
            "Use that calibration, or estimate the components again."
        )


class Side(NamedTuple):
    """The label of a row or column of a covariance matrix."""

    trait: str
    effect: str  # empty for the direct effect


class Entry(NamedTuple):
    """One row of a table of components: one element of a covariance matrix."""

    row: int
    term: str
    residual_class: str
    first: Side
    second: Side
    value: float


def read_entries(table: Table) -> list[Entry]:
    """Only term, trait1 and estimate are needed. An empty trait2 repeats trait1."""
    terms = _labels(table, "term", required=True)
    classes = _labels(table, "class")
    first_sides = _sides(table, "trait1", "effect1", required=True)
    second_sides = _sides(table, "trait2", "effect2")
    entries = []
    for row, value in enumerate(numbers(table["estimate"])):
        if np.isnan(value):
            continue
        first = first_sides[row]
        second = second_sides[row]
        if not second.trait:
            second = Side(first.trait, second.effect or first.effect)
        entries.append(Entry(row, terms[row], classes[row], first, second, value))
    return entries


def _labels(table: Table, column: str, required: bool = False) -> list[str]:
    """Without the apostrophe that keeps a spreadsheet from reading a label as a formula."""
    if not required and column not in table:
        return [""] * len(table)
    cells = identifiers(table[column]).fill_null("").to_pylist()
    return [cell.removeprefix("'") for cell in cells]


def _sides(
    table: Table, trait_column: str, effect_column: str, required: bool = False
) -> list[Side]:
    traits = _labels(table, trait_column, required)
    effects = _labels(table, effect_column)
    return [
        Side(trait, "" if loose_name(effect) == "direct" else effect)
        for trait, effect in zip(traits, effects, strict=True)
    ]


def matrix_of_entries(
    table: Table, sides: Sequence[Side], entries: Sequence[Entry], remedy: str
) -> np.ndarray:
    """NaN where the entries are silent. `remedy` is for an element that has two values."""
    try:
        return to_matrix(sides, [(entry.first, entry.second, entry.value) for entry in entries])
    except ConflictingElement as conflict:
        row = entries[conflict.position].row
        problem = f"differs from an earlier row for that element. {remedy}"
        raise table["estimate"].error(row, problem) from None


def _unused_classes(table: Table, entries: list[Entry], blocks: Sequence[Block]) -> set[str]:
    """The table's residual classes that no record has.

    In a table written by hand one may be misspelt, unless each of the model's classes is there.
    """
    in_model = {loose_name(block.residual_class) for block in blocks} - {""}
    in_table = {loose_name(entry.residual_class) for entry in entries} - {""}
    is_sure = "residual_classes" in table or in_model <= in_table
    return in_table - in_model if in_model and is_sure else set()


def partial_matrices(
    table: Table, blocks: Sequence[Block], traits: tuple[str, ...], strict: bool = True
) -> list[np.ndarray]:
    """A matrix for each block, with NaN where the table is silent.

    Rows of other traits are passed over, and so are those of classes that the records lack. Rows
    of other terms or effects are an error if `strict`; otherwise a residual without a class
    serves all classes.
    """
    sides = [_sides_of_block(block, traits) for block in blocks]
    by_block: list[list[Entry]] = [[] for _ in blocks]
    for entry in _entries_for_model(table, blocks, traits):
        term = loose_name(entry.term)
        of_term = [k for k, block in enumerate(blocks) if loose_name(block.term) == term]
        of_class = [k for k in of_term if _serves_class(entry, blocks[k], strict)]
        homes = [k for k in of_class if entry.first in sides[k] and entry.second in sides[k]]
        is_spare_zero = bool(of_class) and entry.value == 0
        if strict and not homes and not is_spare_zero:
            problem = _why_no_block(entry, blocks, traits, of_term, of_class)
            raise table["term"].error(
                entry.row, f"{problem}. Use the model that these components belong to."
            )
        for k in homes:
            by_block[k].append(entry)
    if not any(by_block):
        raise InputError(
            f"{table.positions.name} has no estimate for any term of {examples(traits)}. Check its "
            "names."
        )
    return [
        matrix_of_entries(table, block_sides, entries, "Keep one.")
        for block_sides, entries in zip(sides, by_block, strict=True)
    ]


def _sides_of_block(block: Block, traits: tuple[str, ...]) -> list[Side]:
    return [Side(trait, loose_name(effect)) for trait, effect in block.labels(traits)]


def _entries_for_model(
    table: Table, blocks: Sequence[Block], traits: tuple[str, ...]
) -> Iterator[Entry]:
    """Those of the model's traits and classes, with their sides spelt as `_sides_of_block` does."""
    entries = read_entries(table)
    unused_classes = _unused_classes(table, entries, blocks)
    for entry in entries:
        first = Side(trait_among(entry.first.trait, traits), loose_name(entry.first.effect))
        second = Side(trait_among(entry.second.trait, traits), loose_name(entry.second.effect))
        if first.trait and second.trait and loose_name(entry.residual_class) not in unused_classes:
            yield entry._replace(first=first, second=second)


def _serves_class(entry: Entry, block: Block, strict: bool) -> bool:
    if not strict and not entry.residual_class:
        return True
    return loose_name(block.residual_class) == loose_name(entry.residual_class)


def _why_no_block(
    entry: Entry,
    blocks: Sequence[Block],
    traits: tuple[str, ...],
    of_term: list[int],
    of_class: list[int],
) -> str:
    if not of_term:
        terms = dict.fromkeys(block.term for block in blocks)
        return f"is not a term of the model, which has {examples(terms, 10)}"
    if not of_class:
        classes = [blocks[k].residual_class or "" for k in of_term]
        return (
            f"has the class {entry.residual_class!r}, where the model has {examples(classes, 10)}"
        )
    sides = [" ".join(side).strip() for side in _sides_of_block(blocks[of_term[0]], traits)]
    return f"has a trait or effect that the model lacks; it has {examples(sides, 10)}"


def given_matrices(
    table: Table, blocks: Sequence[Block], traits: tuple[str, ...]
) -> list[np.ndarray]:
    """A whole, positive semi-definite matrix for each block."""
    source = table.positions.name
    matrices = partial_matrices(table, blocks, traits)
    total_variance = np.zeros(len(traits))
    for block, matrix in zip(blocks, matrices, strict=True):
        name = f"{block.term} {block.residual_class}" if block.residual_class else block.term
        if gap := first_gap(block.labels(traits), matrix):
            first, second = gap
            raise InputError(
                f"{source} has no estimate for term {name!r}, trait1 {_in_words(*first)} and "
                f"trait2 {_in_words(*second)}. Give every variance and covariance, with 0 where "
                "there is none."
            )
        check_semidefinite(matrix, f"{source}: the {name} matrix")
        np.add.at(total_variance, [trait for trait, _ in block.effects], np.diag(matrix))
    if not total_variance.all():
        raise InputError(
            f"{source} gives a trait no variance at all. Correct it, or remove the trait."
        )
    return matrices


def _in_words(trait: str, effect: str | None) -> str:
    return f"{trait!r} (effect {effect})" if effect else repr(trait)
