"""The result of `scan`: variance ratios along the spectrum."""

import numpy as np
import pandas as pd

from mixspec.io.store.result import Result, show
from mixspec.reml.sampling import ZERO_SHARE


class Scan(Result):
    """Tables: heritability, with each term's ratio at each point; unmatched; ruined_spectra."""

    kind = "scan"
    usual_files = ("heritability.csv",)

    def __repr__(self) -> str:
        table, info = self.heritability.dropna(subset="ratio"), self._document
        by_term = table.groupby("term", sort=False)["ratio"]
        summary = by_term.agg(["min", "median", "max"]).assign(
            highest_at=table["wavenumber"][by_term.idxmax()].to_numpy()
        )
        head = (
            f"Variance ratios at {info['points']:,} points, from {info['records']:,} records: "
            f"{info['model']}"
        )
        return "\n".join(
            [head, *(f"Note: {note}" for note in info["notes"]), "", show(summary.reset_index())]
        )


def ratio_table(
    points: np.ndarray, terms: list[str], variances: np.ndarray, covariances: np.ndarray
) -> pd.DataFrame:
    """Standard errors are by the delta method; a ratio of 0 or 1 has none."""
    totals = variances.sum(axis=1, keepdims=True)
    ratios = variances / totals
    slopes = (np.eye(len(terms)) - ratios[..., None]) / totals[..., None]
    errors = np.sqrt(np.einsum("pki,pij,pkj->pk", slopes, covariances, slopes).clip(0))
    errors[(ratios < ZERO_SHARE) | (ratios > 1 - len(terms) * ZERO_SHARE)] = np.nan
    columns = {"ratio": ratios, "se": errors, "variance": variances}
    labels = {"wavenumber": np.repeat(points, len(terms)), "term": terms * len(points)}
    return pd.DataFrame(labels | {name: values.ravel() for name, values in columns.items()})
