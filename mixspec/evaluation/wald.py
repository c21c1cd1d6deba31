"""Wald tests of the fixed terms, each after all terms that do not contain it.

With S(terms) the rise in y'Py when these leave a trait's model, the statistic is S(the term and
those that contain it) - S(those alone). Where their joint covariance C came with the fit, S is
b'C⁻¹b. Otherwise each S takes a solve.
"""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.linalg

from mixspec.evaluation.chi_square import chi_square_tail
from mixspec.evaluation.estimates import Estimates
from mixspec.evaluation.fit import WALD_COLUMNS
from mixspec.linalg.threads import serial_blas
from mixspec.model.rank import LeastSquares


class _Rises:
    def __init__(self, estimates: Estimates, solve: bool) -> None:
        self._estimates, self._design, self._solve = estimates, estimates.model.design, solve
        self._reduced = functools.cache(self._without)

    def _without(self, fit: LeastSquares, terms: frozenset[str]) -> LeastSquares:
        allowed = fit.allowed.copy()
        allowed[self._estimates.model.frame.fixed.columns_of(terms)] = False
        return LeastSquares(self._design.x, fit.observed, fit.last, allowed)

    def __call__(self, trait: int, terms: frozenset[str]) -> tuple[float, int]:
        """S, or NaN if it would take a solve that was not asked for, and its degrees of freedom."""
        design, fit = self._design, self._design.least_squares[trait]
        columns = self._estimates.model.frame.fixed.columns_of(terms)
        kept = columns[fit.kept[columns]]
        # Where something is aliased, other terms may span part of what these do.
        aliased = (fit.allowed & ~fit.kept).any() and len(kept)
        lost = int(fit.kept.sum() - self._reduced(fit, terms).kept.sum()) if aliased else len(kept)
        joint = self._estimates.outcome.solution.tested_covariance
        if not lost:
            return 0.0, 0
        if joint is not None and lost == len(kept) and np.isin(kept, design.tested).all():
            place = np.searchsorted(design.tested, kept)
            covariance = joint[place][:, place, trait]
            scale = np.sqrt(np.diag(covariance))
            b = self._estimates.fixed[kept, trait] / scale
            return float(b @ scipy.linalg.lstsq(covariance / np.outer(scale, scale), b)[0]), lost
        if not self._solve:
            return np.nan, lost
        reduced, y, fits = self._reduced(fit, terms), design.y.copy(), list(design.least_squares)
        y[:, [trait]] = reduced.residuals(np.nan_to_num(self._estimates.y[:, [trait]]))
        fits[trait] = reduced
        return self._squares(y, tuple(fits)) - self._whole, lost

    def _squares(self, y: np.ndarray, fits: tuple[LeastSquares, ...]) -> float:
        from mixspec.reml.iterative.blup import residual_squares

        return residual_squares(
            replace(self._design, y=y, least_squares=fits), self._estimates.outcome.roots
        )

    @functools.cached_property
    def _whole(self) -> float:
        return self._squares(self._design.y, self._design.least_squares)


@serial_blas()
def wald_table(estimates: Estimates, solve: bool) -> pd.DataFrame:
    """`f` is the statistic over `df`. `p` is from χ², as if the variances were known."""
    frame, rows = estimates.model.frame, []
    if estimates.traits == estimates.model.traits:  # not a combination of them
        rise = _Rises(estimates, solve)
        for trait, formula in enumerate(frame.spec.formula_of):
            terms = frame.fixed.terms[formula]
            for name, own in terms.items():
                containing = frozenset(other for other, parts in terms.items() if own < parts)
                if own:
                    (whole, df), (part, fewer) = (
                        rise(trait, containing | {name}),
                        rise(trait, containing),
                    )
                    statistic, df = max(whole - part, 0) if df > fewer else np.nan, df - fewer
                    rows.append(
                        (
                            name,
                            estimates.traits[trait],
                            df,
                            statistic / max(df, 1),
                            chi_square_tail(df, statistic),
                        )
                    )
    return pd.DataFrame(rows, columns=list(WALD_COLUMNS)).astype(WALD_COLUMNS)
