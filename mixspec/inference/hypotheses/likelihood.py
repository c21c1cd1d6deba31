"""Comparing REML fits: what a fit records for that, and whether two likelihoods are comparable."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mixspec.errors import InputError
from mixspec.inference.estimates import Estimates
from mixspec.io.store.display import Section, ShownTable
from mixspec.io.store.result import Result, TableField
from mixspec.model.build import Block, Model
from mixspec.model.effects import Path
from mixspec.model.formula import label
from mixspec.model.specification import RESIDUAL
from mixspec.naming import option

_SAME = 1e-8
Signature = dict[str, Any]


class LikelihoodRatio(Result):
    """Two REML fits compared by AIC and, if one restricts the other, by a likelihood-ratio test.

    Attributes
    ----------
    models : pandas.DataFrame
        Each fit's formula, log-likelihood, number of free parameters and AIC.
    test : pandas.DataFrame
        The statistic, its degrees of freedom, the p-value and its distribution. It is empty if
        there is no test. `statistic_error` is the statistic's Monte Carlo standard error, which is
        0 for exact fits.
    """

    kind = "lrt"
    usual_files = ("models.csv", "test.csv")

    models = TableField("Each fit's formula, log-likelihood, free parameters and AIC.")
    test = TableField("The likelihood-ratio test, or no row if there is none.")

    def _sections(self) -> Iterator[Section]:
        models = self.models
        for column in "loglik", "aic":  # only differences count, so the decimals must show
            models[column] = models[column].map("{:.2f}".format)
        yield ShownTable(models)
        test = self.test
        if len(test):
            test["statistic"] = test["statistic"].map("{:.2f}".format)
            test["p"] = test["p"].map("{:.3g}".format)
            yield ShownTable(test.drop(columns="statistic_error", errors="ignore"))
        yield self._document["verdict"]


class _TraitSums(NamedTuple):
    """What a signature holds of one trait's records and fixed effects, in the saved order."""

    records: float
    fixed_rank: float
    absolute_sum: float  # of the values
    residual_squares: float  # by least squares
    logdet: float  # of X'X


def signature(estimates: Estimates) -> Signature:
    """The data, the fixed effects and the relationships, in sums that no order of rows or levels
    changes; and each matrix, with its rows named by what they mean."""
    model = estimates.model
    structure = estimates.outcome.structure
    roots = estimates.outcome.roots
    design = model.design
    data = {}
    for k, (trait, fit) in enumerate(zip(model.traits, design.least_squares, strict=True)):
        sums = _TraitSums(
            records=int(fit.observed.sum()),
            fixed_rank=int(fit.kept.sum()),
            absolute_sum=float(np.nansum(np.abs(model.y[:, k]))),
            residual_squares=float(design.y[:, k] @ design.y[:, k]),
            logdet=float(fit.logdet),
        )
        data[trait] = list(sums)
    matrices = [
        {
            "rows": [_meaning(model.traits[trait], path) for trait, path in block.effects],
            "limits": _limits(model, block),
            "held": [[i, j, value] for (m, i, j), value in structure.held.items() if m == k],
            "rank": structure.ranks.get(k, len(block.effects)),
            "class": block.residual_class,
            "sources": [_source(model.traits[trait], path) for trait, path in block.effects],
            "polynomials": [_polynomial(path) for _, path in block.effects],
            "values": (roots[k] @ roots[k].T).tolist(),
        }
        for k, block in enumerate(model.blocks.values())
    ]
    return {
        "data": data,
        "matrices": matrices,
        "residual_classes": label(model.frame.spec.residual_classes).casefold(),
        "sums": _random_sums(model),
    }


def _levels(path: Path) -> str:
    columns = ":".join(sorted(map(str, path.term.variables))).casefold()
    return f"genetic {columns}" if path.term.is_genetic else columns


def _source(trait: str, path: Path | None) -> str:
    return f"{trait}: {RESIDUAL if path is None else _levels(path)}"


def _meaning(trait: str, path: Path | None) -> str:
    meaning = _source(trait, path)
    curve = path.polynomial if path else None
    if curve and curve.degree:
        meaning += f" {curve.covariate} {curve.degree}".casefold()
    return meaning


def _polynomial(path: Path | None) -> list[float] | None:
    """Its degree and limits."""
    curve = path.polynomial if path else None
    return [curve.degree, curve.low, curve.high] if curve else None


def _limits(model: Model, block: Block) -> dict[str, list[float]]:
    """Of each row that is a slope, or a higher coefficient, of a random regression."""
    return {
        _meaning(model.traits[trait], path): [path.polynomial.low, path.polynomial.high]
        for trait, path in block.effects
        if path and path.polynomial and path.polynomial.degree
    }


def _random_sums(model: Model) -> dict[str, float]:
    """By what it would show to differ: v'ZKZ'v, for a v that the records alone decide.

    Only the covariances between records count, so relatives without records may differ.
    """
    design = model.design
    frame = model.frame
    # The positive parts of the least squares residuals are orthogonal to no fixed or random effect.
    spread = np.linalg.norm(design.y, axis=0)
    v = (design.y.clip(0) / np.where(spread > 0, spread, 1)).sum(axis=1)
    sums = {"the weights": float(v @ (v / design.weight))}
    for term in frame.random.values():
        for path, codes in zip(term.paths, term.codes, strict=True):
            levels = _levels(path)
            if path.term.is_genetic:
                columns = levels.removeprefix("genetic ")
                name = f"the pedigree or given matrix of the genetic effect of {columns}"
            else:
                name = f"the levels or given matrix of {levels}"
            if name not in sums:
                totals = np.bincount(codes + 1, v, len(term.levels) + 1)[1:, None]
                related = totals.copy()
                term.relationship.multiply(related)
                sums[name] = float(np.vdot(totals, related))
            if curve := path.polynomial:
                values = np.nan_to_num(frame.variables.covariate(curve.covariate, frame.rows))
                sums[f"the values of {curve.covariate}".casefold()] = float(v @ values**2)
    if frame.classes:
        totals = np.bincount(design.residual_class, v)
        name = f"the residual classes {label(frame.spec.residual_classes).casefold()}"
        sums[name] = float(totals @ totals)
    return sums


def signature_of(info: dict[str, Any]) -> Signature:
    """From a fit's document. Fits of format version 2 have no sums, and end each row's name with
    a log-determinant."""
    recorded: Signature = info["signature"]
    if "sums" in recorded:
        return recorded
    matrices = [
        matrix | {"rows": [row.rpartition(" ")[0] for row in matrix["rows"]], "limits": {}}
        for matrix in recorded["matrices"]
    ]
    return recorded | {"matrices": matrices}


def require_comparable(first: dict[str, Any], second: dict[str, Any]) -> None:
    """For the documents of two fits."""
    cause = _other_data(first["signature"]["data"], second["signature"]["data"])
    if cause is None and "sums" in first["signature"] and "sums" in second["signature"]:
        cause = _other_sums(first["signature"]["sums"], second["signature"]["sums"])
    elif cause is None and not _same_files(first, second):
        cause = (
            "one was saved without a record of its relationships and weights, and their input "
            f"files or weights differ. Fit that model again, with {option('start')} from the "
            "saved fit"
        )
    if cause:
        raise InputError(f"These REML likelihoods cannot be compared: {cause}.")


def _other_data(first: dict[str, list[float]], second: dict[str, list[float]]) -> str | None:
    if first.keys() != second.keys():
        return "their traits differ"
    pairs = {trait: (_TraitSums(*first[trait]), _TraitSums(*second[trait])) for trait in first}
    for trait, (left, right) in pairs.items():
        if left.records != right.records:
            return (
                f"one has {left.records:,} records of {trait} and the other {right.records:,}. "
                "A term can cost records, where its column is missing; "
                f"{option('keep')} takes them from both"
            )
    if not all(_are_same(left.absolute_sum, right.absolute_sum) for left, right in pairs.values()):
        return "their records differ"
    if not all(_same_fixed_effects(left, right) for left, right in pairs.values()):
        return (
            "their fixed effects (parent groups among them), or the values of their records, "
            "differ. Test fixed effects with wald.csv"
        )
    return None


def _are_same(left: float, right: float) -> bool:
    return bool(np.isclose(left, right, rtol=_SAME, atol=0))


def _same_fixed_effects(left: _TraitSums, right: _TraitSums) -> bool:
    return (
        left.fixed_rank == right.fixed_rank
        and _are_same(left.residual_squares, right.residual_squares)
        and abs(left.logdet - right.logdet) < 1e-5
    )


def _other_sums(first: dict[str, float], second: dict[str, float]) -> str | None:
    for name in first:
        if name in second and not math.isclose(first[name], second[name], rel_tol=_SAME):
            return f"they differ in {name}. Give both fits the same"
    return None


def _same_files(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """A pedigree may be in one fit alone, as when the genetic term is under test."""
    first_files = _checksums(first)
    second_files = _checksums(second)
    if "pedigree" not in first_files or "pedigree" not in second_files:
        first_files.pop("pedigree", None)
        second_files.pop("pedigree", None)
    return first_files == second_files and first["weights"] == second["weights"]


def _checksums(info: dict[str, Any]) -> dict[str, list[str]]:
    return {
        role: [file["sha256"] for file in files]
        for role, files in info["inputs"].items()
        if role not in ("held elements", "starting values")
    }
