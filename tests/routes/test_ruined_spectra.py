"""Spectra far beyond real milk, and the monthly run."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from mixspec.inference.ruined_spectra import LISTING
from mixspec.spectra.ruined import MOST_GLOBAL_H, measure_spectra

MODEL = "~ C(parity) + animal(cow)"
RUINED = [310, 333, 400, 420]


@pytest.fixture(scope="module")
def study():
    return mixspec.simulate(300, reference_samples=500)


@pytest.fixture(scope="module")
def spectra(study):
    return study.spectra.iloc[:, [0, *range(1, 160, 4), *range(480, 540, 4)]].copy()


def scaled(spectra, rows, factors):
    changed = spectra.copy()
    changed.iloc[rows, 1:] *= np.array(factors, np.float32)[:, None]
    return changed


@pytest.fixture(scope="module")
def spoilt(spectra):
    return scaled(spectra, RUINED, [0.02, 3, 3, 0.02])


def calibrate(study, spectra, **options):
    return mixspec.calibrate(spectra, trait="bhb", reference=study.reference[:150], **options)


@pytest.fixture(scope="module")
def calibration(study, spectra):
    return calibrate(study, spectra, factors=3)


def evaluate(study, spectra, calibration, **options):
    files = {"model": MODEL, "records": study.records, "on": "sample", "route": "ip"} | options
    return mixspec.evaluate(spectra, calibration, study.pedigree, **files)


@pytest.mark.parametrize(
    "options",
    [
        {"factors": 1},
        {"factors": 3, "snv": True},
        {"factors": 3, "method": "pcr"},
        {"factors": 3, "method": "local"},
    ],
)
def test_they_are_left_out_and_listed(study, spectra, spoilt, options):
    calibration = calibrate(study, spectra, **options)
    found = evaluate(study, spoilt, calibration)
    expected = evaluate(study, spectra.drop(index=RUINED), calibration)
    assert list(found.ruined_spectra["sample"]) == list(spectra["sample"][RUINED].astype(str))
    assert expected.ruined_spectra.empty and f"4 of {len(spectra)} spectra" in repr(found)
    assert_allclose(found.routes["ip"].ebv["ebv"], expected.routes["ip"].ebv["ebv"], atol=1e-7)


def test_a_validation_set_is_screened_and_keeps_the_main_limits(
    study, spectra, spoilt, calibration
):
    files = {"reference": study.reference, "model": "~ animal(cow) + (legendre(dim, 1) | herd)"}
    later = spoilt[300:][
        study.records["dim"][300:].between(10, 60) | spoilt.index[300:].isin(RUINED)
    ]
    found = evaluate(study, spectra, calibration, validation=later, **files)
    assert len(found.ruined_spectra) == 4
    main, held_out = (found.routes[name].components for name in ("ip", "validation/ip"))
    assert list(held_out["definition1"]) == list(main["definition1"])


def test_a_scan_and_a_fit_of_predictions_leave_them_out(
    study, spectra, spoilt, calibration, tmp_path
):
    files = {"model": MODEL, "records": study.records, "region": "900-1100"}
    found = mixspec.scan(spoilt, study.pedigree, **files, out=tmp_path)
    expected = mixspec.scan(spectra.drop(index=RUINED), study.pedigree, **files)
    assert_allclose(found.heritability["ratio"], expected.heritability["ratio"], atol=1e-6)
    assert len(pd.read_csv(tmp_path / LISTING)) == 4

    predicted = mixspec.predict(spoilt, calibration, records=study.records).table
    model = f"bhb_predicted {MODEL}"
    fit = mixspec.fit(predicted, study.pedigree, model=model)
    assert fit.info["counts"]["records_used"] == len(spectra) - 4 and len(fit.ruined_spectra) == 4


def test_many_stop_the_run_unless_they_are_kept(study, spectra, calibration):
    other_instrument = scaled(spectra, np.arange(300, 400), [3] * 100)
    with pytest.raises(InputError, match=r"100 of .* another instrument"):
        evaluate(study, other_instrument, calibration)
    kept = evaluate(study, scaled(spectra, [310], [0.02]), calibration, keep_ruined_spectra=True)
    assert kept.routes["ip"].info["counts"]["records_used"] == len(spectra)
    assert "were kept" in repr(kept)


def test_real_spectra_stay(shared):
    irish = pd.read_csv(shared / "data" / "milk_ireland" / "spectra.csv.gz")
    calibration = mixspec.calibrate(irish[::2], trait="Fat_Content", factors=3, group="none")
    assert mixspec.predict(irish, calibration).table["distance"].max() < MOST_GLOBAL_H
    export = pd.read_csv(
        shared / "data" / "milk_foss_export" / "export.csv", header=None, dtype=str
    )
    points = export[pd.to_numeric(export[0], errors="coerce").between(240, 1299)]
    foss = -np.log10(points.iloc[:, 1:].astype(float).to_numpy().T)
    for real in irish.filter(regex=r"^X\d").to_numpy(), foss:
        assert not measure_spectra(real, real)["ruined"].any()
        assert measure_spectra(0.02 * real, real)["ruined"].all()


@pytest.mark.parametrize("route", ["ip", "dp"])
def test_a_monthly_run_needs_the_earlier_records(study, spectra, calibration, route):
    earlier = evaluate(study, spectra[::2], calibration, route=route)
    options = {"components": earlier, "route": route}
    assert evaluate(study, spectra, calibration, **options).status == "given"
    for month in spectra[1::2], spectra[1::8]:
        with pytest.raises(InputError, match=r"other.records"):
            evaluate(study, month, calibration, **options)
    assert evaluate(study, month, calibration, **options, other_records=True).status == "given"


def test_validate_leaves_them_out(study, spectra, spoilt, calibration):
    files = {"pedigree": study.pedigree, "model": MODEL, "calibration": calibration}
    files |= {"components": evaluate(study, spectra, calibration), "from_": "dim=40"}
    expected = mixspec.validate(spectra.drop(index=RUINED), join=study.records, **files)
    for given in spoilt, mixspec.predict(spoilt, calibration).table:
        found = mixspec.validate(given, join=study.records, **files)
        assert_allclose(found.lr["dispersion"], expected.lr["dispersion"], rtol=1e-6)
        assert len(found.ruined_spectra) == 4
