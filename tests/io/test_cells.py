"""Column types, stray characters and codes for missing values."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mixspec
from mixspec import InputError
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, identifiers
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.cells.numbers import numbers
from mixspec.io.reading.reader import Reader


def column(values):
    return Reader().read(pd.DataFrame({"x": values, "other": 1}), "records")["x"]


@pytest.mark.parametrize("stored", [False, True])
def test_the_types_of_pandas(tmp_path, stored):
    source = pd.DataFrame(
        {
            "id": [Decimal("276000811476506.00"), Decimal("7.00")],
            "fat": [Decimal("4.10"), None],
            "date": pd.to_datetime(["2024-01-01", "2024-07-01"]).tz_localize("Pacific/Auckland"),
            "dim": pd.to_timedelta(["5 days", None]),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "band": pd.interval_range(0, 2),
            "parity": pd.array([1, None], "Int64"),
        }
    )
    if stored:
        source.to_parquet(tmp_path / "a.parquet")
        source = tmp_path / "a.parquet"
    table = Reader().read(source, "records")
    assert identifiers(table["id"]).to_pylist() == ["276000811476506", "7"]
    assert dates(table["date"]).astype(str).tolist() == ["2024-01-01", "2024-07-01"]
    for name, first in {"fat": 4.1, "dim": 5, "parity": 1}.items():
        assert_array_equal(numbers(table[name]), [first, np.nan])
    for name, levels in {
        "date": ["2024-01-01", "2024-07-01"],
        "month": ["2024-01", "2024-02"],
        "band": ["(0, 1]", "(1, 2]"],
    }.items():
        assert classes(table[name]).text().to_pylist() == levels


def test_classes_from_pd_cut():
    labels = classes(column(pd.cut([1, 60, 999], [0, 50, 305])))
    assert labels.text().to_pylist() == ["(0, 50]", "(50, 305]", None]


def test_unseen_characters_make_no_level_of_their_own():
    spellings = ["De Hof", "De\u00a0Hof ", "\ufeffDe Hof", "De Hof\x1a", "De Hof_x000D_"]
    assert classes(column(spellings)).levels.to_pylist() == ["De Hof"]
    assert len(classes(column(["1 11", "11 1"])).levels) == 2
    with pytest.raises(InputError, match="spaces"):
        classes(column(["De Hof", "De  Hof"]))


def test_codes_match_in_single_precision_and_with_a_decimal_comma(tmp_path):
    single = column(np.float32([-99.9, 9]))
    assert_array_equal(MissingCodes(["-99.9"]).numbers(single, True), [np.nan, 9])
    with pytest.raises(InputError, match="one code or two"):
        MissingCodes(["-99,9"]).numbers(single, True)
    (tmp_path / "a.csv").write_text("id;x\n1;-99,90\n2;9\n3;4,5\n")
    commas = Reader().read(tmp_path / "a.csv", "records")["x"]
    for code in "-99,9", "x=-99,9":
        codes = MissingCodes([code])
        assert_array_equal(codes.numbers(commas, True), [np.nan, 9, 4.5])
        assert classes(commas, codes.codes(commas, False)).codes[0] == -1


def test_a_covariate_filled_with_zeros_stops_the_run_until_they_are_named():
    rng = np.random.default_rng(0)
    age = rng.normal(730, 40, 60).round()
    milk = 0.05 * age + rng.normal(size=60)
    records = pd.DataFrame({"age": np.where(np.arange(60) < 6, 0, age), "milk": milk})
    records["herd"] = list("abcdef") * 10
    model = "milk ~ age + (1 | herd)"
    with pytest.raises(InputError, match='missing="age=0"'):
        mixspec.fit(records, model=model)
    with pytest.raises(InputError, match="`missing` names the column 'agee'"):
        mixspec.fit(records[6:], model=model, missing="agee=0")
    named = mixspec.fit(records, model=model, missing="age=0")
    pd.testing.assert_frame_equal(named.fixed, mixspec.fit(records[6:], model=model).fixed)


def test_a_categorical_of_numbers_is_a_class_effect():
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"milk": rng.normal(size=60), "herd": list("abcde") * 12})
    records["stage"] = pd.Categorical([1, 2, 3] * 20)
    bare = mixspec.fit(records, model="milk ~ stage + (1 | herd)")
    declared = mixspec.fit(records, model="milk ~ C(stage) + (1 | herd)")
    assert_array_equal(bare.fixed["estimate"], declared.fixed["estimate"])
