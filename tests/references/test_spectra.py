"""Agreement with R's pls, prospectr and EMSC on real spectra. They skip without the data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec.io.reading.reader import Reader
from mixspec.spectra.filters import GapDerivative, SavitzkyGolay, emsc, snv
from mixspec.spectra.reading import SpectraSource


@pytest.fixture(scope="module")
def ireland(shared):
    folder = shared / "data/milk_ireland"
    return folder, pd.concat(
        [pd.read_csv(folder / "spectra.csv.gz"), pd.read_csv(folder / "split.csv")], axis=1
    )


def read_all(path, transmittance=False):
    source = SpectraSource(Reader().open(path, "spectra"))
    return source, np.concatenate(
        [b.spectra for b in source.batches(source.axis.points, transmittance)]
    )


@pytest.mark.parametrize("split", ["random", "date"])
@pytest.mark.parametrize("trait", ["pH", "Fat_content", "RCT", "kappa_casein"])
@pytest.mark.parametrize("scaling", ["centred", "autoscaled"])
def test_pls_errors_and_loadings(ireland, split, trait, scaling):
    folder, table = ireland
    expected = json.loads((folder / "reference.json").read_text())["pls"][split][trait][scaling]
    train, test = (table[table[f"{split}_set"] == name] for name in ("train", "test"))
    calibration = mixspec.calibrate(
        train,
        trait=trait,
        factors=20,
        scale=scaling == "autoscaled",
        group=f"{split}_fold",
        test=test,
    )
    assert_allclose(calibration.factor_errors["rmse"], expected["cv_rmsep"], rtol=1e-8)
    assert_allclose(
        np.abs(calibration.pls.y_loadings[: len(expected["y_loadings"])]),
        np.abs(expected["y_loadings"]),
        rtol=1e-8,
    )
    assert_allclose(calibration.info["intercept"], expected["intercept"][-1], rtol=1e-8)
    tested = calibration.validation.iloc[-1]
    assert_allclose(
        [tested["rmse"], tested["r2"]],
        [expected["test_rmse"][-1], expected["test_r2_squared_correlation"][-1]],
        rtol=1e-8,
    )


@pytest.mark.parametrize("factors", [1, 10, 20])
def test_pls_coefficients_scores_and_predictions(ireland, factors):
    folder, table = ireland
    calibration = mixspec.calibrate(
        table.query("random_set == 'train'"), trait="pH", factors=factors, group="none"
    )
    coefficients = pd.read_csv(folder / "pls_pH_coefficients.csv")[f"k{factors}"]
    assert_allclose(calibration.coefficients["coefficient"], coefficients, atol=1e-8, rtol=0)
    predicted = mixspec.predict(folder / "spectra.csv.gz", calibration).table
    expected = pd.read_csv(folder / "pls_pH_test_predictions.csv")
    assert_allclose(
        predicted["pH_predicted"][expected["row"] - 1], expected[f"k{factors}"], atol=1e-8, rtol=0
    )
    scores = pd.read_csv(folder / "pls_pH_scores.csv")
    for k in range(1, min(factors, 10) + 1):
        assert_allclose(
            predicted[f"score{k}"][scores["row"] - 1].abs(),
            scores[f"t{k}"].abs(),
            atol=1e-8,
            rtol=0,
        )


def test_preprocessing_of_a_foss_export(shared):
    folder = shared / "data/milk_foss_export"
    source, absorbance = read_all(folder / "export.csv", transmittance=True)
    expected, points = pd.read_csv(folder / "preprocessed_sample1.csv"), source.axis.points
    assert source.axis.is_full_foss and absorbance.shape == (29, 1060)
    assert_allclose(absorbance[0], expected["absorbance"], atol=1e-10)
    for derivative, name in enumerate(["sg_smooth_w9_p2", "sg_d1_w9_p2", "sg_d2_w9_p2"]):
        filtered = SavitzkyGolay(9, 2, derivative).apply(absorbance, np.array([0, 1060]))
        assert_allclose(filtered[0, 4:-4], expected[name][4:-4], atol=1e-10)
    assert_allclose(filtered[0], expected["sg_d2_w9_p2_with_edges"], atol=1e-10)
    gap = GapDerivative(5, 1, 1).apply(absorbance, np.array([0, 1060]))
    assert_allclose(gap[0, 3:-3], expected["gap_d1_w5_s1"][3:-3], atol=1e-10)
    assert_allclose(snv(absorbance)[0], expected["snv"], atol=1e-10)
    assert_allclose(
        emsc(absorbance, absorbance.mean(axis=0), points, 2)[0], expected["emsc_deg2"], atol=1e-9
    )
    assert_allclose(
        emsc(absorbance, absorbance.mean(axis=0), points, 0)[0], expected["msc"], atol=1e-9
    )


def test_header_conventions(shared):
    folder = shared / "data/spectra_excerpts"
    found = {path.stem: read_all(path) for path in folder.glob("*.csv")}
    assert all(len(spectra) == 5 for _, spectra in found.values())
    assert_allclose(found["bare_wavenumbers_bom"][1], found["x_prefixed_wavenumbers"][1])
    assert "a30" in found["x_prefixed_wavenumbers"][0].samples()
    assert found["foss_pins_transposed"][0].axis.is_full_foss
    assert found["descending_nm_percent"][1][0, -1] == 11.11378291


def test_whole_dates_held_out_give_a_much_lower_accuracy(shared):
    path = shared / "data/milk_ireland/spectra.csv.gz"
    with pytest.raises(mixspec.InputError, match="Date_of_sampling"):
        mixspec.calibrate(path, trait="pH")
    random, dated = (
        mixspec.calibrate(path, trait="pH", group=group, factors=12)
        for group in ("none", "Date_of_sampling")
    )
    assert dated.validated_r2 < random.validated_r2 - 0.1
    assert "27 groups of Date_of_sampling" in repr(dated) and "random folds" in repr(random)


def test_exports_go_through_calibrate_and_predict_as_they_are(shared):
    export = shared / "data/milk_foss_export/export.csv"
    for path in export, *(shared / "data/spectra_excerpts").glob("*.csv"):
        options = {"transmittance": "foss" in str(path)}
        source, spectra = read_all(path, **options)
        table = pd.DataFrame(spectra, columns=source.axis.points).assign(
            y=spectra[:, 20] - spectra[:, 40]
        )
        calibration = mixspec.calibrate(pd.concat([table, 1.01 * table]), trait="y", factors=2)
        found, expected = (
            mixspec.predict(s, calibration, **o).table for s, o in ((path, options), (table, {}))
        )
        assert_allclose(found["y_predicted"], expected["y_predicted"])
