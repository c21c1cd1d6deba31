"""What must hold before variance components can be estimated."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from mixspec.errors import InputError, examples
from mixspec.model.build import Model
from mixspec.model.moments import Element, Moments, moments
from mixspec.naming import option

_COLLINEAR = 1e-9  # smallest eigenvalue of a correlation matrix
_PATTERNS_TRIED = 64


def check_estimable(model: Model, held: Mapping[Element, float]) -> tuple[Moments, list[str]]:
    """Stop where estimates would mean nothing. Returns notes on covariances that have no data."""
    _check_traits(model)
    statistics = moments(model.design, held)
    if statistics.confounded:
        raise _confounding_error(model, statistics.confounded[0])
    notes = []
    for element in statistics.uninformed:
        block, row, column = element
        name = list(model.blocks)[block]
        traits = _traits_of(model, element)
        if row == column:
            raise InputError(
                f"The variance of {name!r} cannot be estimated for {traits}: it has one level or "
                "no record, or the fixed effects take up all of its levels. Remove it or that "
                "fixed effect."
            )
        notes.append(
            f"The {name} covariance of {traits} cannot be estimated, since they never share a "
            "level or record. It stays near 0, has no standard error and does not affect the fit."
        )
    return statistics, notes


def _confounding_error(model: Model, group: Sequence[Element]) -> InputError:
    """For elements that the records cannot tell apart, with the likeliest cause."""
    blocks = list(model.blocks.values())
    names = list(dict.fromkeys(blocks[k].term for k, _, _ in group))
    paths = [blocks[k].effects[row][1] for k, row, _ in group]
    if any(path and path.polynomial for path in paths):
        cause = "a curve has more coefficients than the records can tell apart"
    elif any(path and path.role for path in paths):
        cause = "dams have one offspring each, or no records and no relatives"
    elif "pe" in names and "residual" in names:
        cause = "each animal has one record"
    elif "animal" in names:
        cause = "no relatives have records, or the fixed effects take up the families"
    else:
        cause = "their levels split the records in the same way, or the records are too few"
    return InputError(
        f"The terms {examples(names)} cannot be separated for {_traits_of(model, group[0])}, "
        f"as when {cause}. Remove a term, fix elements with {option('hold')}, or run `blup` with "
        "known components."
    )


def _traits_of(model: Model, element: Element) -> str:
    effects = model.design.components[element[0]].effects
    traits = sorted({effects[k].trait for k in element[1:]})
    return " and ".join(repr(model.traits[trait]) for trait in traits)


def _check_traits(model: Model) -> None:
    design = model.design
    for trait, name in enumerate(model.traits):
        values = model.y[design.observed[:, trait], trait]
        largest_residual = np.abs(design.y[:, trait]).max()
        if largest_residual <= max(1e-10 * np.ptp(values), 1e-14 * np.abs(values).max()):
            cause = "is explained wholly by the fixed effects" if np.ptp(values) else "is constant"
            raise InputError(
                f"The trait {name!r} {cause} in its {len(values):,} records, so it has no variance "
                "to estimate. Remove it, or fit fewer fixed effects."
            )
    if design.observed.all():
        _check_independent(design.y, model.traits)
        return
    for chosen in _trait_sets(model):
        has_all = design.observed[:, chosen].all(axis=1)
        together = model.y[:, chosen][has_all]
        if len(together) > 2 * len(chosen) and np.ptp(together, axis=0).all():
            _check_independent(together - together.mean(axis=0), [model.traits[k] for k in chosen])


def _trait_sets(model: Model) -> list[tuple[int, ...]]:
    """The traits of the commonest patterns of missing values, and every pair."""
    design = model.design
    pattern_of_record, example_records = design.patterns
    commonest = np.argsort(-np.bincount(pattern_of_record))[:_PATTERNS_TRIED]
    sets = []
    for row in example_records[commonest]:
        sets.append(tuple(np.flatnonzero(design.observed[row]).tolist()))
    sets += itertools.combinations(range(design.traits), 2)
    return list(dict.fromkeys(sets))


def _check_independent(y: np.ndarray, names: tuple[str, ...] | list[str]) -> None:
    unit = y / np.linalg.norm(y, axis=0)
    values, vectors = np.linalg.eigh(unit.T @ unit)
    if values[0] < _COLLINEAR:
        involved = itertools.compress(names, np.abs(vectors[:, 0]) > 1e-4)
        raise InputError(
            f"Of the traits {examples(involved, 20)}, one is a linear function of the others. "
            "Remove one of them."
        )
