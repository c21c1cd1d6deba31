"""Later runs on changed input: lost, copied or undated records, other units, cut-off spectra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from mixspec.spectra.ruined import has_flat_stretch, measure_spectra
from tests.routes.test_ruined_spectra import MODEL, RUINED, calibration, evaluate, spectra, study  # noqa: F401

# ruff: noqa: F811
MILK = f"milk {MODEL}"


@pytest.fixture(scope="module")
def fit(study):
    return mixspec.fit(study.records, study.pedigree, model=MILK)


def test_a_zero_filled_stretch_is_ruined(study, spectra, calibration):
    cut_off = spectra.copy()
    cut_off.iloc[RUINED, -10:] = 0
    expected = evaluate(study, spectra.drop(index=RUINED), calibration).routes["ip"]
    result = evaluate(study, cut_off, calibration)
    assert result.ruined_spectra["flat"].tolist() == [1] * 4
    assert_allclose(result.routes["ip"].ebv["ebv"], expected.ebv["ebv"], atol=1e-7)
    predicted = mixspec.predict(cut_off, calibration, records=study.records).table
    fit = mixspec.fit(predicted, study.pedigree, model=f"bhb_predicted {MODEL}")
    assert len(fit.ruined_spectra) == 4


def test_empty_spectra_show_in_a_narrow_region_and_saturation_is_sound(study):
    absorbance = study.spectra.iloc[:, -1060:].to_numpy()
    for points in 5, 8:
        fat_band = absorbance[:, 209 : 209 + points].copy()
        fat_band[RUINED] = 0
        assert np.flatnonzero(measure_spectra(fat_band, fat_band)["ruined"]).tolist() == RUINED
    saturated = absorbance.clip(max=np.quantile(absorbance, 0.95))
    for sound in saturated, absorbance.round(3):
        assert not has_flat_stretch(sound, absorbance.mean(axis=0)).any()


def test_real_forages_stay(shared):
    table = pd.read_csv(shared / "data" / "forages_nir" / "spectra.csv.gz")
    absorbance = table.filter(regex=r"\d{4}").to_numpy()
    assert not measure_spectra(absorbance, absorbance)["ruined"].any()


def test_a_monthly_run_counts_the_lost_records(study, spectra, calibration):
    earlier = evaluate(study, spectra[:300], calibration)
    for later, gone in (spectra[15:300], 15), (spectra[60:], 60):
        result = evaluate(study, later, calibration, components=earlier)
        assert f"{gone} of the earlier run's 300 records" in repr(result)
    for later in spectra[60:300], spectra[135:]:
        with pytest.raises(InputError, match=r"are gone.*other.records"):
            evaluate(study, later, calibration, components=earlier)


def test_blup_with_new_records_needs_the_earlier_ones(study):
    earlier = mixspec.fit(study.records[:300], study.pedigree, model=MILK)
    with pytest.raises(InputError, match="are gone"):
        mixspec.blup(study.records[135:], study.pedigree, model=MILK, components=earlier)


def test_spectra_sent_again_under_new_numbers_stop_the_run(study, spectra, calibration):
    def twice(table):
        return pd.concat([table, table[:100].assign(sample=table["sample"][:100] + 10_000)])

    files = {"records": twice(study.records), "on": "sample"}
    with pytest.raises(InputError, match="are copies"):
        evaluate(study, twice(spectra), calibration, **files)
    with pytest.raises(InputError, match="are copies"):
        mixspec.scan(twice(spectra), study.pedigree, model=MODEL, **files)


def test_validate_leaves_undated_records_out_of_both_runs(study, fit):
    files = {"pedigree": study.pedigree, "model": MILK, "components": fit, "from_": "dim=40"}
    undated = study.records.index % 5 == 0
    result = mixspec.validate(study.records.assign(dim=study.records["dim"].mask(undated)), **files)
    expected = mixspec.validate(study.records[~undated], **files)
    assert_allclose(result.lr["dispersion"], expected.lr["dispersion"])
    assert f"{undated.sum()} record(s) have no dim" in repr(result)


def test_pounds_do_not_pass_for_kilograms(study, fit):
    files = {"pedigree": study.pedigree, "model": MILK}
    milk = study.records["milk"]
    pounds = study.records.assign(milk=milk * 2.2046)
    with pytest.raises(InputError, match="other units"):
        mixspec.pool([fit, mixspec.fit(pounds, **files)])
    with pytest.raises(InputError, match="other units"):
        mixspec.fit(pounds, **files, hold=fit.components.query("term == 'animal'"))
    with pytest.raises(InputError, match="other units"):
        mixspec.blup(pounds, **files, components=fit)
    for honest in milk * 1.5, milk * 2.2 - milk.mean():
        other = mixspec.fit(study.records.assign(milk=honest), **files)
        assert mixspec.pool([fit, other]).status == "converged"


def test_residual_classes_that_the_records_lack_are_passed_over(study):
    files = {"records": study.records, "pedigree": study.pedigree, "model": MILK}
    components = mixspec.fit(**files, residual_classes="cut(dim, [5, 25, 45, 65])").components
    files["keep"] = "dim < 45"
    expected = mixspec.blup(**files, components=components[:-1])
    for result in (
        mixspec.blup(**files, components=components),
        mixspec.fit(**files, hold=components),
    ):
        assert_allclose(result.ebv["ebv"], expected.ebv["ebv"], atol=1e-6)
