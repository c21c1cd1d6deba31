"""Likelihood-ratio tests on fits of the anchored engine, against those on exact fits."""

import functools

import pytest

import mixspec
from mixspec import InputError
from tests.dense_models import Dense

FIXED = "y1 ~ C(parity) + dim + (1 | herd)"
MODELS = {
    "no animal": {"model": f"{FIXED} + pe(cow)", "pedigree": None},
    "plain": {"model": f"{FIXED} + animal(cow) + pe(cow)"},
    "classes": {"model": f"{FIXED} + animal(cow) + pe(cow)", "residual_classes": "parity"},
    "line": {"model": f"{FIXED} + animal(cow) + pe(cow, legendre(dim, 1, 0, 400))"},
    "parabola": {"model": f"{FIXED} + animal(cow) + pe(cow, legendre(dim, 2, 5, 305))"},
}


@pytest.fixture(autouse=True)
def probes_as_on_larger_data(monkeypatch):
    anchored = "mixspec.reml.engines.anchored"
    monkeypatch.setattr(f"{anchored}.estimation._MOST_FEW", 2)
    monkeypatch.setattr(f"{anchored}.estimation._CHEAP_MANY", 0)
    monkeypatch.setattr(f"{anchored}.difference._CHEAP", 0)


@functools.cache
def inputs():
    return Dense(4, ["curve"], 1, animals=250, records=900).inputs


@functools.cache
def fit(name, engine):
    return mixspec.fit(**inputs() | MODELS[name], engine=engine)


@pytest.mark.parametrize("first_engine", ["exact", "anchored"])
@pytest.mark.parametrize(
    ("smaller", "larger"),
    [("no animal", "plain"), ("plain", "classes"), ("plain", "line"), ("line", "parabola")],
)
def test_the_statistic_is_within_its_error_of_the_exact_one(smaller, larger, first_engine):
    exact = mixspec.lrt(fit(smaller, "exact"), fit(larger, "exact")).test.iloc[0]
    result = mixspec.lrt(fit(larger, "anchored"), fit(smaller, first_engine))
    test = result.test.iloc[0]
    assert abs(test["statistic"] - exact["statistic"]) < 4 * test["statistic_error"]
    assert 0 < test["statistic_error"] < 0.15 * (1 + exact["statistic"]) ** 0.5
    assert (test["df"], test["distribution"]) == (exact["df"], exact["distribution"])
    assert 2 * result.models["loglik"].diff().iloc[1] == pytest.approx(test["statistic"])
    assert "Monte Carlo standard error" in repr(result)
    assert exact["statistic_error"] == 0


def test_saved_fits_give_the_same_test(tmp_path):
    fits = {name: fit(name, "anchored") for name in ("plain", "classes")}
    for name, result in fits.items():
        result.save(tmp_path / name)
    saved = mixspec.lrt(tmp_path / "plain", tmp_path / "classes")
    assert saved.test.equals(mixspec.lrt(*fits.values()).test)


def test_models_that_are_not_nested_are_compared_by_aic_alone():
    result = mixspec.lrt(fit("classes", "anchored"), fit("line", "anchored"))
    assert result.test.empty
    assert "Monte Carlo standard error" in repr(result)


def test_an_exact_fit_of_the_larger_model_needs_one_of_the_smaller():
    with pytest.raises(InputError, match="Fit the smaller with engine"):
        mixspec.lrt(fit("plain", "anchored"), fit("classes", "exact"))
