"""`fit` and `blup` against dense formulas, and what must not change their results."""

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mixspec
from tests.dense import RANDOM, RIGHT, by_animal, matrices_of, random_herd


def fit_of(herd, **options):
    return mixspec.fit(herd.records, herd.pedigree, model=herd.model, **options)


def parameter(fit, name, term, column="estimate"):
    return fit.parameters.query("parameter == @name and term == @term")[column].to_numpy()


@pytest.mark.parametrize(
    ("traits", "missing", "singular"), [(1, 0, False), (3, 0.3, False), (2, 0.2, True)]
)
def test_blup_matches_dense_formulas_for_every_animal(traits, missing, singular, backend):
    herd = random_herd(1, traits, missing)
    matrices = herd.truth
    if singular:
        matrices = [np.outer([1, -2], [1, -2]), np.zeros((2, 2)), np.diag([0.5, 0]), matrices[3]]
    fit = mixspec.blup(
        herd.records,
        herd.pedigree,
        model=herd.model,
        components=herd.components(matrices),
        backend=backend,
    )
    gls = herd.gls(matrices)
    ids = herd.pedigree["id"]
    assert (fit.status, fit.info["backend"]) == ("given", backend)
    assert_allclose(fit.loglik, gls.loglik, rtol=1e-10)
    assert_allclose(by_animal(fit, "ebv", ids).T.ravel(), gls.effects(0), atol=1e-9)
    pev = gls.pev(0).reshape(traits, len(ids), traits, len(ids))
    order = fit.ebv["id"].unique().astype(int) - 1
    assert_allclose(fit.pev_blocks, pev[:, order, :, order], atol=1e-9)
    reliability = 1 - np.einsum("titi->it", pev) / np.outer(np.diag(herd.a), np.diag(matrices[0]))
    assert_allclose(by_animal(fit, "reliability", ids), reliability, atol=1e-9)

    def by_trait(table):
        return table.sort_values("trait", kind="stable")

    fixed = by_trait(fit.fixed.query("status == 'estimated'"))
    assert_allclose(fixed["estimate"], gls.fixed, atol=1e-8)
    assert_allclose(fixed["se"], np.sqrt(np.diag(gls.fixed_covariance)), rtol=1e-8)
    assert_allclose(by_trait(fit.fitted)["residual"], gls.residuals, atol=1e-9)
    assert_allclose(
        by_trait(fit.random.query("term == 'herd'"))["estimate"], gls.effects(2), atol=1e-9
    )


def test_no_genetic_variance_gives_zero_reliability():
    herd = random_herd(2)
    components = herd.components([np.zeros((1, 1)), *herd.truth[1:]])
    ebv = mixspec.blup(herd.records, herd.pedigree, model=herd.model, components=components).ebv
    assert not ebv[["ebv", "pev", "reliability"]].to_numpy().any()


@pytest.mark.parametrize(("seed", "traits"), [(1, 1), (2, 1), (3, 1), (4, 2), (5, 2)])
def test_no_general_optimiser_beats_the_fit(seed, traits):
    herd = random_herd(seed, traits, 0.2, animals=40, records=70)
    fit = fit_of(herd)
    found = list(matrices_of(fit).values())
    assert_allclose(fit.loglik, herd.gls(found).loglik, atol=1e-7)
    assert (np.diff(fit.info["loglik_by_iteration"]) >= 0).all()

    def loss(vector):
        return -herd.gls([root @ root.T for root in vector.reshape(4, traits, traits)]).loglik

    start = np.ravel([np.linalg.cholesky(m + 0.05 * np.eye(traits)) for m in found])
    assert -scipy.optimize.minimize(loss, start, options={"maxiter": 40}).fun < fit.loglik + 1e-6


def test_standard_errors_follow_from_the_dense_average_information():
    herd = random_herd(11, 2, 0.1, animals=250, records=600)
    fit = fit_of(herd)
    assert fit.status == "converged"
    gls = herd.gls(list(matrices_of(fit).values()))
    seen = herd.records[herd.traits].notna().to_numpy().T.ravel()
    kernels = [z @ k @ z.T for z, k in herd.kernels()] + [np.eye(len(herd.records))]
    elements = [[1, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]
    working = np.column_stack(
        [np.kron(e, k)[np.ix_(seen, seen)] @ (gls.p @ gls.y) for k in kernels for e in elements]
    )
    covariance = np.linalg.inv(working.T @ gls.p @ working / 2)
    assert_allclose(fit.sampling_covariance, covariance, rtol=1e-6, atol=1e-10)
    assert_allclose(fit.components["se"], np.sqrt(np.diag(covariance)), rtol=1e-6)

    theta = fit.components["estimate"].to_numpy()
    functions = {
        ("heritability", "animal"): lambda v: v[0] / v[::3].sum(),
        ("repeatability", "animal+pe"): lambda v: (v[0] + v[3]) / v[::3].sum(),
        ("ratio", "herd"): lambda v: v[6] / v[::3].sum(),
        ("correlation", "animal"): lambda v: v[1] / np.sqrt(v[0] * v[2]),
        ("correlation", "phenotypic"): lambda v: (
            v[1::3].sum() / np.sqrt(v[::3].sum() * v[2::3].sum())
        ),
    }
    for key, function in functions.items():
        slope = scipy.optimize.approx_fprime(theta, function)
        assert_allclose(parameter(fit, *key)[0], function(theta), rtol=1e-12)
        assert_allclose(
            parameter(fit, *key, "se")[0], np.sqrt(slope @ covariance @ slope), rtol=1e-5
        )
    assert_allclose(fit.heritability_within["estimate"][0], theta[0] / theta[[0, 3, 9]].sum())


def test_a_zero_variance_is_reached_exactly_and_has_no_standard_error():
    herd = random_herd(6)
    as_fixed = herd.model.replace("(1 | herd)", "C(herd)")
    fixed = mixspec.fit(herd.records, herd.pedigree, model=as_fixed).fixed
    effects = fixed.query("term == 'C(herd)'")["estimate"].to_numpy()
    herd.records["y1"] -= effects[herd.records["herd"] - 1]
    fit = fit_of(herd)
    without = mixspec.fit(
        herd.records, herd.pedigree, model=herd.model.replace(" + (1 | herd)", "")
    )
    components = fit.components.set_index("term")
    assert fit.status == "boundary"
    assert components.loc["herd", "estimate"] == 0 and np.isnan(components.loc["herd", "se"])
    assert_allclose(fit.loglik, without.loglik, atol=1e-7)
    assert_allclose(
        components.drop("herd")[["estimate", "se"]],
        without.components[["estimate", "se"]],
        rtol=1e-3,
    )


def test_a_genetic_correlation_of_one_is_labelled():
    herd = random_herd(7, 2, truth=[2 * np.ones((2, 2)), np.eye(2) / 2, np.eye(2), np.eye(2)])
    difference = herd.records["y2"] - herd.records["y1"]
    herd.records["y2"] -= difference.groupby(herd.records["cow"]).transform("mean") * 0.9
    fit = fit_of(herd)
    assert (fit.status, fit.info["ranks"]["animal"]) == ("boundary", 1)
    assert_allclose(parameter(fit, "correlation", "animal"), 1)
    assert np.isnan(parameter(fit, "correlation", "animal", "se")).all()


def test_a_residual_variance_of_zero_is_labelled():
    herd = random_herd(8, animals=120)
    values = np.linalg.matrix_power(herd.a, 2) @ np.random.default_rng(0).normal(size=120)
    records = pd.DataFrame({"cow": herd.pedigree["id"], "y": values})
    fit = mixspec.fit(records, herd.pedigree, model="y ~ animal(cow)")
    assert (fit.status, fit.info["ranks"]["residual"]) == ("boundary", 0)
    assert 0.999 < parameter(fit, "heritability", "animal")[0] <= 1


def test_pruning_the_pedigree_for_the_iterates_changes_nothing(monkeypatch):
    herd = random_herd(11, 2, 0.2)
    whole = fit_of(herd)
    monkeypatch.setattr("mixspec.model.design._FEWEST_PRUNED", 0)
    pruned = fit_of(herd)
    assert pruned.info["equations"] < whole.info["equations"]
    assert_allclose(pruned.ebv[["ebv", "pev"]], whole.ebv[["ebv", "pev"]], atol=1e-7)


def test_a_fit_that_is_stopped_early_says_so():
    fit = fit_of(random_herd(9, 2), max_iterations=2)
    assert fit.status == "not_converged"
    assert "NOT converge" in repr(fit)


@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_row_order_and_labels_do_not_matter(seed):
    herd = random_herd(seed, 2, 0.2)
    rng = np.random.default_rng(seed)
    label = dict(enumerate(["0", *(f"PL{k:05d}" for k in rng.permutation(len(herd.a)))]))
    records = herd.records.assign(cow=herd.records["cow"].map(label), herd=-herd.records["herd"])
    pedigree = herd.pedigree.map(label.get).sample(frac=1, random_state=rng)
    plain = fit_of(herd)
    shuffled = mixspec.fit(records.sample(frac=1, random_state=rng), pedigree, model=herd.model)
    assert_allclose(plain.loglik, shuffled.loglik, atol=1e-7)
    assert_allclose(plain.components["estimate"], shuffled.components["estimate"], atol=1e-4)
    ids = herd.pedigree["id"]
    relabelled = by_animal(shuffled, "ebv", ids.map(label))
    assert_allclose(by_animal(plain, "ebv", ids), relabelled, atol=1e-4)


def test_units_and_means_do_not_matter():
    herd = random_herd(11, 3, 0.2, animals=150, records=400)
    plain = fit_of(herd)
    scale = np.array([1e-6, 1e6, 1])
    herd.records[herd.traits] = herd.records[herd.traits] * scale + [0, 0, 1e8]
    herd.records["age"] += 1e8
    scaled = fit_of(herd)
    assert_allclose(
        scaled.parameters[["estimate", "se"]], plain.parameters[["estimate", "se"]], atol=1e-5
    )
    shift = (herd.records[herd.traits].count().to_numpy() - 4) @ np.log(scale)
    assert_allclose(scaled.loglik, plain.loglik - shift, atol=1e-5)
    ids = herd.pedigree["id"]
    assert_allclose(by_animal(scaled, "ebv", ids) / scale, by_animal(plain, "ebv", ids), atol=1e-5)


def test_models_without_a_pedigree_or_without_random_terms():
    records = random_herd(3).records
    fit = mixspec.fit(records, model="y1 ~ age")
    slope, residuals = np.polyfit(records["age"], records["y1"], 1, full=True)[:2]
    assert_allclose(fit.fixed["estimate"], slope[::-1])
    assert_allclose(fit.components["estimate"], residuals / (len(records) - 2), rtol=1e-5)

    balanced = pd.DataFrame(
        {"y": records["y1"][:120] + np.repeat(np.arange(12), 10), "g": np.repeat(np.arange(12), 10)}
    )
    within = balanced.groupby("g")["y"].var().mean()
    groups = balanced.groupby("g")["y"].mean().var()
    found = mixspec.fit(balanced, model="y ~ (1 | g)").components["estimate"]
    assert_allclose(found, [groups - within / 10, within], rtol=1e-4)


def test_traits_never_recorded_together_leave_the_residual_covariance_open(caplog):
    herd = random_herd(4, 2, animals=200, records=500)
    herd.records.loc[::2, "y1"] = herd.records.loc[1::2, "y2"] = np.nan
    fit = fit_of(herd)
    assert "residual covariance of 'y1' and 'y2' cannot be estimated" in caplog.text
    row = fit.components.query("term == 'residual' and trait1 != trait2").iloc[0]
    assert abs(row["estimate"]) < 1e-4 and np.isnan(row["se"])
    assert fit.components.query("term == 'herd'")["se"].notna().all()
    assert np.isnan(parameter(fit, "correlation", "residual")).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (f"y1 + y2 + total ~ {RIGHT}", "'y1', 'y2', 'total', one is a linear function"),
        (f"y1 + Y1 ~ {RIGHT}", "'y1' appears twice"),
        ("y1 ~ 0", "no effect on the right"),
        (f"y1 + one ~ {RIGHT}", "'one' is constant"),
        (f"y1 ~ C(herd) + {RANDOM}", "variance of 'herd' cannot be estimated"),
        (f"y1 ~ {RANDOM} + (1 | cow)", "'pe', 'cow' cannot be separated"),
        (f"y1 ~ {RANDOM} + (1 | one)", "variance of 'one' cannot be estimated"),
    ],
)
def test_what_cannot_be_estimated_stops_the_fit(model, message):
    herd = random_herd(5, 2)
    records = herd.records.eval("total = y1 + 2 * y2").assign(one=1.0)
    with pytest.raises(mixspec.InputError, match=message):
        mixspec.fit(records, herd.pedigree, model=model)


def test_pe_with_single_records_stops_reml_but_not_blup():
    herd = random_herd(5)
    herd.records = herd.records.drop_duplicates("cow")
    with pytest.raises(
        mixspec.InputError, match=r"'pe', 'residual' cannot be separated.*one record"
    ):
        fit_of(herd)
    fit = mixspec.blup(
        herd.records, herd.pedigree, model=herd.model, components=herd.components(herd.truth)
    )
    assert_allclose(fit.loglik, herd.gls(herd.truth).loglik)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.drop(1), "no estimate for term 'animal', trait1 'y1' and trait2 'y2'"),
        (lambda c: c.replace("herd", "farm"), "'farm'.* is not a term of the model"),
        (lambda c: c.assign(estimate=[1, 2, 1] * 4), "impossible correlations"),
        (lambda c: pd.concat([c, c[:1].assign(estimate=9)]), "differs from an earlier row"),
    ],
)
def test_faulty_components_are_refused(change, message):
    herd = random_herd(1, 2)
    with pytest.raises(mixspec.InputError, match=message):
        mixspec.blup(
            herd.records,
            herd.pedigree,
            model=herd.model,
            components=change(herd.components(herd.truth)),
        )


def test_a_saved_fit_opens_whole_and_gives_blup_its_components(tmp_path):
    herd = random_herd(1, 2, 0.2)
    fit = fit_of(herd, out=tmp_path / "fit")
    opened = mixspec.Fit.load(tmp_path / "fit")
    assert repr(opened) == repr(fit) and opened.tables == fit.tables
    for name in fit.tables:
        pd.testing.assert_frame_equal(opened.stored(name), fit.stored(name), check_exact=True)
    assert np.array_equal(opened.pev_blocks, fit.pev_blocks)
    again = mixspec.blup(herd.records, herd.pedigree, model=herd.model, components=tmp_path / "fit")
    assert_allclose(again.ebv[["ebv", "pev"]], fit.ebv[["ebv", "pev"]], atol=1e-9)


def test_a_result_cannot_be_changed_through_its_tables():
    fit = fit_of(random_herd(1))
    table = fit.ebv
    before = fit.ebv["ebv"].sum()
    table.loc[:, "ebv"] = 0.0
    fit.info["status"] = "other"
    assert fit.ebv["ebv"].sum() == before and fit.status != "other"
