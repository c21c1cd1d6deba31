"""How one model restricts another, and the likelihood-ratio test that follows from that."""

import itertools
from dataclasses import dataclass

from mixspec.errors import InputError
from mixspec.inference.hypotheses.likelihood import Signature
from mixspec.inference.hypotheses.tails import chi_square_tail
from mixspec.model.specification import RESIDUAL

_SHORTFALL = 1e-3  # by which convergence alone may leave the larger model below the smaller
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


def nesting(smaller: Signature, larger: Signature) -> Nesting | None:
    """None if the smaller model is no special case of the larger."""
    few = _elements(smaller)
    many = _elements(larger)
    if smaller["residual_classes"] != larger["residual_classes"]:
        if smaller["residual_classes"]:
            return None
        few = _in_every_class(few, {name for _, name in many} - {None})
    if any(many.get(key, 0) not in (None, few.get(key, 0)) for key in few.keys() | many.keys()):
        return None
    if _held_in_another_basis(smaller, larger):
        return None
    added = 0
    within_reduced_rank = False
    for matrix in larger["matrices"]:
        variances = {row: (frozenset([row]), matrix["class"]) for row in matrix["rows"]}
        size = sum(key in many for key in variances.values())
        rank = min(matrix["rank"], size)
        present = {row for row, key in variances.items() if key in few}
        parts = (min(m["rank"], len(present.intersection(m["rows"]))) for m in smaller["matrices"])
        smaller_rank = min(sum(parts), len(present))
        if smaller_rank > rank:
            return None
        added += rank - smaller_rank
        within_reduced_rank |= smaller_rank < rank < size
    return Nesting(added, within_reduced_rank)


def ratio_statistic(gain: float) -> float:
    """From the larger model's gain in log-likelihood."""
    if gain < -_SHORTFALL:
        raise InputError(
            f"The larger model's log-likelihood is {-gain:.3g} lower, so it is not at its maximum. "
            "Fit it again, with --start from the smaller one."
        )
    return 2 * gain if gain > 1e-7 else 0.0


def ratio_test(statistic: float, df: int, added: int) -> tuple[float, str]:
    """The p-value and its distribution (Self and Liang 1987; Stram and Lee 1994).

    With several variances at zero, the parameters lie in a convex cone within a half-space. The
    half-space's even mixture then bounds the true p-value from above.
    """
    tail = chi_square_tail(df, statistic)
    if not added:
        return tail, f"χ²({df})"
    fewer = chi_square_tail(df - 1, statistic) if df > 1 else float(statistic == 0)
    name = f"½ χ²({df - 1}) + ½ χ²({df})"
    if added > 1:
        name += ", an upper bound"
    return (fewer + tail) / 2, name
