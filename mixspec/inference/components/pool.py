"""The job `pool`: whole covariance matrices from analyses of some traits each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixspec.errors import InputError, examples
from mixspec.inference.components.meaning import Effect, Meaning, meanings_in_table, with_meanings
from mixspec.inference.components.pooled import Pooled, sum_expanded_parts
from mixspec.inference.components.reuse import difference, require_converged
from mixspec.inference.components.source import read_components
from mixspec.inference.components.table import (
    Entry,
    Side,
    check_same_calibration,
    fingerprint_of,
    matrix_of_entries,
    read_entries,
)
from mixspec.inference.fit import Fit
from mixspec.inference.parameters import COMPONENT_COLUMNS, labelled_table
from mixspec.io.cells.numbers import is_number
from mixspec.io.options import ReadOptions, provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.reading.sources import expand_wildcards
from mixspec.io.table import Table
from mixspec.model.elements import first_gap, to_elements
from mixspec.model.structure import check_semidefinite
from mixspec.naming import option
from mixspec.vocabulary import FINGERPRINT_COLUMN, listed

MatrixName = tuple[str, str]  # term and residual class


class _Part(NamedTuple):
    """One analysis's estimate of some rows and columns of a matrix."""

    sides: list[Side]
    matrix: np.ndarray
    weight: float


def pool(
    parts: Sequence[Source | Fit],
    *,
    weights: str | Sequence[float] | None = None,
    out: PathLike | None = None,
    settings: ReadOptions,
) -> Pooled:
    """Pool analyses of some traits each into whole, positive definite matrices."""
    sources = _sources(parts)
    part_weights = _weights(weights, len(sources))
    Pooled.check_destination(out)
    reader = settings.reader()
    fingerprint = None
    by_matrix: dict[MatrixName, list[_Part]] = {}
    meanings: dict[Effect, Meaning] = {}
    for k, source in enumerate(sources):
        table = read_components(reader, source, f"part {k + 1}")
        require_converged(table)
        _merge_meanings(meanings, table)
        check_same_calibration(table, fingerprint)
        fingerprint = fingerprint or fingerprint_of(table)
        for name, entries in _entries_by_matrix(table).items():
            by_matrix.setdefault(name, []).append(_part(table, entries, part_weights[k]))

    tables = []
    status = "converged"
    for (term, residual_class), matrix_parts in by_matrix.items():
        pooled, converged = _pooled(term, residual_class, matrix_parts)
        tables.append(pooled)
        if not converged:
            status = "not_converged"
    components = with_meanings(pd.concat(tables, ignore_index=True), meanings, status)
    if fingerprint:
        components[FINGERPRINT_COLUMN] = fingerprint
    document = {"status": status, "parts": len(sources), "notes": _notes(components)}
    document |= provenance(reader)
    return saved(Pooled(document, {"components.csv": components}, _inputs=reader.paths()), out)


def _sources(parts: Sequence[Source | Fit]) -> Sequence[Source | Fit]:
    """Each match of a wildcard is a part of its own."""
    if isinstance(parts, list | tuple):
        expanded: list[Source | Fit] = []
        for source in parts:
            expanded += expand_wildcards(source) if isinstance(source, str) else [source]
        parts = expanded
    if isinstance(parts, str | pd.DataFrame) or len(parts) < 2:
        raise InputError("Give two or more fits, or tables of components, to pool.")
    return parts


def _weights(weights: str | Sequence[float] | None, count: int) -> list[float]:
    texts = listed(weights, split=True)
    if not texts:
        return [1.0] * count
    if len(texts) != count or not all(is_number(text) and float(text) > 0 for text in texts):
        raise InputError(
            f"{option('weights')} needs a positive number for each of the {count} parts."
        )
    return [float(text) for text in texts]


def _notes(components: pd.DataFrame) -> list[str]:
    unseen = components[components["parts"] == 0]
    if unseen.empty:
        return []
    pairs = examples(unseen["term"] + " " + unseen["trait1"] + ", " + unseen["trait2"])
    return [f"No part has {pairs}. Such a covariance is what the other traits imply."]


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
        curve = meaning.term.curve if meaning.term else None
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
                f"belongs to {differing.now}, but in an earlier part to {differing.saved}. Fit "
                "every part with the same model and units, and write out the limits of any "
                "legendre()."
            )


def _entries_by_matrix(table: Table) -> dict[MatrixName, list[Entry]]:
    by_matrix: dict[MatrixName, list[Entry]] = {}
    for entry in read_entries(table):
        by_matrix.setdefault((entry.term, entry.residual_class), []).append(entry)
    return by_matrix


def _part(table: Table, entries: list[Entry], weight: float) -> _Part:
    named = [side for entry in entries for side in (entry.first, entry.second)]
    sides = list(dict.fromkeys(named))
    matrix = matrix_of_entries(table, sides, entries, "Give each part its own file.")
    name = f"{table.positions.name}: the {entries[0].term} matrix"
    if gap := first_gap(sides, matrix):
        first, second = gap
        raise InputError(
            f"{name} lacks the element of {first.trait!r} and {second.trait!r}. Add it."
        )
    check_semidefinite(matrix, name)
    return _Part(sides, matrix, weight)


def _pooled(term: str, residual_class: str, parts: list[_Part]) -> tuple[pd.DataFrame, bool]:
    """One matrix as rows of components.csv, and whether its pooling converged."""
    sides = list(dict.fromkeys(side for part in parts for side in part.sides))
    placed = []
    estimates = defaultdict(list)  # the parts' values of each element
    for part in parts:
        places = np.array([sides.index(side) for side in part.sides])
        placed.append((places, part.matrix))
        for first, second, value in to_elements(part.sides, part.matrix):
            estimates[frozenset([first, second])].append(value)
    weights = np.array([part.weight for part in parts])
    whole, converged = sum_expanded_parts(placed, weights, len(sides))

    rows: list[tuple[object, ...]] = []
    ranges = []
    for first, second, value in to_elements(sides, whole):
        effects = (first.effect or None, second.effect or None)
        labels = (term, first.trait, second.trait, *effects, residual_class or None)
        rows.append((*labels, value, np.nan))
        values = estimates[frozenset([first, second])]
        ranges.append((len(values), min(values, default=np.nan), max(values, default=np.nan)))
    table = labelled_table(rows, COMPONENT_COLUMNS)
    return table.join(pd.DataFrame(ranges, columns=["parts", "lowest", "highest"])), converged
