"""One short spectrum, in each of the forms that JCAMP-DX allows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixspec import InputError
from mixspec.io.reading.reader import Reader
from mixspec.spectra.reading import SpectraSource

VALUES = np.array([1, 2, 3, 3, 2, 1, 0, -1, -2, -3]) / 10
POINTS = np.arange(1000.0, 1040, 4)
FORMS = {
    "plain": "1000 1 2 3 3 2\n1020 1 0 -1 -2 -3",
    "packed": "1000+1+2+3+3+2\n1020+1+0-1-2-3",
    "squeezed": "1000ABCCB\n1020A@abc",
    "squeezed with repeats": "1000ABCTB\n1020A@abc",
    "differences": "1000AJJ%j\n1016Bjjjjj\n1036c",
    "differences with repeats": "1000AJT%j\n1016BjW\n1036c $$ a check",
    "a repeated check value": "1000AJT\n1008CTjX\n1036c",
    "mixed": "1000AJJCB\n1020Ajjbc",
}


def block(data, title="milk", units="ABSORBANCE", factor=0.1, table="XYDATA=(X++(Y..Y))"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=1/CM\n"
        f"##YUNITS={units}\n##YFACTOR={factor}\n##FIRSTX=1000\n##LASTX=1036\n##NPOINTS=10\n"
        f"##{table}\n{data}\n##END=\n"
    )


def read(text, folder):
    (folder / "milk.jdx").write_text(text)
    return next(SpectraSource(Reader().open(folder, "spectra")).batches(POINTS, False))


@pytest.mark.parametrize("form", FORMS)
def test_compressed_forms(form, tmp_path):
    assert_allclose(read(block(FORMS[form]), tmp_path).spectra, [VALUES])


@pytest.mark.parametrize(
    ("units", "factor"), [("TRANSMITTANCE", 1), ("TRANSMITTANCE", 100), ("% Transmittance", 100)]
)
def test_pairs_of_transmittance_become_absorbance(units, factor, tmp_path):
    pairs = "; ".join(f"{x}, {10**-y}" for x, y in zip(POINTS, VALUES, strict=True))
    text = block(pairs, units=units, factor=factor, table="XYPOINTS=(XY..XY)")
    assert_allclose(read(text, tmp_path).spectra, [VALUES], atol=1e-12)


def test_each_block_of_a_file_is_a_sample(tmp_path):
    blocks = block(FORMS["plain"], "a") + block(FORMS["packed"], "b", factor=0.2)
    batch = read(f"##TITLE=day\n##DATA TYPE=LINK\n##BLOCKS=2\n{blocks}##END=\n", tmp_path)
    assert batch.samples["sample"].text().to_pylist() == ["a", "b"]
    assert_allclose(batch.spectra, [VALUES, 2 * VALUES])


@pytest.mark.parametrize(
    ("data", "message"), [("1000 1 2 3 3 2", "5 of its 10"), ("1000AJK%j\n1016BjW", "check value")]
)
def test_a_damaged_file_is_refused(data, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(block(data), tmp_path)
