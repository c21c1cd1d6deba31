"""Given variance components, from a table like components.csv."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import identifiers
from mixspec.io.cells.numbers import numbers
from mixspec.io.table import Table
from mixspec.model.build import Block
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
    found = table[FINGERPRINT_COLUMN].text().drop_null().unique().to_pylist()
    if len(found) > 1:
        raise InputError(
            f"{table.positions.name} mixes the calibrations {examples(found)}, whose scores "
            "cannot be compared. Predict all samples with one."
        )
    return found[0] if found else None


def check_same_calibration(components: Table, fingerprint: str | None) -> None:
    earlier = fingerprint_of(components)
    if earlier and fingerprint and earlier != fingerprint:
        raise InputError(
            f"{components.positions.name} belongs to the calibration {earlier}, not {fingerprint}. "
            "Use that calibration, or estimate the components again."
        )


class Entry(NamedTuple):
    row: int
    term: str
    residual_class: str
    one: tuple[str, str]  # trait and effect
    other: tuple[str, str]
    value: float


def read_entries(table: Table) -> list[Entry]:
    """Only term, trait1 and estimate are needed. An empty trait2 repeats trait1."""

    def labels(name: str, needed: bool = False) -> list[str]:
        cells = (
            identifiers(table[name]).to_pylist() if needed or name in table else [None] * len(table)
        )
        return [
            ""
            if loose_name(cell) == "direct" and "effect" in name
            else (cell or "").removeprefix("'")
            for cell in cells
        ]

    columns = (
        labels("term", True),
        labels("class"),
        labels("trait1", True),
        labels("effect1"),
        labels("trait2"),
        labels("effect2"),
    )
    cells = enumerate(zip(*columns, numbers(table["estimate"]), strict=True))
    return [
        Entry(
            row,
            term,
            kind,
            (one, first),
            (other or one, second if other else second or first),
            value,
        )
        for row, (term, kind, one, first, other, second, value) in cells
        if not np.isnan(value)
    ]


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
    """NaN where the table is silent. Rows of other traits are passed over, and so are those of
    classes that the records lack. Rows of other terms or effects are an error if `strict`;
    otherwise a residual without a class serves all."""
    places = [
        {(trait, loose_name(effect)): k for k, (trait, effect) in enumerate(b.labels(traits))}
        for b in blocks
    ]
    matrices = [np.full((len(place),) * 2, np.nan) for place in places]
    entries = read_entries(table)
    unused_classes = _unused_classes(table, entries, blocks)
    for entry in entries:
        if loose_name(entry.residual_class) in unused_classes:
            continue
        sides = [(trait_among(t, traits), loose_name(e)) for t, e in (entry.one, entry.other)]
        if not (sides[0][0] and sides[1][0]):
            continue
        own = [
            k for k, block in enumerate(blocks) if loose_name(block.term) == loose_name(entry.term)
        ]
        in_class = [
            k
            for k in own
            if loose_name(blocks[k].residual_class) == loose_name(entry.residual_class)
            or not (strict or entry.residual_class)
        ]
        found = [k for k in in_class if all(side in places[k] for side in sides)]
        if strict and not found and (entry.value or not in_class):
            if not own:
                problem = (
                    "is not a term of the model, which has "
                    f"{examples(dict.fromkeys(b.term for b in blocks), 10)}"
                )
            elif not in_class:
                problem = (
                    f"has the class {entry.residual_class!r}, where the model has "
                    f"{examples((blocks[k].residual_class or '' for k in own), 10)}"
                )
            else:
                problem = (
                    "has a trait or effect that the model lacks; it has "
                    f"{examples((' '.join(side).strip() for side in places[own[0]]), 10)}"
                )
            raise table["term"].error(
                entry.row, f"{problem}. Use the model that these components belong to."
            )
        for k in found:
            i, j = (places[k][side] for side in sides)
            if not np.isnan(matrices[k][i, j]) and matrices[k][i, j] != entry.value:
                raise table["estimate"].error(
                    entry.row, "differs from an earlier row for that element. Keep one."
                )
            matrices[k][i, j] = matrices[k][j, i] = entry.value
    if all(np.isnan(matrix).all() for matrix in matrices):
        raise InputError(
            f"{table.positions.name} has no estimate for any term of {examples(traits)}. Check its "
            "names."
        )
    return matrices


def given_matrices(
    table: Table, blocks: Sequence[Block], traits: tuple[str, ...]
) -> list[np.ndarray]:
    """A whole, positive semi-definite matrix for each block."""
    source, matrices, total = (
        table.positions.name,
        partial_matrices(table, blocks, traits),
        np.zeros(len(traits)),
    )
    for block, matrix in zip(blocks, matrices, strict=True):
        name = " ".join(filter(None, (block.term, block.residual_class)))
        for pair in np.argwhere(np.isnan(matrix))[:1]:
            one, other = (
                repr(trait) + f" (effect {effect})" * bool(effect)
                for trait, effect in (block.labels(traits)[k] for k in pair)
            )
            raise InputError(
                f"{source} has no estimate for term {name!r}, trait1 {one} and trait2 {other}. "
                "Give every variance and covariance, with 0 where there is none."
            )
        check_semidefinite(matrix, f"{source}: the {name} matrix")
        np.add.at(total, [trait for trait, _ in block.effects], np.diag(matrix))
    if not total.all():
        raise InputError(
            f"{source} gives a trait no variance at all. Correct it, or remove the trait."
        )
    return matrices
