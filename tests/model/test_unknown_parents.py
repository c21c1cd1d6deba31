"""Records with an unknown dam or sire, against a pedigree in which each has a parent made up."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import mixspec
from tests.dense import Gls, pedigree_table, random_parents, tabular_a

ANIMALS = 60
MATERNAL = "y ~ animal(id) + maternal(dam) + pe(dam)"
G = np.array([[2.0, -0.5], [-0.5, 1.0]])
COMPONENTS = pd.DataFrame(
    [
        ("animal", None, None, 2.0),
        ("animal", None, "maternal", -0.5),
        ("animal", "maternal", "maternal", 1.0),
        ("pe", None, None, 0.7),
        ("residual", None, None, 3.0),
    ],
    columns=["term", "effect1", "effect2", "estimate"],
).assign(trait1="y", trait2="y")


@pytest.fixture
def herd():
    rng = np.random.default_rng(3)
    parents = random_parents(rng, ANIMALS, unknown=0.3)
    animals = np.repeat(np.arange(ANIMALS), 2)
    return parents, pd.DataFrame({"id": animals + 1, "y": rng.normal(size=len(animals)) * 3})


def with_dams_made_up(parents):
    """They come first. Also returns their count."""
    lacking = parents[:, 1] < 0
    count = lacking.sum()
    shifted = np.where(parents < 0, -1, parents + count)
    shifted[lacking, 1] = np.arange(count)
    return np.vstack([np.full((count, 2), -1), shifted]), count


def dense_maternal(parents, records, a=None, q=None):
    whole, count = with_dams_made_up(parents)
    animals = records["id"].to_numpy() - 1 + count
    direct = np.eye(len(whole))[animals]
    dams = np.eye(len(whole))[whole[animals, 1]]
    a = tabular_a(whole) if a is None else a
    random = [(np.hstack([direct, dams]), np.kron(G, a)), (dams, 0.7 * np.eye(len(whole)))]
    x = np.ones((len(records), 1))
    if q is not None:
        x = np.column_stack([x, direct @ q, dams @ q])
    return Gls(records["y"].to_numpy(), x, random, 3 * np.eye(len(records))), count


def by_effect(fit, column):
    table = fit.ebv.assign(id=fit.ebv["id"].astype(int), effect=fit.ebv["effect"].fillna(""))
    return table.pivot(index="effect", columns="id", values=column).to_numpy()


@pytest.mark.parametrize("dams", ["from the pedigree", "in the records", "with gaps"])
def test_an_unknown_dam_is_a_founder_with_one_offspring(herd, dams):
    parents, records = herd
    if dams != "from the pedigree":
        records["dam"] = parents[records["id"] - 1, 1] + 1
    if dams == "with gaps":
        records.loc[::3, "dam"] = 0
    fit = mixspec.blup(records, pedigree_table(parents), model=MATERNAL, components=COMPONENTS)
    dense, count = dense_maternal(parents, records)
    assert fit.info["counts"]["records_used"] == len(records)
    assert any(f"{2 * count} record(s) have an unknown dam" in note for note in fit.info["notes"])
    assert_allclose(by_effect(fit, "ebv"), dense.effects(0).reshape(2, -1)[:, count:], atol=1e-9)
    assert_allclose(by_effect(fit, "pev"), np.diag(dense.pev(0)).reshape(2, -1)[:, count:])
    assert_allclose(fit.fitted["residual"], dense.residuals, atol=1e-9)


def test_an_unknown_dam_is_of_her_parent_group(herd):
    parents, records = herd
    in_group = (parents < 0) & (np.random.default_rng(0).random(parents.shape) < 0.5)
    pedigree = pedigree_table(parents)
    pedigree[["sire", "dam"]] -= in_group
    whole, count = with_dams_made_up(parents)
    q = np.zeros(len(whole) + 1)
    q[:count] = in_group[parents[:, 1] < 0, 1]
    for k, (sire, dam) in enumerate(whole[count:]):
        q[count + k] = (q[sire] + in_group[k, 0] + q[dam]) / 2
    dense, _ = dense_maternal(parents, records, q=q[:-1])
    fit = mixspec.blup(records, pedigree, model=MATERNAL, components=COMPONENTS, groups="negative")
    expected = dense.effects(0).reshape(2, -1) + np.outer(dense.fixed[1:], q[:-1])
    assert_allclose(by_effect(fit, "ebv"), expected[:, count:], atol=1e-8)


def test_an_unknown_dam_is_unrelated_to_all_of_a_given_matrix(herd):
    parents, records = herd
    records["dam"] = parents[records["id"] - 1, 1] + 1
    a = tabular_a(parents)
    one, other = np.nonzero(np.triu(a))
    matrix = {"animal": pd.DataFrame({"i": one + 1, "j": other + 1, "a": a[one, other]})}
    fit = mixspec.blup(records, model=MATERNAL, components=COMPONENTS, matrix=matrix)
    unrelated = np.eye((parents[:, 1] < 0).sum())
    dense, count = dense_maternal(parents, records, scipy.linalg.block_diag(unrelated, a))
    assert_allclose(by_effect(fit, "ebv"), dense.effects(0).reshape(2, -1)[:, count:], atol=1e-8)


@pytest.mark.parametrize("engine", ["exact", "cg"])
def test_each_cow_with_an_unknown_sire_has_her_own(herd, engine):
    parents, records = herd
    sires = np.random.default_rng(1).integers(-1, 6, ANIMALS)[records["id"] - 1] * 2
    records["sire"] = np.where(sires < 0, 0, sires + 1)
    variances = {"sire": 0.5, "pe": 0.7, "residual": 3.0}
    components = pd.DataFrame(variances.items(), columns=["term", "estimate"])
    fit = mixspec.blup(
        records,
        pedigree_table(parents),
        model="y ~ sire(sire) + pe(id)",
        components=components.assign(trait1="y", trait2="y"),
        engine=engine,
    )
    cows = np.eye(ANIMALS)[records["id"] - 1]
    known = np.eye(ANIMALS)[sires] * (sires >= 0)[:, None]
    random = [
        (known, 0.5 * tabular_a(parents)),
        (cows * (sires < 0)[:, None], 0.5 * np.eye(ANIMALS)),
        (cows, 0.7 * np.eye(ANIMALS)),
    ]
    dense = Gls(records["y"].to_numpy(), np.ones((len(cows), 1)), random, 3 * np.eye(len(cows)))
    assert_allclose(by_effect(fit, "ebv")[0], 2 * dense.effects(0), atol=1e-5)


def test_validation_is_as_with_dams_made_up(herd):
    parents, records = herd
    whole, count = with_dams_made_up(parents)
    options = {"model": MATERNAL, "components": COMPONENTS, "from_": "year=40"}
    records["year"] = records["id"]
    unknown = mixspec.validate(records, pedigree_table(parents), **options)
    records["id"] += count
    made_up = mixspec.validate(records, pedigree_table(whole), **options)
    columns = ["bias", "bias_se", "dispersion", "dispersion_se"]
    assert_allclose(unknown.lr[columns], made_up.lr[columns])
