"""Tidy tables of breeding values, other solutions and fitted values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.inference.estimates import Estimates
from mixspec.io.cells.labels import Labels

_STATUSES = ["estimated", "reference", "aliased"]
_CYCLES_A_PIECE = 1 << 14


def _text(levels: Sequence[str | None] | pa.Array, codes: np.ndarray) -> pd.Series:
    return pa.array(levels, pa.large_string()).take(codes).to_pandas()


def _cycled(labels: Sequence[str | None], times: int) -> pd.Series:
    """The labels over and over. The pieces of the column all share one small array."""
    piece = pa.array([*labels] * min(times, _CYCLES_A_PIECE), pa.large_string())
    pieces = pa.chunked_array([piece] * (times // _CYCLES_A_PIECE + 1))
    return pieces[: times * len(labels)].to_pandas()


def _term_table(
    estimates: Estimates,
    term: str,
    labels: list[tuple[str, str | None]],
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """One row for each level and effect, or each row of `weights` on the effects."""
    random = estimates.model.frame.random[term]
    effects = estimates.effects[term]
    pev_blocks = estimates.pev[term]
    matrix = estimates.matrices[term]
    if weights is None:
        pev = pev_blocks.diagonal(0, 1, 2)
        variances = np.diag(matrix)
    else:
        # For each row w of the weights, w'Cw is the flattened C times the flattened ww'.
        squares = np.einsum("ki,kj->ijk", weights, weights).reshape(matrix.size, -1)
        effects = effects @ weights.T
        pev = pev_blocks.reshape(len(pev_blocks), -1) @ squares
        variances = (matrix.ravel() @ squares).clip(0)
    level_count, effect_count = effects.shape
    prior = np.outer(random.relationship.diagonal, variances)
    pev = np.clip(pev, 0, prior)
    unexplained = np.divide(pev, prior, out=np.ones_like(pev), where=prior > 0)
    columns = {
        "id": _text(random.levels, np.arange(level_count, dtype=np.int32).repeat(effect_count)),
        "trait": _cycled([trait for trait, _ in labels], level_count),
        "effect": _cycled([name for _, name in labels], level_count),
        "ebv": effects.ravel(),
        "pev": pev.ravel(),
        "reliability": 1 - unexplained.ravel(),
    }
    return pd.DataFrame(columns, copy=False)


def breeding_values(
    estimates: Estimates, labels: list[tuple[str, str | None]], weights: np.ndarray | None = None
) -> pd.DataFrame:
    """A sire passes on half of his breeding value."""
    genetic = estimates.model.frame.genetic
    assert genetic is not None
    if genetic == "sire":
        if weights is None:
            weights = np.eye(len(labels))
        weights = 2 * weights
    return _term_table(estimates, genetic, labels, weights)


def _empty() -> pd.DataFrame:
    texts = dict.fromkeys(["id", "trait", "effect"], pd.Series(dtype="str"))
    numbers = dict.fromkeys(["ebv", "pev", "reliability"], pd.Series(dtype=float))
    return pd.DataFrame(texts | numbers)


def ebv_table(estimates: Estimates) -> pd.DataFrame:
    genetic = estimates.model.frame.genetic
    if genetic is None:
        return _empty()
    return breeding_values(estimates, estimates.blocks[genetic].labels(estimates.traits))


def random_table(estimates: Estimates) -> pd.DataFrame:
    """The solutions of all random terms but the animal's."""
    tables = []
    for term in estimates.effects:
        if term != "animal":
            labels = estimates.blocks[term].labels(estimates.traits)
            tables.append(_term_table(estimates, term, labels).assign(term=term))
    if not tables:
        tables = [_empty().assign(term="")]
    table = pd.concat(tables, ignore_index=True)
    table = table.rename(columns={"id": "level", "ebv": "estimate"})
    return table[["term", "level", "trait", "effect", "estimate", "pev"]]


def fixed_table(estimates: Estimates) -> pd.DataFrame:
    """Reference and aliased levels are set to 0, and marked so."""
    frame = estimates.model.frame
    fixed = frame.fixed
    formulas = frame.spec.formula_of[: len(estimates.traits)]
    labels = fixed.labels
    applies = [labels["term"].isin(fixed.terms[formula]) for formula in formulas]
    row, trait = np.nonzero(np.column_stack(applies))
    column = labels["column"].to_numpy()[row]

    def by_row(values: np.ndarray) -> np.ndarray:
        """From columns × traits. A level with no column has the number -1, and gets 0."""
        padded = np.vstack([values, np.zeros((1, values.shape[1]), values.dtype)])
        return np.asarray(padded[column, trait])

    is_estimated = by_row(estimates.model.design.kept)
    is_reference = ~by_row(fixed.allowed[:, formulas])
    status = np.select([is_estimated, is_reference], [0, 1], default=2)
    variance = np.maximum(by_row(estimates.fixed_covariance.diagonal(0, 1, 2)), 0)
    table = labels.iloc[row, :2].reset_index(drop=True)
    return table.assign(
        trait=_text(estimates.traits, trait),
        estimate=np.where(is_estimated, by_row(estimates.fixed), 0),
        se=np.where(is_estimated, np.sqrt(variance), np.nan),
        status=_text(_STATUSES, status),
    )


def fitted_table(estimates: Estimates) -> pd.DataFrame:
    """One row for each observed value, with its line (or row) in the input."""
    frame = estimates.model.frame
    record, trait = np.nonzero(~np.isnan(estimates.y))
    positions = frame.variables.table.positions.take(frame.rows[record])
    columns: dict[str, object] = {"line": positions.line}
    if len(positions.origins) > 1:
        columns = dict(positions.columns())
    if frame.genetic == "animal":
        columns["id"] = _animals_of(estimates, record, trait)
    observed = estimates.y[record, trait]
    residual = estimates.residuals[record, trait]
    columns["trait"] = _text(estimates.traits, trait)
    columns["observed"] = observed
    columns["fitted"] = observed - residual
    columns["residual"] = residual
    return pd.DataFrame(columns, copy=False)


def _animals_of(estimates: Estimates, record: np.ndarray, trait: np.ndarray) -> pd.Series:
    """The id behind each observation's direct effect, or none if its trait has no such effect."""
    frame = estimates.model.frame
    animals = frame.random["animal"]
    direct_path = np.full(len(estimates.traits), -1)
    for effect_trait, path in estimates.blocks["animal"].effects:
        if path and not path.role:
            direct_path[effect_trait] = animals.paths.index(path)
    nobody = np.full(len(frame.rows), -1)
    codes = np.array([*animals.codes, nobody])
    return Labels(codes[direct_path[trait], record], animals.levels).text().to_pandas()
