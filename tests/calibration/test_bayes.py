"""The samplers against posteriors that dense formulas give."""

from functools import partial

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from mixspec.calibration.methods.bayes import augmentation, mixture, residuals
from mixspec.calibration.methods.bayes.diagnostics import effective_size, r_hat
from mixspec.calibration.methods.bayes.posterior import diagnose, sample_posterior
from mixspec.calibration.methods.bayes.problem import rotate


def data(count, columns):
    rng = np.random.default_rng(3)
    signal = rng.normal(size=(count, 2)) @ rng.normal(size=(2, columns))
    x = signal + rng.normal(0, 0.5, (count, columns))
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    return x, 5 + 1.5 * x[:, 0] - x[:, 1] + rng.normal(size=count)


def weighted_prior_draws(method, x, y, seed, draws=12_000):
    """Posterior means by importance sampling: variances from the prior, weighted by N(y; 0, V)."""
    rng = np.random.default_rng(seed)
    count, columns = x.shape
    s_e = y.var(ddof=1) * 0.5 * 7
    s0 = s_e / x.var(axis=0).sum() * (2 if method == "bayes-b" else 1)
    residual = s_e / rng.chisquare(5, draws)
    share = rng.beta(6, 6, draws)
    if method == "bayes-rr":
        scale = s0 / rng.chisquare(5, draws)
        prior = np.tile(scale[:, None], columns)
    else:
        scale = rng.gamma(1.1, s0 / 0.1, draws)
        prior = scale[:, None] / rng.chisquare(5, (draws, columns))
    if method == "bayes-b":
        prior *= rng.random((draws, columns)) < share[:, None]
    contrasts = np.linalg.svd(np.ones((1, count)))[2][1:]  # remove the intercept
    x, y = contrasts @ x, contrasts @ y
    v = (x * prior[:, None]) @ x.T + residual[:, None, None] * np.eye(count - 1)
    solved = np.linalg.solve(v, y)
    weights = np.exp(-(np.linalg.slogdet(v)[1] + solved @ y) / 2)
    values = [prior * (solved @ x), prior > 0, np.log(residual), np.log(scale)]
    if method == "bayes-b":
        values.append(share)
    return np.average(np.column_stack(values), 0, weights)


def sampled(method, x, y, seed):
    posterior = sample_posterior(method, x, y, iterations=15_000, burn_in=500, chains=1, seed=seed)
    residual, scale, _, share, *_ = posterior.quantities().values()
    means = [np.log(residual).mean(), np.log(scale).mean()]
    if method == "bayes-b":
        means.append(share.mean())
    return [*posterior.model.weights[:, 0], *posterior.inclusion, *means]


@pytest.mark.parametrize(
    ("method", "columns", "rank"),
    [
        ("bayes-rr", 5, 0),
        ("bayes-rr", 14, 0),
        ("bayes-a", 5, 1),
        ("bayes-a", 14, 3),
        ("bayes-b", 5, 5),
        ("bayes-b", 14, 2),
    ],
)
def test_posterior_means(method, columns, rank, monkeypatch):
    # The posterior must not depend on the rank.
    monkeypatch.setattr(mixture, "mixture_sampler", partial(mixture.mixture_sampler, rank=rank))
    x, y = data(11, columns)
    by_sampler = [sampled(method, x, y, seed) for seed in range(12)]
    by_weighting = [weighted_prior_draws(method, x, y, seed) for seed in range(12)]
    runs = np.array([by_sampler, by_weighting])
    error = np.sqrt(runs.var(axis=1, ddof=1).sum(axis=0) / 12)
    assert error.max() < 0.015
    assert (np.abs(runs[0].mean(axis=0) - runs[1].mean(axis=0)) <= 4 * error + 1e-9).all()


@pytest.mark.parametrize("method", ["bayes-rr", "bayes-a", "bayes-b"])
def test_with_many_samples_the_fit_is_least_squares(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4)) * [1, 1e-4, 1e4, 1] + 50
    y = x @ [1, 1e4, 1e-4, -1] + rng.normal(size=3000)
    posterior = sample_posterior(method, x, y, iterations=3000, burn_in=200, chains=4, seed=1)
    slopes, squares = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[:2]
    assert_allclose(posterior.model.weights[:, 0], slopes, rtol=3e-3)
    assert_allclose(posterior.pd, 6, atol=0.3)  # four slopes, the mean and the variance
    assert_allclose(
        posterior.dic, 3000 * (np.log(2 * np.pi * squares[0] / 3000) + 1) + 12, atol=0.7
    )
    assert diagnose(posterior)["r_hat"].max() < 1.01


@numba.njit
def fit_after_a_change(split, effects, state, along):
    residuals.recompute(split, effects, state)
    residuals.update(split, 1, 4, 1e-4, -2e-4, state)
    effects[1] += 1e-4
    effects[4] -= 2e-4
    for j in range(len(effects)):
        along[j] = residuals.along_column(split, j, state)
    return residuals.sum_of_squares(split, effects, state)


@pytest.mark.parametrize(("count", "columns"), [(30, 41), (60, 20)])
def test_single_precision_keeps_the_weak_directions_beside_very_strong_ones(count, columns):
    rng = np.random.default_rng(0)
    x = 1000 * rng.normal(size=(count, 2)) @ rng.normal(size=(2, columns))
    x += rng.normal(size=x.shape)
    effects = rng.normal(size=columns)
    y = x @ effects + rng.normal(size=count)
    split = residuals.split(rotate(x, y), rank=2)

    state = residuals.Residuals(np.zeros(2), np.zeros(columns))
    along = np.zeros(columns)
    squares = fit_after_a_change(split, effects, state, along)
    errors = y - x @ effects
    assert_allclose(squares, errors @ errors, rtol=1e-5)
    assert_allclose(along, errors @ x, atol=1e-4, rtol=0)  # X'X in float32 would be off by about 10
    assert_allclose(split.band[3, :-3], (x.T @ x).diagonal(3), atol=1e-5, rtol=0)


@pytest.mark.parametrize("rank", [1, 3, 14])
def test_added_observations_complete_the_weak_directions(rank):
    x, y = data(11, 14)
    rotated = rotate(x, y - y.mean())
    loadings = residuals.split(rotated, rank).loadings
    level, factor = augmentation.level_and_factor(rotated, rank)
    added = level * np.linalg.inv(factor @ factor.T)
    assert_allclose(x.T @ x + added, loadings @ loadings.T + level * np.eye(14), atol=1e-10)


def test_diagnostics_of_an_autoregression():
    draws = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 20_000)))
    assert_allclose(effective_size(draws), draws.size * 0.2 / 1.8, rtol=0.08)
    assert r_hat(draws) < 1.005
    assert r_hat(draws + np.array([[0], [0], [0], [2]])) > 1.1 < r_hat(draws * [[1], [1], [1], [4]])
    assert effective_size(draws + np.array([[0], [0], [0], [2]])) < 50
