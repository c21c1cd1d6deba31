"""`scan`, `publish` and `validate`, against plain fits and direct arithmetic."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from tests.dense import random_herd
from tests.dense_models import Dense, polynomials

MODEL = "~ C(parity) + dim + animal(cow) + pe(cow) + (1 | herd:date)"


@pytest.fixture(scope="module")
def study():
    return mixspec.simulate(1500)


def assert_like_exact_fits(found, table, pedigree, model, points, **options):
    for point in points:
        exact = mixspec.fit(
            table, pedigree, model=f"`{point}` {model}", **options
        ).parameters.query("parameter == 'ratio'")
        own = found.heritability[
            np.isclose(found.heritability["wavenumber"], float(point), atol=0.01)
        ]
        ratio, error = (exact[name].to_numpy() for name in ("estimate", "se"))
        assert (np.abs(own["ratio"] - ratio) <= np.nan_to_num(0.05 * error, nan=1e-3)).all()
        assert_allclose(own["se"], error, rtol=0.05)


def test_a_scan_agrees_with_exact_fits(study, tmp_path):
    spectra = study.spectra.iloc[:, [0, *range(1, 1061, 9)]].copy()
    spectra.iloc[5, 1:] = np.nan
    spectra.iloc[:, 3] = spectra.iloc[:, 3] * 0 + 1
    spectra.iloc[5, 3] = np.nan
    found = mixspec.scan(spectra, study.pedigree, model=MODEL, records=study.records, out=tmp_path)
    assert (
        list(found.heritability)[:4] == ["wavenumber", "term", "ratio", "se"]
        and (tmp_path / "heritability.png").exists()
    )
    assert found.heritability["ratio"].isna().sum() == 4 and "1 point(s) have no estimate" in repr(
        mixspec.Scan.load(tmp_path)
    )
    assert found.info["records"] == len(spectra) - 1 and found.info["points_fitted_exactly"] < 5
    assert_like_exact_fits(
        found, spectra.merge(study.records), study.pedigree, MODEL, spectra.columns[1::7]
    )


def test_a_scan_of_few_weighted_records_with_extreme_ratios():
    herd = random_herd(0, 4, records=150)
    rng = np.random.default_rng(0)
    y = herd.records[herd.traits].to_numpy()
    group = rng.normal(size=99)[herd.records["herd"]]
    columns = np.column_stack(
        [y, 1e6 + y[:, 0] * 1e-3, rng.normal(size=150), y[:, 1] + 30 * group, y[:, 2] + 1e3 * group]
    )
    table = herd.records.assign(
        w=rng.uniform(0.5, 2, 150), **{str(1000 + k): c for k, c in enumerate(columns.T)}
    )
    model = "~ C(parity) + animal(cow) + (1 | herd)"
    found = mixspec.scan(table, herd.pedigree, model=model, weights="w")
    assert_like_exact_fits(found, table, herd.pedigree, model, range(1000, 1008), weights="w")


def test_a_list(tmp_path):
    herd = random_herd(1, 2)
    names = {k: f"2760008114765{k:03}" for k in range(1, 71)} | {70: "=1+1", 0: "0"}
    pedigree = herd.pedigree.map(names.get).assign(year=2000 + np.arange(70) // 10)
    records = herd.records.assign(cow=herd.records["cow"].map(names))
    fit = mixspec.blup(records, pedigree, model=herd.model, components=herd.components(herd.truth))
    options = {
        "records": records,
        "base": "2003,2004",
        "index": {"y1": 2, "Y2": -1},
        "reverse": "y2",
    }
    found = mixspec.publish(fit, pedigree, **options, xlsx=True, out=tmp_path)
    table = found.list.set_index("id").loc[pedigree["id"]]

    gls = herd.gls(herd.truth)
    b = np.array([2, -1])
    g = herd.truth[0]
    ebv = gls.effects(0).reshape(2, -1).T
    ebv -= ebv[pedigree["year"].between(2003, 2004) & pedigree["id"].isin(records["cow"])].mean(
        axis=0
    )
    assert_allclose(
        table[["y1_ebv", "y2_ebv", "index_ebv"]], np.column_stack([ebv, ebv @ b]), atol=1e-9
    )
    assert_allclose(table["y2_relative"], 100 - 12 * ebv[:, 1] / np.sqrt(g[1, 1]))
    pev = np.einsum("a,aibi,b->i", b, gls.pev(0).reshape(2, 70, 2, 70), b)
    assert_allclose(table["index_reliability"], 1 - pev / np.diag(herd.a) / (b @ g @ b), atol=1e-9)
    for animal, row in table.iterrows():
        theirs = records[
            records["cow"].isin(pedigree.query("sire == @animal or dam == @animal")["id"])
        ]
        counts = (records["cow"] == animal).sum(), theirs["cow"].nunique(), theirs["herd"].nunique()
        assert tuple(row[["records", "daughters", "herds"]]) == counts
    assert found.list["index_relative"].is_monotonic_decreasing
    assert_allclose(
        found.trend.query("trait == 'y1' and group == 'all'")["mean_ebv"],
        ebv[:, 0].reshape(7, 10).mean(axis=1),
        atol=1e-9,
    )

    cells = [
        row[0] for row in openpyxl.load_workbook(tmp_path / "list.xlsx").active.iter_rows(min_row=2)
    ]
    assert (
        [cell.value for cell in cells]
        == pd.read_parquet(tmp_path / "list.parquet")["id"].tolist()
        == found.list["id"].tolist()
    )
    assert {cell.data_type for cell in cells} == {"s"} and '"\'=1+1"' in (
        tmp_path / "list.csv"
    ).read_text()
    assert repr(mixspec.Publication.load(tmp_path)) == repr(found)
    mixspec.publish(fit, pedigree, out=tmp_path)
    assert not (tmp_path / "list.xlsx").exists()  # neither a new one nor the outdated one
    with pytest.raises(mixspec.InputError, match="`xlsx` needs `out`"):
        mixspec.publish(fit, pedigree, xlsx=True)
    chosen = mixspec.publish(
        fit, pedigree, **options, min_reliability=0.3, min_daughters=2, min_herds=3
    ).list
    assert (
        0
        < len(chosen)
        == len(found.list.query("index_reliability >= 0.3 and daughters >= 2 and herds >= 3"))
    )
    with pytest.raises(InputError, match="other animals than the fit"):
        mixspec.publish(fit, pedigree[:-1])


def test_a_list_of_a_curve_holds_its_sum():
    case = Dense(1, ["curve", "maternal"], 1)
    fit = mixspec.blup(**case.inputs, components=case.components(case.truth))
    found = mixspec.publish(fit, case.pedigree)
    table = found.list.set_index("id").loc[fit.main_ebv["id"]]
    main = fit.main_ebv
    assert np.ptp(table["y1_ebv"].to_numpy() - main["ebv"]) < 1e-8
    assert_allclose(table["y1_reliability"], main["reliability"], atol=1e-9)
    total = polynomials(np.arange(5, 306)).sum(axis=0)
    assert_allclose(found.info["genetic_sd"]["y1"] ** 2, total @ case.truth[0][:2, :2] @ total)


def test_lr_statistics_come_from_two_blups_on_one_base(tmp_path):
    herd = random_herd(2, 2, animals=120, records=300)
    records = herd.records.assign(
        day=pd.Timestamp("2024-01-01")
        + pd.to_timedelta(herd.records["cow"] + herd.records["parity"], "D")
    )
    given = {"model": herd.model, "components": herd.components(herd.truth)}
    found = mixspec.validate(records, herd.pedigree, **given, from_="day=2024-03-20", out=tmp_path)
    early = records[records["day"] < "2024-03-20"]
    base = early["cow"].unique()
    focal = np.setdiff1d(records["cow"], early["cow"])
    tables = (
        mixspec.blup(part, herd.pedigree, **given).ebv.pivot(
            index="id", columns="trait", values="ebv"
        )
        for part in (early, records)
    )
    partial, whole = (table.loc[focal] - table.loc[base].mean() for table in tables)
    expected = [
        [(p - w).mean(), np.polyfit(p, w, 1)[0], p.corr(w)]
        for p, w in ((partial[t], whole[t]) for t in herd.traits)
    ]
    assert_allclose(found.lr[["bias", "dispersion", "accuracy_ratio"]], expected, atol=1e-9)
    assert found.info["animals"] == len(focal) and repr(mixspec.Validation.load(tmp_path)) == repr(
        found
    )
    with pytest.raises(InputError, match="Choose an earlier value"):
        mixspec.validate(records, herd.pedigree, **given, from_="day=2030-01-01")


def test_both_routes_meet_the_same_later_records(study):
    calibration = mixspec.calibrate(
        study.spectra, trait="bhb", reference=study.reference, factors=2
    )
    evaluation = mixspec.evaluate(
        study.spectra, calibration, study.pedigree, model=MODEL, records=study.records
    )
    common = {
        "model": MODEL,
        "calibration": calibration,
        "from_": f"herd={study.records['herd'].quantile(0.6):.0f}",
    }
    found = mixspec.validate(
        study.spectra, study.pedigree, **common, components=evaluation, join=study.records
    )
    table = mixspec.predict(study.spectra, calibration, records=study.records).table
    alone = mixspec.validate(
        table, study.pedigree, **common, components=evaluation.routes["dp"].scores
    )
    pd.testing.assert_frame_equal(alone.lr, found.lr[:1])

    whole = evaluation.routes["ip"]
    later = table["herd"] >= int(common["from_"][5:])
    ebv = mixspec.blup(
        table[~later], study.pedigree, model=f"bhb_predicted {MODEL}", components=whole
    ).ebv.set_index("id")["ebv"]
    own = (
        whole.ebv.set_index("id")["ebv"]
        + whole.random.query("term == 'pe'").set_index("level")["estimate"]
    )
    adjusted = (whole.fitted[later.to_numpy()].groupby("id")["residual"].mean() + own).dropna()
    dp, ip, difference = found.forward.to_dict("records")
    assert_allclose(
        [ip["correlation"], difference["correlation"]],
        [adjusted.corr(ebv), dp["correlation"] - ip["correlation"]],
        atol=1e-6,
    )
    assert (
        difference["high"] - difference["low"] < ip["high"] - ip["low"]
        and ip["low"] < ip["correlation"] < ip["high"]
    )
