"""Components and saved fits, used with another model or other data."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError

SAVED = Path(__file__).parents[1] / "saved"
PLAIN = "milk ~ animal(cow) + pe(cow)"
CURVE = "milk ~ dim + animal(cow, legendre(dim, 1))"
COWS = 60
TESTS = 4


@pytest.fixture(scope="module")
def pedigree():
    sires = np.arange(COWS) % 6
    return pd.DataFrame({"id": [f"c{k}" for k in range(COWS)], "sire": sires + 1, "dam": 0})


@pytest.fixture(scope="module")
def records():
    rng = np.random.default_rng(1)
    cow = np.repeat(np.arange(COWS), TESTS)
    dim = np.append([5, 305], rng.integers(5, 306, len(cow) - 2))
    level, slope = rng.normal(size=(2, COWS)) + rng.normal(size=(2, 6))[:, np.arange(COWS) % 6]
    return pd.DataFrame(
        {
            "cow": [f"c{k}" for k in cow],
            "herd": [f"h{k // 7}" for k in cow],
            "dim": dim,
            "age": dim[::-1],
            "w": rng.uniform(0.5, 2, len(cow)),
            "milk": 20 + level[cow] + slope[cow] * dim / 150 + rng.normal(size=len(cow)),
            "fat": slope[cow] + rng.normal(size=len(cow)),
        }
    )


@pytest.fixture(scope="module")
def curve(records, pedigree):
    return mixspec.fit(records, pedigree, model=CURVE)


@pytest.fixture(scope="module")
def weighted(records, pedigree):
    return mixspec.fit(
        records, pedigree, model=PLAIN, weights="w", residual_classes="cut(dim, [99])"
    )


@pytest.fixture(params=["object", "folder", "copy"])
def handed(request, tmp_path):
    """Each way in which components are passed on."""

    def hand(fit):
        if request.param == "object":
            return fit
        fit.save(tmp_path / "fit")
        if request.param == "folder":
            return tmp_path / "fit"
        table = pd.read_csv(tmp_path / "fit" / "components.csv")
        table[::-1].to_csv(tmp_path / "copy.csv", index=False)
        return tmp_path / "copy.csv"

    return hand


def bare(fit):
    return fit.components.loc[:, :"estimate"]


def test_a_curve_keeps_its_limits(curve, records, pedigree, handed):
    given = handed(curve)
    fewer = records[records["dim"].between(30, 250)]
    stated = CURVE.replace("1))", "1, 5, 305))")
    expected = mixspec.blup(fewer, pedigree, model=stated, components=bare(curve))
    found = mixspec.blup(fewer, pedigree, model=CURVE, components=given)
    assert_allclose(found.ebv_sum["ebv"], expected.ebv_sum["ebv"], atol=1e-8)
    held = mixspec.fit(fewer, pedigree, model=CURVE, hold=curve.components[:3])
    assert "legendre(dim, 1, 5, 305)" in held.info["model"]

    late = pd.concat([records, records[:1].assign(dim=600)])
    with pytest.raises(InputError, match=r"'600'.*legendre\(dim, 1, 5, 305\).*keep"):
        mixspec.blup(late, pedigree, model=CURVE, components=given)
    for other in "dim, 1, 5, 600", "age, 1":
        with pytest.raises(InputError, match=r"belongs to animal\(cow, legendre\(dim, 1, 5, 305"):
            mixspec.blup(records, pedigree, model=CURVE.replace("dim, 1", other), components=given)


def test_weights_and_classes_come_with_the_components(weighted, records, pedigree, handed):
    files = {"pedigree": pedigree, "model": PLAIN, "components": handed(weighted)}
    found = mixspec.blup(records, **files)
    assert_allclose(found.ebv["reliability"], weighted.ebv["reliability"], atol=1e-6)
    for changed, options, message in [
        (records.assign(w=records["w"] * 2), {}, "weights of typically"),
        (records.assign(milk=np.log(records["milk"])), {}, "standard deviation"),
        (records, {"weights": "age"}, "`weights` 'w'"),
        (records, {"residual_classes": "cut(age, [99])"}, r"cut\(dim"),
        (records, {"model": PLAIN.replace("pe(cow)", "pe(herd)")}, r"belongs to pe\(cow\)"),
    ]:
        with pytest.raises(InputError, match=message):
            mixspec.blup(changed, **files | options)


def test_a_pedigrees_components_do_not_pass_for_a_matrixs(weighted, records):
    cows = records["cow"].unique()
    matrix = {"animal": pd.DataFrame({"one": cows, "other": cows, "value": 1.0})}
    files = {"model": PLAIN, "matrix": matrix}
    with pytest.raises(InputError, match="belongs to the pedigree, but this run has a given"):
        mixspec.blup(records, **files, components=weighted)
    edited = weighted.components.replace({"relationship": {"pedigree": "matrix"}})
    assert mixspec.blup(records, **files, components=edited).status == "given"


def test_held_starting_and_pooled_values_keep_their_meaning(curve, weighted, records, pedigree):
    other = PLAIN.replace("pe(cow)", "pe(herd)")
    with pytest.raises(InputError, match=r"belongs to pe\(cow\)"):
        mixspec.fit(records, pedigree, model=other, hold=weighted)
    started = mixspec.fit(records, pedigree, model=other, start=weighted)
    assert started.info["weights"] is None
    assert_allclose(started.loglik, mixspec.fit(records, pedigree, model=other).loglik, atol=1e-4)

    narrow = mixspec.fit(records, pedigree, model=CURVE, keep="dim < 250")
    with pytest.raises(InputError, match=r"in an earlier part to .*5, 305"):
        mixspec.pool([curve, narrow])
    with pytest.raises(InputError, match="split the variance of milk differently"):
        mixspec.pool([curve, weighted])
    pooled = mixspec.pool([curve, curve])
    again = mixspec.blup(records, pedigree, model=CURVE, keep="dim < 250", components=pooled)
    assert "5, 305" in again.info["model"]


def test_components_that_did_not_converge_serve_only_as_a_start(records, pedigree, handed):
    given = handed(mixspec.fit(records, pedigree, model=CURVE, max_iterations=1))
    with pytest.raises(InputError, match="did not converge"):
        mixspec.blup(records, pedigree, model=CURVE, components=given)
    assert mixspec.fit(records, pedigree, model=CURVE, start=given).status != "not_converged"


def test_blup_stops_on_a_new_month_alone(curve, records, pedigree, tmp_path):
    curve.save(tmp_path)
    month = records[::TESTS].assign(milk=lambda table: table["milk"] + 0.5)
    for given in curve, tmp_path, tmp_path / "components.csv":
        with pytest.raises(InputError, match=r"other.records"):
            mixspec.blup(month, pedigree, model=CURVE, components=given)
    files = {"model": CURVE, "components": curve}
    meant = mixspec.blup(month, pedigree, **files, other_records=True)
    assert "this run's records alone" in repr(meant)
    calf = pd.DataFrame({"id": ["calf"], "sire": [1], "dam": ["c1"]})
    grown = pd.concat([records, month, month[:1].assign(cow="calf")])
    assert "calf" in set(mixspec.blup(grown, pd.concat([pedigree, calf]), **files).ebv["id"])


def test_a_version_2_fit_tells_what_it_can(tmp_path):
    old = SAVED / "version-2"
    records = pd.read_csv(old / "records.csv")
    fit = mixspec.Fit.load(old / "fit")
    assert list(fit.wald) == ["term", "trait", "df", "den_df", "f", "p"]
    model = "y1 ~ dim + animal(cow, legendre(dim, 1))"
    files = {"pedigree": old / "pedigree.csv", "groups": "negative", "model": model}
    for given in fit, old / "fit", old / "fit" / "components.csv":
        again = mixspec.blup(records, **files, components=given)
        assert_allclose(again.ebv_sum["ebv"], fit.ebv_sum["ebv"], rtol=1e-4)
        with pytest.raises(InputError, match="weights of typically"):
            mixspec.blup(records.assign(w=records["w"] * 10), **files, components=given)

    shutil.copytree(old / "fit", tmp_path / "fit")
    document = tmp_path / "fit" / "fit.json"
    document.write_text(document.read_text().replace("1, 5, 305", "1"))
    for given in tmp_path / "fit", old / "pool":
        with pytest.raises(InputError, match="does not hold the limits"):
            mixspec.blup(records, **files, components=given)
    with pytest.raises(InputError, match="does not hold the limits"):
        mixspec.pool([fit, tmp_path / "fit"])


@pytest.fixture(scope="module")
def two_traits(records, pedigree):
    return mixspec.fit(records, pedigree, model="milk + fat ~ animal(cow)", keep="dim < 250")


def test_a_list_needs_the_fits_parents_and_herds_in_any_order(two_traits, records, pedigree):
    listing = mixspec.publish(two_traits, pedigree[::-1], records=records[::-1]).list
    used = records.query("dim < 250").merge(pedigree, left_on="cow", right_on="id")
    expected = used.groupby("sire")["herd"].nunique()
    assert list(listing.set_index("id")["herds"][expected.index.astype(str)]) == list(expected)

    with pytest.raises(InputError, match=r"60 animal.* other parents"):
        mixspec.publish(two_traits, pedigree.assign(sire=np.roll(pedigree["sire"], 1)))
    for other in records[:100], records.assign(herd=np.roll(records["herd"], 9)):
        with pytest.raises(InputError, match="fit's own records"):
            mixspec.publish(two_traits, pedigree, records=other)


def test_a_list_of_an_old_fit_needs_its_pedigree_file():
    old = SAVED / "version-1"
    pedigree = pd.read_csv(old / "pedigree.csv", dtype=str)
    with_sire = pedigree.index[pedigree["sire"].isin(pedigree["id"])]
    pedigree.loc[with_sire[-1], "sire"] = None
    with pytest.raises(InputError, match="not the pedigree file that the fit read"):
        mixspec.publish(old / "evaluation" / "dp", pedigree)


def test_a_reversed_trait_needs_a_negative_weight(two_traits, pedigree):
    for options, message in [
        ({"index": "milk=1,fat=30", "reverse": "fat"}, "Give fat=-30"),
        ({"index": "milk=1,fat=-30", "reverse": "fat,index"}, "Leave index out"),
        ({"index": "milk=0"}, "is not 0"),
        ({"index": "milk=1,milk=2"}, "two weights"),
    ]:
        with pytest.raises(InputError, match=message):
            mixspec.publish(two_traits, pedigree, **options)
    by_index = mixspec.publish(two_traits, pedigree, index="fat=-1", reverse="fat").list
    assert (np.diff(by_index["fat_ebv"]) > -1e-12).all()
    assert mixspec.publish(two_traits, pedigree, reverse="milk").list["milk_ebv"].argmin() == 0


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.sort_values("ebv"),
        lambda table: table.sort_values("id", kind="stable", ascending=False),
        lambda table: table[["id", "trait", "effect", "pev", "ebv", "reliability"]],
    ],
)
def test_an_edited_table_is_refused_in_every_version(edit, two_traits, tmp_path):
    two_traits.save(tmp_path / "new")
    shutil.copytree(SAVED / "version-1" / "evaluation" / "dp" / "scores", tmp_path / "old")
    for folder in tmp_path / "new", tmp_path / "old":
        path = folder / "ebv.csv"
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        assert len(mixspec.Fit.load(folder).ebv)
        edit(pd.read_csv(path, dtype={"id": str})).to_csv(path, index=False)
        with pytest.raises(InputError, match="edited after it was saved"):
            mixspec.Fit.load(folder)


def test_validate_takes_and_checks_the_components_model(weighted, records, pedigree):
    files = {"records": records.assign(late=np.arange(len(records)) // 160), "pedigree": pedigree}
    files |= {"model": PLAIN, "from_": "late=1"}
    stated = {"weights": "w", "residual_classes": "cut(dim, [99])"}
    expected = mixspec.validate(**files, **stated, components=bare(weighted))
    pd.testing.assert_frame_equal(mixspec.validate(**files, components=weighted).lr, expected.lr)
    with pytest.raises(InputError, match="`weights` 'w'"):
        mixspec.validate(**files, components=weighted, weights="age")
