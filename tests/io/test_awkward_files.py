"""Files that could be misread without a word: each gives the right values, or names the cause."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from mixspec.io.cells.dates import dates
from mixspec.io.origin import Spelling
from mixspec.io.reading.reader import Reader
from mixspec.model.matrix_file import load_matrix
from mixspec.pedigrees.births import birth_years
from mixspec.spectra.reading import SpectraSource

POINTS = np.arange(1000.0, 1080, 4)
SPECTRA = np.random.default_rng(1).uniform(0.1, 0.9, (12, 20))
NAMES = [f"S{k}" for k in range(12)]


def written(folder, text, name="a.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def read_spectra(path):
    batch = next(SpectraSource(Reader().open(path, "spectra")).batches(POINTS, False))
    return batch.samples["sample"].text().to_pylist(), batch.spectra


def jcamp(k, units="ABSORBANCE", values=SPECTRA):
    return (
        f"##TITLE=S{k}\n##YUNITS={units}\n##FIRSTX=1000\n##LASTX=1076\n##NPOINTS=20\n"
        f"##XYDATA=(X++(Y..Y))\n1000 {' '.join(map(str, values[k]))}\n##END="
    )


@pytest.mark.parametrize("joint", ["", "\n\ufeff", "\n\x1a"])
def test_joined_jcamp_files_keep_every_block(joint, tmp_path):
    names, spectra = read_spectra(written(tmp_path, joint.join(map(jcamp, range(3))), "a.jdx"))
    assert names == NAMES[:3]
    assert_allclose(spectra, SPECTRA[:3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (jcamp(0) + jcamp(1)[:-40], "cut short"),
        (f"##TITLE=all\n##DATA TYPE=LINK\n##BLOCKS=2\n{jcamp(0)}\n##END=", "1 of the 2 blocks"),
    ],
)
def test_a_lost_jcamp_block_stops_the_run(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_spectra(written(tmp_path, text, "a.jdx"))


@pytest.mark.parametrize(("units", "factor"), [("%T", 100), ("T", 1), ("T (%)", 100)])
def test_short_names_of_transmittance(units, factor, tmp_path):
    path = written(tmp_path, jcamp(0, units, factor * 10**-SPECTRA), "a.jdx")
    assert_allclose(read_spectra(path)[1], SPECTRA[:1])


@pytest.mark.parametrize(
    ("top", "end", "name"),
    [
        ("cm-1,%T,\n", ",", "a"),
        ("Created as New Dataset,By Admin\ncm-1,%T\n", "", "a"),
        ("Sample,S7\ncm-1,%T\n", "", "S7"),
    ],
)
def test_a_file_of_one_sample_keeps_its_name_and_units(top, end, name, tmp_path):
    lines = (f"{x},{100 * 10**-y}{end}\n" for x, y in zip(POINTS, SPECTRA[0], strict=True))
    names, spectra = read_spectra(written(tmp_path, top + "".join(lines)))
    assert names == [name]
    assert_allclose(spectra, SPECTRA[:1])


@pytest.mark.parametrize("header", ["X{:g}.cm.1", "Abs[{:g}]", "{:g}_abs", "{:g} (cm-1)"])
def test_decorated_wavenumbers(header, tmp_path):
    table = pd.DataFrame(SPECTRA, pd.Index(NAMES, name="sample"), map(header.format, POINTS))
    names, spectra = read_spectra(written(tmp_path, table.to_csv()))
    assert names == NAMES
    assert_allclose(spectra, SPECTRA)


def test_numbered_samples_are_not_taken_for_points(tmp_path):
    table = pd.DataFrame(SPECTRA, pd.Index(NAMES, name="sample"), POINTS)
    names, spectra = read_spectra(written(tmp_path, table.assign(fat=4.1).T.to_csv()))
    assert names == NAMES
    assert_allclose(spectra, SPECTRA)
    with pytest.raises(InputError, match="no spectral columns"):
        read_spectra(written(tmp_path, table.add_suffix("?").to_csv()))


def date_column(cells, order=None):
    return Reader(Spelling(dates=order)).read(pd.DataFrame({"date": cells}), "records")["date"]


@pytest.mark.parametrize("mark", "-/.")
def test_two_digit_years_are_not_guessed(mark):
    cells = [cell.replace("-", mark) for cell in ("24-05-31", "24-12-01")]
    for read in dates, birth_years:
        with pytest.raises(InputError, match=r"dates.{1,2}ymd"):
            read(date_column(cells))
    assert dates(date_column(cells, "ymd")).astype(str).tolist() == ["2024-05-31", "2024-12-01"]
    assert birth_years(date_column(cells, "ymd"))[0].tolist() == [2024, 2024]


@pytest.mark.parametrize(
    ("cell", "order"), [("98-05-31", None), ("31/05/98", None), ("31/05/1998", "ymd")]
)
def test_dates_that_settle_their_own_year(cell, order):
    assert str(dates(date_column([cell], order))[0]) == "1998-05-31"
    assert birth_years(date_column([cell], order))[0].tolist() == [1998]


def test_leading_ids_of_a_pedigree_are_no_titles(tmp_path):
    rows = "1,0,0\n2,0,0\n3,1,2\n4,1,2\n"
    with pytest.raises(InputError, match="line 1: 1 cell"):
        mixspec.pedigree(written(tmp_path, "400\n401\n" + rows))
    titled = mixspec.pedigree(written(tmp_path, "Pedigree 2024\n" + rows))
    assert titled.info["counts"] == mixspec.pedigree(written(tmp_path, rows)).info["counts"]


def test_square_matrices_from_r_and_pandas(tmp_path):
    ids = [31, 17, 45, 12, 28]
    frame = pd.DataFrame(np.diag([1.0, 2, 3, 4, 5]) + 0.1, ids, ids)
    for source in frame, written(tmp_path, frame.to_csv(sep=" ", index_label=False)):
        matrix = load_matrix(Reader().open(source, "matrix", headed=False), False)
        assert matrix.ids.to_pylist() == list(map(str, ids))
        assert_allclose(matrix.relationship.inverse.toarray(), np.linalg.inv(frame))


def test_a_formula_needs_its_saved_value(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "saved.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["cow", "milk"])
        sheet.write_column(1, 0, [1, 2])
        sheet.write_formula(1, 1, "=7*11", None, 77)
    table = Reader().read(tmp_path / "saved.xlsx", "records")
    assert table["milk"].text().to_pylist() == ["77", None]
    with (
        zipfile.ZipFile(tmp_path / "saved.xlsx") as saved,
        zipfile.ZipFile(tmp_path / "unsaved.xlsx", "w") as unsaved,
    ):
        for name in saved.namelist():
            unsaved.writestr(name, saved.read(name).replace(b"<v>77</v>", b"<v></v>"))
    with pytest.raises(InputError, match="B2 holds a formula"):
        Reader().read(tmp_path / "unsaved.xlsx", "records")


def test_a_full_width_zero_is_an_unknown_parent(tmp_path):
    rows = "id,sire,dam\n1,0,0\n2,0,0\n3,1,2\n"
    typed = mixspec.pedigree(written(tmp_path, rows.replace("2,0", "2,\uff10")))
    assert typed.info["counts"] == mixspec.pedigree(written(tmp_path, rows)).info["counts"]


def test_unknown_jcamp_units_must_be_declared(tmp_path):
    path = written(tmp_path, "".join(jcamp(k, "ARBITRARY UNITS") for k in range(12)), "a.jdx")
    options = {"reference": pd.DataFrame({"sample": NAMES, "fat": SPECTRA[:, 0]}), "trait": "fat"}
    with pytest.raises(InputError, match="arbitrary units"):
        mixspec.calibrate(path, **options)
    assert len(mixspec.calibrate(path, transmittance=False, **options).predictions) == 12
