"""Mistyped values, records given twice, and codes taken for covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from tests.model.test_build import build


def herd(records=600, seed=0):
    rng = np.random.default_rng(seed)
    herds = rng.integers(1, 31, records)
    table = pd.DataFrame({"herd": herds, "dim": rng.integers(5, 306, records)})
    milk = 20_000 + 2500 * rng.normal(size=31)[herds] + 3000 * rng.normal(size=records)
    return table.assign(
        cow=rng.permutation(records),
        milk=milk.round(),
        fat=rng.normal(800, 100, records).round(),
        w=rng.uniform(1, 3, records),
    )


@pytest.mark.parametrize(
    ("column", "value"),
    [("milk", 211_660), ("fat", 9998), ("fat", -8000), ("dim", 9000), ("w", 150)],
)
def test_a_mistyped_value_stops_the_run_with_its_line(tmp_path, column, value):
    records = herd()
    records.loc[40, column] = value
    records.to_csv(tmp_path / "records.csv", index=False)
    with pytest.raises(InputError, match=rf'{column}.*line 42\).*extreme_values="drop"'):
        mixspec.fit(tmp_path / "records.csv", model="milk + fat ~ dim + (1 | herd)", weights="w")


def test_dropping_a_value_is_as_if_it_were_missing():
    records = herd()
    model = "milk + fat ~ dim + (1 | herd)"
    records.loc[40, "milk"] = 211_660
    dropped = mixspec.fit(records, model=model, extreme_values="drop")
    assert any("211660" in note for note in dropped.info["notes"])
    assert build(records, model, extreme_values="keep").y[40, 0] == 211_660
    records.loc[40, "milk"] = np.nan
    expected = mixspec.fit(records, model=model)
    assert_allclose(dropped.components["estimate"], expected.components["estimate"])


@pytest.mark.parametrize(("records", "errors"), [(100, 1), (3000, 20), (200_000, 1)])
def test_errors_are_found_in_files_of_any_size(records, errors):
    y = np.random.default_rng(0).normal(30, 4, records)
    y[:errors] *= 10
    kept = build({"y": y}, "y ~ 1", extreme_values="drop").frame.rows
    assert kept.tolist() == list(range(errors, records))


@pytest.mark.parametrize("records", [30, 300, 30_000])
def test_skewed_and_coarse_traits_run(records):
    rng = np.random.default_rng(records)
    for y in (
        rng.lognormal(4, 1.5, records).round(),
        rng.lognormal(0, 1, records) * (rng.random(records) < 0.1),
        rng.standard_t(4, records).round(1),
        rng.random(records) < 0.02,
        rng.negative_binomial(0.2, 0.3, records),
    ):
        table = pd.DataFrame({"sire": rng.integers(20, size=records), "y": y * 1.0})
        for ordered in table, table.sort_values("y"), table.sort_values(["sire", "y"]):
            assert len(build(ordered, "y ~ (1 | sire)").y) == records


def test_a_file_under_two_names_is_refused(tmp_path):
    for name in "a.csv", "b.csv":
        herd().to_csv(tmp_path / name, index=False)
    with pytest.raises(InputError, match=r"600 of 1,200 .*b.csv, line 2 repeats .*a.csv, line 2"):
        mixspec.fit(tmp_path, model="milk ~ (1 | herd)")
    kept = mixspec.fit(tmp_path, model="milk ~ (1 | herd)", keep_duplicates=True)
    assert kept.info["counts"]["records_used"] == 1200


def test_copies_are_found_in_any_order_and_behind_row_numbers():
    records = pd.concat([herd(), herd().sample(50, random_state=0)]).sort_values("cow")
    with pytest.raises(InputError, match="50 of 650 records are copies"):
        build(records.assign(row=range(650)), "milk ~ dim + (1 | herd)")


def test_columns_outside_the_model_need_not_be_readable():
    records = herd().assign(y=np.arange(600) % 7 // 6, note="1,234", points=[[1.0, 2.0]] * 600)
    assert len(build(records, "y ~ 1").y) == 600


def test_copies_are_found_among_chance_repeats():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sire": rng.integers(20, size=3000), "y": rng.integers(2, size=3000)})
    with pytest.raises(InputError, match=r"50\d of 3,500 records are copies"):
        build(pd.concat([table, table[1000:1500]]), "y ~ (1 | sire)")
    with pytest.raises(InputError, match="are copies"):
        build(pd.concat([table, table]).sort_values("sire"), "y ~ (1 | sire)")


@pytest.mark.parametrize("name", ["herd", "FarmID", "herd_year_season", "hys", "besetning", "V3"])
def test_a_code_is_no_slope_unless_the_formula_says_so(name):
    records = herd().rename(columns={"herd": name})
    with pytest.raises(InputError, match=rf"C\({name}\).*slope\({name}\)"):
        build(records, f"milk ~ {name}")
    slope = mixspec.fit(records, model=f"milk ~ slope({name})").fixed["estimate"].iloc[1]
    assert_allclose(slope, np.polyfit(records[name], records["milk"], 1)[0])


def test_codes_in_an_interaction_and_dates_as_numbers_are_refused():
    records = herd().assign(date=["2024-01-05", "2024-02-07"] * 300)
    records["when"] = 20240100 + records["dim"] % 28 + 1
    for right in "herd:date", "when":
        with pytest.raises(InputError, match="look like codes"):
            build(records, f"milk ~ {right}")
    with pytest.raises(InputError, match="look like codes"):
        build(records.query("herd <= 2"), "milk ~ herd:date")


def test_true_covariates_run():
    records = herd(3000)
    records = records.assign(
        herd_size=records["herd"] * 7,
        birth_year=1990 + records["herd"],
        dam_age=records["herd"],
        alder=records["dim"] // 10,
        hoyde=records["herd"] * 13,
        sex=records["cow"] % 2 + 1,
    )
    records["milk"] += 30 * records["alder"] ** 2
    for right in "dim", "herd_size", "birth_year", "dam_age", "alder", "hoyde + (1 | herd)", "sex":
        build(records, f"milk ~ {right}")
