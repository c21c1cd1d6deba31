"""Results saved in each format version must open whole. Never regenerate these folders."""

from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose

import mixspec

VERSION_1 = Path(__file__).parent / "version-1"
MODEL = "~ C(parity) + animal(cow) + (1 | herd)"


def test_a_version_1_calibration_predicts_as_it_did():
    calibration = mixspec.Calibration.load(VERSION_1 / "calibration")
    found = mixspec.predict(VERSION_1 / "samples.csv", calibration).table
    expected = pd.read_csv(VERSION_1 / "predicted.csv")
    columns = ["fat_predicted", "score1", "score2", "distance"]
    assert_allclose(found[columns], expected[columns], rtol=1e-9)
    assert "2 factors" in repr(calibration) and len(calibration.predictions) == len(expected)


def test_a_version_1_evaluation_and_its_fits_open_and_serve_a_monthly_run():
    earlier = mixspec.Evaluation.load(VERSION_1 / "evaluation")
    scores = earlier.routes["dp"].scores
    assert "heritability" in repr(earlier) and "score2" in repr(scores)
    assert_allclose(scores.pev_blocks.diagonal(0, 1, 2).ravel(), scores.ebv["pev"], atol=1e-15)
    files = VERSION_1 / "samples.csv", VERSION_1 / "calibration", VERSION_1 / "pedigree.csv"
    now = mixspec.evaluate(*files, model=MODEL, components=VERSION_1 / "evaluation", route="dp")
    assert now.changes["change"].abs().max() < 1e-9
