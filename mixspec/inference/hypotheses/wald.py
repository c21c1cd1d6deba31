"""Wald F tests of the fixed terms, each after all terms that do not contain it.

With S(terms) the rise in y'Py when these leave a trait's model, the statistic is S(the term and
those that contain it) - S(those alone). Where their joint covariance C came with the fit, S is
b'C⁻¹b. Otherwise each S takes a solve.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg

from mixspec.inference.estimates import Estimates
from mixspec.inference.hypotheses.satterthwaite import denominator_df, most_contrasts
from mixspec.model.design import Design
from mixspec.model.rank import LeastSquares
from mixspec.runtime.threads import serial_blas

WALD_COLUMNS = {
    "term": "str",
    "trait": "str",
    "df": "int64",
    "den_df": "float64",
    "f": "float64",
    "p": "float64",
}
_FOR_WEIGHTS = 1e-7  # relative residual of their solves
_AS_CHI_SQUARE = 1e8  # denominator degrees of freedom, beyond which df·F is taken as χ²


class _Rise(NamedTuple):
    squares: float  # S, or NaN if it would take a solve that was not asked for
    df: int
    solved: bool = False


class _Tests:
    def __init__(self, estimates: Estimates, solve: bool) -> None:
        self._estimates = estimates
        self._design = estimates.model.design
        self._outcome = estimates.outcome
        self._fixed = estimates.model.frame.fixed
        self._solve = solve
        self._reduced = functools.cache(self._without)

    def test(self, trait: int, name: str, containing: frozenset[str]) -> tuple[int, float, float]:
        """The degrees of freedom of the numerator and of the denominator, and F."""
        whole = self._rise(trait, containing | {name})
        rest = self._rise(trait, containing)
        df = whole.df - rest.df
        statistic = whole.squares - rest.squares
        if df <= 0 or np.isnan(statistic):
            return df, np.nan, np.nan
        f = max(statistic, 0) / df
        if self._outcome.errors is None:  # given components count as known
            return df, np.inf, f
        if whole.solved:
            weights = self._solved_weights(trait, name, containing, df)
        else:
            weights = self._probed_weights(trait, name, containing)
        return df, denominator_df(self._design, self._outcome, weights), f

    def _without(self, fit: LeastSquares, terms: frozenset[str]) -> LeastSquares:
        allowed = fit.allowed.copy()
        allowed[self._fixed.columns_of(terms)] = False
        return LeastSquares(self._design.x, fit.observed, fit.last, allowed)

    def _reduced_design(self, trait: int, terms: frozenset[str]) -> Design:
        fits = list(self._design.least_squares)
        fits[trait] = self._reduced(fits[trait], terms)
        y = self._design.y.copy()
        y[:, [trait]] = fits[trait].residuals(np.nan_to_num(self._estimates.y[:, [trait]]))
        return replace(self._design, y=y, least_squares=tuple(fits))

    def _kept(self, trait: int, terms: frozenset[str]) -> np.ndarray:
        columns = self._fixed.columns_of(terms)
        return np.asarray(columns[self._design.kept[columns, trait]])

    def _covariance(self, trait: int, columns: np.ndarray) -> np.ndarray:
        solution = self._outcome.solution
        places = np.searchsorted(solution.tested, columns)
        return np.asarray(solution.tested_covariance[places][:, places, trait])

    def _rise(self, trait: int, terms: frozenset[str]) -> _Rise:
        fit = self._design.least_squares[trait]
        kept = self._kept(trait, terms)
        lost = len(kept)
        if lost and (fit.allowed & ~fit.kept).any():  # other terms may span part of what these do
            lost = int(fit.kept.sum() - self._reduced(fit, terms).kept.sum())
        if not lost:
            return _Rise(0.0, 0)
        if lost == len(kept) and np.isin(kept, self._outcome.solution.tested).all():
            b = self._estimates.fixed[kept, trait]
            divided = _divided(self._covariance(trait, kept), b[:, None])[:, 0]
            return _Rise(float(b @ divided), lost)
        if not self._solve:
            return _Rise(np.nan, lost)
        squares = self._squares(self._reduced_design(trait, terms)) - self._whole_squares
        return _Rise(squares, lost, solved=True)

    def _squares(self, design: Design) -> float:
        from mixspec.reml.engines.iterative import residual_squares

        return residual_squares(design, self._outcome.roots)

    @functools.cached_property
    def _whole_squares(self) -> float:
        return self._squares(self._design)

    def _probed_weights(self, trait: int, name: str, containing: frozenset[str]) -> np.ndarray:
        """Of uncorrelated contrasts of the term, from the weights that came with the fit."""
        weights = self._outcome.solution.probed_weights
        assert weights is not None
        probed = self._design.probed
        tested = np.intersect1d(self._kept(trait, frozenset([name])), probed)
        others = np.intersect1d(self._kept(trait, containing), probed)
        columns = np.concatenate([tested, others])
        covariance = self._covariance(trait, columns)
        count = len(tested)
        # The term's estimates in the model without the others are b less its regression on them.
        slopes = _divided(covariance[count:, count:], covariance[count:, :count])
        contrasts = np.vstack([np.eye(count), -slopes])
        turn = np.linalg.eigh(contrasts.T @ covariance @ contrasts)[1]
        chosen = weights[:, :, np.searchsorted(probed, columns), trait]
        return np.tensordot(chosen, contrasts @ turn, 1)

    def _solved_weights(
        self, trait: int, name: str, containing: frozenset[str], df: int
    ) -> np.ndarray:
        """Likewise, as P₀X: for the term's columns X, and P₀ of the model without it."""
        from mixspec.reml.reduced.solver import Solver

        reduced = self._reduced_design(trait, containing | {name})
        columns = self._fixed.columns_of([name])
        columns = columns[self._design.least_squares[trait].allowed[columns]]
        most = most_contrasts(reduced)
        x = self._design.x[:, columns]
        if len(columns) > most:
            x = x @ np.random.default_rng(0).normal(size=(len(columns), most))
        else:
            x = x.toarray()
        solver = Solver.of(reduced, self._outcome.roots)
        weights = np.zeros((*reduced.y.shape, x.shape[1]))
        for k, column in enumerate(x.T):
            values = np.zeros((*reduced.y.shape, 1))
            values[:, trait, 0] = column
            projected = solver.project(solver.reduced.sorted(values), _FOR_WEIGHTS).py
            weights[:, :, k] = solver.reduced.unsorted(projected.on_records[..., 0])
        # X'P₀X is the information on the term. Its aliased directions have none, and come first.
        turn = np.linalg.eigh(x.T @ weights[:, trait])[1]
        return np.tensordot(weights, turn[:, -df:], 1)


def _divided(covariance: np.ndarray, right: np.ndarray) -> np.ndarray:
    """C⁻¹·right, whatever the units of its rows."""
    if not len(covariance):
        return right
    scale = np.sqrt(np.diag(covariance))[:, None]
    correlation = covariance / scale / scale.T
    solution = scipy.linalg.lstsq(correlation, right / scale)[0]
    return np.asarray(solution / scale)


def f_tail(df: int, den_df: float, f: float) -> float:
    """The upper tail of F. `den_df` is infinite where the components count as known."""
    from scipy.special import chdtrc, fdtrc

    if den_df > _AS_CHI_SQUARE:
        return float(chdtrc(df, df * f))
    return float(fdtrc(df, den_df, f))


@serial_blas()
def wald_table(estimates: Estimates, solve: bool) -> pd.DataFrame:
    """`f` is the Wald statistic over `df`, and `p` is from F(df, den_df).

    `solve` adds the tests that the fit's own covariances do not give.
    """
    frame = estimates.model.frame
    rows = []
    if estimates.traits == estimates.model.traits:  # not a combination of them
        tests = _Tests(estimates, solve)
        for trait, formula in enumerate(frame.spec.formula_of):
            terms = frame.fixed.terms[formula]
            for name, variables in terms.items():
                if not variables:
                    continue
                containing = frozenset(wider for wider in terms if variables < terms[wider])
                df, den_df, f = tests.test(trait, name, containing)
                rows.append((name, estimates.traits[trait], df, den_df, f, f_tail(df, den_df, f)))
    return pd.DataFrame(rows, columns=list(WALD_COLUMNS)).astype(WALD_COLUMNS)


def wald_notes(estimates: Estimates, tests: pd.DataFrame) -> list[str]:
    """Says where `den_df` of these tests is approximate."""
    most = most_contrasts(estimates.model.design)
    sampled = tests[(tests["df"] > most) & np.isfinite(tests["den_df"])]
    if sampled.empty:
        return []
    terms = ", ".join(sampled["term"].unique())
    return [
        f"In wald.csv, den_df of {terms} rests on {most} of the contrasts. Where levels differ "
        "much in size, it can be off by a factor of about three."
    ]
