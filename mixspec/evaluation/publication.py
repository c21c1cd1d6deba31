"""Lists of breeding values for a breeding programme."""

import numpy as np
import pandas as pd

from mixspec.io.result import Result, show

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


def count_daughters(parents: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """Each animal's offspring with records."""
    return np.bincount(parents[recorded].ravel() + 1, minlength=len(parents) + 1)[1:]


def count_herds(parents: np.ndarray, animals: np.ndarray, herds: np.ndarray) -> np.ndarray:
    """From pairs of a recorded animal and a herd: the herds of each animal's offspring."""
    width = int(herds.max(initial=0)) + 1
    pairs = np.unique((parents[animals].astype(np.int64) + 1) * width + herds[:, None])
    return np.bincount(pairs // width, minlength=len(parents) + 1)[1:]


def trend(values: pd.DataFrame, born: np.ndarray, recorded: np.ndarray) -> pd.DataFrame:
    """Mean EBVs by birth year, of all animals and of those with records."""
    tables = []
    for group, chosen in ("all", ~np.isnan(born)), ("recorded", ~np.isnan(born) & recorded):
        by_year = values[chosen].groupby(born[chosen].astype(int))
        means = (
            by_year.mean().assign(animals=by_year.size()).rename_axis("birth_year").reset_index()
        )
        tables.append(
            means.melt(["birth_year", "animals"], var_name="trait", value_name="mean_ebv").assign(
                group=group
            )
        )
    return pd.concat(tables, ignore_index=True)[
        ["trait", "group", "birth_year", "animals", "mean_ebv"]
    ]
