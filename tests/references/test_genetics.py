"""Agreement with other programs on real data. These tests skip where the data are absent."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from tests.dense import by_animal, matrices_of

HOLSTEIN = "C(lact) + log(dim) + animal(id) + pe(id) + (1 | herd)"
HOLSTEIN_UNITS = {"milk": 1000, "fat": 100, "prot": 100, "scs": 1}


def reference(folder):
    return json.loads((folder / "reference.json").read_text())


def check_components(fit, expected, units=1.0):
    """Within 0.01 standard errors. The reference is for the traits divided by `units`."""
    squared = np.outer(units, units)
    for term, matrix in matrices_of(fit).items():
        errors = expected["standard_errors"][term]
        if errors is not None:
            assert (
                np.abs((matrix / squared - expected["variance_components"][term]) / errors).max()
                < 0.01
            )
            assert_allclose(
                matrices_of(fit, "se")[term] / squared, np.atleast_2d(errors), rtol=2e-3
            )


def check_loglik(fit, expected, units=1.0):
    counts = fit.info["counts"]
    freedom = np.array([counts["observations"][t] - counts["fixed_rank"][t] for t in fit.traits])
    assert abs(fit.loglik + np.sum(freedom * np.log(units)) - expected) < 1e-3


def check_ebvs(fit, path, units=1.0, precision=1e-3):
    """AIREMLF90 stops at a relative change near 1e-4, and its EBVs are as precise as that."""
    expected = pd.read_csv(path, dtype={"id": str})
    assert len(expected) * len(fit.traits) == len(fit.ebv)
    for column, scale in ("ebv", np.asarray(units)), ("pev", np.square(units)):
        values = expected.filter(like=column).to_numpy()
        error = by_animal(fit, column, expected["id"]) / scale - values
        assert (np.abs(error) / np.abs(values).max(axis=0)).max() < precision


def components_table(matrices, traits):
    rows = [
        (term, one, other, np.atleast_2d(matrix)[i, j])
        for term, matrix in matrices.items()
        for i, one in enumerate(traits)
        for j, other in enumerate(traits)
    ]
    return pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"])


@pytest.mark.parametrize("trait", HOLSTEIN_UNITS)
def test_holstein_single_traits_in_raw_units(shared, trait, backend):
    folder, unit = shared / "data/holstein_milk", HOLSTEIN_UNITS[trait]
    expected = reference(folder)["single_trait"][trait]
    files, model = (folder / "records.csv", folder / "pedigree.csv"), f"{trait} ~ {HOLSTEIN}"
    fit = mixspec.fit(*files, model=model, backend=backend)
    check_components(fit, expected["gremlin"], unit)
    check_loglik(fit, expected["gremlin"]["loglik_no_constant"], unit)
    check_ebvs(fit, folder / expected["ebv_file"], unit)

    given = {term: v * unit**2 for term, v in expected["gremlin"]["variance_components"].items()}
    blup = mixspec.blup(
        *files, model=model, components=components_table(given, [trait]), backend=backend
    )
    check_ebvs(blup, folder / expected["ebv_file"], unit, precision=1e-7)
    for column in "estimate", "se":
        found = blup.fixed.query("status == 'estimated'")[column] / unit
        assert_allclose(found, expected["fixed_effects_gremlin"][column], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("raw", [True, False])
def test_holstein_three_traits(shared, raw):
    folder, units = shared / "data/holstein_milk", np.array([1000, 100, 100])
    records, expected = pd.read_csv(folder / "records.csv"), reference(folder)["three_trait"]
    if not raw:
        records[["milk", "fat", "prot"]], units = (
            records[["milk", "fat", "prot"]] / units,
            np.ones(3),
        )
    fit = mixspec.fit(records, folder / "pedigree.csv", model=f"milk + fat + prot ~ {HOLSTEIN}")
    check_components(fit, expected["airemlf90"], units)
    check_loglik(fit, expected["loglik_at_airemlf90_estimates"]["no_constant"], units)
    check_ebvs(fit, folder / expected["ebv_file"], units)


GRYPHON = {
    "bwt_animal": "",
    "bwt_sex_animal": "+ C(sex)",
    "bwt_byear": "+ C(sex) + (1 | byear)",
    "bwt_byear_mother": "+ C(sex) + (1 | byear) + (1 | mother)",
    "bivariate": "",
    "bivariate_full": "+ C(sex) + (1 | byear) + (1 | mother)",
    "laydate_animal": "+ C(age)",
    "laydate_repeatability": "+ C(age) + pe(animal)",
    "laydate_year": "+ C(age) + pe(animal) + (1 | year)",
    "laydate_year_byear_boundary": "+ C(age) + pe(animal) + (1 | year) + (1 | byear)",
}


@pytest.mark.parametrize("name", GRYPHON)
def test_gryphon(shared, name):
    folder = shared / "data/gryphon"
    expected = reference(folder)["models"][name]
    model = f"{' + '.join(expected['traits'])} ~ animal(animal) {GRYPHON[name]}"
    fit = mixspec.fit(folder / expected["records"], folder / "pedigree.csv", model=model)
    assert fit.status == ("boundary" if "boundary" in name else "converged")
    check_components(fit, expected["asreml"])
    check_loglik(fit, expected["loglik_at_asreml_estimates"]["no_constant"])
    if "ebv_file" in expected:
        check_ebvs(fit, folder / expected["ebv_file"])
    names = {"h2": "heritability", "genetic_correlation": "correlation"}
    genetic = fit.parameters.query("term.str.startswith('animal')")
    for key in ("h2", "repeatability", "genetic_correlation"):
        rows = genetic[genetic["parameter"] == names.get(key, key)]
        for column, value in expected["asreml"].get(key, {}).items():
            assert_allclose(rows[column], value, atol=1e-4)


def check_model(fit, folder, expected, units=1.0):
    check_components(fit, expected.get("gremlin", expected["airemlf90"]), units)
    if "gremlin" in expected:
        check_loglik(fit, expected["gremlin"]["loglik_no_constant"], units)
    else:
        check_loglik(fit, expected["loglik_at_airemlf90_estimates"]["no_constant"], units)
        check_ebvs(fit, folder / expected["ebv_file"], units)


@pytest.mark.parametrize("name", ["LAS", "DOS", "multi_trait"])
def test_larch(shared, name):
    folder = shared / "data/larch"
    expected = reference(folder)["models"][name]
    model = f"{' + '.join(expected['traits'])} ~ C(year) + C(rep) + animal(id) + pe(id)"
    check_model(
        mixspec.fit(folder / "records.csv", folder / "pedigree.csv", model=model), folder, expected
    )


@pytest.mark.parametrize("name", ["H05", "C13", "multi_trait"])
def test_douglas_fir_in_raw_units(shared, name):
    folder = shared / "data/douglas_fir"
    expected = reference(folder)["models"][name]
    model = f"{' + '.join(expected['traits'])} ~ origin + animal(id) + (1 | block)"
    fit = mixspec.fit(
        folder / "records.csv",
        folder / "pedigree.csv",
        model=model,
        keep="site == s1",
        monoecious=True,
    )
    assert fit.info["counts"]["records_used"] == expected["n_records"]
    check_model(fit, folder, expected, 100)


def test_blupf90_tutorial(shared):
    folder = shared / "data/blupf90_tutorial"
    model = "y1 + y2 + y3 + y4 ~ C(farm) + C(sex) + C(year) + animal(id) + pe(id)"
    fit = mixspec.fit(folder / "records.csv", folder / "pedigree.csv", model=model)
    check_model(fit, folder, reference(folder)["four_trait"]["with_inbreeding"])


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("single_trait", "wwg ~ 0 + sex + animal(id)"),
        ("repeatability", "fat ~ 0 + C(hys) + C(parity) + animal(id) + pe(id)"),
        ("two_traits", "wwg + pwg ~ 0 + sex + animal(id)"),
        ("two_traits_missing", "wwg + pwg ~ 0 + sex + animal(id)"),
    ],
)
def test_mrode_blup(shared, name, model):
    folder = shared / "data/mrode" / name
    book = reference(folder)
    components = components_table(book["variance_components"], model.split(" ~")[0].split(" + "))
    fit = mixspec.blup(
        folder / "records.csv", folder / "pedigree.csv", model=model, components=components
    )
    for key, column in ("animal", "ebv"), ("reliability", "reliability"):
        if key in book:
            found = by_animal(fit, column, book[key]).ravel()
            assert_allclose(found, np.ravel(list(book[key].values())), atol=1e-3)
    if "pev" in book:  # the book's are up to 0.002 from a dense inverse of its own equations
        assert_allclose(by_animal(fit, "pev", book["pev"]), list(book["pev"].values()), rtol=1e-4)
    if "pe" in book:
        assert_allclose(fit.random["estimate"], list(book["pe"].values()), atol=1e-3)
    else:
        assert_allclose(
            fit.fixed["estimate"], np.ravel([book["fixed"][sex] for sex in "FM"]), atol=1e-3
        )


def test_mrode_reml(shared):
    folder = shared / "data/mrode/reml"
    book = reference(folder)
    fit = mixspec.fit(
        folder / "records.csv", folder / "pedigree.csv", model="y ~ 0 + sex + animal(id)"
    )
    assert_allclose(
        fit.components["estimate"], list(book["variance_components"].values()), atol=2e-4
    )
    assert_allclose(fit.loglik, book["loglik_no_constant"], atol=1e-4)
    assert_allclose(fit.sampling_covariance[::-1, ::-1], book["inverse_ai"]["matrix"], atol=2e-3)


@pytest.mark.parametrize("name", ["nucleus", "gazelle", "hinterwald"])
def test_inbreeding(shared, name):
    folder = shared / f"data/{name}_pedigree"
    checked = mixspec.pedigree(next(folder.glob("pedigree.*")), repair=True)
    expected = pd.read_csv(
        next(folder.glob("inbreeding.*")), dtype={"id": str}, keep_default_na=False
    )
    found = checked.inbreeding.set_index("id")["inbreeding"]
    assert len(found) == len(expected)
    assert_allclose(found[expected["id"]], expected["inbreeding"], atol=1e-10, rtol=0)
    summary = reference(folder).get("after_repair", reference(folder))
    assert_allclose(checked.info["log_det_a"], summary["log_det_A"], rtol=1e-10)
    assert_allclose(checked.a_inverse.trace(), summary["Ainv_trace"], rtol=1e-10)


def test_every_fault_of_hinterwald_is_reported_in_one_pass(shared):
    folder = shared / "data/hinterwald_pedigree"
    with pytest.raises(mixspec.InputError) as raised:
        mixspec.pedigree(folder / "pedigree.csv")
    faults = reference(folder)["errors"]
    del faults["parents_without_own_row"]
    assert all(animal in str(raised.value) for animals in faults.values() for animal in animals)


@pytest.mark.parametrize("name", ["small_1", "small_5", "small_5_missing_correlated", "medium_1"])
def test_workloads(shared, name, tmp_path):
    expected = reference(shared / "workloads")[name]
    generator = shared / "workloads/make_workload.py"
    subprocess.run([sys.executable, generator, tmp_path, *expected["options"].split()], check=True)
    traits = " + ".join(f"y{k + 1}" for k in range(expected["traits_fitted"]))
    model = f"{traits} ~ C(parity) + C(stage) + animal(animal) + pe(animal) + (1 | herd_test_day)"
    fit = mixspec.fit(tmp_path / "records.csv", tmp_path / "pedigree.csv", model=model)
    assert fit.info["ranks"] == expected["ranks"]
    if fit.status == "boundary":
        assert abs(fit.loglik - expected["loglik"]) < 0.01
    else:
        check_loglik(fit, expected["loglik"])
        check_components(fit, expected)


def book_components(**matrices):
    """By term: its matrix, and the trait and effect of each row."""
    rows = [
        (term, labels[i][0], labels[j][0], labels[i][1], labels[j][1], value)
        for term, (matrix, labels) in matrices.items()
        for (i, j), value in np.ndenumerate(np.atleast_2d(matrix))
    ]
    return pd.DataFrame(
        rows, columns=["term", "trait1", "trait2", "effect1", "effect2", "estimate"]
    )


def mrode(shared, name, model, components, **options):
    folder = shared / "data/mrode" / name
    book = reference(folder)
    given = components(book["variance_components"])
    fit = mixspec.blup(
        folder / "records.csv", folder / "pedigree.csv", model=model, components=given, **options
    )
    return book, fit, fit.ebv["ebv"].groupby(fit.ebv["id"].astype(int)).agg(list).tolist()


def values(by_id):
    return np.array(list(by_id.values()))


@pytest.mark.parametrize("engine", ["exact", "cg"])
def test_mrode_maternal(shared, engine):
    def components(v):
        own = [("bw", None)]
        return book_components(
            animal=(v["direct_maternal"], [*own, ("bw", "maternal")]),
            pe=(v["pe"], own),
            residual=(v["residual"], own),
        )

    model = "bw ~ 0 + C(pen) + C(herd) + animal(id) + maternal(dam) + pe(dam)"
    book, fit, ebv = mrode(shared, "maternal", model, components, engine=engine)
    assert_allclose(
        ebv, np.column_stack([values(book["direct"]), values(book["maternal"])]), atol=1e-3
    )
    assert_allclose(fit.random["estimate"], values(book["pe"]), atol=1e-3)
    assert_allclose(
        fit.fixed["estimate"],
        [*values(book["fixed"]["pen"]), *values(book["fixed"]["herd"])],
        atol=1e-3,
    )


@pytest.mark.parametrize("engine", ["exact", "anchored", "cg"])
def test_mrode_parent_groups(shared, engine):
    model = "wwg ~ 0 + sex + animal(id)"
    book, fit, ebv = mrode(
        shared,
        "parent_groups",
        model,
        lambda v: components_table(v, ["wwg"]),
        groups="negative",
        engine=engine,
    )
    precise = book["blupf90"]
    assert_allclose(np.ravel(ebv), values(precise["animal"]), atol=1e-6)
    assert_allclose(
        fit.fixed["estimate"],
        [*values(precise["fixed"])[::-1], *values(precise["groups"])],
        atol=1e-6,
    )


@pytest.mark.parametrize("engine", ["exact", "cg"])
def test_mrode_random_regression(shared, engine):
    def components(v):
        curve = [("fat", k) for k in "012"]
        return book_components(
            animal=(v["animal"], curve),
            pe=(v["pe"], curve),
            residual=(v["residual"], [("fat", None)]),
        )

    curve = "legendre(dim, 2, 4, 310)"
    model = f"fat ~ C(htd) + legendre(dim, 4, 4, 310) + animal(id, {curve}) + pe(id, {curve})"
    book, fit, ebv = mrode(shared, "random_regression", model, components, engine=engine)
    assert_allclose(ebv, values(book["animal"]), atol=1e-4)
    assert_allclose(fit.random["estimate"], values(book["pe"]).ravel(), atol=1e-4)


@pytest.mark.parametrize("engine", ["exact", "anchored", "cg"])
def test_mrode_unequal_design(shared, engine):
    model = [f"fat{k} ~ 0 + C(hys{k}) + animal(id)" for k in (1, 2)]
    book, fit, ebv = mrode(
        shared,
        "two_traits_unequal_design",
        model,
        lambda v: components_table(v, ["fat1", "fat2"]),
        engine=engine,
    )
    assert_allclose(ebv, values(book["animal"]), atol=1e-3)
    assert_allclose(fit.fixed["estimate"], [175.7, 219.6, 243.2, 240.5497], atol=0.05)


def test_weighted_records(shared):
    folder = shared / "data/blupf90_tutorial"
    expected = reference(folder)["single_trait_weighted"]["with_inbreeding"]["airemlf90"]
    model = "y1 ~ C(farm) + C(sex) + C(year) + animal(id)"
    fit = mixspec.fit(
        folder / "records_single.csv", folder / "pedigree.csv", model=model, weights="weight"
    )
    assert_allclose(fit.components["estimate"], values(expected["variance_components"]), rtol=5e-5)
    assert_allclose(fit.components["se"], values(expected["standard_errors"]), rtol=1e-3)


def test_wald_f(shared):
    folder = shared / "data/gryphon"
    fit = mixspec.fit(
        folder / "records.csv", folder / "pedigree.csv", model="bwt ~ C(sex) + animal(animal)"
    )
    assert_allclose(
        fit.wald["f"],
        reference(folder)["models"]["bwt_sex_animal"]["asreml"]["wald_F_sex"],
        atol=0.05,
    )
