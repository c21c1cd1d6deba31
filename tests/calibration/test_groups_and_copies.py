"""Groups that show in a column's values, whatever its name, and rounded copies of spectra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mixspec
from mixspec.calibration.validation.copies import copy_numbers

SPECTRA = np.random.default_rng(1).normal(0.3, 0.02, (60, 20))
COWS = np.random.default_rng(2).integers(0, 15, 60)


def samples(**columns):
    table = pd.DataFrame(SPECTRA, columns=np.arange(1000, 1080, 4))
    return table.assign(fat=SPECTRA[:, 3] * 10, **columns)


@pytest.mark.parametrize(
    "values",
    [
        500 + np.arange(60) // 3,
        1000 + COWS**3,
        [f"DE{cow}" for cow in COWS],
        [f"{cow % 4 + 13}.05.2024" for cow in COWS],
    ],
)
def test_a_grouping_is_known_by_its_values(values):
    with pytest.raises(mixspec.InputError, match='group="Spalte'):
        mixspec.calibrate(samples(Spalte=values), trait="fat")


def test_measurements_and_few_classes_are_no_grouping():
    table = samples(Tage=100 + COWS, Rasse=np.where(COWS < 5, "HF", "JE"), Harnstoff=COWS / 10)
    assert len(mixspec.calibrate(table, trait="fat").predictions) == 60


@pytest.mark.parametrize("copy", [SPECTRA.round(6), SPECTRA.round(4), SPECTRA.astype("float32")])
def test_rounded_copies_are_told_from_second_scans(copy):
    rescanned = SPECTRA + np.random.default_rng(3).normal(0, 1e-4, SPECTRA.shape)
    numbers = copy_numbers(np.vstack([SPECTRA, copy, rescanned])).reshape(3, 60)
    assert_array_equal(numbers[0], numbers[1])
    assert len(np.unique(numbers)) == 120


def test_the_classes_to_predict_are_no_grouping():
    table = samples(Futter=[f"diet {k % 10}" for k in range(60)])
    assert "share their" not in repr(mixspec.calibrate(table, trait="Futter", method="lda"))


def test_a_file_given_again_with_fewer_decimals_stops_the_run():
    with pytest.raises(mixspec.InputError, match="60 of 120 spectra are copies"):
        mixspec.calibrate(pd.concat([samples(), samples().round(6)]), trait="fat")
