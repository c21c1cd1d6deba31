"""The types, names and labels of a user's DataFrames, on their way through the public functions."""

import numpy as np
import pandas as pd
import pytest

import mixspec
from mixspec import InputError

MODEL = "~ C(parity) + animal(cow)"


@pytest.fixture(scope="module")
def data():
    return mixspec.simulate(cows=200)


@pytest.fixture(scope="module")
def calibration(data):
    return mixspec.calibrate(
        data.spectra, reference=data.reference, trait="bhb", region="1000-1200", factors=2
    )


@pytest.fixture(scope="module")
def records():
    """In float32, 4.1 is rounded down and 4.3 up."""
    fat = np.tile(np.float32([3.9, 4.1, 4.2, 4.3]), 10)
    milk = np.random.default_rng(1).normal(30, 3, len(fat))
    return pd.DataFrame({"milk": milk, "fat": fat, "ok": fat > 4})


@pytest.mark.parametrize(
    ("keep", "count"),
    [
        ("fat >= 4.1", 30),
        ("4.1 <= fat <= 4.3", 30),
        ("fat == 4.1", 10),
        ("fat != 4.1", 30),
        ("fat in [4.1, 4.3]", 20),
        ("fat < 1e300", 40),
        ("ok == 1", 30),
        ("ok != 1", 10),
        ("ok == 0", 10),
        ("ok == true", 30),
    ],
)
def test_conditions_on_float32_and_boolean_columns(records, keep, count):
    assert len(mixspec.fit(records, model="milk ~ 1", keep=keep).fitted) == count


def test_cut_divides_float32_at_its_limits(records):
    fit = mixspec.fit(records, model="milk ~ cut(fat, [3.9, 4.1, 4.3])")
    means = records.groupby("ok")["milk"].mean()
    assert fit.fixed["level"].tolist()[1:] == ["[3.9, 4.1)", "[4.1, 4.3]"]
    assert fit.fixed["estimate"].iloc[-1] == pytest.approx(means[True] - means[False])


@pytest.mark.parametrize("name", ["outlier", "distance", "flat", "score1", "bhb_predicted"])
def test_a_column_with_a_predicted_name_stops_the_run(data, calibration, name):
    clashing = data.records.assign(**{name: 0})
    message = f"column '{name}'.*Rename"
    with pytest.raises(InputError, match=message):
        mixspec.predict(data.spectra.assign(**{name: 0}), calibration)
    with pytest.raises(InputError, match=message):
        mixspec.evaluate(data.spectra, calibration, data.pedigree, records=clashing, model=MODEL)


def test_an_earlier_prediction_is_a_good_input_but_excuses_no_other(data, calibration):
    earlier = mixspec.predict(data.spectra, calibration, records=data.records).table
    again = mixspec.predict(data.spectra, calibration, records=earlier.assign(distance=7)).table
    pd.testing.assert_frame_equal(again, earlier)

    marked = data.spectra.assign(calibration_fingerprint=calibration.fingerprint)
    with pytest.raises(InputError, match="column 'outlier'"):
        mixspec.predict(marked, calibration, records=data.records.assign(outlier=0))


def test_long_ids_survive_a_spectrum_with_no_record(data, calibration):
    joined = data.records.assign(tag=10**17 + np.arange(len(data.records))).iloc[:-1]
    tags = mixspec.predict(data.spectra, calibration, records=joined).table["tag"]
    assert tags.dtype == "Int64"
    assert sorted(tags.dropna()) == joined["tag"].tolist()


def test_the_heritability_matrix_stays_square(data):
    models = ["milk ~ C(parity) + pe(cow)", f"fat {MODEL}"]
    printed = repr(mixspec.fit(data.records, data.pedigree, model=models))
    header, first, second = printed.split("phenotypic below:\n")[1].splitlines()[:3]
    assert header.split() == ["milk", "fat"]
    assert first.split() == ["milk"]
    assert second.split()[0] == "fat"


def test_an_evaluation_labels_its_rows_as_the_spectra_do(data, calibration):
    spectra = data.spectra.set_axis(data.spectra.index + 5000)
    evaluation = mixspec.evaluate(
        spectra, calibration, data.pedigree, records=data.records[::-1], model=MODEL, route="ip"
    )
    fitted = evaluation.routes["ip"].fitted
    predicted = mixspec.predict(spectra, calibration, records=data.records).table
    assert predicted.loc[fitted["index"], "cow"].tolist() == fitted["id"].tolist()


def test_empty_weights_stop_the_run(records):
    with pytest.raises(InputError, match=r"weights.* is empty"):
        mixspec.fit(records, model="milk ~ 1", weights="")


def test_an_index_may_be_a_series(data):
    fit = mixspec.fit(data.records, data.pedigree, model=f"fat {MODEL}")
    from_series = mixspec.publish(fit, data.pedigree, index=pd.Series({"fat": 2.0}))
    from_dict = mixspec.publish(fit, data.pedigree, index={"fat": 2.0})
    pd.testing.assert_frame_equal(from_series.list, from_dict.list)
