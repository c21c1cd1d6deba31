"""Calibrations keep the prefix of their spectral columns. Never regenerate the saved folders."""

import json
from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

import mixspec
from tests.spectra_data import SPECTRAL, samples

SAVED = Path(__file__).parent


def test_a_version_3_calibration_predicts_from_its_own_block():
    train = samples(count=12)
    x = train[SPECTRAL[4:24:2]]
    both = pd.concat([(x / 2).add_prefix("Dark_"), x.add_prefix("Milk_")], axis=1)
    predicted = mixspec.predict(both, SAVED / "version-3" / "pls").table["fat_predicted"]
    assert_allclose(predicted, PLSRegression(2, scale=False).fit(x, train["fat"]).predict(x))


def test_a_version_2_calibration_keeps_its_fingerprint_when_saved_again(tmp_path):
    folder = SAVED / "version-2" / "pls"
    mixspec.Calibration.load(folder).save(tmp_path)
    document = json.loads((folder / "calibration.json").read_text(encoding="utf-8"))
    assert mixspec.Calibration.load(tmp_path).fingerprint == document["fingerprint"]
