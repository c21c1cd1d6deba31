"""The result of `validate`: the LR method, and a forward test of the routes."""

import pandas as pd

from mixspec.io.store.result import Result, show

LR_STATISTICS = ("bias", "dispersion", "accuracy_ratio")


class Validation(Result):
    """Tables: lr and, where both routes ran, forward."""

    kind = "validation"
    usual_files = ("lr.csv",)

    def __repr__(self) -> str:
        info = self._document
        lines = [
            f"EBVs without the records from {info['from']} against those with all, for "
            f"{info['animals']:,} "
            "animals that have only such records. Ideally the bias is 0 and the dispersion 1.",
            *(f"Note: {note}" for note in info["notes"]),
            "",
            show(_by_statistic(self.lr)),
        ]
        if "data_sets" in info:
            lines.append(
                "Standard errors and 95% intervals are those under the model. For correlations "
                f"they come from {info['data_sets']} simulated data sets."
            )
        if "forward" in self.tables:
            lines += [
                "",
                "Correlation of the earlier EBVs with the later adjusted records, with 95% "
                "intervals:",
                show(self.forward),
                info["verdict"],
            ]
        return "\n".join(lines)


def _by_statistic(lr: pd.DataFrame) -> pd.DataFrame:
    """A row for each trait and statistic, which is narrow enough to print."""
    parts = []
    for name in LR_STATISTICS:
        labels = lr.filter(["trait", "route"]).assign(statistic=name, estimate=lr[name])
        errors = lr.filter(like=f"{name}_")
        parts.append(labels.join(errors.rename(columns=lambda c: c.rpartition("_")[2])))
    return pd.concat(parts).sort_index(kind="stable")
