"""Comparing REML fits: what a fit records for that, the likelihood-ratio test and AIC."""

import itertools
from typing import Any

import numpy as np

from mixspec.errors import InputError
from mixspec.evaluation.chi_square import chi_square_tail
from mixspec.evaluation.estimates import Estimates
from mixspec.io.result import Result, show
from mixspec.model.effects import Path
from mixspec.model.formula import label
from mixspec.model.specification import RESIDUAL

_SAME = 1e-8
_SHORTFALL = 1e-3  # by which convergence alone may leave the larger model below the smaller
Signature = dict[str, Any]


class LikelihoodRatio(Result):
    """Tables: models, with each one's AIC, and test."""

    kind = "lrt"
    usual_files = ("models.csv", "test.csv")

    def __repr__(self) -> str:
        return "\n\n".join(
            [show(self.models), *[show(self.test)] * len(self.test), self._document["verdict"]]
        )


def signature(estimates: Estimates) -> Signature:
    """The data and fixed effects, in sums that no order of rows or levels changes; and each matrix,
    with its rows named by what they mean."""
    model, outcome, frame = estimates.model, estimates.outcome, estimates.model.frame
    design, data, matrices = model.design, {}, []
    for k, (trait, fit) in enumerate(zip(model.traits, design.least_squares, strict=True)):
        sums = np.nansum(np.abs(model.y[:, k])), design.y[:, k] @ design.y[:, k], fit.logdet
        data[trait] = [int(fit.observed.sum()), int(fit.kept.sum()), *map(float, sums)]
    for k, (block, term) in enumerate(zip(model.blocks.values(), design.components, strict=True)):
        source = (
            f"{term.relationship.logdet:.6g}"
            if block.term != RESIDUAL
            else f"{np.log(design.weight).sum():.6g}"
        )
        rows = [
            f"{model.traits[trait]}: {_meaning(path)} {source}" for trait, path in block.effects
        ]
        held = [[i, j, value] for (m, i, j), value in outcome.structure.held.items() if m == k]
        matrices.append(
            {
                "rows": rows,
                "held": held,
                "rank": outcome.structure.ranks.get(k, len(rows)),
                "class": block.residual_class,
            }
        )
    classes = label(frame.spec.residual_classes).casefold()
    return {"data": data, "matrices": matrices, "residual_classes": classes}


def _meaning(path: Path | None) -> str:
    if path is None:
        return RESIDUAL
    curve = path.polynomial
    levels = ":".join(sorted(map(str, path.term.variables))).casefold()
    shape = f" {curve.covariate} {curve.degree}".casefold() if curve and curve.degree else ""
    return f"{'genetic ' * path.term.is_genetic}{levels}{shape}"


def require_same_data(one: Signature, other: Signature) -> None:
    first, second = one["data"], other["data"]
    if first.keys() != second.keys():
        cause = "their traits differ"
    elif differing := [t for t in first if first[t][0] != second[t][0]]:
        trait = differing[0]
        cause = (
            f"one has {first[trait][0]:,} records of {trait} and the other {second[trait][0]:,}. "
            "A term can cost records, where its column is missing; --keep takes them from both"
        )
    elif not all(np.isclose(first[t][2], second[t][2], _SAME, 0) for t in first):
        cause = "their records differ"
    elif not all(
        np.allclose(first[t][1::2], second[t][1::2], _SAME, 0)
        and abs(first[t][4] - second[t][4]) < 1e-5
        for t in first
    ):
        cause = (
            "their fixed effects (parent groups among them), or the values of their records, "
            "differ. Test fixed effects with "
            "wald.csv"
        )
    else:
        return
    raise InputError(f"These REML likelihoods cannot be compared: {cause}.")


def _elements(model: Signature) -> dict[tuple[frozenset[str], str | None], float | None]:
    """By pair of rows and residual class: the value held, unless 0, or None if it is free."""
    found = {}
    for matrix in model["matrices"]:
        rows, held = matrix["rows"], {(i, j): value for i, j, value in matrix["held"]}
        for j, i in itertools.combinations_with_replacement(range(len(rows)), 2):
            found[frozenset((rows[i], rows[j])), matrix["class"]] = held.get((i, j))
    return {key: value for key, value in found.items() if value != 0}


def added_variances(smaller: Signature, larger: Signature) -> int | None:
    """How many variances of the larger model the smaller one has at zero, counting each step of
    rank as one. None if it is no special case of the larger."""
    few, many = _elements(smaller), _elements(larger)
    if smaller["residual_classes"] != larger["residual_classes"]:
        if smaller["residual_classes"]:
            return None
        classes = {kind for _, kind in many} - {None}
        few = {
            (pair, kind): v
            for (pair, _), v in few.items()
            for kind in (classes if RESIDUAL in min(pair) and (pair, None) not in many else [None])
        }
    if any(many.get(key, 0) not in (None, few.get(key, 0)) for key in few.keys() | many.keys()):
        return None
    added = 0
    for matrix in larger["matrices"]:
        rank = min(
            matrix["rank"],
            sum((frozenset([row]), matrix["class"]) in many for row in matrix["rows"]),
        )
        present = {row for row in matrix["rows"] if (frozenset([row]), matrix["class"]) in few}
        theirs = sum(
            min(m["rank"], len(present.intersection(m["rows"]))) for m in smaller["matrices"]
        )
        theirs = min(theirs, len(present))
        if theirs > rank:
            return None
        added += rank - theirs
    return added


def likelihood_ratio(gain: float, df: int, added: int) -> tuple[float, float, str]:
    """The statistic, its p-value and its distribution (Self and Liang 1987; Stram and Lee 1994).

    With several variances at zero, the even mixture bounds the true p-value from above.
    """
    if gain < -_SHORTFALL:
        raise InputError(
            f"The larger model's log-likelihood is {-gain:.3g} lower, so it is not at its maximum. "
            "Fit it again, with --start from the smaller one."
        )
    statistic = 2 * gain if gain > 1e-7 else 0.0
    if not added:
        return statistic, float(chi_square_tail(df, statistic)), f"χ²({df})"
    fewer = chi_square_tail(df - 1, statistic) if df > 1 else float(statistic == 0)
    name = f"½ χ²({df - 1}) + ½ χ²({df})" + ", an upper bound" * (added > 1)
    return statistic, float(fewer + chi_square_tail(df, statistic)) / 2, name
