"""`lrt`."""

from pathlib import Path
from typing import Any

import pandas as pd

from mixspec.api.options import saved
from mixspec.errors import InputError
from mixspec.evaluation.fit import Fit
from mixspec.evaluation.likelihood import (
    LikelihoodRatio,
    added_variances,
    likelihood_ratio,
    require_same_data,
)
from mixspec.io.files import read_document
from mixspec.io.read import PathLike

_TEST = {"statistic": "float64", "df": "int64", "p": "float64", "distribution": "str"}


def lrt(
    first: Fit | PathLike, second: Fit | PathLike, *, out: PathLike | None = None
) -> LikelihoodRatio:
    """Compare two REML fits of the same data and fixed effects, in either order: by AIC and, if one
    is a special case of the other, by a likelihood-ratio test."""
    fits: list[dict[str, Any]] = []
    for name, fit in ("first", first), ("second", second):
        if isinstance(fit, Fit):
            info = fit.info
        else:
            name, info = (
                Path(fit).name,
                read_document(Path(fit, "fit.json"), Fit.kind, Fit.format_version),
            )
        if (
            info.get("status") not in ("converged", "boundary")
            or "signature" not in info
            or info["engine"] != "exact"
        ):
            raise InputError(
                f"The fit {name!r} has no maximum of an exact REML likelihood on record. "
                "Run `mixspec fit --engine exact` on that model until it converges."
            )
        fits.append(info | {"fit": name})
    smaller, larger = sorted(fits, key=lambda info: info["free_parameters"])
    require_same_data(smaller["signature"], larger["signature"])
    df = larger["free_parameters"] - smaller["free_parameters"]
    added = added_variances(smaller["signature"], larger["signature"])
    rows, verdict = (
        [],
        f"AIC favours {min(smaller, larger, key=lambda info: info['aic'])['fit']!r}.",
    )
    if added is None or not df:
        verdict += (
            " Neither model is a restriction of the other, so there is no likelihood-ratio test."
        )
    else:
        statistic, p, distribution = likelihood_ratio(
            larger["loglik"] - smaller["loglik"], df, added
        )
        rows.append((statistic, df, p, distribution))
    tables = {
        "models.csv": pd.DataFrame([smaller, larger])[
            ["fit", "model", "loglik", "free_parameters", "aic"]
        ],
        "test.csv": pd.DataFrame(rows, columns=list(_TEST)).astype(_TEST),
    }
    return saved(LikelihoodRatio({"verdict": verdict}, tables), out)
