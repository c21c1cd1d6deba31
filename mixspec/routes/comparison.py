"""The statistics that set the routes side by side."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixspec.calibration.calibration import Calibration
from mixspec.calibration.validation.measures import agreement
from mixspec.inference.estimates import Estimates
from mixspec.inference.fit import Fit
from mixspec.io.cells.numbers import numbers
from mixspec.io.store.display import Section, ShownTable, note_lines
from mixspec.io.store.result import Result, TableField
from mixspec.io.table import Table
from mixspec.routes.dp_and_ip import DP, IP, trait_names


class Row(NamedTuple):
    """One statistic of one route: a row of comparison.csv."""

    route: str
    statistic: str
    estimate: float
    se: float = np.nan


class Evaluation(Result):
    """The breeding values of a trait predicted from spectra, by DP and by IP.

    Attributes
    ----------
    comparison : pandas.DataFrame
        Each route's variances, heritability, reliabilities and agreement with the others.
    routes : dict of str to Fit
        Each route's fit, with its breeding values.
    status : str
        The least favourable status of those fits.
    unmatched : pandas.DataFrame
        The samples and records that found no partner in the join.
    ruined_spectra : pandas.DataFrame
        The spectra that are far beyond real milk.
    changes : pandas.DataFrame
        Each animal's change in EBV, if the components came from an earlier evaluation.
    drift : pandas.DataFrame
        How the spectra have drifted from the calibration's, if that was checked.
    """

    kind = "evaluation"
    usual_files = ("comparison.csv", "dp/fit.json", "ip/fit.json")
    part_type = Fit

    comparison = TableField("A row for each route and statistic, with any standard error.")
    unmatched = TableField("The samples and records that found no partner in the join.")
    ruined_spectra = TableField("The spectra that are far beyond real milk, with their measures.")
    changes = TableField(
        "Each animal's EBV and reliability, now and in the earlier evaluation.", ids=["id"]
    )
    drift = TableField("How the spectra have drifted from those of the calibration.")

    @property
    def routes(self) -> dict[str, Fit]:
        """By folder: dp, ip, ip-dp-components and perhaps validation/dp and so on."""
        return {name: part for name, part in self._parts.items() if isinstance(part, Fit)}

    @property
    def status(self) -> str:
        """The least favourable of the routes'."""
        return str(self._document["status"])

    def side_by_side(self) -> pd.DataFrame:
        """The comparison as text, with a column for each route."""
        table = self.comparison
        estimates = table["estimate"].map(_estimate_text, na_action="ignore")
        errors = table["se"].map(" ± {:.2g}".format, na_action="ignore").astype("str")
        cells = table.assign(text=estimates + errors.fillna(""))
        wide = cells.pivot(index="statistic", columns="route", values="text")
        wide = wide.loc[table["statistic"].unique(), table["route"].unique()]
        return wide.rename_axis(columns=None).reset_index()

    def _sections(self) -> Iterator[Section]:
        states = [
            f"{name}: {fit.status.replace('not_converged', 'did NOT converge')}"
            for name, fit in self.routes.items()
            if "/" not in name
        ]
        yield f"Direct (dp) and indirect (ip) prediction. {', '.join(states)}"
        yield from note_lines(self._document["notes"])
        yield ShownTable(self.side_by_side())


def _estimate_text(value: float) -> str:
    """Three significant digits, but counts and large variances in full."""
    if abs(value) >= 100 or float(value).is_integer():
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    varies = len(first) > 2 and np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(first, second)[0, 1]) if varies else np.nan


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Series(values).rank())


def _top_overlap(first: np.ndarray, second: np.ndarray, count: int) -> float:
    if not (count and np.ptp(first) and np.ptp(second)):
        return np.nan
    first_top = np.argsort(-first, kind="stable")[:count]
    second_top = np.argsort(-second, kind="stable")[:count]
    return len(np.intersect1d(first_top, second_top)) / count


def parameter_rows(route: str, fit: Fit, recorded: np.ndarray) -> Iterator[Row]:
    """A fit's components, ratios and mean reliabilities."""
    parameters = pd.concat([fit.components.assign(parameter="variance"), fit.parameters])
    for row in parameters.fillna({"class": ""}).to_dict("records"):
        yield Row(route, _statistic_name(row), row["estimate"], row["se"])
    if "heritability_sum" in fit.tables:
        for row in fit.heritability_sum.fillna({"class": ""}).to_dict("records"):
            name = f"heritability_sum_{row['class']}".rstrip("_")
            yield Row(route, name, row["estimate"], row["se"])
    yield from _reliability_rows(route, fit.main_ebv, recorded)


def _statistic_name(row: Mapping[Any, Any]) -> str:
    """Such as heritability, variance_pe or covariance_animal_direct_maternal."""
    first = "direct" if pd.isna(row["effect1"]) else row["effect1"]
    second = "direct" if pd.isna(row["effect2"]) else row["effect2"]
    parameter = row["parameter"]
    if parameter == "variance" and first != second:
        parameter = "covariance"
    words = [parameter]
    if parameter not in ("heritability", "repeatability"):
        words.append(row["term"])
    if first != second:
        words += [first, second]
    elif first != "direct":
        words.append(first)
    words.append(row["class"])
    return "_".join(word for word in words if pd.notna(word) and word)


def _reliability_rows(route: str, ebv: pd.DataFrame, recorded: np.ndarray) -> Iterator[Row]:
    reliability = ebv["reliability"].to_numpy()
    yield Row(route, "mean_reliability", reliability.mean())
    yield Row(route, "mean_reliability_recorded", reliability[recorded].mean())


def agreement_rows(ebvs: Mapping[str, np.ndarray], top: int) -> Iterator[Row]:
    """Spearman's correlation, and the share that two routes' `top` highest EBVs have in common."""
    ranks = {route: _ranks(values) for route, values in ebvs.items()}
    pairs = list(itertools.permutations(ebvs, 2))
    for rival, route in pairs:
        correlation = _correlation(ranks[route], ranks[rival])
        yield Row(route, f"rank_correlation_with_{rival}", correlation)
    for rival, route in pairs:
        overlap = _top_overlap(ebvs[route], ebvs[rival], top)
        yield Row(route, f"top_overlap_with_{rival}", overlap)


def accuracy_rows(
    ebvs: Mapping[str, np.ndarray], true_bv: np.ndarray, recorded: np.ndarray
) -> Iterator[Row]:
    """`true_bv` is NaN for animals whose true breeding value is not given."""
    is_known = ~np.isnan(true_bv)
    groups = {
        "accuracy": is_known,
        "accuracy_recorded": is_known & recorded,
        "accuracy_unrecorded": is_known & ~recorded,
    }
    for statistic, chosen in groups.items():
        for route, values in ebvs.items():
            yield Row(route, statistic, _correlation(values[chosen], true_bv[chosen]))


def measured_rows(
    route: str, fit: Fit, true_bv: np.ndarray | None, recorded: np.ndarray
) -> Iterator[Row]:
    """The reliabilities and accuracies of the first trait of a fit of several."""
    first_trait = fit.ebv[:: len(fit.traits)]
    yield from _reliability_rows(route, first_trait, recorded)
    if true_bv is not None:
        yield from accuracy_rows({route: first_trait["ebv"].to_numpy()}, true_bv, recorded)


def reference_rows(routes: Mapping[str, Estimates], reference: np.ndarray) -> Iterator[Row]:
    """R² with measurements, for each route's fitted values and for the plain PLS prediction."""
    known = ~np.isnan(reference)
    fitted = {
        route: (estimates.y - estimates.residuals)[:, 0] for route, estimates in routes.items()
    }
    any_route = next(iter(routes.values()))
    fitted["pls"] = any_route.y[:, 0]
    for route, values in fitted.items():
        yield Row(route, "r2_reference", agreement(reference[known], values[known])["r2"])
    yield Row("pls", "reference_samples", float(known.sum()))


def share_of_prediction(calibration: Calibration, samples: Table) -> float | None:
    """How much of the prediction's variance principal component scores keep, if DP uses them."""
    if not (calibration.predictor.components or calibration.method == "pcr"):
        return None
    scores = np.column_stack([numbers(samples[name]) for name in trait_names(calibration, DP)])
    predicted = numbers(samples[trait_names(calibration, IP)[0]])
    return _correlation(scores @ calibration.pls.y_loadings, predicted) ** 2


def changes_since(route: str, earlier: Fit, now: Fit, top: int) -> tuple[pd.DataFrame, list[Row]]:
    """What moved: a row for each animal of today's pedigree, and a summary."""
    columns = ["id", "ebv", "reliability"]
    ebv_now = now.with_text_ids().main_ebv[columns]
    ebv_earlier = earlier.with_text_ids().main_ebv[columns]
    table = ebv_now.merge(ebv_earlier, how="left", on="id", suffixes=("", "_earlier"))
    table["change"] = table["ebv"] - table["ebv_earlier"]
    table.insert(0, "route", route)
    in_both = table.dropna(subset="change")
    new = in_both["ebv"].to_numpy()
    old = in_both["ebv_earlier"].to_numpy()
    summary = {
        "new_animals": float(len(table) - len(in_both)),
        "mean_change": in_both["change"].mean(),
        "largest_change": in_both["change"].abs().max(),
        "rank_correlation_with_earlier": _correlation(_ranks(new), _ranks(old)),
        "top_overlap_with_earlier": _top_overlap(new, old, min(top, len(in_both))),
    }
    return table, [Row(route, statistic, value) for statistic, value in summary.items()]
