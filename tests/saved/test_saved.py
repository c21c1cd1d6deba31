"""Results saved in each format version must open whole. Never regenerate these folders."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec

VERSION_1 = Path(__file__).parent / "version-1"
VERSION_2 = Path(__file__).parent / "version-2"
VERSION_3 = Path(__file__).parent / "version-3"
MODEL = "~ C(parity) + animal(cow) + (1 | herd)"


def test_a_version_1_calibration_predicts_as_it_did():
    calibration = mixspec.Calibration.load(VERSION_1 / "calibration")
    found = mixspec.predict(VERSION_1 / "samples.csv", calibration).table
    expected = pd.read_csv(VERSION_1 / "predicted.csv")
    columns = ["fat_predicted", "score1", "score2", "distance"]
    assert_allclose(found[columns], expected[columns], rtol=1e-9)
    assert "2 factors" in repr(calibration) and len(calibration.predictions) == len(expected)


def test_a_version_1_calibration_keeps_its_fingerprint_when_saved_again(tmp_path):
    mixspec.Calibration.load(VERSION_1 / "calibration").save(tmp_path)
    fingerprint = pd.read_csv(VERSION_1 / "predicted.csv")["calibration_fingerprint"][0]
    assert mixspec.Calibration.load(tmp_path).fingerprint == fingerprint
    assert set(mixspec.figures(tmp_path)) == {"factors", "coefficients", "predicted"}


@pytest.mark.parametrize(
    "name", ["pls", "bayes", "local", "changepoint", "svm", "mlp", "forest", "polynomial"]
)
def test_version_2_calibrations_predict_as_they_did(name):
    found = mixspec.predict(VERSION_2 / "samples.csv", VERSION_2 / name).table
    column = "fat_predicted" if "fat_predicted" in found else "probability_a"
    assert_allclose(found[column], pd.read_csv(VERSION_2 / "predicted.csv")[name], atol=1e-9)
    assert "Cross-validation" in repr(mixspec.Calibration.load(VERSION_2 / name))


def test_a_saved_standardisation_and_comparison_open():
    files = VERSION_2 / "samples.csv", VERSION_2 / "local"
    found = mixspec.predict(*files, standardisation=VERSION_2 / "standardisation").table
    assert_allclose(
        found["fat_predicted"], pd.read_csv(VERSION_2 / "predicted.csv")["standardised"]
    )
    assert "pcr" in repr(mixspec.Comparison.load(VERSION_2 / "comparison"))


def test_a_version_2_fit_opens_and_serves_blup_and_a_test():
    fit = mixspec.Fit.load(VERSION_2 / "fit")
    files = {
        "records": VERSION_2 / "records.csv",
        "pedigree": VERSION_2 / "pedigree.csv",
        "groups": "negative",
    }
    files |= {name: fit.info[name] for name in ("weights", "residual_classes")}
    again = mixspec.blup(
        **files, model=fit.info["model"], components=mixspec.Pooled.load(VERSION_2 / "pool")
    )
    assert_allclose(again.ebv_sum["ebv"], fit.ebv_sum["ebv"], rtol=1e-3)
    assert_allclose(fit.pev_blocks.diagonal(0, 1, 2).ravel(), fit.ebv["pev"], atol=1e-12)
    test = mixspec.lrt(
        fit, mixspec.fit(**files, model=fit.info["model"], structure="animal=diagonal")
    ).test
    assert_allclose(test["p"], mixspec.LikelihoodRatio.load(VERSION_2 / "lrt").test["p"], rtol=1e-5)


def test_a_version_3_fit_opens_and_brings_its_model_to_blup():
    fit = mixspec.Fit.load(VERSION_3 / "fit")
    files = VERSION_2 / "records.csv", VERSION_2 / "pedigree.csv"
    model = "y1 ~ dim + animal(cow, legendre(dim, 1))"
    again = mixspec.blup(*files, model=model, groups="negative", components=VERSION_3 / "fit")
    assert_allclose(again.ebv_sum["ebv"], fit.ebv_sum["ebv"], rtol=1e-6)
    assert fit.wald["den_df"].gt(0).all()


def test_version_3_fits_of_the_anchored_engine_serve_a_test():
    test = mixspec.lrt(VERSION_3 / "anchored-smaller", VERSION_3 / "anchored-larger").test.iloc[0]
    of_exact_fits = 17.373
    assert abs(test["statistic"] - of_exact_fits) < 4 * test["statistic_error"] < 1


def test_a_version_1_evaluation_and_its_fits_open_and_serve_a_monthly_run():
    earlier = mixspec.Evaluation.load(VERSION_1 / "evaluation")
    scores = earlier.routes["dp"].scores
    assert "heritability" in repr(earlier) and "score2" in repr(scores)
    assert_allclose(scores.pev_blocks.diagonal(0, 1, 2).ravel(), scores.ebv["pev"], atol=1e-15)
    listed = mixspec.publish(scores, VERSION_1 / "pedigree.csv").list.set_index("id")
    expected = scores.ebv.query("trait == 'score2'").set_index("id")["reliability"]
    assert_allclose(listed["score2_reliability"][expected.index], expected, atol=1e-12)
    files = VERSION_1 / "samples.csv", VERSION_1 / "calibration", VERSION_1 / "pedigree.csv"
    now = mixspec.evaluate(*files, model=MODEL, components=VERSION_1 / "evaluation", route="dp")
    assert now.changes["change"].abs().max() < 1e-9


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (mixspec.CheckedPedigree, "pedigree"),
        (mixspec.Scan, "scan"),
        (mixspec.Publication, "publish"),
        (mixspec.Validation, "validate"),
        (mixspec.Study, "study"),
        (mixspec.Report, ""),
    ],
)
def test_the_version_1_results_of_a_study_file_open_whole(kind, name, tmp_path):
    folder = VERSION_1 / "steps" / name
    result = kind.load(folder)
    assert repr(result)
    result.save(tmp_path)
    files = [path for path in folder.iterdir() if path.is_file()]
    assert {path.name for path in files} == {path.name for path in tmp_path.iterdir()}
    for path in files:
        if path.suffix == ".csv":
            pd.testing.assert_frame_equal(pd.read_csv(tmp_path / path.name), pd.read_csv(path))
        elif path.suffix in (".png", ".xlsx", ".html"):
            assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_version_1_checks_of_genotypes_open():
    checked = mixspec.CheckedGenotypes.load(VERSION_1 / "genotypes")
    assert checked.genotype_edits["likely_parent"].dropna().tolist() == ["cow1"]
    assert "Kept 19 of 20 animals" in repr(checked)
