"""A prediction from a DataFrame lines up with that DataFrame."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixspec
from tests.spectra_data import SPECTRAL, samples


@pytest.fixture(scope="module")
def calibration():
    return mixspec.calibrate(samples(), trait="fat", factors=2)


def described_spectra():
    descriptions = pd.DataFrame(
        {
            "cow": pd.array([7, None, 9, 9], "Int64"),
            "tag": ["007", "008", "009", "009"],
            "herd": pd.Categorical([3, 1, 3, 3], categories=[3, 2, 1]),
            "taken": pd.to_datetime(["2024-01-01"] * 4).tz_localize("Europe/Warsaw"),
            "parity": np.array([1, 2, 3, 3], np.int8),
        }
    )
    return descriptions.join(samples()[SPECTRAL]).set_axis([40, 10, 30, 30])


def test_the_frames_index_and_column_types_are_kept(calibration, tmp_path):
    frame = described_spectra()
    table = mixspec.predict(frame, calibration, out=tmp_path / "p.csv").table
    assert_frame_equal(table.iloc[:, :5], frame.iloc[:, :5])
    assert list(pd.read_csv(tmp_path / "p.csv")) == list(table)


def test_an_empty_row_shifts_no_label(calibration):
    frame = samples()[SPECTRAL][:4].set_axis(list("abcd"))
    whole = mixspec.predict(frame, calibration).table
    frame.loc["b"] = np.nan
    assert_frame_equal(mixspec.predict(frame, calibration).table, whole.drop("b"))


def test_a_named_index_stays_an_index(calibration):
    frame = described_spectra()[:3].set_index("tag")
    table = mixspec.predict(frame, calibration).table
    assert len(table.merge(frame, on="tag")) == 3


def test_replicates_have_the_label_of_the_first_and_the_values_of_any(calibration):
    frame = described_spectra().set_axis(list("abcd"))
    frame.loc["c", "cow"] = None
    table = mixspec.predict(frame, calibration, replicates="tag").table
    assert list(table.index) == ["a", "b", "c"]
    assert table.loc["c", "cow"] == 9
