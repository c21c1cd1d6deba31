"""Reliabilities from regions against the exact engine's, where bulls are bound to herds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec.covariances.additive import Additive
from mixspec.covariances.independent import Independent
from mixspec.model.design import Term, make_design
from mixspec.model.fixed import incidence
from mixspec.model.term_operator import Effect
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.reliability.propagation import Propagation
from tests.bound_bulls import herds_with_stock_bulls, model_and_components, recorded_offspring
from tests.dense import random_covariance

APPROXIMATE = "mixspec.reml.reliability.approximate"


@pytest.fixture(autouse=True)
def regions_as_on_large_data(monkeypatch):
    monkeypatch.setattr(f"{APPROXIMATE}._FEW_SHARED", 0)
    monkeypatch.setattr(f"{APPROXIMATE}._REGION_EQUATIONS", 1000)


def inputs(groups="fixed", traits=1, herds=150, size=10, **design):
    records, pedigree = herds_with_stock_bulls(herds, size, traits=traits, **design)
    model, components = model_and_components(traits, groups)
    return {"records": records, "pedigree": pedigree, "model": model, "components": components}


def check(data, engine="cg"):
    """Asserts the limits for sires and proven animals, and returns the result's details."""
    exact = mixspec.blup(**data, engine="exact").ebv
    result = mixspec.blup(**data, engine=engine)
    errors = (result.ebv["reliability"] - exact["reliability"]).abs().to_numpy()
    offspring, is_sire = recorded_offspring(data["records"], data["pedigree"], exact["id"])
    worst = errors[offspring >= 5].max()
    assert (offspring >= 5).sum() > 100
    assert worst < 0.05
    assert errors[is_sire].mean() < 0.01
    reported = result.info["reliability_error"]  # from a sample of the animals
    assert worst <= max(2 * reported, 0.01)
    assert reported <= errors.max() + 0.002
    return result.info


@pytest.mark.parametrize("groups", ["fixed", "random"])
@pytest.mark.parametrize(("engine", "traits"), [("cg", 1), ("anchored", 3)])
def test_stock_bulls_beside_ai_bulls(groups, engine, traits):
    info = check(inputs(groups, traits), engine)
    assert info["reliability_regions"] > 5
    by_class = info["reliability_errors"]
    assert {"most used sires", "herd-bound sires", "dams", "young animals"} <= by_class.keys()
    assert by_class[info["reliability_worst_class"]]["worst"] == info["reliability_error"]
    assert any(info["reliability_worst_class"] in note for note in info["notes"])


@pytest.mark.parametrize(
    "design",
    [
        {"herds": 30, "size": 100},
        {"herds": 700, "size": 2, "ai_bulls": 150},
        {"herds_a_bull": 4},
        {"regions": 8},
        {"herds": 50, "years": 16, "closed": True, "ai_bulls": 12},
    ],
    ids=str,
)
def test_other_populations(design):
    assert check(inputs(**design))["reliability_regions"] > 1


def test_a_population_made_by_four_ai_bulls():
    check(inputs(ai_bulls=4))


def test_cows_that_change_herds_keep_one_permanent_environment():
    data = inputs()
    records = data["records"]
    moves = (records["parity"] == 2) & (records["cow"] % 10 == 0)
    buyer = (7 * records["herd"] + 3) % 150
    records.loc[moves, "herd_year"] = 100 * buyer + records["year"]
    assert check(data)["reliability_regions"] > 1


@pytest.mark.parametrize("bulls", [1, 3])
@pytest.mark.parametrize("effect", ["parent group", "fixed", "random"])
def test_a_few_bulls_with_an_effect_of_their_own_across_all_herds(effect, bulls):
    data = inputs(herds=250, ai_bulls=120)
    records, pedigree = data["records"], data["pedigree"]
    daughters = records.query("year == 3 and parity == 1")["cow"].to_numpy()[::20]
    imported = len(pedigree) + 1 + np.arange(bulls)
    pedigree.loc[daughters - 1, "sire"] = imported[np.arange(len(daughters)) % bulls]
    parent = -1 if effect == "parent group" else 0
    rows = pd.DataFrame({"id": imported, "sire": parent, "dam": parent})
    data["pedigree"] = pd.concat([pedigree, rows], ignore_index=True)
    records["breed"] = np.where(records["cow"].isin(daughters), "cross", "pure")
    if effect == "parent group":
        data["groups"] = "negative"
    elif effect == "fixed":
        data["model"] += " + C(breed)"
    else:
        data["model"] += " + (1 | breed)"
        data["components"].loc[9] = ["breed", "y1", "y1", 0.5]
    regions = check(data)["reliability_regions"]
    assert regions > 5 or effect == "random"


def test_messages_stay_stable_over_many_regions(monkeypatch):
    monkeypatch.setattr(f"{APPROXIMATE}._REGION_EQUATIONS", 60)
    assert check(inputs("random", traits=3, herds=400, size=4))["reliability_regions"] > 150


def test_maternal_effects():
    data = inputs()
    data["records"] = data["records"].query("parity == 1")
    data["model"] = "y1 ~ C(herd_year) + animal(cow) + maternal(dam) + pe(dam)"
    rows = [
        ("animal", None, None, 0.3),
        ("animal", None, "maternal", -0.05),
        ("animal", "maternal", "maternal", 0.15),
        ("pe", None, None, 0.1),
        ("residual", None, None, 0.5),
    ]
    table = pd.DataFrame(rows, columns=["term", "effect1", "effect2", "estimate"])
    data["components"] = table.assign(trait1="y1", trait2="y1")
    assert check(data)["reliability_regions"] > 1


def test_a_trait_of_few_cows():
    data = inputs(traits=2, ai_bulls=150)
    data["records"].loc[data["records"]["cow"] % 20 > 0, "y2"] = np.nan
    check(data)


def test_a_trait_of_one_herd():
    data = inputs("random", traits=2)
    records = data["records"]
    records.loc[records["herd"] != records["herd"].mode()[0], "y2"] = np.nan
    assert check(data)["reliability_regions"] > 1


def test_one_region_is_exact_with_terms_of_different_widths():
    rng = np.random.default_rng(1)
    records, traits = 150, 2
    parents = np.array([rng.choice(k + 2, 2, replace=False) - 2 for k in range(60)]).clip(-1)
    animal = rng.integers(60, size=records)
    slopes = (incidence(animal, 60), incidence(animal, 60, rng.normal(size=records)))
    effects = (Effect(0, 0), Effect(0, 1), Effect(1, 0))
    terms = (
        Term(Independent(60), slopes[:1], (Effect(1, 0),)),
        Term(Additive.from_parents(parents), slopes, effects, is_genetic=True),
    )
    group = np.arange(records) % 6
    y = rng.normal(size=(records, traits))
    y[group == 0, 1] = np.nan
    weight = rng.uniform(0.5, 2, records)
    design, _ = make_design(y, incidence(group, 6), np.zeros(6, bool), terms, weight=weight)
    roots = [np.linalg.cholesky(random_covariance(rng, size)) for size in (1, 3, traits)]
    engine = ExactEngine(design, "numba")
    engine.likelihood(roots)
    pev, _ = Propagation(design, roots, np.zeros(records, int), records).pev()
    assert_allclose(pev, engine.pev(1), rtol=1e-5, atol=1e-7)


def test_regions_are_joined_until_the_check_passes(monkeypatch, caplog):
    monkeypatch.setattr(f"{APPROXIMATE}._ACCEPTED", 1e-5)
    with caplog.at_level("INFO", "mixspec"):
        info = check(inputs())
    assert "regions are joined" in caplog.text
    assert (info["reliability_regions"], info["reliability_error"]) == (1, 0)


def test_small_data_get_exact_reliabilities(monkeypatch):
    monkeypatch.undo()
    data = inputs(traits=2)
    exact, result = (mixspec.blup(**data, engine=engine) for engine in ("exact", "cg"))
    assert_allclose(result.pev_blocks, exact.pev_blocks, atol=1e-10)
    assert "approximate" not in repr(result)


def test_reliabilities_that_do_not_fit_in_memory_are_left_empty_and_said(monkeypatch):
    def refuse(*arguments):
        raise mixspec.TooLargeError("It needs 99 GB.")

    monkeypatch.setattr(f"{APPROXIMATE}._ACCEPTED", 0)
    monkeypatch.setattr(f"{APPROXIMATE}.ExactEngine", refuse)
    assert check(inputs())["reliability_regions"] > 1  # the regions' result is tolerable
    monkeypatch.setattr(f"{APPROXIMATE}._TOLERABLE", 0)
    result = mixspec.blup(**inputs(herds=60), engine="cg")
    assert result.ebv["reliability"].isna().all()
    assert result.ebv["ebv"].notna().all()
    assert "left empty" in repr(result)
