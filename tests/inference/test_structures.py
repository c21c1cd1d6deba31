"""Restricted covariance matrices, and the tests and pooling that build on fits."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize

import mixspec
from mixspec import InputError
from mixspec.inference.components.pooled import sum_expanded_parts
from mixspec.inference.hypotheses.nesting import ratio_test
from tests.dense import Gls, matrices_of, random_covariance, random_herd
from tests.dense_models import Dense, dummies


def element(term, one, other, value):
    return {"term": term, "trait1": one, "trait2": other, "estimate": value}


def assert_stationary(case, fit, free):
    """The gradient vanishes on the free elements, but for a negative part in the null space."""
    matrices = case.matrices(fit)
    assert_allclose(fit.loglik, case.gls(matrices).loglik, atol=1e-6)
    for matrix, gradient, mask in zip(matrices, case.gradients(matrices), free, strict=True):
        if np.linalg.eigvalsh(matrix)[0] > 1e-6:
            assert np.abs(gradient * mask).max() < 5e-3
        elif np.all(mask):
            assert np.abs(gradient @ matrix).max() < 5e-3


@pytest.mark.parametrize("seed", range(3))
def test_diagonal_matrices_give_the_separate_fits(seed):
    herd = random_herd(seed, 3, 0.1, records=200)
    structure = dict.fromkeys(["animal", "pe", "herd", "residual"], "diagonal")
    joint = mixspec.fit(herd.records, herd.pedigree, model=herd.model, structure=structure)
    right = herd.model.partition("~")[2]
    alone = [
        mixspec.fit(herd.records, herd.pedigree, model=f"{trait} ~ {right}")
        for trait in herd.traits
    ]
    assert_allclose(joint.loglik, sum(fit.loglik for fit in alone), atol=1e-6)
    for term, matrix in matrices_of(joint).items():
        assert_allclose(
            matrix, np.diag([matrices_of(fit)[term].item() for fit in alone]), atol=1e-3
        )
    assert (
        joint.info["free_parameters"] == 12
        and joint.components.query("trait1 != trait2")["se"].isna().all()
    )


def test_held_elements_stay_and_the_rest_is_at_its_maximum():
    case = Dense(5, (), 2, animals=90, records=260)
    hold = pd.DataFrame(
        [
            element("animal", "y1", "y2", 0.9),
            element("pe", "y2", "y2", 0),
            element("residual", "y1", "y1", 1.25),
        ]
    )
    fit = mixspec.fit(**case.inputs, hold=hold)
    g, pe, _, residual = case.matrices(fit)
    assert (g[0, 1], pe[1, 1], pe[0, 1], residual[0, 0]) == (0.9, 0, 0, 1.25) and fit.info[
        "free_parameters"
    ] == 8
    assert_stationary(case, fit, [np.eye(2), [[1, 0], [0, 0]], 1, [[0, 1], [1, 1]]])
    everything = mixspec.fit(**case.inputs, hold=case.components(case.truth))
    assert_allclose(everything.loglik, case.gls(case.truth).loglik)
    impossible = pd.DataFrame(
        [element("animal", *row) for row in (("y1", "y1", 1), ("y2", "y2", 1), ("y1", "y2", 2))]
    )
    with pytest.raises(InputError, match="impossible correlations"):
        mixspec.fit(**case.inputs, hold=impossible)


def test_holding_one_term_lets_its_twin_be_estimated():
    herd = random_herd(0, animals=200, records=150)
    inputs = {"records": herd.records.drop_duplicates("cow"), "pedigree": herd.pedigree}
    fit = mixspec.fit(
        **inputs,
        model="y1 ~ animal(cow) + pe(cow)",
        hold=pd.DataFrame([element("residual", "y1", "y1", 0.01)]),
    )
    assert_allclose(fit.loglik, mixspec.fit(**inputs, model="y1 ~ animal(cow)").loglik, atol=1e-6)


@pytest.mark.parametrize(("seed", "rank"), [(0, 1), (1, 1), (2, 2), (3, 2)])
def test_a_reduced_rank_reaches_what_a_general_optimiser_does(seed, rank):
    case = Dense(seed, (), 3, animals=50, records=90)
    fit = mixspec.fit(**case.inputs, structure=[f"animal=rank{rank}", "herd = rank 1"])
    widths = [rank, 3, 1, 3]
    matrices = case.matrices(fit)

    def cost(flat):
        roots = [part.reshape(3, -1) for part in np.split(flat, np.cumsum(widths)[:-1] * 3)]
        own = [root @ root.T for root in roots]
        slopes = [
            2 * gradient @ root for gradient, root in zip(case.gradients(own), roots, strict=True)
        ]
        return -case.gls(own).loglik, -np.concatenate(slopes, axis=None)

    start = [
        np.linalg.svd(m)[0][:, :w] * np.sqrt(np.linalg.svd(m)[1][:w])
        for m, w in zip(matrices, widths, strict=True)
    ]
    flat = np.concatenate(start, axis=None)
    assert_allclose(-cost(flat)[0], fit.loglik, atol=1e-6)
    nudged = flat + np.random.default_rng(0).normal(0, 0.01, len(flat))
    assert -minimize(cost, nudged, jac=True, options={"maxiter": 20}).fun < fit.loglik + 1e-5
    assert np.abs(cost(flat)[1]).max() < 5e-3 and fit.status != "not_converged"
    assert fit.info["free_parameters"] == 12 + 3 + (3 if rank == 1 else 5)


def test_starting_at_the_optimum_ends_at_once():
    herd = random_herd(0, 2, records=200)
    first = mixspec.fit(herd.records, herd.pedigree, model=herd.model)
    again = mixspec.fit(herd.records, herd.pedigree, model=herd.model, start=first)
    assert again.info["iterations"] <= 3 < first.info["iterations"]
    partial = mixspec.fit(
        herd.records,
        herd.pedigree,
        model=herd.model,
        start=pd.DataFrame([element("pe", "y1", "y1", 50)]),
    )
    assert_allclose([again.loglik, partial.loglik], first.loglik, atol=1e-6)


@pytest.mark.parametrize("engine", ["exact", "cg"])
def test_wald_tests_respect_interactions_and_nesting(engine):
    herd = random_herd(1, records=200)
    records = herd.records.eval("region = herd % 3")
    model = "y1 ~ C(parity) * age + C(region) + C(herd) + animal(cow)"
    components = pd.DataFrame(
        [element("animal", "y1", "y1", 1), element("residual", "y1", "y1", 2)]
    )
    found = mixspec.blup(
        records, herd.pedigree, model=model, components=components, engine=engine, wald=True
    ).wald.set_index("term")
    parity = dummies(records["parity"])
    age = records[["age"]].to_numpy()
    columns = {
        "parity": parity,
        "age": age,
        "both": parity * age,
        "region": dummies(records["region"]),
        "herd": dummies(records["herd"]),
    }

    def squares(*without):
        x = np.hstack([v for name, v in columns.items() if name not in without])
        x = np.linalg.svd(x)[0][:, : np.linalg.matrix_rank(x)]
        gls = Gls(records["y1"].to_numpy(), x, [herd.kernels()[0]], 2 * np.eye(200))
        return np.array([gls.y @ gls.p @ gls.y, -x.shape[1]])

    cases = {
        "C(parity)": ("parity", "both"),
        "age": ("age", "both"),
        "C(parity):age": ("both",),
        "C(herd)": ("herd",),
    }
    for term, left_out in cases.items():
        statistic, df = squares(*left_out) - squares(*left_out[1:])
        assert_allclose(
            found.loc[term, ["df", "f", "p"]].astype(float),
            [df, statistic / df, stats.chi2.sf(statistic, df)],
            rtol=1e-6,
        )
    assert found.loc["C(region)", "df"] == 0 and np.isnan(found.loc["C(region)", "p"])


def test_likelihood_ratios(tmp_path):
    herd = random_herd(2, 2, records=220)

    def fit(right, left="y1", records=herd.records, **options):
        return mixspec.fit(
            records, herd.pedigree, model=f"{left} ~ age + animal(cow){right}", **options
        )

    def test(one, other):
        (row,) = mixspec.lrt(one, other).test.to_dict("records")
        assert_allclose(row["statistic"], 2 * abs(one.loglik - other.loglik), atol=1e-6)
        return row["p"], stats.chi2(row["df"]).sf(row["statistic"]), row

    base = fit("", out=tmp_path / "a")
    with_pe = fit(" + pe(cow)", records=herd.records[::-1], out=tmp_path / "b")
    p, plain, row = test(with_pe, base)
    assert_allclose([p, with_pe.info["aic"]], [plain / 2, 6 - 2 * with_pe.loglik])
    assert (
        mixspec.lrt(tmp_path / "a", tmp_path / "b", out=tmp_path / "c").test["p"][0]
        == mixspec.LikelihoodRatio.load(tmp_path / "c").test["p"][0]
        == p
    )
    p, plain, row = test(fit("", "y1 + y2", structure="animal=diagonal"), fit("", "y2 + y1"))
    assert (p, row["distribution"]) == (pytest.approx(plain), "χ²(1)")
    assert test(base, fit("", residual_classes="parity"))[2]["distribution"] == "χ²(2)"
    assert "upper bound" in test(base, fit(" + pe(cow) + (1 | herd)"))[2]["distribution"]
    curve = mixspec.fit(
        herd.records, herd.pedigree, model="y1 ~ age + animal(cow, legendre(age, 1))"
    )
    p, plain, row = test(base, curve)
    assert_allclose(p, (plain + stats.chi2(1).sf(row["statistic"])) / 2 if row["statistic"] else 1)
    assert "no likelihood-ratio test" in repr(
        mixspec.lrt(with_pe, fit(" + (1 | herd) + (1 | parity)"))
    )

    shuffled = herd.records.assign(y1=herd.records["y1"][::-1].to_numpy())
    for other, message in (
        (fit(" + C(parity)"), "fixed effects"),
        (fit("", records=herd.records[1:]), "219"),
        (fit("", records=shuffled), "differ"),
        (fit("", "y2"), "traits"),
    ):
        with pytest.raises(InputError, match=message):
            mixspec.lrt(base, other)


@pytest.mark.parametrize("size", [0.4, 0.9])  # at 0.9, no matrix has all three correlations
def test_pooling_maximises_the_parts_joint_likelihood(size):
    pairs = [np.array(pair) for pair in itertools.combinations(range(3), 2)]
    parts = [
        (rows, np.array([[v, r], [r, 1]]))
        for rows, r, v in zip(pairs, (size, size, -size), (1, 1.3, 0.9), strict=True)
    ]
    weights = np.array([1.0, 2, 1])
    whole, converged = sum_expanded_parts(parts, weights, 3)

    def cost(flat):
        v = flat.reshape(3, 3) @ flat.reshape(3, 3).T
        own = [(v[np.ix_(rows, rows)], matrix) for rows, matrix in parts]
        return weights @ [np.linalg.slogdet(m)[1] + np.trace(np.linalg.solve(m, c)) for m, c in own]

    best = minimize(cost, np.eye(3).ravel(), tol=1e-10).x.reshape(3, 3)
    assert converged and np.linalg.eigvalsh(whole)[0] > 0
    assert cost(np.linalg.cholesky(whole)) < cost(best) + 1e-3
    if size < 0.5:
        assert_allclose(whole, best @ best.T, atol=1e-5)


def test_pooled_bivariate_fits_serve_as_components(tmp_path):
    herd = random_herd(0, 3, records=250)
    truth = random_covariance(np.random.default_rng(0), 3) * np.outer(
        [1e-3, 1, 1e3], [1e-3, 1, 1e3]
    )
    table = herd.components([truth] * 4)
    parts = [table.query("trait1 != @left and trait2 != @left") for left in herd.traits]
    assert_allclose(
        mixspec.pool(parts)
        .components.set_index(["term", "trait1", "trait2"])
        .loc[("pe", "y2", "y3"), "estimate"],
        truth[1, 2],
        rtol=1e-6,
    )
    assert "No part has" in repr(mixspec.pool(parts[:2]))

    right = herd.model.partition("~")[2]
    for one, other in itertools.combinations(herd.traits, 2):
        mixspec.fit(
            herd.records,
            herd.pedigree,
            model=f"{one} + {other} ~ {right}",
            out=tmp_path / f"{one}{other}",
        )
    mixspec.pool(sorted(tmp_path.iterdir()), out=tmp_path / "pooled")
    pooled = mixspec.blup(
        herd.records, herd.pedigree, model=herd.model, components=tmp_path / "pooled"
    )
    joint = mixspec.fit(herd.records, herd.pedigree, model=herd.model, start=tmp_path / "pooled")
    assert 0 < 2 * (joint.loglik - pooled.loglik) < joint.info["free_parameters"]
    assert all(np.linalg.eigvalsh(matrix)[0] > 0 for matrix in matrices_of(pooled).values())


@pytest.mark.parametrize("df", [1, 2, 5, 40, 30_001])
def test_the_tail_of_chi_square(df):
    for statistic in 0, 1e-9, 0.9 * df, df, 1.02 * df, df + 300, np.nan:
        p, _ = ratio_test(statistic, df, added=0)
        assert_allclose(p, scipy.stats.chi2.sf(statistic, df), rtol=1e-9)
