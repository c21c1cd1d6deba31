"""Codes, other units and copies in more than a few records, and parents coded as 0."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from tests.model.test_build import build

MODEL = "milk ~ C(herd) + dim + pe(cow)"
RNG = np.random.default_rng(0)
COWS = np.arange(500).repeat(4)
RECORDS = pd.DataFrame(
    {
        "cow": 1 + COWS,
        "herd": COWS % 10,
        "bull": 1 + COWS % 23,
        "dim": RNG.integers(5, 306, 2000),
        "milk": (28 + 2 * RNG.normal(size=500)[COWS] + 3.5 * RNG.normal(size=2000)).round(1),
    }
)


def dropped(records, model=MODEL):
    kept = build(records, model, extreme_values="drop").frame.rows
    return sorted(set(range(len(records))) - set(kept))


@pytest.mark.parametrize("count", [30, 50, 1200])
@pytest.mark.parametrize("codes", [[99.9], [999.9], [-99.99], [-1], [99.9, -99.99, 888]])
def test_a_repeated_code_is_found_however_often_it_occurs(codes, count):
    records = RECORDS.copy()
    records.loc[: count - 1, "milk"] = np.resize(codes, count)
    assert dropped(records) == list(range(count))


@pytest.mark.parametrize("factor", [10, 1000, 0.1, 35.3])
def test_a_herd_in_other_units_stops_the_run(factor):
    is_odd = RECORDS["herd"] == 3
    records = RECORDS.assign(milk=RECORDS["milk"].mask(is_odd, RECORDS["milk"] * factor))
    with pytest.raises(InputError, match=r"200 value.*units"):
        build(records, MODEL)
    assert dropped(records) == list(np.flatnonzero(is_odd))


def test_groups_with_their_own_residual_variances_may_differ_tenfold():
    records = RECORDS.assign(milk=RECORDS["milk"] * np.where(RECORDS["herd"] == 3, 10, 1))
    fit = mixspec.fit(records, model="milk ~ C(herd)", residual_classes="herd")
    assert fit.info["counts"]["records_used"] == 2000


def test_scattered_decimal_slips_are_found():
    records = RECORDS.copy()
    records.loc[::20, "milk"] *= 10
    assert dropped(records) == list(range(0, 2000, 20))


def test_breeds_zeros_titres_caps_and_a_large_herd_pass():
    rng = np.random.default_rng(1)
    milk = RECORDS["milk"]
    for values in (
        milk * np.where(RECORDS["herd"] < 2, 3, 1),
        milk + np.where(RECORDS["herd"] < 5, 40, 0),
        rng.gamma(3, 2, 2000).round(1) * (rng.random(2000) < 0.3),
        2.0 ** rng.poisson(2, 2000),
        rng.lognormal(4, 1.3, 2000).round().clip(0, 2000),
    ):
        assert dropped(RECORDS.assign(milk=values)) == []
    size = np.where(RECORDS["bull"] == 1, 3000, 50 + RECORDS["bull"])
    assert dropped(RECORDS.assign(size=size), "milk ~ size + (1 | bull)") == []


@pytest.mark.parametrize(("column", "value"), [("scs", 20.1), ("dim", 3050)])
def test_a_slip_beyond_a_short_skewed_tail_is_found(shared, column, value):
    records = pd.read_csv(shared / "data" / "holstein_milk" / "records.csv")
    assert dropped(records, "scs + milk ~ dim + pe(id)") == []
    records.loc[0, column] = value
    assert dropped(records, "scs ~ dim + pe(id)") == [0]


def test_copies_under_other_numbers_stop_the_run():
    records = pd.concat([RECORDS.assign(batch=1), RECORDS[:820].assign(batch=2)])
    with pytest.raises(InputError, match=r"82\d of 2,820 records are copies"):
        build(records.assign(lab_code=np.arange(2820) * 7), MODEL)
    with pytest.raises(InputError, match="are copies"):
        build(records.assign(milk=(records["milk"] > 28) * 1), MODEL)


def test_a_bull_counts_in_repeatability_and_0_is_no_bull():
    records = RECORDS.assign(bull=RECORDS["bull"].mask(COWS % 3 == 0, 0))
    variances = {"bull": 1.0, "pe": 3.0, "herd": 2.0, "residual": 4.0}
    given = pd.DataFrame({"term": variances.keys(), "estimate": variances.values()})
    files = {"model": "milk ~ (1 | bull) + pe(cow) + (1 | herd)"}
    files["components"] = given.assign(trait1="milk")
    fit = mixspec.blup(records, **files)
    row = fit.parameters.query("parameter == 'repeatability'").iloc[0]
    assert (row["term"], row["estimate"]) == ("bull+pe", pytest.approx(0.4))
    assert "counts bull+pe. It leaves out herd" in repr(fit)
    assert "668 record(s) have an unknown bull" in repr(fit)
    own_bulls = records.assign(bull=records["bull"].mask(COWS % 3 == 0, 100 + COWS))
    assert_allclose(fit.fitted["fitted"], mixspec.blup(own_bulls, **files).fitted["fitted"])
