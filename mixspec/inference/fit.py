"""The result of `fit` and `blup`, and of each route of `evaluate`."""

from typing import Self

import numpy as np
import pandas as pd

from mixspec.inference.fit_migration import from_version_1, from_version_2
from mixspec.io.store.result import Result, show

_MOST_TESTS_SHOWN = 20
_HEADLINES = {
    "converged": "REML converged",
    "boundary": "REML converged on the boundary",
    "not_converged": "The iteration did NOT converge",
    "given": "BLUP with given components",
}


class Fit(Result):
    """Tables: components, parameters, heritability_within, ebv, fixed, random, fitted and wald.

    A random regression adds curve, ebv_curve, ebv_sum and heritability_sum.
    """

    kind = "fit"
    format_version = 3
    usual_files = tuple(
        f"{n}.csv" for n in ("components", "parameters", "ebv", "fixed", "random", "fitted")
    )

    @classmethod
    def _migrate(cls, version: int, saved: Self) -> Self:
        contents = saved._document, dict(saved._tables), dict(saved._arrays)
        if version == 1:
            contents = from_version_1(contents)
        return cls(*from_version_2(contents))

    @property
    def status(self) -> str:
        return str(self._document["status"])

    @property
    def loglik(self) -> float | None:
        """None for the cg engine."""
        return None if self._document["loglik"] is None else float(self._document["loglik"])

    @property
    def traits(self) -> list[str]:
        return list(self._document["traits"])

    @property
    def scores(self) -> "Fit":
        """Of a DP route: the multi-trait fit of the factor scores."""
        part = self._parts.get("scores")
        if not isinstance(part, Fit):
            raise AttributeError("Only the DP route has a fit of scores.")
        return part

    @property
    def pev_blocks(self) -> np.ndarray:
        """Animals × effects × effects, in the order of `ebv`. Plain effects are the traits."""
        packed = self._arrays.get("pev_triangles", self.ebv["pev"].to_numpy()[:, None])
        size = int(np.sqrt(2 * packed.shape[1]))
        blocks, (rows, columns) = np.empty((len(packed), size, size)), np.tril_indices(size)
        blocks[:, rows, columns] = blocks[:, columns, rows] = packed
        return blocks

    @property
    def main_ebv(self) -> pd.DataFrame:
        """One row for each animal and trait: the direct effect, summed over any curve."""
        table = self.ebv_sum if "ebv_sum" in self.tables else self.ebv
        return table[table["effect"].isna() | (table["effect"] == "0")].reset_index(drop=True)

    def combination(self, weights: np.ndarray) -> tuple[pd.DataFrame, float]:
        """By animal, the EBV and reliability of a weighted sum of the traits' main EBVs; and the
        genetic standard deviation of that sum."""
        loadings, matrix = weights @ self._arrays["main_loadings"], self._arrays["genetic_matrix"]
        ebv, variance = self.ebv, max(float(loadings @ matrix @ loadings), 0.0)
        columns = (
            ebv[name].to_numpy().reshape(-1, len(matrix)) for name in ("ebv", "pev", "reliability")
        )
        values, pev, reliability = columns
        # Any effect's PEV and reliability give the animal's 1 + F.
        left = (1 - reliability) @ np.diag(matrix)
        prior = variance * np.divide(pev.sum(axis=1), left, out=np.ones(len(left)), where=left > 0)
        unknown = np.divide(
            self.pev_blocks @ loadings @ loadings, prior, out=np.ones(len(left)), where=prior > 0
        )
        ids = ebv["id"][:: len(matrix)].reset_index(drop=True)
        return pd.DataFrame(
            {"ebv": values @ loadings, "reliability": (1 - unknown).clip(0, 1)}
        ).set_index(ids), variance**0.5

    @property
    def sampling_covariance(self) -> np.ndarray:
        """Of the estimates, in the order of `components`; NaN if they were given."""
        errors = self._arrays["sampling_errors"]
        return np.asarray(errors.T @ errors)

    def __repr__(self) -> str:
        info, counts = self._document, self._document["counts"]
        iterations = f" after {info['iterations']} iterations" * bool(info["iterations"])
        loglik = "" if self.loglik is None else f": log-likelihood {self.loglik:.4f}"
        if "aic" in info:
            loglik += f", AIC {info['aic']:.2f}"
        if "loglik_error" in info:
            loglik = f": log-likelihood {self.loglik:.1f} ± {info['loglik_error']:.2g}"
        backend = f", {info['backend']} backend" if info["backend"] else ""
        removed = "; ".join(
            f"{why}: {count:,}" for why, count in counts["records_removed"].items() if count
        )
        fixed = ", ".join(f"{term}: {kind}" for term, kind in info["fixed_terms"].items())
        random = ", ".join(f"{term}: {count:,} levels" for term, count in counts["levels"].items())
        parameters = self.parameters
        options = {"Weights": info["weights"], "Residual classes": info["residual_classes"]}
        shown = parameters[
            parameters["term"].isin(["animal", "sire", "phenotypic"])
            | (parameters["parameter"] != "correlation")
        ]
        lines = [
            f"{_HEADLINES[self.status]}{iterations}{loglik} ({info['engine']} engine{backend})",
            f"Model: {info['model']}",
            *(f"{name}: {value}" for name, value in options.items() if value),
            f"Records: {counts['records_used']:,} of {counts['records_read']:,}"
            + f" (removed for {removed})" * bool(removed),
            f"Fixed: {fixed or 'none'}",
            f"Random: {random or 'none'}",
            *(f"Note: {note}" for note in info["notes"]),
            "",
            show(_labelled(self.components.loc[:, :"se"])),
            "",
            "Ratios to the sum of all random terms and the residual, and correlations:",
            show(_labelled(shown)),
        ]
        if len(within := self.heritability_within):
            lines += ["", "Heritability with one term left out of the denominator:", show(within)]
        if "curve" in self.tables and len(along := self.curve.query("parameter == 'heritability'")):
            lines += [
                "",
                "Heritability along the curve:",
                show(_labelled(along.drop(columns="parameter"))),
            ]
        if "heritability_sum" in self.tables:
            lines += ["", "Heritability of the sum:", show(_labelled(self.heritability_sum))]
        if 0 < len(tests := self.wald.dropna(subset="f")) <= _MOST_TESTS_SHOWN:
            lines += ["", "Wald tests:", show(tests)]
        return "\n".join(lines)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    """Without the labels that this model does not use."""
    return table.drop(
        columns=[c for c in table.filter(regex="^(effect|class)") if table[c].isna().all()]
    )
