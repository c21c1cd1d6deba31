"""`pool`."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mixspec.errors import InputError, examples
from mixspec.inference.components.meaning import Effect, Meaning, meanings_in_table, with_meanings
from mixspec.inference.components.pooled import Pooled, sum_expanded_parts
from mixspec.inference.components.reuse import difference, require_converged
from mixspec.inference.components.source import read_components
from mixspec.inference.components.table import (
    Entry,
    check_same_calibration,
    fingerprint_of,
    read_entries,
)
from mixspec.inference.fit import Fit
from mixspec.inference.parameters import COMPONENT_COLUMNS, labelled_table
from mixspec.io.cells.numbers import is_number
from mixspec.io.options import ReadOptions, provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.reading.sources import expand_wildcards
from mixspec.io.table import Table
from mixspec.model.structure import check_semidefinite
from mixspec.vocabulary import FINGERPRINT_COLUMN, listed

Row = tuple[str, str]  # trait and effect
Part = tuple[list[Row], np.ndarray, float]  # its rows, matrix and weight


def pool(
    parts: Sequence[Source | Fit],
    *,
    weights: str | Sequence[float] | None = None,
    out: PathLike | None = None,
    settings: ReadOptions,
) -> Pooled:
    """Pool analyses of some traits each into whole, positive definite matrices.

    Each part is a fit, its folder, or a table like components.csv. `weights` has one for each.
    """
    if isinstance(parts, list | tuple):
        parts = [match for part in parts for match in _expanded(part)]
    texts = listed(weights, split=True) or ["1"] * len(parts)
    if isinstance(parts, str | pd.DataFrame) or len(parts) < 2:
        raise InputError("Give two or more fits, or tables of components, to pool.")
    if len(texts) != len(parts) or not all(is_number(text) and float(text) > 0 for text in texts):
        raise InputError(f"--weights needs a positive number for each of the {len(parts)} parts.")
    Pooled.check_destination(out)
    reader, fingerprint = settings.reader(), None
    by_matrix: dict[tuple[str, str], list[Part]] = {}
    meanings: dict[Effect, Meaning] = {}
    for k, (source, weight) in enumerate(zip(parts, texts, strict=True)):
        table = read_components(reader, source, f"part {k + 1}")
        require_converged(table)
        _merge_meanings(meanings, table)
        check_same_calibration(table, fingerprint)
        fingerprint = fingerprint or fingerprint_of(table)
        entries = read_entries(table)
        for key in dict.fromkeys((entry.term, entry.residual_class) for entry in entries):
            own = [entry for entry in entries if (entry.term, entry.residual_class) == key]
            by_matrix.setdefault(key, []).append((*_matrix(table, own), float(weight)))

    tables, converged = zip(*(_pooled(*key, own) for key, own in by_matrix.items()), strict=True)
    components, notes = pd.concat(tables, ignore_index=True), []
    if len(unseen := components[components["parts"] == 0]):
        pairs = examples(unseen["term"] + " " + unseen["trait1"] + ", " + unseen["trait2"])
        notes.append(f"No part has {pairs}. Such a covariance is what the other traits imply.")
    status = "converged" if all(converged) else "not_converged"
    components = with_meanings(components, meanings, status)
    if fingerprint:
        components[FINGERPRINT_COLUMN] = fingerprint
    document = {"status": status, "parts": len(parts), "notes": notes}
    return saved(
        Pooled(
            document | provenance(reader), {"components.csv": components}, {}, {}, reader.paths()
        ),
        out,
    )


def _merge_meanings(meanings: dict[Effect, Meaning], table: Table) -> None:
    """Add those of one more part, which must agree with the earlier parts'."""
    described = meanings_in_table(table)
    for trait in {item.effect.trait for item in described}:
        terms = {item.effect.term for item in described if item.effect.trait == trait}
        earlier_terms = {effect.term for effect in meanings if effect.trait == trait}
        if earlier_terms and earlier_terms != terms:
            raise InputError(
                f"{table.positions.name} and an earlier part split the variance of {trait} "
                f"differently: only one has {examples(sorted(terms ^ earlier_terms))}. Fit it "
                "with the same random terms in every part."
            )
    for row, effect, meaning in described:
        curve = meaning.term and meaning.term.curve
        if curve and not curve.numbers[1:]:
            raise InputError(
                f"{table.positions.name} is from an earlier release, and does not hold the limits "
                f"of {curve}, which must be the same in every part. Fit it again."
            )
        earlier = meanings.setdefault(effect, meaning)
        if np.isnan(earlier.trait_sd):
            meanings[effect] = replace(
                earlier, trait_sd=meaning.trait_sd, trait_mean=meaning.trait_mean
            )
        if differing := difference(earlier, meaning, FINGERPRINT_COLUMN in table):
            raise InputError(
                f"{table.positions.describe(row)}: the {effect.term} component of {effect.trait} "
                f"belongs to {differing[2]}, but in an earlier part to {differing[1]}. Fit every "
                "part with the same model and units, and write out the limits of any legendre()."
            )


def _expanded(part: Source | Fit) -> Sequence[Source | Fit]:
    """Each match of a wildcard is a part of its own."""
    return expand_wildcards(part) if isinstance(part, str) else [part]


def _matrix(table: Table, entries: list[Entry]) -> tuple[list[Row], np.ndarray]:
    rows = list(dict.fromkeys(side for entry in entries for side in (entry.one, entry.other)))
    matrix = np.full((len(rows),) * 2, np.nan)
    for entry in entries:
        i, j = rows.index(entry.one), rows.index(entry.other)
        if not np.isnan(matrix[i, j]) and matrix[i, j] != entry.value:
            raise table["estimate"].error(
                entry.row,
                "differs from an earlier row for that element. Give each part its own file.",
            )
        matrix[i, j] = matrix[j, i] = entry.value
    name = f"{table.positions.name}: the {entries[0].term} matrix"
    for i, j in np.argwhere(np.isnan(matrix))[:1]:
        raise InputError(f"{name} lacks the element of {rows[i][0]!r} and {rows[j][0]!r}. Add it.")
    check_semidefinite(matrix, name)
    return rows, matrix


def _pooled(term: str, residual_class: str, parts: list[Part]) -> tuple[pd.DataFrame, bool]:
    rows = list(dict.fromkeys(row for own, _, _ in parts for row in own))
    placed = [(np.array([rows.index(row) for row in own]), matrix) for own, matrix, _ in parts]
    whole, converged = sum_expanded_parts(
        placed, np.array([weight for *_, weight in parts]), len(rows)
    )
    listing: list[tuple[object, ...]] = []
    seen = []
    for (i, one), (j, other) in itertools.combinations_with_replacement(enumerate(rows), 2):
        listing.append(
            (
                term,
                one[0],
                other[0],
                one[1] or None,
                other[1] or None,
                residual_class or None,
                whole[i, j],
                np.nan,
            )
        )
        seen.append(
            [
                m[own.index(one), own.index(other)]
                for own, m, _ in parts
                if one in own and other in own
            ]
        )
    table = labelled_table(listing, COMPONENT_COLUMNS)
    lowest, highest = ([pick(values, default=np.nan) for values in seen] for pick in (min, max))
    return table.assign(parts=list(map(len, seen)), lowest=lowest, highest=highest), converged
