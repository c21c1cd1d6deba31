"""The statistics of a validation on later records, with their 95% intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from mixspec.evaluation.revisions import Revision
from mixspec.evaluation.routes import DP, IP
from mixspec.linalg.threads import serial_blas

_UPPER = 0.975
_ROUNDOFF = 1e-6  # in a difference of correlations


@serial_blas()
def validation_tables(
    revisions: Mapping[str, Revision], traits: Sequence[str], seed: int
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """By file name, and their summary. `revisions` are by route, which is empty without one."""
    rows = []
    counts = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for route, revision in revisions.items():
            simulated = _simulated_ratios(revision, seed)
            counts.append(simulated.shape[1])
            for k, trait in enumerate(traits):
                row = {"trait": trait} | _lr_statistics(revision, k, simulated[k])
                rows.append(row | {"route": route} if route else row)
        tables = {"lr.csv": pd.DataFrame(rows)}
        summary: dict[str, Any] = {"data_sets": min(counts)}
        if len(revisions) > 1:
            tables["forward.csv"] = _forward_test(revisions[DP], revisions[IP], seed)
            summary["verdict"] = _verdict(tables["forward.csv"].iloc[-1])
    return tables, summary


def _correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    one = one - one.mean(axis=0)
    other = other - other.mean(axis=0)
    squares = (one**2).sum(axis=0) * (other**2).sum(axis=0)
    return np.asarray((one * other).sum(axis=0) / np.sqrt(squares))


def _half_width(simulated: np.ndarray) -> float:
    """Student's t allows for the standard error itself being estimated."""
    return float(stdtrit(len(simulated) - 1, _UPPER) * simulated.std(ddof=1))


def _correlation_interval(estimate: float, simulated: np.ndarray) -> np.ndarray:
    """On Fisher's scale, where the error hardly depends on the correlation."""
    half = _half_width(np.arctanh(simulated))
    return np.asarray(np.tanh(np.arctanh(estimate) + np.array([-half, half])))


def _simulated_ratios(revision: Revision, seed: int) -> np.ndarray:
    """Accuracy ratios, as traits × data sets."""
    ratios = []
    for y in revision.data_sets(seed):
        fits = revision.earlier, revision.whole
        ebvs = [revision.simulated_ebvs(fit, revision.predict(fit, y)) for fit in fits]
        ratios.append(_correlation(*ebvs))
    return np.hstack(ratios)


def _lr_statistics(revision: Revision, trait: int, simulated_ratios: np.ndarray) -> dict[str, Any]:
    """Legarra and Reverter (2018)."""
    earlier = revision.ebvs(revision.earlier)[:, trait]
    whole = revision.ebvs(revision.whole)[:, trait]
    centred = earlier - earlier.mean()
    slope_weights = centred / (centred @ centred)
    mean_weights = np.full(len(earlier), 1 / len(earlier))
    contrasts = np.column_stack([mean_weights, np.nan_to_num(slope_weights)])
    bias_se, dispersion_se = revision.revision_errors(trait, contrasts)
    ratio = float(_correlation(earlier, whole))
    row = {
        "bias": (earlier - whole).mean(),
        "dispersion": slope_weights @ whole,
        "accuracy_ratio": ratio,
        "bias_se": bias_se,
        "dispersion_se": dispersion_se,
        "accuracy_ratio_se": simulated_ratios.std(ddof=1),
    }
    for name in "bias", "dispersion":
        half = ndtri(_UPPER) * row[f"{name}_se"]
        row[f"{name}_low"] = row[name] - half
        row[f"{name}_high"] = row[name] + half
    low, high = _correlation_interval(ratio, simulated_ratios)
    return row | {"accuracy_ratio_low": low, "accuracy_ratio_high": high}


def _simulated_forward(dp: Revision, ip: Revision, seed: int) -> np.ndarray:
    """Routes × data sets. The scores are drawn, and give both routes the same records."""
    batches = []
    for scores in dp.data_sets(seed):
        predicted = dp.combination @ scores
        adjusted = ip.simulated_adjusted_records(predicted, ip.predict(ip.whole, predicted))
        correlations = []
        for route, y in (dp, scores), (ip, predicted):
            ebvs = route.simulated_ebvs(route.earlier, route.predict(route.earlier, y))
            correlations.append(_correlation(ebvs[:, 0], adjusted))
        batches.append(correlations)
    return np.hstack(batches)


def _forward_test(dp: Revision, ip: Revision, seed: int) -> pd.DataFrame:
    """The two routes' correlations with the same later records, and their difference."""
    adjusted = ip.adjusted_records()
    simulated = _simulated_forward(dp, ip, seed)
    rows = []
    for name, route, draws in zip((DP, IP), (dp, ip), simulated, strict=True):
        estimate = float(_correlation(route.ebvs(route.earlier)[:, 0], adjusted))
        rows.append((name, estimate, *_correlation_interval(estimate, draws)))
    difference = rows[0][1] - rows[1][1]
    half = _half_width(simulated[0] - simulated[1])
    rows.append((f"{DP} less {IP}", difference, difference - half, difference + half))
    return pd.DataFrame(rows, columns=["route", "correlation", "low", "high"])


def _verdict(difference: pd.Series) -> str:
    if difference["low"] > _ROUNDOFF:
        return f"{DP.upper()} predicts the later records better."
    if difference["high"] < -_ROUNDOFF:
        return f"{IP.upper()} predicts the later records better."
    return "These records do not tell the routes apart."
