"""Maternal effects, curves, groups, weights, classes, own terms and given matrices, against V."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from mixspec.inference.mixed_model import FitOptions, read_model
from mixspec.io.reading.reader import Reader
from mixspec.model.matrix_file import load_matrix
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.parameters import symmetric_basis, to_vector
from tests.dense import Gls, pedigree_table, random_herd, tabular_a
from tests.dense_models import FEATURES, Dense, dummies, polynomials


def check_against_dense(case):
    gls = case.gls(case.truth)
    inputs = case.inputs
    ebv, pev = case.breeding_values(gls)
    components = case.components(case.truth)
    exact = mixspec.blup(**inputs, components=components, engine="exact")
    cg = mixspec.blup(**inputs, components=components, engine="cg")
    assert_allclose(exact.loglik, gls.loglik, atol=1e-7)
    assert_allclose(case.in_order(exact, exact.ebv["ebv"]), ebv, atol=1e-7)
    assert_allclose(case.in_order(exact, exact.pev_blocks), pev, atol=1e-8)
    prior = np.outer(np.diag(case.terms[0][2]), np.diag(case.truth[0]))
    assert_allclose(
        case.in_order(exact, exact.ebv["reliability"]), 1 - pev.diagonal(0, 1, 2) / prior, atol=1e-7
    )
    assert_allclose(
        exact.fitted.sort_values(["trait", "line"])["residual"], gls.residuals, atol=1e-7
    )
    assert_allclose(cg.ebv["ebv"], exact.ebv["ebv"], atol=1e-4)
    assert_allclose(cg.ebv["reliability"], exact.ebv["reliability"], atol=1e-7)

    options = FitOptions(**case.options)
    model = read_model(
        options.reader(), case.records, inputs["pedigree"], case.model, options
    ).model
    names = [term if label is None else f"{term} {label}" for term, label, _, _ in case.terms]
    order = [names.index(name) for name in model.blocks]
    engine = ExactEngine(model.design, "numba")
    engine.likelihood([np.linalg.cholesky(case.truth[k]) for k in order])
    score = engine.derivatives([symmetric_basis(len(case.truth[k])) for k in order])[0]
    gradients = case.gradients(case.truth)
    assert_allclose(score, to_vector([gradients[k] for k in order]), atol=1e-6)


@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_alone(feature):
    check_against_dense(Dense(1, [feature]))


@settings(max_examples=30, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    chosen=st.lists(st.booleans(), min_size=8, max_size=8),
    traits=st.integers(1, 2),
)
def test_features_combined(seed, chosen, traits):
    case = Dense(seed, [name for name, on in zip(FEATURES, chosen, strict=True) if on], traits)
    x = case.whole_x()
    assume(np.linalg.cond(x / np.maximum(np.linalg.norm(x, axis=0), 1e-9)) < 1e3)
    check_against_dense(case)


@pytest.mark.parametrize(
    "features",
    [["maternal", "own terms", "weights", "gaps"], ["curve", "classes", "groups"], ["matrix"]],
    ids=str,
)
def test_reml_ends_where_no_feasible_direction_rises(features):
    traits = 1 if "curve" in features else 2
    case = Dense(3, features, traits, animals=90, records=260)
    fit = mixspec.fit(**case.inputs)
    matrices = case.matrices(fit)
    assert fit.status in ("converged", "boundary")
    assert_allclose(fit.loglik, case.gls(matrices).loglik, atol=1e-6)
    for matrix, gradient in zip(matrices, case.gradients(matrices), strict=True):
        assert np.abs(gradient @ matrix).max() < 5e-3 and np.linalg.eigvalsh(gradient)[-1] < 5e-3
    again = mixspec.blup(**case.inputs, components=fit)
    assert_allclose(again.ebv["ebv"], fit.ebv["ebv"], atol=1e-7)


def test_maternal_ratios_count_the_covariance_and_the_dam_comes_from_the_pedigree():
    case = Dense(2, ["maternal"], 1)
    g, pe, herd, residual = case.truth
    inputs = case.inputs | {"records": case.records.drop(columns="dam")}
    found = mixspec.blup(**inputs, components=case.components(case.truth))
    assert_allclose(found.loglik, case.gls(case.truth).loglik)
    rows = found.parameters.query("term == 'animal'")
    phenotypic = g[0, 0] + g[1, 1] + g[0, 1] + (pe + herd + residual).item()
    assert rows["effect2"].fillna("").tolist() == ["", "", "maternal", "maternal"]
    assert_allclose(
        rows["estimate"],
        [*(g[[0, 0, 1], [0, 0, 1]] / phenotypic), g[0, 1] / np.sqrt(g[0, 0] * g[1, 1])],
    )


def test_a_curve_and_its_sum(tmp_path):
    case = Dense(3, ["curve", "classes"], 1, animals=90, records=400)
    fit = mixspec.fit(**case.inputs, at="5,119,120,305", sum_over=(100, 150), out=tmp_path)
    g, pe, herd, early, late = case.matrices(fit)
    days = np.arange(100, 151)
    ebv, pev = case.breeding_values(case.gls(case.matrices(fit)))
    phi = polynomials([5, 119, 120, 305])
    total = polynomials(days).sum(axis=0)

    def heritability(estimates):
        g, pe = (estimates[[k, k + 1, k + 1, k + 2]].reshape(2, 2) for k in (0, 3))
        herd, early, late = estimates[6:]
        along = [np.diag(phi @ m @ phi.T) for m in (g, pe)]
        return along[0] / (sum(along) + herd + [early, early, late, late])

    estimates = fit.components["estimate"].to_numpy()
    rows = fit.curve.query("parameter == 'heritability'")
    assert_allclose(rows["estimate"], heritability(estimates))
    slopes = np.array(
        [(heritability(estimates + 1e-7 * e) - heritability(estimates)) / 1e-7 for e in np.eye(9)]
    )
    assert_allclose(
        rows["se"], np.sqrt(np.diag(slopes.T @ fit.sampling_covariance @ slopes)), rtol=1e-4
    )
    assert_allclose(case.in_order(fit, fit.ebv_curve["ebv"]), ebv @ phi.T, atol=1e-6)
    assert_allclose(case.in_order(fit, fit.ebv_sum["ebv"])[:, 0], ebv @ total, atol=1e-4)
    assert_allclose(case.in_order(fit, fit.ebv_sum["pev"])[:, 0], total @ pev @ total, rtol=1e-6)
    passing = (51 * herd + 20 * early + 31 * late).item()  # these cows change herd at random
    assert_allclose(
        fit.heritability_sum["estimate"], total @ g @ total / (total @ (g + pe) @ total + passing)
    )
    assert repr(mixspec.Fit.load(tmp_path)) == repr(fit)
    with pytest.raises(InputError, match="from 5 to 305"):
        mixspec.fit(**case.inputs, at=400)


def test_a_sire_model_on_a_pedigree_of_sires_and_maternal_grandsires():
    rng = np.random.default_rng(0)
    pedigree = pd.DataFrame(
        {"id": range(1, 9), "sire": [0, 0, 1, 1, 2, 3, 3, 5], "mgs": [0, 0, 0, 2, 1, 2, 4, 4]}
    )
    a = np.zeros((9, 9))
    for i, s, m in pedigree.to_numpy():
        a[i, :i] = a[:i, i] = a[s, :i] / 2 + a[m, :i] / 4
        a[i, i] = 1 + a[s, m] / 4
    records = pd.DataFrame({"bull": np.arange(160) % 8 + 1})
    records["y"] = rng.normal(size=160) + 0.3 * rng.normal(size=9)[records["bull"]]
    fit = mixspec.fit(records, pedigree, model="y ~ sire(bull)")
    sire, residual = fit.components["estimate"]
    gls = Gls(
        records["y"].to_numpy(),
        np.ones((160, 1)),
        [(dummies(records["bull"]), sire * a[1:, 1:])],
        residual * np.eye(160),
    )
    bulls = fit.ebv.set_index("id").loc[list("12345678")]
    assert_allclose(
        [fit.loglik, *bulls["ebv"], *bulls["pev"]],
        [gls.loglik, *2 * gls.effects(0), *4 * np.diag(gls.pev(0))],
    )
    assert_allclose(fit.parameters["estimate"][0], 4 * sire / (sire + residual))
    assert sire > 0 and fit.parameters["parameter"][0] == "heritability"


def test_groups_by_year_equal_the_same_groups_named():
    case = Dense(4, (), 1, animals=120, records=300)
    pedigree = case.pedigree.assign(year=2000 + np.arange(120) // 10)
    options = {"groups": "year", "group_years": 4, "group_size": 3}
    ordered = (
        mixspec.pedigree(pedigree, **options)
        .stored("ordered")
        .astype({"id": int})
        .sort_values("id")
        .reset_index(drop=True)
    )
    start = pedigree["year"] // 4 * 4
    expected = ("sire " + start.astype(str) + "-" + (start + 3).astype(str)).where(
        pedigree["sire"] == 0
    )
    assert ordered["sire_group"].fillna("").tolist() == expected.fillna("").tolist()
    assert mixspec.pedigree(pedigree, **options | {"group_size": 99}).info["counts"]["groups"] == 2

    named = ordered.assign(
        **{side: ordered[side].fillna("G " + ordered[f"{side}_group"]) for side in ("sire", "dam")}
    )
    given = {"model": case.model, "components": case.components(case.truth)}
    by_year = mixspec.blup(case.records, pedigree, **given, **options)
    by_name = mixspec.blup(case.records, named[["id", "sire", "dam"]], **given, groups="G *")
    gap = (by_year.ebv.set_index("id")["ebv"] - by_name.ebv.set_index("id")["ebv"]).to_numpy()
    assert np.ptp(gap) < 1e-8
    assert by_year.ebv["reliability"].between(0, 1).all()
    assert "relative to the groups" in repr(by_year)


@pytest.mark.parametrize("form", ["lower", "both", "no header", "square", "triangle"])
@pytest.mark.parametrize("flag", ["matrix", "inverse"])
def test_a_given_matrix_in_any_form_equals_the_pedigree(form, flag, tmp_path):
    herd = random_herd(0)
    values = herd.a if flag == "matrix" else np.linalg.inv(herd.a).round(12)
    path = tmp_path / "k.txt"
    rows, columns = np.nonzero(values if form == "both" else np.tril(values))
    table = pd.DataFrame({"one": rows + 1, "other": columns + 1, "value": values[rows, columns]})
    if form in ("square", "triangle"):
        ids = np.arange(len(values)) + 1
        if form == "triangle":
            values = np.where(np.tri(len(ids)), values, np.nan)
        pd.DataFrame(values, ids, ids).iloc[:, ::-1].to_csv(path)
    else:
        table.to_csv(path, sep=" ", header=form != "no header", index=False)
    given = {"model": herd.model, "components": herd.components(herd.truth)}
    found = mixspec.blup(herd.records, **given, **{flag: f"animal={path}"})
    expected = mixspec.blup(herd.records, herd.pedigree, **given)
    assert_allclose(found.loglik, expected.loglik)
    assert_allclose(
        found.ebv.sort_values("id").iloc[:, 3:],
        expected.ebv.sort_values("id").iloc[:, 3:],
        atol=1e-8,
    )


def triplets(matrix):
    rows, columns = np.tril_indices(len(matrix))
    return pd.DataFrame({"a": rows + 1, "b": columns + 1, "value": matrix[rows, columns]})


A = tabular_a(np.array([[-1, -1], [-1, -1], [0, 1]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": {"animal": triplets(np.ones((3, 3)))}}, "singular or not positive definite"),
        (
            {"inverse": {"animal": triplets(A - np.eye(3) * 0.9)}},
            "singular or not positive definite",
        ),
        ({"matrix": {"animal": triplets(A[:2, :2])}}, "row 3: '3' in column 'id' is not in"),
        ({"matrix": {"animal": triplets(A)[1:]}}, "no positive diagonal element for '1'"),
        (
            {"matrix": {"animal": pd.concat([triplets(A), triplets(2 * A)])}},
            "row 7.*differs from the same pair",
        ),
        ({"matrix": {"cow": triplets(A)}}, "the random terms are 'animal'"),
        ({"matrix": "animal"}, "TERM=FILE"),
        ({"groups": "year"}, "needs birth years"),
        ({"groups": "negative"}, "finds 0 groups"),
        ({"weights": "w"}, "row 2.*negative weight"),
        ({"model": "y ~ animal(id, x)"}, "legendre"),
        ({"model": ["y ~ animal(id)", "y ~ 1"]}, "appears twice"),
    ],
)
def test_bad_input(options, message):
    records = pd.DataFrame({"id": [1, 2, 3, 3], "y": [1, 3, 2, 7.0], "w": [1, -1, 1, 1]})
    pedigree = (
        None
        if options.keys() & {"matrix", "inverse"}
        else pedigree_table(np.array([[-1, -1], [-1, -1], [0, 1]]))
    )
    with pytest.raises(InputError, match=message):
        mixspec.fit(records, pedigree, **{"model": "y ~ animal(id)"} | options)


def test_the_first_row_of_a_matrix_is_a_header_only_if_it_reads_as_one(tmp_path):
    def load(text):
        (tmp_path / "g.csv").write_text(text)
        return load_matrix(Reader().open(tmp_path / "g.csv", "matrix", False), False)

    for text in "a,a,2,\nb,b,1,\n", "id,id,g\na,a,2\nb,b,1\n", "value,i,j\n2,a,a\n1,b,b\n":
        assert_allclose(load(text).relationship.diagonal, [2, 1])
    with pytest.raises(InputError, match="line 1"):
        load("a,a,#DIV/0!\nb,b,1\nc,c,1\n")


def test_poorly_known_groups_are_pointed_out():
    study = mixspec.simulate(400)
    fit = mixspec.fit(
        study.records, study.pedigree, model="fat ~ animal(cow) + pe(cow)", groups="year"
    )
    assert "poorly known" in repr(fit)
