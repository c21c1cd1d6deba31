"""The result of `fit` and `blup`, and of each route of `evaluate`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from mixspec.inference.fit_display import fit_sections
from mixspec.inference.fit_migration import from_version_1, from_version_2
from mixspec.io.store.display import Section
from mixspec.io.store.frames import as_integers
from mixspec.io.store.result import Result, TableField

if TYPE_CHECKING:
    from mixspec.model.design import Design

INTEGER_LEVELS = "integer_levels"  # the document's list of terms whose levels were integers


class Fit(Result):
    """Variance components, genetic parameters and breeding values of one mixed model.

    Ids are integers if they were so in the DataFrames given, and otherwise text. `tables` names
    the tables that this fit has.

    Attributes
    ----------
    status : str
        "converged", "boundary", "not_converged", or "given" after `blup`.
    loglik : float or None
        The REML log-likelihood.
    traits : list of str
        The traits' names.
    components, parameters, heritability_within : DataFrame
        Variances and covariances, and the ratios and correlations made from them.
    ebv, main_ebv : DataFrame
        Breeding values with their reliabilities: for each genetic effect, and for each trait.
    fixed, random, wald : DataFrame
        The other solutions, and tests of the fixed terms.
    fitted : DataFrame
        Fitted values and residuals. If the records were a DataFrame, the column `index` holds
        each record's label there; it is not saved. In the fits of `evaluate`, and wherever else
        records are joined to spectra, `line` and `index` are those of the spectra instead, and
        `index` is there only if the spectra were a DataFrame.
    curve, ebv_curve, ebv_sum, heritability_sum : DataFrame
        Only with a random regression: results along the curve, and for its sum.
    problems, ruined_spectra : DataFrame
        Only where they apply: findings in the pedigree, and spectra that were left out.
    pev_blocks, sampling_covariance : ndarray
        Each animal's prediction error covariances, and the sampling covariance of `components`.
    """

    kind = "fit"
    format_version = 3
    usual_files = (
        "components.csv",
        "parameters.csv",
        "ebv.csv",
        "fixed.csv",
        "random.csv",
        "fitted.csv",
    )

    components = TableField("One row for each variance and covariance, with its standard error.")
    parameters = TableField("Heritabilities, repeatabilities, variance ratios and correlations.")
    heritability_within = TableField("Heritabilities with one term left out of the denominator.")
    ebv = TableField("EBV, PEV and reliability, by animal, trait and effect.", ids=["id"])
    fixed = TableField("Solutions for the fixed effects, with standard errors.")
    random = TableField("Solutions and PEVs for the random terms other than the animal's.")
    fitted = TableField("Each observation's fitted value and residual.", ids=["id"], by_line=True)
    wald = TableField("Wald tests of the fixed terms.")
    curve = TableField("Variances and ratios at points along a random regression.")
    ebv_curve = TableField("EBVs at points along a random regression.", ids=["id"])
    ebv_sum = TableField("EBVs summed over a range of a random regression.", ids=["id"])
    heritability_sum = TableField("The heritability of the sum over that range.")
    problems = TableField("Warnings about the pedigree, and repairs to it.", ids=["id"])
    ruined_spectra = TableField("For predicted traits, the spectra that were found ruined.")

    @classmethod
    def _migrate(cls, version: int, saved: Self) -> Self:
        contents = saved._document, dict(saved._tables), dict(saved._arrays)
        if version == 1:
            contents = from_version_1(contents)
        return cls(*from_version_2(contents))

    def _as_given(self, field: TableField) -> pd.DataFrame:
        """The levels of `random` are integers for some terms and text for others."""
        table = super()._as_given(field)
        terms = self._document.get(INTEGER_LEVELS)
        if field is not Fit.random or not terms or self._keeps_text:
            return table
        is_integer = table["term"].isin(terms)
        if is_integer.all():
            return table.assign(level=as_integers(table["level"]))
        levels = table["level"].astype(object)
        levels[is_integer] = as_integers(table["level"][is_integer]).astype(object)
        return table.assign(level=levels)

    def _sections(self) -> Iterator[Section]:
        return fit_sections(self._document, {name: self.stored(name) for name in self.tables})

    @property
    def status(self) -> str:
        """How the fit ended: "converged", "boundary", "not_converged" or "given"."""
        return str(self._document["status"])

    @property
    def loglik(self) -> float | None:
        """The REML log-likelihood. It is None for the cg engine."""
        loglik = self._document["loglik"]
        return None if loglik is None else float(loglik)

    @property
    def traits(self) -> list[str]:
        """The traits' names, in the order of the model."""
        return list(self._document["traits"])

    @property
    def ebv_warnings(self) -> list[str]:
        """Those of the notes that anyone who reads the EBVs and reliabilities needs."""
        # A fit of an earlier release does not tell them apart.
        return list(self._document.get("ebv_warnings", self._document["notes"]))

    @property
    def scores(self) -> Fit:
        """Of a DP route: the multi-trait fit of the factor scores."""
        scores = self._parts.get("scores")
        if not isinstance(scores, Fit):
            raise AttributeError("Only the DP route has a fit of scores.")
        return scores

    @property
    def pev_blocks(self) -> np.ndarray:
        """Animals × effects × effects, in the order of `ebv`. Plain effects are the traits."""
        triangles = self._arrays.get("pev_triangles")
        if triangles is None:
            triangles = self.stored("ebv")["pev"].to_numpy()[:, None]
        size = int(np.sqrt(2 * triangles.shape[1]))
        rows, columns = np.tril_indices(size)
        blocks = np.empty((len(triangles), size, size))
        blocks[:, rows, columns] = triangles
        blocks[:, columns, rows] = triangles
        return blocks

    @property
    def main_ebv(self) -> pd.DataFrame:
        """One row for each animal and trait: the direct effect, summed over any curve."""
        table = self.ebv_sum if "ebv_sum" in self.tables else self.ebv
        is_main = table["effect"].isna() | (table["effect"] == "0")
        return table[is_main].reset_index(drop=True)

    def combination(self, weights: np.ndarray) -> tuple[pd.DataFrame, float]:
        """A weighted sum of the traits' main EBVs.

        Returns its EBV and reliability by animal, and its genetic standard deviation.
        """
        loadings = weights @ self._arrays["main_loadings"]
        genetic_matrix = self._arrays["genetic_matrix"]
        effect_count = len(genetic_matrix)
        variance = max(float(loadings @ genetic_matrix @ loadings), 0.0)
        table = self.ebv

        def by_animal(column: str) -> np.ndarray:
            return np.asarray(table[column].to_numpy().reshape(-1, effect_count))

        # As PEV = (1 - reliability)(1 + F) σ² for each effect, their sums give the animal's 1 + F.
        pev_if_not_inbred = (1 - by_animal("reliability")) @ np.diag(genetic_matrix)
        prior = variance * _quotient_or_one(by_animal("pev").sum(axis=1), pev_if_not_inbred)
        unexplained = _quotient_or_one(self.pev_blocks @ loadings @ loadings, prior)
        columns = {"ebv": by_animal("ebv") @ loadings, "reliability": (1 - unexplained).clip(0, 1)}
        ids = table["id"][::effect_count].reset_index(drop=True)
        return pd.DataFrame(columns).set_index(ids), variance**0.5

    @property
    def sampling_covariance(self) -> np.ndarray:
        """Of the estimates, in the order of `components`; NaN if they were given."""
        errors = self._arrays["sampling_errors"]
        return np.asarray(errors.T @ errors)


def stored_design(fit: Fit) -> Design | None:
    """A REML fit of the anchored engine keeps its design, for likelihood-ratio tests."""
    from mixspec.model.design_arrays import design_from

    return design_from(fit._arrays)


def _quotient_or_one(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    ones = np.ones(len(denominator))
    return np.asarray(np.divide(numerator, denominator, out=ones, where=denominator > 0))
