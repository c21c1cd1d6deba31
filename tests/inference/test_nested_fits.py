"""`lrt` tests only what is nested, and only where its distribution is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixspec
from mixspec import InputError
from tests.dense import random_herd

VERSION_2 = Path(__file__).parents[1] / "saved/version-2"
HERD = random_herd(2, 3, records=150)
SMALLER = "y1 ~ animal(cow) + (1 | herd)"
LARGER = f"{SMALLER} + pe(cow)"


def test_a_step_up_to_a_reduced_rank_has_no_p_value():
    model = "y1 + y2 + y3 ~ (1 | herd)"
    none = mixspec.fit(HERD.records, model="y1 + y2 + y3 ~ 1")
    one, two, full = (
        mixspec.fit(HERD.records, model=model, structure=f"herd=rank{rank}") for rank in (1, 2, 3)
    )
    for pair in (none, one), (one, two):
        result = mixspec.lrt(*pair)
        assert result.test.empty
        assert "reduced rank" in repr(result)
        assert "AIC favours" in repr(result)
    assert mixspec.lrt(two, full).test["distribution"].item() == "½ χ²(0) + ½ χ²(1)"
    assert mixspec.lrt(one, full).test["distribution"].item().endswith("an upper bound")


def test_other_parents_stop_it_though_the_determinant_is_the_same():
    cows = np.arange(1, 71)
    smaller, larger = (
        pd.DataFrame({"id": cows, "sire": 100 + sires, "dam": 0}) for sires in (cows % 5, cows % 7)
    )
    with pytest.raises(InputError, match="differ in the pedigree"):
        mixspec.lrt(
            mixspec.fit(HERD.records, smaller, model=SMALLER),
            mixspec.fit(HERD.records, larger, model=LARGER),
        )


@pytest.mark.parametrize(
    ("column", "message"), [("w", "the weights"), ("herd", "levels or given matrix of herd")]
)
def test_a_column_with_the_same_values_on_other_records_stops_it(column, message):
    records = HERD.records.assign(w=np.linspace(0.5, 2, 150))
    moved = records.assign(**{column: records[column][::-1].to_numpy()})
    with pytest.raises(InputError, match=message):
        mixspec.lrt(
            mixspec.fit(records, HERD.pedigree, model=SMALLER, weights="w"),
            mixspec.fit(moved, HERD.pedigree, model=LARGER, weights="w"),
        )


def test_a_given_matrix_must_hold_the_same_relationships():
    ids = pd.Index(HERD.pedigree["id"], name="id")
    smaller = mixspec.fit(HERD.records, HERD.pedigree, model=SMALLER)
    same, blended = (
        mixspec.fit(HERD.records, model=LARGER, matrix={"animal": pd.DataFrame(a, ids, ids)})
        for a in (HERD.a, 0.95 * HERD.a + 0.05 * np.eye(70))
    )
    assert mixspec.lrt(smaller, same).test["df"].item() == 1
    with pytest.raises(InputError, match="given matrix"):
        mixspec.lrt(smaller, blended)


def test_relatives_without_records_may_differ():
    calf = pd.DataFrame({"id": [71], "sire": [69], "dam": [70]})
    smaller = mixspec.fit(HERD.records, HERD.pedigree, model=SMALLER)
    larger = mixspec.fit(HERD.records[::-1], pd.concat([calf, HERD.pedigree]), model=LARGER)
    assert mixspec.lrt(smaller, larger).test["df"].item() == 1


def test_diagonal_regressions_are_nested_only_on_the_same_limits():
    def fit(curve):
        model = f"y1 ~ (legendre(age, {curve}) | herd)"
        return mixspec.fit(HERD.records, model=model, structure="herd=diagonal")

    larger = fit("2, 20, 60")
    assert len(mixspec.lrt(fit("1, 20, 60"), larger).test) == 1
    assert mixspec.lrt(fit("1, 0, 60"), larger).test.empty


def test_a_version_2_fit_needs_the_same_files():
    saved = mixspec.Fit.load(VERSION_2 / "fit")
    options = {name: saved.info[name] for name in ("model", "weights", "residual_classes")}
    pedigree = pd.read_csv(VERSION_2 / "pedigree.csv")
    smaller = mixspec.fit(
        VERSION_2 / "records.csv",
        pedigree,
        groups="negative",
        structure="animal=diagonal",
        **options,
    )
    with pytest.raises(InputError, match="Fit that model again"):
        mixspec.lrt(saved, smaller)
