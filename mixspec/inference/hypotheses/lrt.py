"""The job `lrt`: two REML fits compared by AIC and by a likelihood-ratio test."""

import math
from pathlib import Path
from typing import Any

import pandas as pd

from mixspec.errors import InputError
from mixspec.inference.fit import Fit, stored_design
from mixspec.inference.hypotheses.likelihood import (
    LikelihoodRatio,
    require_comparable,
    signature_of,
)
from mixspec.inference.hypotheses.nesting import nesting, ratio_statistic, ratio_test
from mixspec.inference.hypotheses.sampled_gain import Gain, sampled_gain
from mixspec.io.options import saved
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.files import read_document
from mixspec.model.design import Design
from mixspec.naming import option

_MODELS = ["fit", "model", "loglik", "free_parameters", "aic"]
_TEST = {
    "statistic": "float64",
    "df": "int64",
    "p": "float64",
    "distribution": "str",
    "statistic_error": "float64",
}
_CLEAR = 3  # standard errors of a difference in AIC
_SAMPLED = "Twice the difference in log-likelihood has a Monte Carlo standard error of {error:.2g}."
_NOT_NESTED = "Neither model is a restriction of the other, so there is no likelihood-ratio test."
_REDUCED_RANK = (
    "There is no likelihood-ratio test, as a step up to a reduced rank follows no χ² "
    "distribution. Test the smaller model against the unrestricted matrix instead."
)
_UPPER_BOUND = (
    "Several variances are tested at once, so the true p-value may be much smaller: a small p "
    "is safe, but a large one does not show that they are zero."
)


def lrt(
    first: Fit | PathLike, second: Fit | PathLike, *, out: PathLike | None = None
) -> LikelihoodRatio:
    """Compare two REML fits by AIC and, if one restricts the other, by a likelihood-ratio test."""
    LikelihoodRatio.check_destination(out)
    fits = [_document(first, "first"), _document(second, "second")]
    smaller, larger = sorted(fits, key=lambda info: info["free_parameters"])
    require_comparable(smaller, larger)
    df = larger["free_parameters"] - smaller["free_parameters"]
    nested = nesting(signature_of(smaller), signature_of(larger)) if df else None
    errors = [info.get("loglik_error", 0.0) for info in fits]
    gain = Gain(larger["loglik"] - smaller["loglik"], math.hypot(*errors))
    if nested and any("loglik_error" in info for info in fits):
        gain = sampled_gain(smaller, larger, _design(first if larger is fits[0] else second, fits))
        _level_with(gain, smaller, larger)

    verdict = [_by_aic(smaller, larger, gain)]
    rows = []
    if nested is None:
        verdict.append(_NOT_NESTED)
    else:
        statistic = ratio_statistic(*gain)
        if nested.within_reduced_rank:
            verdict.append(_REDUCED_RANK)
        else:
            p, distribution = ratio_test(statistic, df, nested.added)
            rows.append((statistic, df, p, distribution, 2 * gain.error))
            if nested.added > 1:
                verdict.append(_UPPER_BOUND)
    if gain.error:
        verdict.append(_SAMPLED.format(error=2 * gain.error))
    tables = {
        "models.csv": pd.DataFrame([smaller, larger])[_MODELS],
        "test.csv": pd.DataFrame(rows, columns=list(_TEST)).astype(_TEST),
    }
    return saved(LikelihoodRatio({"verdict": " ".join(verdict)}, tables), out)


def _document(fit: Fit | PathLike, name: str) -> dict[str, Any]:
    """With `fit`, which is its folder's name or else `name`."""
    if isinstance(fit, Fit):
        info = fit.info
    else:
        name = Path(fit).name
        info = read_document(Path(fit, "fit.json"), Fit.kind, Fit.format_version)
    if info.get("status") not in ("converged", "boundary") or "signature" not in info:
        raise InputError(
            f"The fit {name!r} has no maximum of a REML likelihood on record. "
            "Fit that model until it converges."
        )
    return info | {"fit": name}


def _design(larger: Fit | PathLike, fits: list[dict[str, Any]]) -> Design:
    """Of the larger fit, on which both likelihoods are worked out again."""
    for info in fits:
        if "values" not in info["signature"]["matrices"][0]:
            raise InputError(
                f"The fit {info['fit']!r} was saved without what a test on approximate fits "
                f"needs. Fit that model again, with {option('start')} from the saved fit."
            )
    design = stored_design(larger if isinstance(larger, Fit) else Fit.load(larger))
    if design is None:
        raise InputError(
            "The larger model was fitted exactly and the smaller one was not. Fit the smaller "
            f"with {option('engine', 'exact')} too."
        )
    return design


def _level_with(gain: Gain, smaller: dict[str, Any], larger: dict[str, Any]) -> None:
    """The larger fit's log-likelihood becomes the smaller's plus the gain."""
    larger["loglik"] = smaller["loglik"] + gain.value
    larger["aic"] = 2 * (larger["free_parameters"] - larger["loglik"])


def _by_aic(smaller: dict[str, Any], larger: dict[str, Any], gain: Gain) -> str:
    if abs(larger["aic"] - smaller["aic"]) < _CLEAR * 2 * gain.error:
        return "AIC does not clearly favour either."
    favoured = min(smaller, larger, key=lambda info: info["aic"])
    return f"AIC favours {favoured['fit']!r}."
