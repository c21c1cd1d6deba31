"""Lists of breeding values for a breeding programme."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixspec.io.store.display import Section, ShownTable, note_lines
from mixspec.io.store.result import Result, TableField

_SHOWN = 10
_FORMATS = {"ebv": "{:.4g}", "relative": "{:.1f}", "reliability": "{:.2f}"}  # by a column's ending


class Publication(Result):
    """A ranked list of breeding values on a genetic base.

    Attributes
    ----------
    list : pandas.DataFrame
        The animals, best first, with the EBV, relative value and reliability of each trait and
        of any index.
    trend : pandas.DataFrame
        Mean EBVs by birth year, of all animals and of those with records.
    """

    kind = "publication"
    usual_files = ("list.csv", "list.parquet", "trend.csv")

    list = TableField(
        "The animals, best first, with EBVs, relative values and reliabilities.", ids=["id"]
    )
    trend = TableField("Mean EBVs by trait, group of animals and birth year.")

    def _sections(self) -> Iterator[Section]:
        info = self._document
        yield f"{len(self.list):,} of {info['animals']:,} animals listed. Base: {info['base']}."
        yield from note_lines(info["notes"])
        best = self.list[:_SHOWN].dropna(axis=1, how="all")
        for column in best.columns:
            form = _FORMATS.get(column.rpartition("_")[2])
            if form:
                best[column] = best[column].map(form.format, na_action="ignore")
        yield ShownTable(best)


def trend(values: pd.DataFrame, born: np.ndarray, recorded: np.ndarray) -> pd.DataFrame:
    """Mean EBVs by birth year, of all animals and of those with records."""
    is_dated = ~np.isnan(born)
    groups = {"all": is_dated, "recorded": is_dated & recorded}
    tables = []
    for group, chosen in groups.items():
        by_year = values[chosen].groupby(born[chosen].astype(int))
        means = by_year.mean().assign(animals=by_year.size())
        means = means.rename_axis("birth_year").reset_index()
        by_trait = means.melt(["birth_year", "animals"], var_name="trait", value_name="mean_ebv")
        tables.append(by_trait.assign(group=group))
    columns = ["trait", "group", "birth_year", "animals", "mean_ebv"]
    return pd.concat(tables, ignore_index=True)[columns]
