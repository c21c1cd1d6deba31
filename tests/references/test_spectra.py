"""Agreement with R's pls, prospectr and EMSC on real spectra. They skip without the data."""

import numpy as np
import pandas as pd
import pytest

import mixspec
from mixspec.io.reading.reader import Reader
from mixspec.spectra.filters import GapDerivative, SavitzkyGolay, emsc, snv
from mixspec.spectra.reading import SpectraSource
from tests.references.strict import assert_agrees, read_reference

EXCERPTS = [
    "bare_wavenumbers_bom",
    "descending_nm_percent",
    "foss_pins_transposed",
    "x_prefixed_wavenumbers",
]


@pytest.fixture(scope="module")
def ireland(shared):
    folder = shared / "data/milk_ireland"
    spectra = pd.read_csv(folder / "spectra.csv.gz")
    return folder, pd.concat([spectra, pd.read_csv(folder / "split.csv")], axis=1)


def read_all(path, transmittance=False):
    source = SpectraSource(Reader().open(path, "spectra"))
    batches = source.batches(source.axis.points, transmittance)
    return source, np.concatenate([batch.spectra for batch in batches])


@pytest.mark.parametrize("split", ["random", "date"])
@pytest.mark.parametrize("trait", ["pH", "Fat_content", "RCT", "kappa_casein"])
@pytest.mark.parametrize("scaling", ["centred", "autoscaled"])
def test_pls_errors_and_loadings(ireland, split, trait, scaling):
    folder, table = ireland
    expected = read_reference(folder)["pls"][split][trait][scaling]
    calibration = mixspec.calibrate(
        table.query(f"{split}_set == 'train'"),
        trait=trait,
        factors=20,
        scale=scaling == "autoscaled",
        group=f"{split}_fold",
        test=table.query(f"{split}_set == 'test'"),
    )
    assert_agrees(calibration.factor_errors["rmse"], expected["cv_rmsep"], rtol=1e-8)
    assert_agrees(np.abs(calibration.pls.y_loadings), np.abs(expected["y_loadings"]), rtol=1e-8)
    assert_agrees(calibration.info["intercept"], expected["intercept"][-1], rtol=1e-8)
    tested = calibration.validation.iloc[-1]
    assert_agrees(tested["rmse"], expected["test_rmse"][-1], rtol=1e-8)
    assert_agrees(tested["r2"], expected["test_r2_squared_correlation"][-1], rtol=1e-8)


@pytest.mark.parametrize("factors", [1, 10, 20])
def test_pls_coefficients_scores_and_predictions(ireland, factors):
    folder, table = ireland
    train = table.query("random_set == 'train'")
    calibration = mixspec.calibrate(train, trait="pH", factors=factors, group="none")
    coefficients = pd.read_csv(folder / "pls_pH_coefficients.csv")[f"k{factors}"]
    assert_agrees(calibration.coefficients["coefficient"], coefficients, atol=1e-8, rtol=0)

    predicted = mixspec.predict(folder / "spectra.csv.gz", calibration).table
    expected = pd.read_csv(folder / "pls_pH_test_predictions.csv")
    assert len(expected) == table.query("random_set == 'test'")["pH"].count()
    tested = predicted["pH_predicted"][expected["row"] - 1]
    assert_agrees(tested, expected[f"k{factors}"], atol=1e-8, rtol=0)

    scores = pd.read_csv(folder / "pls_pH_scores.csv")  # It holds the first ten factors.
    for k in range(1, min(factors, 10) + 1):
        ours = predicted[f"score{k}"][scores["row"] - 1]
        assert_agrees(ours.abs(), scores[f"t{k}"].abs(), atol=1e-8, rtol=0)


def test_preprocessing_of_a_foss_export(shared):
    folder = shared / "data/milk_foss_export"
    source, absorbance = read_all(folder / "export.csv", transmittance=True)
    expected = pd.read_csv(folder / "preprocessed_sample1.csv")
    assert source.axis.is_full_foss
    assert absorbance.shape == (29, 1060)
    assert_agrees(absorbance[0], expected["absorbance"], atol=1e-10)

    # prospectr gives no values where a filter's window would pass the end of the spectrum.
    one_stretch = np.array([0, 1060])
    for derivative, name in enumerate(["sg_smooth_w9_p2", "sg_d1_w9_p2", "sg_d2_w9_p2"]):
        filtered = SavitzkyGolay(9, 2, derivative).apply(absorbance, one_stretch)
        assert_agrees(filtered[0, 4:-4], expected[name][4:-4], atol=1e-10)
    assert_agrees(filtered[0], expected["sg_d2_w9_p2_with_edges"], atol=1e-10)
    gap = GapDerivative(5, 1, 1).apply(absorbance, one_stretch)
    assert_agrees(gap[0, 3:-3], expected["gap_d1_w5_s1"][3:-3], atol=1e-10)

    assert_agrees(snv(absorbance)[0], expected["snv"], atol=1e-10)
    for degree, name in (2, "emsc_deg2"), (0, "msc"):
        corrected = emsc(absorbance, absorbance.mean(axis=0), source.axis.points, degree)
        assert_agrees(corrected[0], expected[name], atol=1e-9)


def test_header_conventions(shared):
    sources = {}
    spectra = {}
    for name in EXCERPTS:
        sources[name], spectra[name] = read_all(shared / f"data/spectra_excerpts/{name}.csv")
        assert len(spectra[name]) == 5
    assert_agrees(spectra["bare_wavenumbers_bom"], spectra["x_prefixed_wavenumbers"])
    assert "a30" in sources["x_prefixed_wavenumbers"].samples()
    assert sources["foss_pins_transposed"].axis.is_full_foss
    assert spectra["descending_nm_percent"][0, -1] == 11.11378291


def test_whole_dates_held_out_give_a_much_lower_accuracy(shared):
    path = shared / "data/milk_ireland/spectra.csv.gz"
    with pytest.raises(mixspec.InputError, match="Date_of_sampling"):
        mixspec.calibrate(path, trait="pH")
    at_random = mixspec.calibrate(path, trait="pH", group="none", factors=12)
    by_date = mixspec.calibrate(path, trait="pH", group="Date_of_sampling", factors=12)
    assert by_date.validated_r2 < at_random.validated_r2 - 0.1
    assert "27 groups of Date_of_sampling" in repr(by_date)
    assert "random folds" in repr(at_random)


@pytest.mark.parametrize(
    "name", ["milk_foss_export/export", *(f"spectra_excerpts/{name}" for name in EXCERPTS)]
)
def test_exports_go_through_calibrate_and_predict_as_they_are(shared, name):
    path = shared / f"data/{name}.csv"
    transmittance = "foss" in name
    source, spectra = read_all(path, transmittance)
    table = pd.DataFrame(spectra, columns=source.axis.points)
    table = table.assign(y=spectra[:, 20] - spectra[:, 40])
    calibration = mixspec.calibrate(pd.concat([table, 1.01 * table]), trait="y", factors=2)
    from_file = mixspec.predict(path, calibration, transmittance=transmittance).table
    from_table = mixspec.predict(table, calibration).table
    assert_agrees(from_file["y_predicted"], from_table["y_predicted"])
