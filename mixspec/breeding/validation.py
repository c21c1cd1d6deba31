"""The result of `validate`: the LR method, and a forward test of the routes."""

from collections.abc import Iterator

import pandas as pd

from mixspec.io.store.display import Section, ShownTable, note_lines
from mixspec.io.store.result import Result, TableField

LR_STATISTICS = ("bias", "dispersion", "accuracy_ratio")


class Validation(Result):
    """How well the EBVs from earlier records foretold those from all records.

    Attributes
    ----------
    lr : pandas.DataFrame
        The bias, dispersion and ratio of accuracies by the LR method, with standard errors and
        95% intervals, for each trait and route.
    forward : pandas.DataFrame
        Each route's correlation with the later records, and their difference, if both routes ran.
    ruined_spectra : pandas.DataFrame
        The spectra that are far beyond real milk, if there are any.
    """

    kind = "validation"
    usual_files = ("lr.csv",)

    lr = TableField("The bias, dispersion and ratio of accuracies, by trait and route.")
    forward = TableField("Each route's correlation with the later records, and their difference.")
    ruined_spectra = TableField("The spectra that are far beyond real milk, with their measures.")

    def _sections(self) -> Iterator[Section]:
        info = self._document
        yield (
            f"EBVs without the records from {info['from']} against those with all, for "
            f"{info['animals']:,} animals that have only such records. Ideally the bias is 0 and "
            "the dispersion 1."
        )
        yield from note_lines(info["notes"])
        footnote = ""
        if "data_sets" in info:
            footnote = (
                "Standard errors and 95% intervals are those under the model. For correlations "
                f"they come from {info['data_sets']} simulated data sets."
            )
        yield ShownTable(_in_three_digits(_by_statistic(self.lr)), footnote=footnote)
        if "forward" in self.tables:
            caption = (
                "Correlation of the earlier EBVs with the later adjusted records, with 95% "
                "intervals:"
            )
            yield ShownTable(_in_three_digits(self.forward), caption, footnote=info["verdict"])


def _by_statistic(lr: pd.DataFrame) -> pd.DataFrame:
    """A row for each trait and statistic, which is narrow enough to print."""
    tables = []
    for name in LR_STATISTICS:
        estimates = lr.filter(["trait", "route"]).assign(statistic=name, estimate=lr[name])
        errors = lr.filter(like=f"{name}_")
        errors.columns = errors.columns.str.removeprefix(f"{name}_")
        tables.append(estimates.join(errors))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _in_three_digits(table: pd.DataFrame) -> pd.DataFrame:
    for column in table.select_dtypes(float):
        table[column] = table[column].map(lambda value: float(f"{value:.3g}"))
    return table
