"""The job `lrt`: two REML fits compared by AIC and by a likelihood-ratio test."""

from pathlib import Path
from typing import Any

import pandas as pd

from mixspec.errors import InputError
from mixspec.inference.fit import Fit
from mixspec.inference.hypotheses.likelihood import (
    LikelihoodRatio,
    require_comparable,
    signature_of,
)
from mixspec.inference.hypotheses.nesting import nesting, ratio_statistic, ratio_test
from mixspec.io.options import saved
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.files import read_document
from mixspec.naming import option

_MODELS = ["fit", "model", "loglik", "free_parameters", "aic"]
_TEST = {"statistic": "float64", "df": "int64", "p": "float64", "distribution": "str"}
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
    fits = [_document(first, "first"), _document(second, "second")]
    smaller, larger = sorted(fits, key=lambda info: info["free_parameters"])
    require_comparable(smaller, larger)
    df = larger["free_parameters"] - smaller["free_parameters"]
    nested = nesting(signature_of(smaller), signature_of(larger))
    favoured = min(smaller, larger, key=lambda info: info["aic"])
    verdict = [f"AIC favours {favoured['fit']!r}."]
    rows = []
    if nested is None or not df:
        verdict.append(_NOT_NESTED)
    else:
        statistic = ratio_statistic(larger["loglik"] - smaller["loglik"])
        if nested.within_reduced_rank:
            verdict.append(_REDUCED_RANK)
        else:
            p, distribution = ratio_test(statistic, df, nested.added)
            rows.append((statistic, df, p, distribution))
            if nested.added > 1:
                verdict.append(_UPPER_BOUND)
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
    at_maximum = info.get("status") in ("converged", "boundary")
    if not at_maximum or "signature" not in info or info["engine"] != "exact":
        raise InputError(
            f"The fit {name!r} has no maximum of an exact REML likelihood on record. "
            f"Fit that model with {option('engine', 'exact')} until it converges."
        )
    return info | {"fit": name}
