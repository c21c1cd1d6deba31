"""Agreement with other programs on real data. These tests skip where the data are absent."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mixspec
from tests.dense import by_animal, matrices_of
from tests.references.strict import assert_agrees, read_reference

HOLSTEIN = "C(lact) + log(dim) + animal(id) + pe(id) + (1 | herd)"
HOLSTEIN_UNITS = {"milk": 1000, "fat": 100, "prot": 100, "scs": 1}


def data_files(folder):
    return folder / "records.csv", folder / "pedigree.csv"


def values(by_name):
    return np.array(list(by_name.values()))


def check_components(fit, expected, units=1.0, at_zero=()):
    """Within 0.01 standard errors. The reference is for the traits divided by `units`.

    The peer gives no standard error for the terms `at_zero`, so they must be zero on both sides.
    """
    squared_units = np.outer(units, units)
    estimates = matrices_of(fit)
    standard_errors = matrices_of(fit, "se")
    assert estimates.keys() == expected["variance_components"].keys()
    assert set(at_zero) <= estimates.keys()
    for term, matrix in estimates.items():
        estimate = matrix / squared_units
        their_estimate = np.atleast_2d(expected["variance_components"][term])
        their_errors = expected["standard_errors"][term]
        if term in at_zero:
            assert their_errors is None
            assert_agrees([estimate.item(), their_estimate.item()], [0, 0], atol=1e-6)
        else:
            assert_agrees(standard_errors[term] / squared_units, their_errors, rtol=2e-3)
            assert estimate.shape == their_estimate.shape
            assert np.abs((estimate - their_estimate) / their_errors).max() < 0.01


def check_loglik(fit, expected, units=1.0):
    counts = fit.info["counts"]
    freedom = np.array([counts["observations"][t] - counts["fixed_rank"][t] for t in fit.traits])
    assert abs(fit.loglik + np.sum(freedom * np.log(units)) - expected) < 1e-3


def check_ebvs(fit, path, units=1.0, precision=1e-3):
    """AIREMLF90 stops at a relative change near 1e-4, and its EBVs are as precise as that."""
    expected = pd.read_csv(path, dtype={"id": str})
    assert expected["id"].is_unique
    assert len(expected) * len(fit.traits) == len(fit.ebv)
    for column, scale in ("ebv", np.asarray(units)), ("pev", np.square(units)):
        theirs = expected.filter(like=column).to_numpy()
        ours = by_animal(fit, column, expected["id"]) / scale
        largest = np.abs(theirs).max(axis=0)
        assert_agrees(ours / largest, theirs / largest, rtol=0, atol=precision)


def check_against_gremlin(fit, expected, units=1.0):
    """gremlin fits one trait, and the references hold no EBVs from it."""
    check_components(fit, expected["gremlin"], units)
    check_loglik(fit, expected["gremlin"]["loglik_no_constant"], units)


def check_against_airemlf90(fit, folder, expected, units=1.0):
    check_components(fit, expected["airemlf90"], units)
    check_loglik(fit, expected["loglik_at_airemlf90_estimates"]["no_constant"], units)
    check_ebvs(fit, folder / expected["ebv_file"], units)


def components_table(matrices, traits):
    rows = []
    for term, matrix in matrices.items():
        for (i, j), value in np.ndenumerate(np.atleast_2d(matrix)):
            rows.append((term, traits[i], traits[j], value))
    return pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"])


@pytest.mark.parametrize("trait", HOLSTEIN_UNITS)
def test_holstein_single_traits_in_raw_units(shared, trait, backend):
    folder = shared / "data/holstein_milk"
    unit = HOLSTEIN_UNITS[trait]
    expected = read_reference(folder)["single_trait"][trait]
    model = f"{trait} ~ {HOLSTEIN}"
    fit = mixspec.fit(*data_files(folder), model=model, backend=backend)
    check_against_gremlin(fit, expected, unit)
    check_ebvs(fit, folder / expected["ebv_file"], unit)

    components = components_table(expected["gremlin"]["variance_components"], [trait])
    components["estimate"] *= unit**2
    blup = mixspec.blup(*data_files(folder), model=model, components=components, backend=backend)
    check_ebvs(blup, folder / expected["ebv_file"], unit, precision=1e-7)
    for column in "estimate", "se":
        fixed = blup.fixed.query("status == 'estimated'")[column] / unit
        assert_agrees(fixed, expected["fixed_effects_gremlin"][column], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("raw", [True, False])
def test_holstein_three_traits(shared, raw):
    folder = shared / "data/holstein_milk"
    records = pd.read_csv(folder / "records.csv", dtype={"id": str})
    units = np.array([1000, 100, 100])
    if not raw:
        traits = ["milk", "fat", "prot"]
        records[traits] = records[traits] / units
        units = np.ones(3)
    fit = mixspec.fit(records, folder / "pedigree.csv", model=f"milk + fat + prot ~ {HOLSTEIN}")
    check_against_airemlf90(fit, folder, read_reference(folder)["three_trait"], units)


# For each model: its further terms, and what the reference holds beyond the variance components.
GRYPHON = {
    "bwt_animal": ("", {"h2"}),
    "bwt_sex_animal": ("+ C(sex)", {"h2", "ebv_file"}),
    "bwt_byear": ("+ C(sex) + (1 | byear)", {"h2"}),
    "bwt_byear_mother": ("+ C(sex) + (1 | byear) + (1 | mother)", set()),
    "bivariate": ("", {"h2", "genetic_correlation", "ebv_file"}),
    "bivariate_full": ("+ C(sex) + (1 | byear) + (1 | mother)", {"genetic_correlation"}),
    "laydate_animal": ("+ C(age)", set()),
    "laydate_repeatability": ("+ C(age) + pe(animal)", {"h2", "repeatability", "ebv_file"}),
    "laydate_year": ("+ C(age) + pe(animal) + (1 | year)", set()),
    "laydate_year_byear_boundary": ("+ C(age) + pe(animal) + (1 | year) + (1 | byear)", set()),
}
PARAMETER_NAMES = {
    "h2": "heritability",
    "repeatability": "repeatability",
    "genetic_correlation": "correlation",
}


@pytest.mark.parametrize("name", GRYPHON)
def test_gryphon(shared, name):
    folder = shared / "data/gryphon"
    expected = read_reference(folder)["models"][name]
    terms, extras = GRYPHON[name]
    assert extras == {"ebv_file", *PARAMETER_NAMES} & {*expected, *expected["asreml"]}
    at_zero = ["byear"] if name == "laydate_year_byear_boundary" else []

    model = f"{' + '.join(expected['traits'])} ~ animal(animal) {terms}"
    fit = mixspec.fit(folder / expected["records"], folder / "pedigree.csv", model=model)
    assert fit.status == ("boundary" if at_zero else "converged")
    check_components(fit, expected["asreml"], at_zero=at_zero)
    check_loglik(fit, expected["loglik_at_asreml_estimates"]["no_constant"])
    if "ebv_file" in extras:
        check_ebvs(fit, folder / expected["ebv_file"])
    genetic = fit.parameters.query("term.str.startswith('animal')")
    for key in extras - {"ebv_file"}:
        rows = genetic[genetic["parameter"] == PARAMETER_NAMES[key]]
        for column in "estimate", "se":
            assert_agrees(rows[column], expected["asreml"][key][column], atol=1e-4)


@pytest.mark.parametrize("name", ["LAS", "DOS", "multi_trait"])
def test_larch(shared, name):
    folder = shared / "data/larch"
    expected = read_reference(folder)["models"][name]
    model = f"{' + '.join(expected['traits'])} ~ C(year) + C(rep) + animal(id) + pe(id)"
    fit = mixspec.fit(*data_files(folder), model=model)
    if name == "multi_trait":
        check_against_airemlf90(fit, folder, expected)
    else:
        check_against_gremlin(fit, expected)


@pytest.mark.parametrize("name", ["H05", "C13", "multi_trait"])
def test_douglas_fir_in_raw_units(shared, name):
    folder = shared / "data/douglas_fir"
    expected = read_reference(folder)["models"][name]
    model = f"{' + '.join(expected['traits'])} ~ origin + animal(id) + (1 | block)"
    fit = mixspec.fit(*data_files(folder), model=model, keep="site == s1", monoecious=True)
    assert fit.info["counts"]["records_used"] == expected["n_records"]
    if name == "multi_trait":
        check_against_airemlf90(fit, folder, expected, units=100)
    else:
        check_against_gremlin(fit, expected, units=100)


def test_blupf90_tutorial(shared):
    folder = shared / "data/blupf90_tutorial"
    model = "y1 + y2 + y3 + y4 ~ C(farm) + C(sex) + C(year) + animal(id) + pe(id)"
    fit = mixspec.fit(*data_files(folder), model=model)
    check_against_airemlf90(fit, folder, read_reference(folder)["four_trait"]["with_inbreeding"])


def test_weighted_records(shared):
    folder = shared / "data/blupf90_tutorial"
    expected = read_reference(folder)["single_trait_weighted"]["with_inbreeding"]["airemlf90"]
    model = "y1 ~ C(farm) + C(sex) + C(year) + animal(id)"
    fit = mixspec.fit(
        folder / "records_single.csv", folder / "pedigree.csv", model=model, weights="weight"
    )
    assert_agrees(fit.components["estimate"], values(expected["variance_components"]), rtol=5e-5)
    assert_agrees(fit.components["se"], values(expected["standard_errors"]), rtol=1e-3)


def test_wald_f(shared):
    folder = shared / "data/gryphon"
    expected = read_reference(folder)["models"]["bwt_sex_animal"]["asreml"]
    fit = mixspec.fit(*data_files(folder), model="bwt ~ C(sex) + animal(animal)")
    assert_agrees(fit.wald["f"], expected["wald_F_sex"], atol=0.05)


@pytest.mark.parametrize("name", ["nucleus", "gazelle", "hinterwald"])
def test_inbreeding(shared, name):
    folder = shared / f"data/{name}_pedigree"
    checked = mixspec.pedigree(next(folder.glob("pedigree.*")), repair=True)
    reference_file = next(folder.glob("inbreeding.*"))
    expected = pd.read_csv(reference_file, dtype={"id": str}, keep_default_na=False)
    inbreeding = checked.inbreeding.set_index("id")["inbreeding"]
    assert sorted(inbreeding.index) == sorted(expected["id"])
    assert_agrees(inbreeding[expected["id"]], expected["inbreeding"], atol=1e-10, rtol=0)
    summary = read_reference(folder)
    if name == "hinterwald":
        summary = summary["after_repair"]
    assert_agrees(checked.info["log_det_a"], summary["log_det_A"], rtol=1e-10)
    assert_agrees(checked.a_inverse.trace(), summary["Ainv_trace"], rtol=1e-10)


def test_every_fault_of_hinterwald_is_reported_in_one_pass(shared):
    folder = shared / "data/hinterwald_pedigree"
    with pytest.raises(mixspec.InputError) as raised:
        mixspec.pedigree(folder / "pedigree.csv")
    faults = read_reference(folder)["errors"]
    counts = {
        "own_dam": 1,
        "loop_through_dams": 4,
        "female_used_as_sire": 1,
        "born_no_later_than_a_parent": 5,
    }
    assert faults.keys() == {*counts, "parents_without_own_row"}  # The last is no fault here.
    for fault, count in counts.items():
        assert len(faults[fault]) == count
        for animal in faults[fault]:
            assert animal in str(raised.value)


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("small_1", "converged"),
        ("small_5", "boundary"),
        ("small_5_missing_correlated", "boundary"),
        ("medium_1", "converged"),
    ],
)
def test_workloads(shared, name, status, tmp_path):
    expected = read_reference(shared / "workloads")[name]
    generator = shared / "workloads/make_workload.py"
    subprocess.run([sys.executable, generator, tmp_path, *expected["options"].split()], check=True)
    traits = " + ".join(f"y{k + 1}" for k in range(expected["traits_fitted"]))
    model = f"{traits} ~ C(parity) + C(stage) + animal(animal) + pe(animal) + (1 | herd_test_day)"
    fit = mixspec.fit(*data_files(tmp_path), model=model)
    assert fit.status == status
    assert fit.info["ranks"] == expected["ranks"]
    if status == "boundary":
        # At a boundary the reference has no standard errors to measure the estimates by.
        assert "standard_errors" not in expected
        assert abs(fit.loglik - expected["loglik"]) < 0.01
    else:
        check_loglik(fit, expected["loglik"])
        check_components(fit, expected)


class MrodeExample:
    """A worked example of Mrode's book, with the values that the book prints."""

    def __init__(self, shared, name):
        self.folder = shared / "data/mrode" / name
        self.book = read_reference(self.folder)
        self.variances = self.book["variance_components"]

    def blup(self, model, components, **options):
        return mixspec.blup(*data_files(self.folder), model=model, components=components, **options)


def ebvs_by_id(fit, column="ebv"):
    """Every animal, in the order of its number, × its traits or effects."""
    return fit.ebv[column].groupby(fit.ebv["id"].astype(int)).agg(list).tolist()


def components_with_effects(**matrices):
    """By term: its matrix, and the trait and effect of each row."""
    rows = []
    for term, (matrix, labels) in matrices.items():
        traits, effects = zip(*labels, strict=True)
        for (i, j), value in np.ndenumerate(np.atleast_2d(matrix)):
            rows.append((term, traits[i], traits[j], effects[i], effects[j], value))
    columns = ["term", "trait1", "trait2", "effect1", "effect2", "estimate"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize(
    ("name", "traits", "precisions"),
    [
        ("single_trait", ["wwg"], {"reliability"}),
        ("two_traits", ["wwg", "pwg"], {"pev"}),
        ("two_traits_missing", ["wwg", "pwg"], set()),  # The book prints neither for this one.
    ],
)
def test_mrode_blup(shared, name, traits, precisions):
    example = MrodeExample(shared, name)
    book = example.book
    assert precisions == book.keys() & {"reliability", "pev"}
    model = f"{' + '.join(traits)} ~ 0 + sex + animal(id)"
    fit = example.blup(model, components_table(example.variances, traits))
    assert_agrees(ebvs_by_id(fit), values(book["animal"]), atol=1e-3)
    assert_agrees(fit.fixed["estimate"], np.ravel([book["fixed"][sex] for sex in "FM"]), atol=1e-3)
    if "reliability" in precisions:
        assert_agrees(ebvs_by_id(fit, "reliability"), values(book["reliability"]), atol=1e-3)
    if "pev" in precisions:  # The book's are up to 0.002 from a dense inverse of its own equations.
        assert_agrees(ebvs_by_id(fit, "pev"), values(book["pev"]), rtol=1e-4)


def test_mrode_repeatability(shared):
    """The book sets other fixed levels to zero than mixspec does, so those are not compared."""
    example = MrodeExample(shared, "repeatability")
    model = "fat ~ 0 + C(hys) + C(parity) + animal(id) + pe(id)"
    fit = example.blup(model, components_table(example.variances, ["fat"]))
    assert_agrees(ebvs_by_id(fit), values(example.book["animal"]), atol=1e-3)
    assert_agrees(fit.random["estimate"], values(example.book["pe"]), atol=1e-3)


def test_mrode_reml(shared):
    example = MrodeExample(shared, "reml")
    book = example.book
    fit = mixspec.fit(*data_files(example.folder), model="y ~ 0 + sex + animal(id)")
    assert_agrees(fit.components["estimate"], values(example.variances), atol=2e-4)
    assert_agrees(fit.loglik, book["loglik_no_constant"], atol=1e-4)
    assert_agrees(fit.sampling_covariance[::-1, ::-1], book["inverse_ai"]["matrix"], atol=2e-3)


@pytest.mark.parametrize("engine", ["exact", "cg"])
def test_mrode_maternal(shared, engine):
    example = MrodeExample(shared, "maternal")
    book = example.book
    direct = [("bw", None)]
    components = components_with_effects(
        animal=(example.variances["direct_maternal"], [*direct, ("bw", "maternal")]),
        pe=(example.variances["pe"], direct),
        residual=(example.variances["residual"], direct),
    )
    model = "bw ~ 0 + C(pen) + C(herd) + animal(id) + maternal(dam) + pe(dam)"
    fit = example.blup(model, components, engine=engine)
    genetic = np.column_stack([values(book["direct"]), values(book["maternal"])])
    assert_agrees(ebvs_by_id(fit), genetic, atol=1e-3)
    assert_agrees(fit.random["estimate"], values(book["pe"]), atol=1e-3)
    fixed = [*values(book["fixed"]["pen"]), *values(book["fixed"]["herd"])]
    assert_agrees(fit.fixed["estimate"], fixed, atol=1e-3)


@pytest.mark.parametrize("engine", ["exact", "anchored", "cg"])
def test_mrode_parent_groups(shared, engine):
    example = MrodeExample(shared, "parent_groups")
    components = components_table(example.variances, ["wwg"])
    fit = example.blup("wwg ~ 0 + sex + animal(id)", components, groups="negative", engine=engine)
    precise = example.book["blupf90"]
    assert_agrees(ebvs_by_id(fit), values(precise["animal"]), atol=1e-6)
    fixed = [*values(precise["fixed"])[::-1], *values(precise["groups"])]
    assert_agrees(fit.fixed["estimate"], fixed, atol=1e-6)


@pytest.mark.parametrize("engine", ["exact", "cg"])
def test_mrode_random_regression(shared, engine):
    example = MrodeExample(shared, "random_regression")
    coefficients = [("fat", order) for order in "012"]
    components = components_with_effects(
        animal=(example.variances["animal"], coefficients),
        pe=(example.variances["pe"], coefficients),
        residual=(example.variances["residual"], [("fat", None)]),
    )
    curve = "legendre(dim, 2, 4, 310)"
    model = f"fat ~ C(htd) + legendre(dim, 4, 4, 310) + animal(id, {curve}) + pe(id, {curve})"
    fit = example.blup(model, components, engine=engine)
    assert_agrees(ebvs_by_id(fit), values(example.book["animal"]), atol=1e-4)
    assert_agrees(fit.random["estimate"], values(example.book["pe"]).ravel(), atol=1e-4)


@pytest.mark.parametrize("engine", ["exact", "anchored", "cg"])
def test_mrode_unequal_design(shared, engine):
    example = MrodeExample(shared, "two_traits_unequal_design")
    model = [f"fat{k} ~ 0 + C(hys{k}) + animal(id)" for k in (1, 2)]
    fit = example.blup(model, components_table(example.variances, ["fat1", "fat2"]), engine=engine)
    assert_agrees(ebvs_by_id(fit), values(example.book["animal"]), atol=1e-3)
    assert_agrees(fit.fixed["estimate"], [175.7, 219.6, 243.2, 240.5497], atol=0.05)
