"""By default, a calibration neither underfits, nor leaks, nor learns from gross errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError, estimators
from mixspec.calibration.methods.factor_count import choose_factors, search_factors
from tests.spectra_data import SPECTRAL, samples


def test_the_default_rule_passes_a_bump_but_not_for_the_sake_of_one_sample():
    noise = np.random.default_rng(0).normal(size=(200, 1))
    errors = noise * [2, 1.5, 1.6, 1, 1.01]
    errors[0] = [9, 9, 9, 9, 0]
    chosen = [choose_factors(errors, rule) for rule in ("paired-se", "first-minimum", "minimum")]
    assert chosen == [4, 2, 5]


@pytest.mark.parametrize(
    ("best", "limit", "right"), [(8, None, (8, 20)), (31, None, (31, 40)), (31, 20, (20, 20))]
)
def test_the_search_widens_only_where_the_error_still_falls(best, limit, right):
    errors = np.tile(1.0 + np.abs(np.arange(1, 41) - best), (5, 1))
    assert search_factors(lambda most: errors[:, :most], "paired-se", limit) == right


def test_a_trait_in_a_minor_component_is_found():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 30)) * 0.7 ** np.arange(30)
    y = x[:, 24] / x[:, 24].std() + rng.normal(0, 0.1, 300)
    table = pd.DataFrame(x, columns=SPECTRAL[:30]).assign(urea=y)
    for method, estimator in ("pls", estimators.PLS()), ("pcr", estimators.PCR()):
        calibration = mixspec.calibrate(table, trait="urea", method=method)
        assert calibration.validated_r2 > 0.98
        assert estimator.fit(x, y).factors_ == calibration.factors > 20


def test_urea_in_real_milk(shared):
    file = shared / "data" / "milk_ireland" / "spectra.csv.gz"
    calibration = mixspec.calibrate(file, trait="Urea_Content", group="Date_of_sampling")
    assert calibration.validated_r2 > 0.75
    assert set(calibration.left_out["reason"]) == {"no Urea_Content"}


ROW = np.arange(80)


@pytest.mark.parametrize(
    ("columns", "advised"),
    [
        ({"cow": ROW // 4, "herd": ROW // 16, "date": ROW % 4}, "herd"),
        ({"cow": ROW // 4, "date": ROW % 4}, "cow"),
        ({"cow": ROW // 4, "herd": ROW // 40, "date": ROW % 4}, "cow"),
        ({"herd": ROW // 4, "date": ROW // 16}, "date"),
        ({"Sample ID": ROW // 2}, "Sample ID"),
    ],
)
def test_the_advised_grouping_keeps_the_others_whole(columns, advised):
    for order in list(columns), list(columns)[::-1]:
        with pytest.raises(InputError, match=f'group="{advised}",'):
            mixspec.calibrate(samples().join(pd.DataFrame(columns)[order]), trait="fat")


def test_a_grouping_that_splits_cows_says_so():
    table = samples().assign(cow=ROW // 4, date=ROW % 4)
    calibration = mixspec.calibrate(table, trait="fat", group="date", factors=3)
    assert "100% of the held-out samples share their cow" in repr(calibration)


def assert_same_as_without(calibration, table, rows):
    clean = mixspec.calibrate(table.drop(index=rows), trait="fat")
    assert calibration.left_out["line"].tolist() == [row + 1 for row in rows]
    assert "left_out.csv" in repr(calibration)
    assert_allclose(calibration.coefficients["coefficient"], clean.coefficients["coefficient"])
    assert_allclose(calibration.validated_r2, clean.validated_r2)


def test_ruined_spectra_are_left_out_and_unusual_ones_stay():
    table = samples()
    table.loc[[3, 9, 20], SPECTRAL] *= np.array([[0.02], [3], [1.5]])
    table.loc[15, "1060"] = 999
    assert_same_as_without(mixspec.calibrate(table, trait="fat"), table, [3, 9, 15])
    assert len(mixspec.calibrate(table, trait="fat", keep_ruined_spectra=True).left_out) == 0
    table.loc[60:, SPECTRAL] *= 100
    with pytest.raises(InputError, match="Put all on one scale"):
        mixspec.calibrate(table, trait="fat")


def test_a_mistyped_laboratory_value_stops_the_run():
    table = samples()
    table.loc[5, "fat"] *= 10
    with pytest.raises(InputError, match=r"row 6.*extreme.values"):
        mixspec.calibrate(table, trait="fat")
    assert_same_as_without(mixspec.calibrate(table, trait="fat", extreme_values="drop"), table, [5])
    with pytest.raises(InputError, match=r"row 6.*extreme.values"):
        mixspec.calibrate(samples(1), trait="fat", test=table)


def test_copies_stop_the_run_or_share_a_fold():
    table = samples()
    twice = pd.concat([table, table])
    with pytest.raises(InputError, match="80 of 160 spectra are copies"):
        mixspec.calibrate(twice, trait="fat")
    folds = mixspec.calibrate(twice, trait="fat", keep_duplicates=True).predictions["fold"]
    assert folds[:80].tolist() == folds[80:].tolist()
