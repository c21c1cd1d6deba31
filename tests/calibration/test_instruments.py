"""Grids, replicates and standardisation: what happens to spectra before a calibration sees them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

import mixspec
from mixspec import InputError
from mixspec import estimators as e
from mixspec.io.reading import formats
from tests.spectra_data import POINTS, SPECTRAL, samples


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(formats, "BATCH_BYTES", 5000)
    monkeypatch.setattr("mixspec.io.reading.delimited._BLOCK_BYTES", 1250)


@pytest.fixture(scope="module")
def calibration():
    return mixspec.calibrate(samples(), trait="fat", factors=4)


def predicted(table, calibration, **options):
    return mixspec.predict(table, calibration, **options).table["fat_predicted"]


def measured_by(table, instrument, date, gain=1.0):
    table = table.assign(id=range(len(table)), machine=instrument, date=date)
    table[SPECTRAL] = gain * table[SPECTRAL] + (gain - 1) * np.linspace(0, 1, 40)
    return table


def test_interpolation_is_exact_for_cubics_and_stays_out_of_gaps():
    points = np.concatenate([np.arange(0, 20.0), np.arange(40, 60.0)]) ** 1.1
    grid = np.array([0, 0.3, 11.7, 25, 58, 88])
    cubic = np.polynomial.Polynomial([1, -2, 0.3, 0.01])
    found = e.Interpolation(points, grid).fit_transform([cubic(points) + 1e3 * (points > 30)])
    assert_allclose(found[0], cubic(grid) + 1e3 * (grid > 30))
    with pytest.raises(InputError, match="in a gap"):
        e.Interpolation(points, [30]).fit([points])


def test_another_grid_needs_asking(calibration):
    table = samples(1)
    finer = [*np.arange(1000, 1157, 1.5).tolist(), 1157.5]
    values = e.Interpolation(POINTS, np.minimum(finer, 1156)).fit_transform(table[SPECTRAL])
    other = pd.DataFrame(values, columns=finer)
    with pytest.raises(InputError, match="interpolate"):
        mixspec.predict(other, calibration)
    assert_allclose(
        predicted(other, calibration, interpolate=True), predicted(table, calibration), atol=2e-3
    )


def test_replicates_are_averaged_wherever_they_stand(calibration, tmp_path, small_batches):
    table = samples(1).assign(id=np.random.default_rng(0).integers(30, size=80))
    table["fat"] = (
        table.groupby("id")["fat"].transform("first").mask(table.duplicated("id", keep="last"))
    )
    table.loc[5, SPECTRAL] = np.nan
    table.to_csv(tmp_path / "s.csv", index=False)
    means = table.groupby("id", sort=False).mean().reset_index()
    found = mixspec.predict(tmp_path / "s.csv", calibration, replicates="id").table
    assert found["id"].astype(int).tolist() == means["id"].tolist()
    assert_allclose(found["fat_predicted"], predicted(means, calibration))
    averaged = mixspec.calibrate(tmp_path / "s.csv", trait="fat", factors=2, replicates="id")
    assert_allclose(
        averaged.coefficients, mixspec.calibrate(means, trait="fat", factors=2).coefficients
    )
    with pytest.raises(InputError, match="differs between replicates"):
        mixspec.calibrate(table, trait="lot", replicates="id")


def test_streamed_files_of_different_types_make_one_table(calibration, tmp_path, small_batches):
    table = samples(1)
    table[:50].to_csv(tmp_path / "a.csv", index=False)
    table[50:].iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    files = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    result = mixspec.predict(files, calibration, out=tmp_path / "p.csv")
    whole = mixspec.predict(table, calibration)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "p.csv"), whole.table, check_dtype=False)
    assert repr(result) == repr(whole) and f"{whole.table['fat_predicted'].std():.5g}" in repr(
        whole
    )


@pytest.mark.parametrize("group", [1100, 2400])
def test_large_row_groups_are_read_some_columns_at_a_time(
    calibration, tmp_path, small_batches, monkeypatch, group
):
    table = samples(1, 2400).assign(herd=pd.Categorical(["a", "b", None] * 800))
    table.loc[1500, SPECTRAL] = np.nan
    table.to_parquet(path := tmp_path / "s.parquet", row_group_size=group)
    whole = mixspec.predict(path, calibration).table
    monkeypatch.setattr("mixspec.io.reading.parquet._DECODER_BYTES", 200_000)
    monkeypatch.setattr("mixspec.io.store.spool._IN_MEMORY", 1)
    pd.testing.assert_frame_equal(mixspec.predict(path, calibration).table, whole)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tempfile.SpooledTemporaryFile.write", full)
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        mixspec.predict(path, calibration)
    monkeypatch.undo()
    table.loc[2300, SPECTRAL[3]] = np.nan
    table.to_parquet(path, row_group_size=group)
    monkeypatch.setattr("mixspec.io.reading.parquet._DECODER_BYTES", 200_000)
    with pytest.raises(InputError, match="row 2301"):
        mixspec.predict(path, calibration)


def test_standardisation_is_pls_on_windows():
    own, master, new = (samples(seed, 20)[SPECTRAL].to_numpy() for seed in range(3))
    found = e.PiecewiseStandardisation(own, master, 3).fit_transform(new)
    for k in 0, 2, 20, 39:
        window = slice(max(0, k - 3), k + 4)
        expected = (
            PLSRegression(2, scale=False).fit(own[:, window], master[:, k]).predict(new[:, window])
        )
        assert_allclose(found[:, k], expected)


def test_standardisation_goes_by_instrument_and_date(calibration, tmp_path, small_batches):
    ring = samples(2, 25)
    new = samples(3, 40)
    tests = [
        ("A", "2024-01-02", 1),
        ("B", "2024-01-03", 1.1),
        ("A", "2024-03-01", 1),
        ("B", "2024-03-01", 0.8),
    ]
    options = {
        "instrument": "machine",
        "master": "a",
        "sample": "id",
        "date": "date",
        "window": 0,
        "factors": 1,
    }
    transfers = mixspec.standardise(
        pd.concat(measured_by(ring, *t) for t in tests),
        valid_days=90,
        out=tmp_path / "pds",
        **options,
    ).transfers
    assert transfers[["from", "until"]].to_numpy().tolist() == [
        ["2024-01-03", "2024-02-29"],
        ["2024-03-01", "2024-05-29"],
    ]
    assert (transfers["rms_after"] < 1e-10).all() and (transfers["rms_before"] > 0.05).all()

    days = [("A", "2024-02-29", 1), ("B", "2024-02-29", 1.1), ("B", "2024-03-01", 0.8)]
    routine = pd.concat(measured_by(new, *day) for day in days).assign(id=range(120))
    routine.drop(columns=["machine", "date"]).to_csv(tmp_path / "s.csv", index=False)
    files = {"records": routine[["id", "machine", "date"]], "out": tmp_path / "p.csv"}
    found = mixspec.predict(
        tmp_path / "s.csv", calibration, standardisation=tmp_path / "pds", **files
    )
    expected = mixspec.predict(new, calibration).table
    assert_allclose(found.table["fat_predicted"], np.tile(expected["fat_predicted"], 3))
    drift = pd.read_csv(tmp_path / "p.csv.drift.csv")
    assert drift[["instrument", "month", "samples"]].to_numpy().tolist() == [
        ["A", "2024-02", 40],
        ["B", "2024-02", 40],
        ["B", "2024-03", 40],
    ]
    assert_allclose(drift["outlier_rate"], expected["outlier"].mean())
    assert_allclose(drift["drift_from_others"], [0, 0, np.nan], atol=1e-9)
    assert (
        mixspec.predict(routine, calibration, instrument="machine").drift["drift_from_others"][1]
        > 0.5
    )

    for change, message in (
        ({"date": "2024-06-01"}, "lies in no period"),
        ({"machine": "C"}, "not one of the standardised"),
    ):
        with pytest.raises(InputError, match=message):
            mixspec.predict(routine.assign(**change), calibration, standardisation=tmp_path / "pds")
    pooled = mixspec.calibrate(
        routine,
        trait="fat",
        factors=4,
        group="lot",
        standardisation=tmp_path / "pds",
        keep_duplicates=True,
    )
    assert_allclose(
        pooled.coefficients, mixspec.calibrate(new, trait="fat", factors=4).coefficients
    )
    with pytest.raises(InputError, match=r"standardisation.{1,2}none"):
        mixspec.predict(new, pooled)


def test_a_window_holds_no_more_factors_than_points():
    with pytest.raises(InputError, match="too few for 4 factors"):
        mixspec.standardise(
            samples(), instrument="lot", master=0, sample="fat", window=1, factors=4
        )
