"""Tables of the variance components, and of the ratios and correlations made from them."""

import itertools

import numpy as np
import pandas as pd

from mixspec.inference.estimates import Estimates
from mixspec.inference.variances import Record, correlation, has_curves, residual_blocks, weighted

COMPONENT_COLUMNS = ["term", "trait1", "trait2", "effect1", "effect2", "class", "estimate", "se"]
_PARAMETER_COLUMNS = ["parameter", *COMPONENT_COLUMNS]
_LABELS = ["effect1", "effect2", "class"]


def labelled_table(rows: list[tuple[object, ...]], columns: list[str]) -> pd.DataFrame:
    """Text, and then an estimate with its standard error."""
    types = dict.fromkeys(columns[:-2], "str") | dict.fromkeys(columns[-2:], "float64")
    return pd.DataFrame(rows, columns=columns).astype(types)


def components_table(estimates: Estimates) -> pd.DataFrame:
    rows: list[tuple[object, ...]] = []
    for name, block in estimates.blocks.items():
        labels, zero = block.labels(estimates.traits), estimates.zeros[name]
        blank = estimates.uninformed[name] | estimates.held[name] | zero | zero[:, None]
        errors = np.where(blank, np.nan, np.linalg.norm(estimates.errors[name], axis=0))
        for i, j in zip(*np.triu_indices(len(labels)), strict=True):
            (one, first), (other, second) = labels[i], labels[j]
            rows.append(
                (
                    block.term,
                    one,
                    other,
                    first,
                    second,
                    block.residual_class,
                    estimates.matrices[name][i, j],
                    errors[i, j],
                )
            )
    return labelled_table(rows, COMPONENT_COLUMNS)


def _records(estimates: Estimates) -> dict[str | None, Record]:
    """By residual class. With a random regression, ratios belong to the curve instead."""
    names = [] if has_curves(estimates) else residual_blocks(estimates)
    return {estimates.blocks[name].residual_class: Record(estimates, name) for name in names}


def parameters_table(estimates: Estimates) -> pd.DataFrame:
    traits, boundary = (
        estimates.traits,
        estimates.outcome.status == "boundary" or bool(estimates.outcome.structure.ranks),
    )
    rows: list[tuple[object, ...]] = [
        (parameter, term, traits[k], traits[k], effect, effect, kind, *values)
        for kind, record in _records(estimates).items()
        for parameter, term, k, effect, *values in record.ratios()
    ]
    for name, block in estimates.blocks.items():
        labels, eye = block.labels(traits), np.eye(len(block.effects))
        own = [weighted(estimates, name, np.diag(row)) for row in eye]
        for i, j in itertools.combinations(range(len(labels)), 2):
            value, error = correlation(
                own[i], own[j], weighted(estimates, name, np.outer(eye[i], eye[j])), boundary
            )
            held = estimates.held[name][i, j] and (
                value == 0 or estimates.held[name][[i, j], [i, j]].all()
            )
            (one, first), (other, second) = labels[i], labels[j]
            rows.append(
                (
                    "correlation",
                    block.term,
                    one,
                    other,
                    first,
                    second,
                    block.residual_class,
                    value,
                    np.nan if held else error,
                )
            )
    for kind, record in _records(estimates).items():
        own = [record.phenotypic(k, k) for k in range(len(traits))]
        for a, b in itertools.combinations(range(len(traits)), 2):
            values = correlation(own[a], own[b], record.phenotypic(a, b), boundary)
            rows.append(
                ("correlation", "phenotypic", traits[a], traits[b], None, None, kind, *values)
            )
    table = labelled_table(rows, _PARAMETER_COLUMNS)
    labels_last = table[[*table.columns.drop(_LABELS), *_LABELS]]
    return labels_last if table[_LABELS].notna().any(axis=None) else table.drop(columns=_LABELS)


def heritability_within(estimates: Estimates) -> pd.DataFrame:
    """With one independent term, such as herd test day, left out of the denominator. A term that
    stands for the animal's permanent environment is never left out."""
    frame = estimates.model.frame
    rows: list[tuple[object, ...]] = []
    for group in (name for name, own in frame.random.items() if own.kind == "independent"):
        for (kind, record), (k, trait) in itertools.product(
            _records(estimates).items(), enumerate(estimates.traits)
        ):
            parts, multiple = record.additive(k)
            is_shared = (group, "") in record.parts(k) and (group, "") not in record.lasting(k)
            if parts and is_shared:
                rows.append((group, trait, kind, *record.share(parts, k, multiple, group)))
    table = labelled_table(rows, ["within", "trait", "class", "estimate", "se"])
    return table if frame.classes else table.drop(columns="class")
