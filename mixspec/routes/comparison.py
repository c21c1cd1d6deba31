"""The statistics that set the routes side by side."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from mixspec.calibration.calibration import Calibration
from mixspec.calibration.validation.measures import agreement
from mixspec.inference.estimates import Estimates
from mixspec.inference.fit import Fit
from mixspec.io.cells.numbers import numbers
from mixspec.io.store.result import Result, show
from mixspec.io.table import Table
from mixspec.routes.dp_and_ip import DP, IP, trait_names

Row = tuple[str, str, float, float]
COLUMNS = ["route", "statistic", "estimate", "se"]


class Evaluation(Result):
    """Tables: comparison, unmatched, ruined_spectra, and perhaps changes and drift.

    `routes` holds the fits.
    """

    kind = "evaluation"
    usual_files = ("comparison.csv", "dp/fit.json", "ip/fit.json")
    part_type = Fit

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
        text = table["estimate"].map("{:.4g}".format, na_action="ignore")
        text += table["se"].map(" ± {:.2g}".format, na_action="ignore").astype("str").fillna("")
        wide = table.assign(text=text).pivot(index="statistic", columns="route", values="text")
        wide = wide.loc[table["statistic"].unique(), table["route"].unique()].rename_axis(
            columns=None
        )
        return wide.reset_index()

    def __repr__(self) -> str:
        states = ", ".join(
            f"{name}: {fit.status}" for name, fit in self.routes.items() if "/" not in name
        )
        notes = (f"Note: {note}" for note in self._document["notes"])
        return "\n".join(
            [
                f"Direct (dp) and indirect (ip) prediction. {states}",
                *notes,
                "",
                show(self.side_by_side()),
            ]
        )


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    varies = len(one) > 2 and np.ptp(one) > 0 and np.ptp(other) > 0
    return float(np.corrcoef(one, other)[0, 1]) if varies else np.nan


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.asarray(pd.Series(values).rank())


def _top_overlap(one: np.ndarray, other: np.ndarray, count: int) -> float:
    if not (np.ptp(one) and np.ptp(other)):
        return np.nan
    first, second = (np.argsort(-values, kind="stable")[:count] for values in (one, other))
    return len(np.intersect1d(first, second)) / count


def parameter_rows(route: str, fit: Fit, recorded: np.ndarray) -> Iterator[Row]:
    tables = [fit.components.assign(parameter="variance"), fit.parameters]
    for row in pd.concat(tables).replace({np.nan: None}).to_dict("records"):
        effects = [row["effect1"] or "direct", row["effect2"] or "direct"]
        kind = (
            "covariance"
            if row["parameter"] == "variance" and len(set(effects)) > 1
            else row["parameter"]
        )
        words = [kind, *[row["term"]] * (kind not in ("heritability", "repeatability"))]
        words += [*(dict.fromkeys(effects) if set(effects) != {"direct"} else ()), row["class"]]
        estimate, error = (np.nan if row[c] is None else row[c] for c in ("estimate", "se"))
        yield route, "_".join(filter(None, words)), estimate, error
    if "heritability_sum" in fit.tables:
        for row in fit.heritability_sum.fillna({"class": ""}).to_dict("records"):
            yield route, f"heritability_sum_{row['class']}".rstrip("_"), row["estimate"], row["se"]
    yield from _reliability_rows(route, fit.main_ebv, recorded)


def _reliability_rows(route: str, ebv: pd.DataFrame, recorded: np.ndarray) -> Iterator[Row]:
    reliability = ebv["reliability"].to_numpy()
    yield route, "mean_reliability", reliability.mean(), np.nan
    yield route, "mean_reliability_recorded", reliability[recorded].mean(), np.nan


def agreement_rows(ebvs: Mapping[str, np.ndarray], top: int) -> Iterator[Row]:
    """Spearman's correlation, and the share that two routes' `top` highest EBVs have in common."""
    ranks = {route: _ranks(values) for route, values in ebvs.items()}
    for other, route in itertools.permutations(ebvs, 2):
        yield (
            route,
            f"rank_correlation_with_{other}",
            _correlation(ranks[route], ranks[other]),
            np.nan,
        )
    for other, route in itertools.permutations(ebvs, 2):
        yield (
            route,
            f"top_overlap_with_{other}",
            _top_overlap(ebvs[route], ebvs[other], top),
            np.nan,
        )


def accuracy_rows(
    ebvs: Mapping[str, np.ndarray], true: np.ndarray, recorded: np.ndarray
) -> Iterator[Row]:
    """`true` is NaN for animals whose true breeding value is not given."""
    groups = {"accuracy": np.True_, "accuracy_recorded": recorded, "accuracy_unrecorded": ~recorded}
    for (statistic, group), (route, values) in itertools.product(groups.items(), ebvs.items()):
        chosen = group & ~np.isnan(true)
        yield route, statistic, _correlation(values[chosen], true[chosen]), np.nan


def measured_rows(
    route: str, fit: Fit, true: np.ndarray | None, recorded: np.ndarray
) -> Iterator[Row]:
    """Of the first trait of a fit of several."""
    own = fit.ebv[:: len(fit.traits)]
    yield from _reliability_rows(route, own, recorded)
    if true is not None:
        yield from accuracy_rows({route: own["ebv"].to_numpy()}, true, recorded)


def reference_rows(routes: Mapping[str, Estimates], reference: np.ndarray) -> Iterator[Row]:
    """R² with measurements, for each route's fitted values and for the plain PLS prediction."""
    known = ~np.isnan(reference)
    fitted = {
        route: (estimates.y - estimates.residuals)[:, 0] for route, estimates in routes.items()
    }
    fitted["pls"] = next(iter(routes.values())).y[:, 0]
    for route, values in fitted.items():
        yield route, "r2_reference", agreement(reference[known], values[known])["r2"], np.nan
    yield "pls", "reference_samples", float(known.sum()), np.nan


def share_of_prediction(calibration: Calibration, samples: Table) -> list[Row]:
    """How much of the prediction's variance principal component scores keep, if DP uses them."""
    if not (calibration.predictor.components or calibration.method == "pcr"):
        return []
    scores = np.column_stack([numbers(samples[name]) for name in trait_names(calibration, DP)])
    predicted = numbers(samples[trait_names(calibration, IP)[0]])
    return [
        (
            DP,
            "share_of_prediction",
            _correlation(scores @ calibration.pls.y_loadings, predicted) ** 2,
            np.nan,
        )
    ]


def changes_since(route: str, earlier: Fit, now: Fit, top: int) -> tuple[pd.DataFrame, list[Row]]:
    """What moved: a row for each animal of today's pedigree, and a summary."""
    columns = ["id", "ebv", "reliability"]
    table = now.main_ebv[columns].merge(
        earlier.main_ebv[columns], "left", "id", suffixes=("", "_earlier")
    )
    table["change"] = table["ebv"] - table["ebv_earlier"]
    table.insert(0, "route", route)
    both = table.dropna(subset="change")
    new, old = both["ebv"].to_numpy(), both["ebv_earlier"].to_numpy()
    summary = {
        "new_animals": float(len(table) - len(both)),
        "mean_change": both["change"].mean(),
        "largest_change": both["change"].abs().max(),
        "rank_correlation_with_earlier": _correlation(_ranks(new), _ranks(old)),
        "top_overlap_with_earlier": _top_overlap(new, old, min(top, len(both)))
        if len(both)
        else np.nan,
    }
    return table, [(route, statistic, value, np.nan) for statistic, value in summary.items()]
