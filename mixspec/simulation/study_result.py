"""The result of `study`: accuracies by route, with intervals over the replicates."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mixspec.io.store.result import Result, show

SETTINGS = ["r2", "difference", "scores", "factors"]


class Study(Result):
    """Tables: replicates, summary and contrasts."""

    kind = "study"
    usual_files = ("replicates.csv", "summary.csv", "contrasts.csv")

    def __repr__(self) -> str:
        own = self.contrasts.query("measure == 'ebv_accuracy'")
        interval = own["mean"].map("{:+.3f}".format) + (own["high"] - own["mean"]).map(
            " ± {:.3f}".format
        )
        wide = own.assign(text=interval).pivot(index=SETTINGS, columns="route", values="text")
        ip = self.summary.query("measure == 'ebv_accuracy' and route == 'ip'").set_index(SETTINGS)[
            "mean"
        ]
        wide.insert(0, "ip", ip.round(3))
        head = (
            "Accuracy of recorded cows' EBVs by IP, and what the other routes add, with 95% "
            "intervals "
            f"over {self._document['replicates']} replicates"
        )
        return "\n".join(
            [
                head,
                *(f"Note: {note}" for note in self._document["notes"]),
                "",
                show(wide.rename_axis(columns=None).reset_index()),
            ]
        )


def _intervals(table: pd.DataFrame) -> pd.DataFrame:
    found = (
        table.dropna()
        .groupby([*SETTINGS, "route", "measure"], sort=False)["value"]
        .agg(["mean", "sem", "count"])
    )
    half = stdtrit(np.maximum(found["count"] - 1, 1), 0.975) * found.pop("sem")
    return found.assign(low=found["mean"] - half, high=found["mean"] + half).reset_index()


def summarise(replicates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The contrasts are paired: each route less IP on the same data. Failed fits are left out."""
    keys = [*SETTINGS, "replicate", "measure"]
    usable = replicates[replicates["status"] != "not_converged"].drop(columns="status")
    long = usable.melt([*keys[:-1], "route"], var_name="measure")
    paired = long.query("route != 'ip'").merge(
        long.query("route == 'ip'")[[*keys, "value"]], on=keys, suffixes=("", "_ip")
    )
    paired["value"] -= paired.pop("value_ip")
    return {
        "replicates.csv": replicates,
        "summary.csv": _intervals(long),
        "contrasts.csv": _intervals(paired),
    }
