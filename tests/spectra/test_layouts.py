"""However a file lays its spectra out, they give the predictions of the plain table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

import mixspec
from mixspec import InputError
from mixspec.spectra.axis import find_axis
from tests.spectra_data import POINTS, SPECTRAL, samples

TRAIN = samples()
NEW = samples(1, 3)[SPECTRAL].round(4).set_axis(pd.Index(["a", "b", "c"], name="sample"))
RIGHT = PLSRegression(3, scale=False).fit(TRAIN[SPECTRAL], TRAIN["fat"]).predict(NEW)
LONG = NEW.reset_index().melt("sample", var_name="wavenumber", value_name="absorbance")
TURNED = NEW.T.reset_index(names="wavenumber")


@pytest.fixture(scope="module")
def calibration():
    return mixspec.calibrate(TRAIN, trait="fat", factors=3)


def under_header(label, values):
    return pd.concat([pd.DataFrame([values], [label], SPECTRAL), NEW]).rename_axis("sample")


LAYOUTS = {
    "long": LONG.to_csv(index=False),
    "long with an index": LONG.sort_values("sample").reset_index(drop=True).to_csv(),
    "long with decimal commas": LONG.to_csv(index=False, sep=";", decimal=","),
    "long in percent transmittance": LONG.assign(absorbance=100 / 10 ** LONG["absorbance"])
    .rename(columns={"absorbance": "%T"})
    .to_csv(index=False),
    "melted": NEW.add_prefix("X").reset_index().melt("sample").to_csv(index=False),
    "turned with an index": TURNED.to_csv(),
    "turned with the index last": TURNED.assign(row=np.arange(40)).to_csv(index=False),
    "turned with two axes": TURNED.assign(nm=1e7 / POINTS).to_csv(index=False),
    "second row of wavelengths": under_header("wavelength (nm)", 1e7 / POINTS).round(4).to_csv(),
    "second row of pins": under_header("", np.arange(40) + 260).to_csv(),
    "underscores for points": NEW.rename(columns="x{}_00".format).to_csv(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_predictions(layout, calibration, tmp_path):
    (tmp_path / "new.csv").write_text(LAYOUTS[layout])
    table = mixspec.predict(tmp_path / "new.csv", calibration).table
    assert table["sample"].tolist() == ["a", "b", "c"]
    assert_allclose(table["fat_predicted"], RIGHT)


@pytest.mark.parametrize("form", ["{:.5f}\t{:.5f}", "{:.6e},{:.6e}"])
@pytest.mark.parametrize("header", ["", "wavenumber{}absorbance\n"])
def test_files_of_one_spectrum_are_named_after_themselves(form, header, calibration, tmp_path):
    for name, spectrum in NEW.iterrows():
        lines = [form.format(*pair) for pair in zip(POINTS, spectrum, strict=True)]
        text = header.format(form[6]) + "\n".join(lines[::-1])
        (tmp_path / f"{name}.txt").write_text(text.replace("e+", "e+0").replace("e-", "e-0"))
    NEW[:1].assign(herd=7).to_csv(tmp_path / "table.csv")
    table = mixspec.predict(tmp_path, calibration).table
    assert table["sample"].tolist() == ["a", "b", "c", "a"]
    assert table["file"][0].endswith("a.txt")
    assert_allclose(table["fat_predicted"], RIGHT[[0, 1, 2, 0]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([LONG, LONG[:1]]), "comes twice for one sample"),
        (LONG.replace({"wavenumber": {"1020": "#REF!"}}), "row 16.*names no spectral point"),
        (LONG[1:], "missing from a spectrum"),
        (LONG.assign(noise=np.arange(len(LONG)) / 7), "varies within a spectrum"),
        (LONG.assign(value=1.0), "Head one column"),
    ],
)
def test_a_long_table_that_gives_no_whole_spectra_is_refused(table, message, calibration):
    with pytest.raises(InputError, match=message):
        mixspec.predict(table, calibration)


def test_a_row_of_totals_is_no_sample(calibration):
    with pytest.raises(InputError, match="summary row"):
        mixspec.predict(NEW.T.assign(Total=NEW.sum()).T.reset_index(), calibration)


def test_rows_after_a_damaged_label_or_under_the_spectra_are_not_lost():
    turned = TRAIN.T.rename(columns="s{}".format).reset_index(names="wavenumber")
    calibration = mixspec.calibrate(turned, trait="fat", factors=3)
    assert_allclose(mixspec.predict(NEW, calibration).table["fat_predicted"], RIGHT)
    turned.loc[30, "wavenumber"] = "#REF!"
    with pytest.raises(InputError, match="where a spectral point belongs"):
        mixspec.calibrate(turned, trait="fat", factors=3)


def blocks(table, *prefixes):
    """The last block holds the spectra."""
    others = [table[SPECTRAL][::-1].set_axis(table.index).add_prefix(p) for p in prefixes[:-1]]
    described = table.drop(columns=SPECTRAL)
    return pd.concat([described, *others, table[SPECTRAL].add_prefix(prefixes[-1])], axis=1)


@pytest.mark.parametrize(("other", "milk"), [("Dark_", "Milk_"), ("Rep1_", "Rep2_"), ("", "snv.")])
def test_one_of_several_blocks_is_asked_for_and_remembered(other, milk, tmp_path):
    train = blocks(TRAIN, other, milk)
    with pytest.raises(InputError, match=r"2 blocks .* spectral.columns"):
        mixspec.calibrate(train, trait="fat", factors=3)
    mixspec.calibrate(train, trait="fat", factors=3, spectral_columns=milk, out=tmp_path)
    for new in blocks(NEW, "White_", milk), NEW:
        assert_allclose(mixspec.predict(new, tmp_path).table["fat_predicted"], RIGHT)
    renamed = blocks(NEW, "White_")
    with pytest.raises(InputError, match="start with 'White_'"):
        mixspec.predict(renamed, tmp_path)
    predicted = mixspec.predict(renamed, tmp_path, spectral_columns="white")
    assert_allclose(predicted.table["fat_predicted"], RIGHT)


def test_fatty_acids_are_no_block_but_renamed_duplicates_are():
    acids = [f"C{length}_0" for length in range(4, 22, 2)]
    axis = find_axis([*acids, *(f"x{point}_86" for point in POINTS)], "file")
    assert_allclose(axis.points, POINTS + 0.86)
    with pytest.raises(InputError, match="each point twice"):
        find_axis([*SPECTRAL, *(f"{point}.1" for point in POINTS)], "file")
