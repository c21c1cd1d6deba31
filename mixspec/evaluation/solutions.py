"""Tidy tables of breeding values, other solutions and fitted values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.evaluation.estimates import Estimates


def _text(levels: Sequence[str | None] | pa.Array, codes: np.ndarray) -> pd.Series:
    return pa.array(levels, pa.large_string()).take(codes).to_pandas()


def _term_table(estimates: Estimates, term: str) -> pd.DataFrame:
    """One row for each level and trait."""
    frame, effects = estimates.model.frame, estimates.effects[term]
    level, trait = np.divmod(np.arange(effects.size), effects.shape[1])
    prior = np.outer(frame.relationships[term].diagonal, np.diag(estimates.matrices[term]))
    pev = np.clip(estimates.pev[term].diagonal(0, 1, 2), 0, prior)
    columns = {
        "id": _text(frame.levels[term], level),
        "trait": _text(estimates.traits, trait),
        "effect": pa.nulls(len(level), pa.large_string()).to_pandas(),
        "ebv": np.where(prior > 0, effects, 0).ravel(),
        "pev": pev.ravel(),
        "reliability": 1 - np.divide(pev, prior, out=np.ones_like(pev), where=prior > 0).ravel(),
    }
    return pd.DataFrame(columns, copy=False)


def _empty() -> pd.DataFrame:
    text, number = pd.Series(dtype="str"), pd.Series(dtype=float)
    return pd.DataFrame(
        dict.fromkeys(["id", "trait", "effect"], text)
        | dict.fromkeys(["ebv", "pev", "reliability"], number)
    )


def ebv_table(estimates: Estimates) -> pd.DataFrame:
    return _term_table(estimates, "animal") if "animal" in estimates.effects else _empty()


def random_table(estimates: Estimates) -> pd.DataFrame:
    tables = [
        _term_table(estimates, term).assign(term=term)
        for term in estimates.effects
        if term != "animal"
    ]
    table = pd.concat(tables or [_empty().assign(term="")], ignore_index=True)
    table = table.rename(columns={"id": "level", "ebv": "estimate"})
    return table[["term", "level", "trait", "effect", "estimate", "pev"]]


def fixed_table(estimates: Estimates) -> pd.DataFrame:
    """Reference and aliased levels are set to 0, and marked so."""
    labels, traits = estimates.model.frame.fixed.labels, len(estimates.traits)
    row, trait = np.divmod(np.arange(len(labels) * traits), traits)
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
                ["estimated", "reference", "aliased"], np.where(kept, 0, 1 + (column >= 0))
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
    if "animal" in frame.codes:
        columns["id"] = _text(frame.levels["animal"], frame.codes["animal"][record])
    observed, residual = estimates.y[record, trait], estimates.residuals[record, trait]
    columns |= {"trait": _text(estimates.traits, trait), "observed": observed}
    return pd.DataFrame(columns | {"fitted": observed - residual, "residual": residual}, copy=False)
