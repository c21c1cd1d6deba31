"""The result of `study`: accuracies by route, with intervals over the replicates."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mixspec.io.store.display import Section, ShownTable, note_lines
from mixspec.io.store.result import Result, TableField

SETTINGS = ["r2", "difference", "scores", "factors"]


class Study(Result):
    """How accurate each route was in replicated simulations.

    Attributes
    ----------
    replicates : pandas.DataFrame
        The measures of accuracy, for each setting, replicate and route.
    summary : pandas.DataFrame
        Each measure's mean over the replicates, with a 95% interval from low to high.
    contrasts : pandas.DataFrame
        Likewise for each route less IP on the same data.
    """

    kind = "study"
    usual_files = ("replicates.csv", "summary.csv", "contrasts.csv")

    replicates = TableField("The measures of accuracy, for each setting, replicate and route.")
    summary = TableField("Each measure's mean over the replicates, with a 95% interval.")
    contrasts = TableField("Each route less IP on the same data, with a 95% interval.")

    def _sections(self) -> Iterator[Section]:
        yield (
            "Accuracy of recorded cows' EBVs by IP, and what the other routes add, with 95% "
            f"intervals over {self._document['replicates']} replicates"
        )
        yield from note_lines(self._document["notes"])
        yield ShownTable(self._gains_over_ip())

    def _gains_over_ip(self) -> pd.DataFrame:
        """One row a setting: the accuracy of IP's EBVs, and each other route's gain as text."""
        gains = self.contrasts.query("measure == 'ebv_accuracy'")
        half_widths = gains["high"] - gains["mean"]
        text = gains["mean"].map("{:+.3f}".format) + half_widths.map(" ± {:.3f}".format)
        by_route = gains.assign(text=text).pivot(index=SETTINGS, columns="route", values="text")
        ip = self.summary.query("measure == 'ebv_accuracy' and route == 'ip'").set_index(SETTINGS)
        by_route.insert(0, "ip", ip["mean"].round(3))
        return by_route.rename_axis(columns=None).reset_index()


def summarise(replicates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The contrasts are paired: each route less IP on the same data. Failed fits are left out."""
    usable = replicates[replicates["status"] != "not_converged"].drop(columns="status")
    values = usable.melt([*SETTINGS, "replicate", "route"], var_name="measure")
    keys = [*SETTINGS, "replicate", "measure"]
    by_ip = values.query("route == 'ip'")[[*keys, "value"]]
    differences = values.query("route != 'ip'").merge(by_ip, on=keys, suffixes=("", "_ip"))
    differences["value"] -= differences.pop("value_ip")
    return {
        "replicates.csv": replicates,
        "summary.csv": _means_with_intervals(values),
        "contrasts.csv": _means_with_intervals(differences),
    }


def _means_with_intervals(values: pd.DataFrame) -> pd.DataFrame:
    """Over the replicates, with 95% intervals from Student's t."""
    grouped = values.dropna().groupby([*SETTINGS, "route", "measure"], sort=False)
    table = grouped["value"].agg(["mean", "sem", "count"])
    degrees_of_freedom = np.maximum(table["count"] - 1, 1)
    half_width = stdtrit(degrees_of_freedom, 0.975) * table.pop("sem")
    table["low"] = table["mean"] - half_width
    table["high"] = table["mean"] + half_width
    return table.reset_index()
