"""The result of `scan`: variance ratios along the spectrum."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixspec.io.store.display import Section, ShownTable, note_lines
from mixspec.io.store.result import Result, TableField
from mixspec.reml.sampling import ZERO_SHARE


class Scan(Result):
    """The heritability, and the other variance ratios, at every point of the spectrum.

    Attributes
    ----------
    heritability : pandas.DataFrame
        For each wavenumber and term: its variance, and its ratio to the total with a standard
        error. The ratio of the term `animal` is the heritability.
    unmatched : pandas.DataFrame
        The samples and records that found no partner in the join.
    ruined_spectra : pandas.DataFrame
        The spectra that are far beyond real milk.
    """

    kind = "scan"
    usual_files = ("heritability.csv",)

    heritability = TableField("Each term's variance and ratio at each point of the spectrum.")
    unmatched = TableField("The samples and records that found no partner in the join.")
    ruined_spectra = TableField("The spectra that are far beyond real milk, with their measures.")

    def _sections(self) -> Iterator[Section]:
        info = self._document
        yield (
            f"Variance ratios at {info['points']:,} points, from {info['records']:,} records: "
            f"{info['model']}"
        )
        yield from note_lines(info["notes"])
        table = self.heritability.dropna(subset="ratio")
        by_term = table.groupby("term", sort=False)["ratio"]
        summary = by_term.agg(["min", "median", "max"]).map("{:.3f}".format)
        summary["highest_at"] = table["wavenumber"][by_term.idxmax()].to_numpy()
        yield ShownTable(summary.reset_index())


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
