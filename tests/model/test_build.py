import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.reading.reader import Reader
from mixspec.model.build import build_frame, build_model
from mixspec.model.edits import Edits
from mixspec.model.specification import parse_specification
from tests.dense import random_herd


def build(records, formula, missing=(), **edits):
    table = Reader().read(pd.DataFrame(records), "records")
    return build_model(
        build_frame(
            parse_specification([formula]), table, None, {}, Edits(**edits), MissingCodes(missing)
        )
    )


@pytest.fixture
def records():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(4, size=90), "b": rng.choice(list("pqrst"), 90)})
    table = table.assign(x=rng.uniform(5, 65, 90), y=rng.normal(size=90), z=rng.normal(size=90))
    table["nested"] = table["a"] * 10 + rng.integers(3, size=90)
    table["date"] = pd.Timestamp("2023-11-01") + pd.to_timedelta(rng.integers(120, size=90), "D")
    table.loc[(table["a"] == 0) | (table["b"] == "r"), "z"] = np.nan
    return table.query("not (a == 1 and b == 'p')").reset_index(drop=True)


def dummies(*columns):
    return pd.get_dummies(pd.Series(list(zip(*columns, strict=True)))).to_numpy(float)


SPANS = {
    "C(a) * b": lambda r: [dummies(r.a, r.b)],
    "C(a):b + C(a):C(nested)": lambda r: [dummies(r.a, r.b), dummies(r.nested)],
    "0 + C(nested) + C(a) + a + x": lambda r: [dummies(r.nested), r.x],
    "b:x": lambda r: [r.x * 0 + 1, dummies(r.b) * r[["x"]].to_numpy()],
    "b * log(x)": lambda r: [dummies(r.b), dummies(r.b) * np.log(r[["x"]].to_numpy())],
    "0 + x:a": lambda r: [r.x * r.a],
    "legendre(x, 3, 5, 65)": lambda r: [np.vander(r.x / 30, 4)],
    "month(date) + year(date) + cut(x, [20, 40])": lambda r: [
        dummies(r.date.dt.month),
        r.x >= 20,
        r.x >= 40,
    ],
}


@pytest.mark.parametrize("right", SPANS)
def test_fixed_effects_span_the_right_space_with_the_right_rank_for_each_trait(records, right):
    model = build(records, f"y + z ~ {right}")
    x = np.column_stack(SPANS[right](records)).astype(float)
    for trait, values in enumerate(model.y.T):
        seen = ~np.isnan(values)
        solution, _, rank, _ = np.linalg.lstsq(x[seen], values[seen])
        assert model.design.kept[:, trait].sum() == rank
        assert_allclose(model.design.y[seen, trait], values[seen] - x[seen] @ solution, atol=1e-10)


def test_aliased_levels_are_listed_and_slopes_get_a_hint(records):
    fit = mixspec.fit(records, model="y + z ~ b + a")
    assert fit.fixed.query("status == 'aliased'")[
        ["term", "level", "trait"]
    ].to_numpy().tolist() == [["b", "r", "z"]]
    assert fit.info["fixed_terms"] == {"b": "5 levels", "a": "slope"}
    assert "write C(a)" in repr(fit) and "Aliased for z" in repr(fit)


def test_thirty_thousand_fixed_levels():
    rng = np.random.default_rng(0)
    day = np.arange(90_000) // 3
    model = build(
        {
            "day": day,
            "herd": day // 10,
            "parity": rng.integers(4, size=90_000),
            "y": rng.normal(size=90_000),
        },
        "y ~ C(herd) + C(day) + C(parity)",
    )
    assert model.design.kept.sum() == 30_003


def test_cut_closes_its_last_interval_unless_values_lie_beyond():
    def levels(x):
        labels = build({"x": x, "y": 1.0}, "y ~ cut(x, [5, 15, 25])").frame.fixed.labels
        return labels["level"].tolist()[1:]

    assert levels([5, 14, 15, 25]) == ["[5, 15)", "[15, 25]"]
    assert levels([4, 15, 25, 26]) == ["<5", "[15, 25)", ">=25"]


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("10 <= x < 30", "10 <= x < 30"),
        ("x >= 10 and b in [P, 'q'] or a == 0", "x >= 10 and b in ['p', 'q'] or a == 0"),
        ("b not in [r] & z != -1", "b != 'r' and z == z"),
        ("date >= 2024-01-15", "date >= '2024-01-15'"),
    ],
)
def test_keep(records, condition, query):
    frame = build(records, "y ~ 1", keep=[condition]).frame
    assert frame.rows.tolist() == records.query(query).index.tolist()
    assert frame.selection.removed[f"keep {condition}"] == len(records) - len(frame.rows)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("x > 99", "No record"),
        ("b > 3", "must both be"),
        ("a == b", "another column"),
        ("x", "comparison"),
    ],
)
def test_faulty_conditions(records, condition, message):
    with pytest.raises(InputError, match=message):
        build(records, "y ~ 1", keep=[condition])


def test_minimum_counts_hold_together_after_missing_levels_are_counted():
    table = {"cow": [1, 1, 2, 2, 3, 3, 4, 4], "day": [1, 2, 1, 2, 2, 3, 3, None], "y": 1.0}
    frame = build(table, "y ~ pe(cow) + (1 | day)", min_records=["day=2", "pe=2"]).frame
    assert frame.rows.tolist() == [0, 1, 2, 3]
    assert frame.selection.removed == {
        "no trait value": 0,
        "missing cow": 0,
        "missing day": 1,
        "under 2 records in day": 1,
        "under 2 records in cow": 2,
    }


@pytest.mark.parametrize("code", [0, -99, -999])
def test_a_spike_far_outside_the_data_stops_the_run(records, code):
    records["y"] += 30
    records.loc[:4, "y"] = code
    with pytest.raises(InputError, match=f"row 1.*missing={code}"):
        build(records, "y ~ C(a)")
    assert build(records, "y ~ C(a)", [str(code)]).frame.selection.removed == {
        "no trait value": 5,
        "missing C(a)": 0,
    }
    assert len(build(records, "y ~ C(a)", ["none"]).y) == len(records)


def test_true_zeros_are_data(records):
    records = records.assign(y=records["y"].clip(0), z=(records["x"] > 10) * 1)
    assert len(build(records, "y + z ~ 1").y) == len(records)


def test_a_slip_in_a_covariate_does_not_make_it_a_class(records):
    records["x"] = ["1o", *records["x"].astype(str)[1:]]
    with pytest.raises(InputError, match="row 1: '1o' in column 'x' is not a number"):
        build(records, "y ~ x")


def test_values_outside_a_function(records):
    with pytest.raises(InputError, match=r"log\(a\) has no value there"):
        build(records, "y ~ log(a)")
    assert len(build(records, "y ~ log(a)", keep=["a > 0"]).y) == (records["a"] > 0).sum()


def test_recorded_animals_that_the_pedigree_lacks():
    herd = random_herd(1)

    def counts(records, **options):
        return mixspec.fit(records, herd.pedigree, model=herd.model, **options).info["counts"]

    herd.records.loc[0, "cow"] = 900
    assert counts(herd.records)["pedigree"]["recorded_animals_added"] == 1
    herd.records.loc[:9, "cow"] = np.arange(900, 910)
    with pytest.raises(InputError, match=r"10 of \d+ recorded animals are not in .* '900'"):
        counts(herd.records)
    assert counts(herd.records, add_founders=True)["levels"]["animal"] == 80
    assert (
        counts(herd.records, require_pedigree=True)["records_removed"]["not in the pedigree"] == 10
    )
    with pytest.raises(InputError, match="without leading zeros"):
        counts(herd.records.assign(cow=herd.records["cow"].map("{:04d}".format)), add_founders=True)
