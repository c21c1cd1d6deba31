"""How one model restricts another, and the likelihood-ratio test that follows from that."""

import itertools
from dataclasses import dataclass

from mixspec.errors import InputError
from mixspec.inference.hypotheses.likelihood import Signature
from mixspec.model.specification import RESIDUAL
from mixspec.naming import option

_SHORTFALL = 1e-3  # by which convergence alone may leave the larger model below the smaller
_BY_CHANCE = 5  # and the standard errors by which a sampled gain may
# By pair of rows and residual class: the value held, unless 0, or None if it is free.
Elements = dict[tuple[frozenset[str], str | None], float | None]


@dataclass(frozen=True)
class Nesting:
    added: int  # variances that the smaller model has at zero, with each step of rank as one
    # Some are added within a matrix of reduced rank. Their directions then have no meaning under
    # the smaller model, and the best of them gains more than any χ² on the count of parameters.
    within_reduced_rank: bool


def _elements(model: Signature) -> Elements:
    elements: Elements = {}
    for matrix in model["matrices"]:
        rows = matrix["rows"]
        held = {(i, j): value for i, j, value in matrix["held"]}
        for j, i in itertools.combinations_with_replacement(range(len(rows)), 2):
            elements[frozenset((rows[i], rows[j])), matrix["class"]] = held.get((i, j))
    return {key: value for key, value in elements.items() if value != 0}


def _in_every_class(elements: Elements, classes: set[str | None]) -> Elements:
    """One residual matrix, written as an equal one for each class."""
    spread: Elements = {}
    for (pair, _), value in elements.items():
        is_residual = min(pair).endswith(f": {RESIDUAL}")
        for name in classes if is_residual else [None]:
            spread[pair, name] = value
    return spread


def _held_in_another_basis(smaller: Signature, larger: Signature) -> bool:
    """A regression with other limits spans the same curves, but its elements mean other things."""
    limits = {row: ends for matrix in smaller["matrices"] for row, ends in matrix["limits"].items()}
    return any(
        limits.get(row, ends) != ends
        for matrix in larger["matrices"]
        if matrix["held"]
        for row, ends in matrix["limits"].items()
    )


def _rank_of_rows(model: Signature, rows: set[str]) -> int:
    """The highest rank that the model allows them. They may lie in several of its matrices."""
    rank = 0
    for matrix in model["matrices"]:
        rank += min(matrix["rank"], len(rows.intersection(matrix["rows"])))
    return min(rank, len(rows))


def nesting(smaller: Signature, larger: Signature) -> Nesting | None:
    """None if the smaller model is no special case of the larger."""
    in_smaller = _elements(smaller)
    in_larger = _elements(larger)
    if smaller["residual_classes"] != larger["residual_classes"]:
        if smaller["residual_classes"]:
            return None
        in_smaller = _in_every_class(in_smaller, {name for _, name in in_larger} - {None})
    for key in in_smaller.keys() | in_larger.keys():
        is_held = in_larger.get(key, 0) is not None
        if is_held and in_larger.get(key, 0) != in_smaller.get(key, 0):
            return None
    if _held_in_another_basis(smaller, larger):
        return None
    added = 0
    within_reduced_rank = False
    for matrix in larger["matrices"]:
        variances = {row: (frozenset([row]), matrix["class"]) for row in matrix["rows"]}
        size = sum(key in in_larger for key in variances.values())
        rank = min(matrix["rank"], size)
        present = {row for row, key in variances.items() if key in in_smaller}
        smaller_rank = _rank_of_rows(smaller, present)
        if smaller_rank > rank:
            return None
        added += rank - smaller_rank
        within_reduced_rank |= smaller_rank < rank < size
    return Nesting(added, within_reduced_rank)


def ratio_statistic(gain: float, error: float) -> float:
    """From the larger model's gain in log-likelihood, and the standard error of that."""
    if gain < -_SHORTFALL - _BY_CHANCE * error:
        raise InputError(
            f"The larger model's log-likelihood is {-gain:.3g} lower, so it is not at its maximum. "
            f"Fit it again, with {option('start')} from the smaller one."
        )
    return 2 * gain if gain > 1e-7 else 0.0


def ratio_test(statistic: float, df: int, added: int) -> tuple[float, str]:
    """The p-value and its distribution (Self and Liang 1987; Stram and Lee 1994).

    With several variances at zero, the parameters lie in a convex cone within a half-space. The
    half-space's even mixture then bounds the true p-value from above.
    """
    from scipy.special import chdtrc

    tail = float(chdtrc(df, statistic))
    if not added:
        return tail, f"χ²({df})"
    fewer = float(chdtrc(df - 1, statistic)) if df > 1 else float(statistic == 0)
    name = f"½ χ²({df - 1}) + ½ χ²({df})"
    if added > 1:
        name += ", an upper bound"
    return (fewer + tail) / 2, name
