"""Tidy tables of breeding values, other solutions and fitted values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.inference.estimates import Estimates
from mixspec.io.cells.labels import Labels


def _text(levels: Sequence[str | None] | pa.Array, codes: np.ndarray) -> pd.Series:
    return pa.array(levels, pa.large_string()).take(codes).to_pandas()


def _term_table(
    estimates: Estimates,
    term: str,
    labels: list[tuple[str, str | None]],
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """One row for each level and effect, or each row of `weights` on the effects."""
    own = estimates.model.frame.random[term]
    effects, blocks, matrix = estimates.effects[term], estimates.pev[term], estimates.matrices[term]
    if weights is None:
        pev, variances = blocks.diagonal(0, 1, 2), np.diag(matrix)
    else:
        squares = np.einsum("ki,kj->ijk", weights, weights).reshape(matrix.size, -1)
        effects, pev = effects @ weights.T, blocks.reshape(len(blocks), -1) @ squares
        variances = (matrix.ravel() @ squares).clip(0)
    level, effect = np.divmod(np.arange(effects.size), effects.shape[1])
    prior = np.outer(own.relationship.diagonal, variances)
    pev = np.clip(pev, 0, prior)
    columns = {
        "id": _text(own.levels, level),
        "trait": _text([trait for trait, _ in labels], effect),
        "effect": _text([name for _, name in labels], effect),
        "ebv": effects.ravel(),
        "pev": pev.ravel(),
        "reliability": 1 - np.divide(pev, prior, out=np.ones_like(pev), where=prior > 0).ravel(),
    }
    return pd.DataFrame(columns, copy=False)


def breeding_values(
    estimates: Estimates, labels: list[tuple[str, str | None]], weights: np.ndarray | None = None
) -> pd.DataFrame:
    """A sire passes on half of his breeding value."""
    genetic = estimates.model.frame.genetic
    assert genetic is not None
    if genetic == "sire":
        weights = 2 * (np.eye(len(labels)) if weights is None else weights)
    return _term_table(estimates, genetic, labels, weights)


def _empty() -> pd.DataFrame:
    text, number = pd.Series(dtype="str"), pd.Series(dtype=float)
    return pd.DataFrame(
        dict.fromkeys(["id", "trait", "effect"], text)
        | dict.fromkeys(["ebv", "pev", "reliability"], number)
    )


def ebv_table(estimates: Estimates) -> pd.DataFrame:
    genetic = estimates.model.frame.genetic
    return (
        breeding_values(estimates, estimates.blocks[genetic].labels(estimates.traits))
        if genetic
        else _empty()
    )


def random_table(estimates: Estimates) -> pd.DataFrame:
    tables = [
        _term_table(estimates, term, estimates.blocks[term].labels(estimates.traits)).assign(
            term=term
        )
        for term in estimates.effects
        if term != "animal"
    ]
    table = pd.concat(tables or [_empty().assign(term="")], ignore_index=True)
    table = table.rename(columns={"id": "level", "ebv": "estimate"})
    return table[["term", "level", "trait", "effect", "estimate", "pev"]]


def fixed_table(estimates: Estimates) -> pd.DataFrame:
    """Reference and aliased levels are set to 0, and marked so."""
    fixed, formulas = (
        estimates.model.frame.fixed,
        estimates.model.frame.spec.formula_of[: len(estimates.traits)],
    )
    labels = fixed.labels
    row, trait = np.nonzero(
        np.column_stack([labels["term"].isin(fixed.terms[k]) for k in formulas])
    )
    column = labels["column"].to_numpy()[row]

    def by_row(values: np.ndarray) -> np.ndarray:
        return np.asarray(
            np.vstack([values, np.zeros((1, values.shape[1]), values.dtype)])[column, trait]
        )

    kept = by_row(estimates.model.design.kept)
    variance = np.maximum(by_row(estimates.fixed_covariance.diagonal(0, 1, 2)), 0)
    return (
        labels.iloc[row, :2]
        .reset_index(drop=True)
        .assign(
            trait=_text(estimates.traits, trait),
            estimate=np.where(kept, by_row(estimates.fixed), 0),
            se=np.where(kept, np.sqrt(variance), np.nan),
            status=_text(
                ["estimated", "reference", "aliased"],
                np.where(kept, 0, 1 + by_row(fixed.allowed[:, formulas])),
            ),
        )
    )


def fitted_table(estimates: Estimates) -> pd.DataFrame:
    """One row for each observed value, with its line (or row) in the input."""
    frame = estimates.model.frame
    record, trait = np.nonzero(~np.isnan(estimates.y))
    positions = frame.variables.table.positions.take(frame.rows[record])
    columns: dict[str, object] = {"line": positions.line}
    if len(positions.origins) > 1:
        columns = dict(positions.columns())
    if (own := frame.random.get("animal")) and own.kind == "animal":
        path_of = {
            e: own.paths.index(p) for e, p in estimates.blocks["animal"].effects if p and not p.role
        }
        codes = np.array([*own.codes, np.full(len(frame.rows), -1)])
        paths = np.array([path_of.get(k, -1) for k in range(len(estimates.traits))])
        columns["id"] = Labels(codes[paths[trait], record], own.levels).text().to_pandas()
    observed, residual = estimates.y[record, trait], estimates.residuals[record, trait]
    columns |= {"trait": _text(estimates.traits, trait), "observed": observed}
    return pd.DataFrame(columns | {"fitted": observed - residual, "residual": residual}, copy=False)
