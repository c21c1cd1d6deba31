import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixspec import InputError
from mixspec.io.reading.reader import Reader
from mixspec.spectra.axis import FOSS_PINS, align, find_axis, stretches
from mixspec.spectra.filters import GapDerivative, SavitzkyGolay, Wavelet, emsc
from mixspec.spectra.reading import SpectraSource
from mixspec.spectra.regions import region_mask

WAVENUMBERS = FOSS_PINS * 3.856934
HEADERS = {
    "pins": [str(pin) for pin in FOSS_PINS],
    "named pins": [f"VAR_{pin}" for pin in FOSS_PINS],
    "numbered": [f"col{pin - 239}" for pin in FOSS_PINS],
    "rounded": [f"X{w:.0f}" for w in WAVENUMBERS],
    "other step, decimal commas": [f"{pin * 3.858:.2f}".replace(".", ",") for pin in FOSS_PINS],
}


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("layout", ["ascending", "descending", "samples in columns"])
def test_every_spelling_of_a_foss_export_gives_the_same_spectra(name, layout):
    values = np.random.default_rng(0).normal(size=(12, 1060))
    table = pd.DataFrame(values, columns=HEADERS[name])
    if layout == "samples in columns":
        table = table.T.rename(columns="s{}".format).reset_index(names="point")
    else:
        table = table.iloc[:, :: 1 if layout == "ascending" else -1].assign(a30=1.0, k20=2.0)
    source = SpectraSource(Reader().open(table, "spectra"))
    assert_allclose(source.axis.points, WAVENUMBERS)
    assert_allclose(next(source.batches(WAVENUMBERS, False)).spectra, values)


def test_alignment_takes_either_foss_step_and_refuses_another_grid():
    part = find_axis([f"{pin * 3.858:.2f}" for pin in range(1000, 299, -1)], "file")
    assert align(np.round(np.array([300, 400, 999]) * 3.856934), part, "file").tolist() == [
        700,
        600,
        1,
    ]
    with pytest.raises(InputError, match="another grid"):
        align(
            WAVENUMBERS[100:200], find_axis([str(w) for w in range(900, 3000, 4)], "file"), "file"
        )


def test_a_stray_numeric_header_is_not_taken_for_a_point():
    with pytest.raises(InputError, match="'305' is named like a spectral point"):
        find_axis(["305", "cow", *map(str, range(1100, 1200, 2))], "file")


@pytest.mark.parametrize("place", [1, 5, 10])
@pytest.mark.parametrize("header", ["#REF!", "NaN", "", "about {}"])
def test_a_garbled_header_does_not_drop_its_point(place, header):
    headers = ["id", *map(str, range(1000, 1040, 4)), "a30"]
    headers[place] = header.format(headers[place])
    with pytest.raises(InputError, match=f"column {place + 1}, headed"):
        find_axis(headers, "file")


@pytest.mark.parametrize("mark", ",. ")
def test_headers_with_grouped_thousands(mark):
    headers = [f"{point:,}".replace(",", mark) for point in range(992, 1012, 4)]
    assert find_axis(["", *headers, ""], "file").points.tolist() == list(range(992, 1012, 4))


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_repeated_header_or_a_padded_number_late_in_a_file(separator, tmp_path, monkeypatch):
    monkeypatch.setattr("mixspec.io.reading.delimited._BLOCK_BYTES", 500)
    values = np.random.default_rng(0).random((90, 5)).round(4)
    table = pd.DataFrame(values, columns=[1.5, 2.5, 3.5, 4.5, 5.5])
    lines = table.to_csv(
        sep=separator, decimal="." if separator == "," else ",", index=False
    ).split()
    lines[70] = "\u00a0" + lines[70]
    (tmp_path / "s.csv").write_text("\n".join([*lines[:30], lines[0], *lines[30:]]))
    source = SpectraSource(Reader().open(tmp_path / "s.csv", "spectra"))
    assert_allclose(
        np.vstack([b.spectra for b in source.batches(source.axis.points, False)]), values
    )


def test_regions_snap_to_the_nearest_point():
    assert region_mask("belay-1", WAVENUMBERS).sum() == 524
    assert FOSS_PINS[region_mask("1000-1010, 1500-1496", WAVENUMBERS)].tolist() == [
        259,
        260,
        261,
        262,
        388,
        389,
    ]
    with pytest.raises(InputError, match='axis="pins"'):
        region_mask("tedde", np.arange(240.0, 800))


def test_a_derivative_never_reaches_across_a_gap():
    points = np.delete(np.arange(60.0), np.s_[20:25])
    kept = np.abs(points - 42) > 2
    runs = stretches(points, kept)
    assert runs.tolist() == [0, 20, 35, 50]
    parabola = points[kept] ** 2 + 1e3 * (points[kept] > 22)
    assert_allclose(
        SavitzkyGolay(7, 2, 1).apply(parabola[None], runs)[0], 2 * points[kept], atol=1e-9
    )


def test_gap_derivatives_of_a_parabola_and_wavelets_keep_lengths():
    x = np.arange(64.0)
    runs = np.array([0, 64])
    assert_allclose(GapDerivative(3, 3, 1).apply(x[None] ** 2, runs)[0], 2 * x.clip(4, 59))
    assert_allclose(GapDerivative(5, 3, 2).apply(x[None] ** 2, runs), 2)
    assert_allclose(np.linalg.norm(Wavelet("db4", 3, 0).apply(x[None], runs)), np.linalg.norm(x))
    assert_allclose(Wavelet("haar", 2, 2).apply(x[None], runs)[0], x.reshape(-1, 4).sum(axis=1) / 2)


def test_emsc_removes_gain_and_baseline():
    reference = np.sin(np.arange(200) / 7)
    x = np.linspace(900, 3000, 200)
    spectra = np.array([1.3 * reference + 0.2 - 1e-4 * x + 3e-8 * x**2, 0.6 * reference - 1])
    assert_allclose(emsc(spectra, reference, x, 2), [reference] * 2, atol=1e-12)


def test_an_unnamed_first_column_is_row_names_but_not_a_point(tmp_path):
    path = tmp_path / "s.csv"
    path.write_text(",1004,1008,1012\n1,0.1,0.2,0.3\n")
    assert len(SpectraSource(Reader().open(path, "spectra")).axis.points) == 3
    path.write_text(",1004,1008,1012\n0.1234,0.1,0.2,0.3\n")
    with pytest.raises(InputError, match="column 1 has no header"):
        SpectraSource(Reader().open(path, "spectra"))
