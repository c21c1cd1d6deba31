"""The statistics of a validation on later records, with their 95% intervals."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from mixspec.breeding.revisions import Revision, Sampling
from mixspec.routes.dp_and_ip import DP, IP
from mixspec.runtime.threads import serial_blas

_UPPER = 0.975
_ROUNDOFF = 1e-6  # in a difference of correlations


@serial_blas()
def validation_tables(
    revisions: Mapping[str, Revision], traits: Sequence[str], seed: int
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """By file name, and their summary. `revisions` are by route, which is empty without one."""
    rows = []
    samplings = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for route, revision in revisions.items():
            earlier = revision.ebvs(revision.earlier).T
            whole = revision.ebvs(revision.whole).T
            data_sets = functools.partial(_data_sets, revisions, route, seed)
            sampling = revision.sample([_contrasts(ebvs) for ebvs in earlier], data_sets)
            samplings[route] = sampling
            ratios = _correlation(sampling.earlier, sampling.whole)
            for k, trait in enumerate(traits):
                statistics = _lr_statistics(earlier[k], whole[k], sampling.errors[k], ratios[k])
                row = {"trait": trait} | statistics
                if route:
                    row["route"] = route
                rows.append(row)
        tables = {"lr.csv": pd.DataFrame(rows)}
        summary: dict[str, Any] = {"data_sets": ratios.shape[1]}
        if len(revisions) > 1:
            tables["forward.csv"] = _forward_test(revisions, samplings)
            summary["verdict"] = _verdict(tables["forward.csv"].iloc[-1])
    return tables, summary


def _data_sets(revisions: Mapping[str, Revision], route: str, seed: int) -> Iterator[np.ndarray]:
    """Where both routes run, the scores are drawn, and give both the same records."""
    if route == IP and DP in revisions:
        return (revisions[DP].combination @ scores for scores in revisions[DP].data_sets(seed))
    return revisions[route].data_sets(seed)


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    first = first - first.mean(axis=0)
    second = second - second.mean(axis=0)
    squares = (first**2).sum(axis=0) * (second**2).sum(axis=0)
    return np.asarray((first * second).sum(axis=0) / np.sqrt(squares))


def _half_width(simulated: np.ndarray) -> float:
    """Student's t allows for the standard error itself being estimated."""
    return float(stdtrit(len(simulated) - 1, _UPPER) * simulated.std(ddof=1))


def _correlation_interval(estimate: float, simulated: np.ndarray) -> np.ndarray:
    """On Fisher's scale, where the error hardly depends on the correlation."""
    half = _half_width(np.arctanh(simulated))
    return np.asarray(np.tanh(np.arctanh(estimate) + np.array([-half, half])))


def _contrasts(earlier: np.ndarray) -> np.ndarray:
    """Animals × 2: the weights that give a mean, and a slope on these EBVs."""
    centred = earlier - earlier.mean()
    slope = np.nan_to_num(centred / (centred @ centred))
    return np.column_stack([np.full(len(earlier), 1 / len(earlier)), slope])


def _lr_statistics(
    earlier: np.ndarray, whole: np.ndarray, errors: np.ndarray, simulated_ratios: np.ndarray
) -> dict[str, Any]:
    """Legarra and Reverter (2018). `errors` are those of the revision's `_contrasts`."""
    centred = earlier - earlier.mean()
    bias_se, dispersion_se = errors
    ratio = float(_correlation(earlier, whole))
    row = {
        "bias": (earlier - whole).mean(),
        "dispersion": centred @ whole / (centred @ centred),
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


def _forward_test(
    revisions: Mapping[str, Revision], samplings: Mapping[str, Sampling]
) -> pd.DataFrame:
    """The two routes' correlations with the same later records, and their difference."""
    adjusted = revisions[IP].adjusted_records()
    rows: list[tuple[Any, ...]] = []
    estimates = {}
    simulated = {}
    for route in DP, IP:
        earlier = revisions[route].ebvs(revisions[route].earlier)[:, 0]
        estimates[route] = float(_correlation(earlier, adjusted))
        simulated[route] = _correlation(samplings[route].earlier[:, 0], samplings[IP].adjusted)
        low, high = _correlation_interval(estimates[route], simulated[route])
        rows.append((route, estimates[route], low, high))
    difference = estimates[DP] - estimates[IP]
    half = _half_width(simulated[DP] - simulated[IP])
    rows.append((f"{DP} less {IP}", difference, difference - half, difference + half))
    return pd.DataFrame(rows, columns=["route", "correlation", "low", "high"])


def _verdict(difference: pd.Series) -> str:
    if difference["low"] > _ROUNDOFF:
        return f"{DP.upper()} predicts the later records better."
    if difference["high"] < -_ROUNDOFF:
        return f"{IP.upper()} predicts the later records better."
    return "These records do not tell the routes apart."
