import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

import mixspec
from mixspec import InputError
from mixspec.calibration.methods.factor_count import choose_factors
from mixspec.calibration.methods.pls import FactorMethod
from mixspec.spectra.axis import FOSS_PINS
from mixspec.spectra.filters import SavitzkyGolay, emsc
from tests.spectra_data import POINTS, SPECTRAL, samples


@pytest.mark.parametrize("scale", [False, True])
def test_pls_equals_nipals(scale):
    table = samples()
    x = table[SPECTRAL].to_numpy()
    y = table["fat"].to_numpy()
    ours = FactorMethod("pls", scale).fit(x, y[:, None], 12)
    nipals = PLSRegression(12, scale=scale).fit(x, y)
    assert_allclose(ours.predict(x)[:, 0], nipals.predict(x), atol=1e-10)
    assert_allclose(np.abs(ours.scores(x)), np.abs(nipals.transform(x)), atol=1e-10)


def test_preprocessing_and_the_factor_count_are_learnt_inside_each_fold():
    table = samples()
    calibration = mixspec.calibrate(
        table, trait="fat", group="lot", savgol=(5, 2, 1), emsc=1, scale=True, max_factors=6
    )
    x = SavitzkyGolay(5, 2, 1).apply(table[SPECTRAL].to_numpy(), np.array([0, 40]))
    y = table["fat"].to_numpy()
    lot = table["lot"].to_numpy()

    def predict(train, test):
        corrected = emsc(x, x[train].mean(axis=0), POINTS, 1)
        models = (PLSRegression(k).fit(corrected[train], y[train]) for k in range(1, 7))
        return np.column_stack([model.predict(corrected[test]) for model in models])

    expected = np.empty(len(y))
    for outer in range(8):
        inner = [
            predict((lot != outer) & (lot != k), lot == k) - y[lot == k, None]
            for k in range(8)
            if k != outer
        ]
        count = choose_factors(np.vstack(inner), "paired-se")
        expected[lot == outer] = predict(lot != outer, lot == outer)[:, count - 1]
    assert_allclose(calibration.predictions["predicted"], expected, atol=1e-9)
    assert_allclose(calibration.validated_r2, np.corrcoef(y, expected)[0, 1] ** 2)


def test_factor_rules():
    errors = np.sqrt([[3, 1.2, 1.3, 1, 2]]) * np.array([[0.2], [1.4]])
    assert choose_factors(errors, "first-minimum") == 2
    assert choose_factors(errors, "minimum") == 4
    assert choose_factors(errors, "one-se") == 2


def test_noise_is_not_predicted():
    table = samples(count=300).assign(fat=np.random.default_rng(1).normal(size=300))
    calibration = mixspec.calibrate(table, trait="fat", factor_rule="minimum")
    assert calibration.validation["r2_explained"].iloc[-1] < 0.02


@pytest.mark.parametrize("name", ["cow", "HerdID", "Date_of_sampling"])
def test_repeating_cows_herds_or_dates_need_a_choice(name):
    table = samples().rename(columns={"lot": name})
    with pytest.raises(InputError, match=f'group="{name}"'):
        mixspec.calibrate(table, trait="fat")
    folds = mixspec.calibrate(table, trait="fat", group=name, folds=4).predictions["fold"]
    assert folds.groupby(table[name]).nunique().max() == 1 and folds.nunique() == 4
    assert "random folds" in repr(mixspec.calibrate(table, trait="fat", group="none"))


def test_a_test_set_that_shares_samples_is_refused_even_when_rounded():
    train = samples()
    test = samples(1)
    assert mixspec.calibrate(train, trait="fat", test=test).validation["set"].iloc[-1] == "test"
    with pytest.raises(InputError, match="row 81: the calibration was trained on this sample"):
        mixspec.calibrate(train, trait="fat", test=pd.concat([test, train[:1].round(4)]))


def test_a_saved_calibration_predicts_the_same_in_any_column_order(tmp_path):
    calibration = mixspec.calibrate(
        samples(),
        trait="fat",
        factors=3,
        region="1020-1140",
        savgol="5,2,1",
        emsc=1,
        out=tmp_path / "cal",
    )
    new = samples(1)
    new.loc[2, SPECTRAL] = np.nan
    new.loc[3, SPECTRAL] += 0.8 * np.exp(-(((POINTS - 1090) / 15) ** 2))
    expected = mixspec.predict(new, calibration).table
    mixspec.predict(new.iloc[:, ::-1], tmp_path / "cal", out=tmp_path / "new.csv")
    found = pd.read_csv(tmp_path / "new.csv")
    assert list(found) == [
        "lot",
        "fat",
        "fat_predicted",
        "score1",
        "score2",
        "score3",
        "distance",
        "outlier",
        "flat",
        "calibration_fingerprint",
    ]
    assert_allclose(found.iloc[:, 2:8], expected.iloc[:, 2:8], atol=1e-12)
    assert_allclose(
        found["fat_predicted"],
        calibration.pls.y_mean + found.iloc[:, 3:6] @ calibration.pls.y_loadings,
    )
    assert np.isnan(found["fat_predicted"][2]) and found["outlier"][3] == 1

    document = tmp_path / "cal/calibration.json"
    document.write_text(document.read_text().replace('"emsc_degree": 1', '"emsc_degree": 2'))
    with pytest.raises(InputError, match="changed after it was saved"):
        mixspec.predict(new, tmp_path / "cal")


def test_predict_overwrites_only_an_earlier_prediction(tmp_path):
    calibration = mixspec.calibrate(samples(), trait="fat", factors=2)
    for _ in range(2):
        mixspec.predict(samples(), calibration, out=tmp_path / "p.parquet")
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="not an earlier prediction"):
        mixspec.predict(samples(), calibration, out=tmp_path / "mine.csv")


@pytest.mark.parametrize("change", [lambda x: 10**-x, lambda x: 100 * x, lambda x: x * np.log(10)])
def test_spectra_on_another_scale_are_refused(change):
    calibration = mixspec.calibrate(samples(), trait="fat", factors=3)
    new = samples(1)
    new[SPECTRAL] = change(new[SPECTRAL])
    with pytest.raises(InputError, match="another scale"):
        mixspec.predict(new, calibration)


def test_a_foss_export_loses_its_water_bands_and_must_declare_transmittance():
    study = mixspec.simulate(100)
    files = {"trait": "bhb", "reference": study.reference, "factors": 4}
    plain = mixspec.calibrate(study.spectra, **files)
    assert not plain.coefficients["wavenumber"].between(3000, 3680).any()
    assert len(mixspec.calibrate(study.spectra, region="all", **files).coefficients) == 1060

    values = 10 ** -study.spectra.iloc[:, 1:].astype(float)
    export = values.set_axis(FOSS_PINS, axis=1).assign(sample=study.spectra["sample"])
    with pytest.raises(InputError, match="looks like transmittance"):
        mixspec.calibrate(export, **files)
    converted = mixspec.calibrate(export, transmittance=True, **files)
    assert_allclose(converted.coefficients, plain.coefficients, atol=1e-9)
    expected = mixspec.predict(study.spectra, plain).table["bhb_predicted"]
    assert_allclose(mixspec.predict(export, converted).table["bhb_predicted"], expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.replace(t["1004"][5], np.nan), {}, "row 6.*missing from a spectrum"),
        (lambda t: t.assign(fat=1.0), {}, "does not vary"),
        (lambda t: t[:8], {"factors": 9}, "at most 6 factor"),
        (lambda t: t[["fat", "lot"]], {}, "no spectral columns"),
        (lambda t: t[["fat"]].reset_index(), {}, "no spectral columns"),
        (lambda t: t, {"savgol": "4,2,1"}, "odd window"),
        (lambda t: t, {"region": "1-2"}, "holds no spectral point"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(InputError, match=message):
        mixspec.calibrate(change(samples()), trait="fat", **options)
