"""Each method against a slow textbook version of itself."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.pipeline import make_pipeline

from mixspec import estimators as e
from mixspec.calibration.methods.changepoint import changepoints
from mixspec.calibration.methods.classifiers import families
from mixspec.calibration.methods.extraction import held_out_paths
from mixspec.calibration.methods.selection.scores import fisher_scores, significant_columns
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.validation.comparison import corrected_t_test
from tests.spectra_data import SPECTRAL, samples

X = samples()[SPECTRAL].to_numpy()
Y = samples()["fat"].to_numpy()
NEW = samples(1, 6)[SPECTRAL].to_numpy()


def nipals(x, y, new, factors, modified=False, scale=False):
    """With deflation. By factor count: predictions, rms spectral residuals, rms coefficients."""
    mean = x.mean(axis=0)
    spread = x.std(axis=0, ddof=1) if scale else 1
    x = (x - mean) / spread
    new = (new - mean) / spread
    left = y - y.mean()
    w, p, q, found = [], [], [], []
    for _ in range(factors):
        w.append(x.T @ left / (np.linalg.norm(x, axis=0) if modified else 1))
        t = x @ w[-1]
        p.append(x.T @ t / (t @ t))
        q.append(t @ left / (t @ t))
        x = x - np.outer(t, p[-1])
        left = left - q[-1] * t
        rotation = np.transpose(w) @ np.linalg.inv(np.array(p) @ np.transpose(w))
        residual = np.linalg.norm(new - new @ rotation @ p, axis=1)
        size = np.full(len(new), np.linalg.norm(rotation @ q))
        found.append([y.mean() + new @ rotation @ q, residual, size])
    return np.transpose(found, (1, 2, 0))


@given(seed=st.integers(0, 999), modified=st.booleans(), scale=st.booleans())
def test_training_sets_fitted_together_equal_nipals_on_each(seed, modified, scale):
    rng = np.random.default_rng(seed)
    training = rng.random((3, 80)) < 0.7
    columns = rng.random((3, 40)) < 0.7
    paths = held_out_paths(
        X + 1e3, Y[:, None], training, 8, scale=scale, modified=modified, columns=columns
    )
    for rows, used, path in zip(training, columns, paths, strict=True):
        expected = nipals(X[rows][:, used], Y[rows], X[~rows][:, used], 8, modified, scale)[0]
        assert_allclose(path[..., 0], expected, atol=1e-7)


def test_pls_of_several_traits_and_pcr_equal_scikit_learn():
    y = np.column_stack([Y, 1e3 * X[:, 5] + Y**2])
    expected = PLSRegression(3, tol=1e-26, max_iter=10_000).fit(X, y).predict(NEW)
    assert_allclose(e.PLS(3, scale=True).fit(X, y).predict(NEW), expected, rtol=1e-6)
    for x in X, X[:20]:
        expected = make_pipeline(PCA(5), LinearRegression()).fit(x, Y[: len(x)]).predict(NEW)
        assert_allclose(e.PCR(5).fit(x, Y[: len(x)]).predict(NEW), expected, atol=1e-9)


@pytest.mark.parametrize("modified", [False, True])
def test_local(modified):
    found = e.LocalPLS(30, min_factors=2, max_factors=6, modified=modified).fit(X, Y).predict(NEW)
    for target, value in zip(NEW, found, strict=True):
        near = np.argsort(-np.corrcoef(target, X)[0, 1:])[:30]
        path, residual, size = nipals(X[near], Y[near], target[None], 6, modified)[:, 0, 1:]
        assert_allclose(value, np.average(path, weights=1 / (residual * size)), atol=1e-9)


@given(seed=st.integers(0, 999))
def test_pelt_finds_the_best_of_all_segmentations(seed):
    values = np.sort(np.random.default_rng(seed).chisquare(4, 10) * 2)

    def cost(ends):
        squares = sum(segment.var() * len(segment) for segment in np.split(values, ends))
        return squares + 2 * np.log(10) * len(ends)

    every = (list(ends) for k in range(7) for ends in itertools.combinations(range(1, 10), k))
    assert changepoints(values, "sic") == min(every, key=cost)


def test_local_changepoint():
    model = e.LocalChangepointPLS("sic", max_factors=5).fit(X, Y)
    pca = PCA(4, whiten=True).fit((X - X.mean(axis=0)) / X.std(axis=0))
    places, targets = (pca.transform((v - X.mean(axis=0)) / X.std(axis=0)) for v in (X, NEW))
    for target, place, value in zip(NEW, targets, model.predict(NEW), strict=True):
        distances = ((places - place) ** 2).sum(axis=1)
        count = min(end for end in [*changepoints(np.sort(distances), "sic"), 80] if end > 20)
        x, y = (v[np.argsort(distances)[:count]] for v in (X, Y))
        errors = [
            nipals(np.delete(x, k, 0), np.delete(y, k), x[[k]], 5)[0, 0] - y[k]
            for k in range(count)
        ]
        best = np.square(errors).sum(axis=0).argmin()
        assert_allclose(value, nipals(x, y, target[None], 5)[0, 0, best], atol=1e-9)


def test_fisher_scores_are_the_f_statistic():
    classes = np.digitize(Y, np.quantile(Y, [0.3, 0.6]))
    assert_allclose(fisher_scores(X, np.eye(3)[classes]) * 77 / 2, f_classif(X, classes)[0])


def test_the_filter_sees_curves_and_keeps_its_level():
    x = np.random.default_rng(0).normal(size=(200, 2000))
    kept = significant_columns(x, (x[:, [7]] ** 2 + x[:, [9]]), classes=False)
    assert {7, 9} <= set(kept)
    kept = sum(len(significant_columns(x[:, 10:], x[:, [k]], classes=False)) for k in range(10))
    assert stats.binomtest(kept, 19_900, 0.05).pvalue > 0.01


@pytest.mark.parametrize("select", ["rfe-vip", "rfe-coefficient", "fisher", "genetic"])
def test_selection_finds_the_informative_points(select):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 60))
    y = x[:, [3, 30, 41]].sum(axis=1) + rng.normal(0, 0.3, 120)
    kept = e.PointSelector(select).fit(x, y).columns_
    assert {3, 30, 41} <= set(kept) and len(kept) <= 20


def test_classifiers_kept_as_arrays_equal_scikit_learn():
    classes = np.digitize(Y, np.quantile(Y, [0.3, 0.6]))
    y = np.eye(3)[classes]
    x = X[:, ::4] - X[:, ::4].mean(axis=0)
    forest = RandomForestClassifier(300, random_state=1).fit(X, classes)
    assert_allclose(
        e.SpectralClassifier("random-forest").fit(X, classes).predict_proba(NEW),
        forest.predict_proba(NEW),
    )

    means = np.array([x[classes == k].mean(axis=0) for k in range(3)])
    pooled = (x - means[classes]).T @ (x - means[classes]) / 77
    densities = np.column_stack([stats.multivariate_normal(m, pooled).pdf(x) for m in means])
    odds = densities * y.mean(axis=0)
    found = e.SpectralClassifier().fit(x, classes)
    assert_allclose(found.predict_proba(x), odds / odds.sum(axis=1, keepdims=True), atol=1e-9)
    assert (
        found.predict(x) == LinearDiscriminantAnalysis().fit(x, classes).predict(x)
    ).mean() > 0.97

    x /= x.std(axis=0)
    lasso = Lasso(0.5 * 10 ** (-3.5 * 9 / 21), tol=1e-12, max_iter=10**6).fit(x, y)
    assert_allclose(
        families.sparse(x, y, Recipe(method="lasso"))[9].predict(x), lasso.predict(x), atol=1e-6
    )


def test_the_corrected_t_test():
    gaps = np.array([0.3, -0.1, 0.4, 0.2, 0.5])
    assert_allclose(corrected_t_test(gaps, 0)[1], stats.ttest_1samp(gaps, 0).pvalue)
    assert_allclose(corrected_t_test(gaps, 1 / 4)[0], stats.sem(gaps) * np.sqrt(1 + 5 / 4))
