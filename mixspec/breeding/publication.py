"""Lists of breeding values for a breeding programme."""

import numpy as np
import pandas as pd

from mixspec.io.store.result import Result, show

_SHOWN = 10


class Publication(Result):
    """Tables: list, best first, and trend."""

    kind = "publication"
    usual_files = ("list.csv", "list.parquet", "list.xlsx", "trend.csv")

    def __repr__(self) -> str:
        info = self._document
        return "\n".join(
            [
                f"{len(self.list):,} of {info['animals']:,} animals listed. Base: {info['base']}.",
                *(f"Note: {note}" for note in info["notes"]),
                "",
                show(self.list[:_SHOWN].dropna(axis=1, how="all")),
            ]
        )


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
