"""Denominator degrees of freedom, against balanced designs and dense formulas."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixspec
from mixspec.inference.hypotheses import satterthwaite
from mixspec.inference.hypotheses.wald import f_tail
from mixspec.linalg.cholesky import Cholesky
from mixspec.reml.engines import exact
from tests.dense import random_herd
from tests.dense_models import Dense


def split_plot(herd_sd=3.0, seed=0):
    """Two diets on three herds each, and three parities twice in every herd."""
    rng = np.random.default_rng(seed)
    cells = itertools.product(range(6), range(3), range(2))
    table = pd.DataFrame(cells, columns=["herd", "parity", "cow"])
    table["diet"] = np.where(table["herd"] < 3, "hay", "silage")
    table["milk"] = herd_sd * rng.normal(size=6)[table["herd"]] + rng.normal(size=len(table))
    return table


def test_a_diet_given_to_whole_herds_is_tested_against_the_herds():
    table = split_plot()
    fit = mixspec.fit(table, model="milk ~ diet * C(parity) + (1 | herd)")
    tests = fit.wald.set_index("term")
    assert list(fit.wald) == ["term", "trait", "df", "den_df", "f", "p"]
    assert_allclose(tests["den_df"], [4, 26, 26], rtol=1e-3)
    means = table.groupby("herd")["milk"].mean()
    anova = stats.f_oneway(means[:3], means[3:])
    assert_allclose(tests.loc["diet", ["f", "p"]].astype(float), anova, rtol=1e-3)


def test_without_random_terms_the_test_is_that_of_least_squares():
    table = split_plot()
    tests = mixspec.fit(table, model="milk ~ diet + C(herd)", wald=True).wald.set_index("term")
    assert_allclose(tests.loc["C(herd)", ["df", "den_df"]].astype(float), [4, 30], rtol=1e-3)


def test_a_variance_at_zero_leaves_the_residual_degrees_of_freedom():
    table = split_plot()
    table["milk"] -= 0.99 * table.groupby("herd")["milk"].transform("mean")
    fit = mixspec.fit(table, model="milk ~ diet + (1 | herd)")
    assert fit.status == "boundary"
    assert_allclose(fit.wald["den_df"], 34, rtol=1e-3)


def test_known_components_give_chi_square(tmp_path):
    table = split_plot()
    model = "milk ~ diet + (1 | herd)"
    components = mixspec.fit(table, model=model).components
    mixspec.blup(table, model=model, components=components, out=tmp_path)
    for fit in mixspec.Fit.load(tmp_path), mixspec.fit(table, model=model, hold=components):
        assert fit.wald["den_df"].item() == np.inf
        assert_allclose(fit.wald["p"], stats.chi2.sf(fit.wald["f"], 1))


def lmer_test_df(case, fit, columns):
    """From numerical derivatives of the dense covariance of the estimates."""
    matrices = case.matrices(fit)
    covariance = case.gls(matrices).fixed_covariance[np.ix_(columns, columns)]
    variances, turn = np.linalg.eigh(covariance)
    slopes = []
    for k, matrix in enumerate(matrices):
        for i, j in zip(*np.triu_indices(len(matrix)), strict=True):
            moved = [m.copy() for m in matrices]
            moved[k][i, j] = moved[k][j, i] = matrix[i, j] + 1e-6
            change = case.gls(moved).fixed_covariance[np.ix_(columns, columns)] - covariance
            slopes.append(np.diag(turn.T @ change @ turn) / 1e-6)
    slopes = np.array(slopes)
    each = 2 * variances**2 / np.diag(slopes.T @ fit.sampling_covariance @ slopes)
    mean = (each / (each - 2)).sum()
    return 2 * mean / (mean - len(columns))


@pytest.mark.parametrize(
    ("features", "traits", "structure"),
    [
        (["gaps", "weights", "classes"], 2, "pe=diagonal"),
        (["own terms", "maternal"], 2, "pe=rank1"),
        (["curve", "matrix"], 1, None),
    ],
)
def test_general_models_agree_with_dense_formulas(features, traits, structure):
    case = Dense(3, features, traits)
    fit = mixspec.fit(**case.inputs, structure=structure)
    tests = fit.wald.query("term == 'C(parity)'")
    expected = [lmer_test_df(case, fit, [4 * trait + 1, 4 * trait + 2]) for trait in range(traits)]
    assert_allclose(tests["den_df"], expected, rtol=1e-3)
    assert_allclose(tests["p"], stats.f.sf(tests["f"], 2, tests["den_df"]))


def test_solves_give_what_the_factor_gives(monkeypatch):
    herd = random_herd(1, 2, 0.2, records=200)
    records = herd.records.eval("region = herd % 3")
    model = "y1 + y2 ~ C(parity) * age + C(region) + animal(cow) + (1 | herd)"
    from_factor = mixspec.fit(records, herd.pedigree, model=model).wald
    monkeypatch.setattr("mixspec.model.build._MOST_TESTED", 0)
    solved = mixspec.fit(records, herd.pedigree, model=model, wald=True).wald
    pd.testing.assert_frame_equal(solved, from_factor, rtol=1e-3)


def test_a_partly_aliased_term_is_tested_on_what_is_left_of_it():
    table = split_plot().eval("pair = herd // 2")
    table["pen"] = 2 * table["pair"] + table["cow"]
    fit = mixspec.fit(table, model="milk ~ C(pair) + C(pen) + (1 | herd)", wald=True)
    pens = fit.wald.set_index("term").loc["C(pen)"]
    assert_allclose(pens[["df", "den_df"]].astype(float), [3, 27], rtol=1e-3)


def test_a_few_contrasts_stand_for_a_large_term(monkeypatch):
    table = split_plot().eval("pen = 2 * parity + cow")
    monkeypatch.setattr(satterthwaite, "_CHEAP", 0)
    fit = mixspec.fit(table, model="milk ~ C(pen) + (1 | herd)")
    assert_allclose(fit.wald["den_df"], 25, rtol=1e-3)


def test_a_costly_fit_is_not_factorised_again(monkeypatch):
    herd = random_herd(0, records=400)
    factorisations = []
    factorise = Cholesky.factorise

    def counted(self, entries):
        factorisations[-1] += 1
        return factorise(self, entries)

    monkeypatch.setattr(Cholesky, "factorise", counted)
    tests = []
    for costly in np.inf, 0:
        monkeypatch.setattr(exact, "_COSTLY", costly)
        factorisations.append(0)
        tests.append(mixspec.fit(herd.records, herd.pedigree, model=herd.model).wald)
    assert factorisations[1] == factorisations[0] - 1
    pd.testing.assert_frame_equal(*tests)


@pytest.mark.parametrize("df", [1, 2, 7, 30_001])
def test_the_tail_of_f(df):
    for den_df, f in itertools.product([0.7, 4, 83.5, 2e6], [0, 1e-6, 0.99, 1.02, 3, 80, np.nan]):
        assert_allclose(f_tail(df, den_df, f), stats.f.sf(f, df, den_df), rtol=1e-6, atol=1e-300)
