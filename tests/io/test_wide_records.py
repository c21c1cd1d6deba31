"""Records with many columns that the model does not use."""

import numpy as np
import pandas as pd
import pytest

import mixspec
from mixspec.io.reading.formats import Part
from mixspec.io.reading.reader import Reader

MODEL = "y ~ C(parity) + (1 | pen)"
ROWS = 120


@pytest.fixture
def records():
    rng = np.random.default_rng(1)
    described = pd.DataFrame({"cow": np.arange(ROWS) % 7, "parity": 1 + np.arange(ROWS) % 2})
    described["pen"] = rng.integers(0, 6, ROWS)
    spectra = pd.DataFrame(rng.random((ROWS, 40)).round(6)).add_prefix("X")
    measured = pd.DataFrame({"Y": rng.normal(size=ROWS).round(6), "dim": rng.integers(5, 99, ROWS)})
    return pd.concat([described, spectra, measured], axis=1)


@pytest.fixture(params=["csv", "parquet"])
def save(request, tmp_path):
    def saved(frame, name="records"):
        path = tmp_path / f"{name}.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=False)
        return path

    return saved


@pytest.fixture
def parsed(monkeypatch):
    """The names of the columns of each pass over a file."""
    passes = []
    original = Part._unfiltered_batches

    def spy(part, chosen, numeric=0):
        passes.append([part.names[k] for k in chosen])
        return original(part, chosen, numeric)

    monkeypatch.setattr(Part, "_unfiltered_batches", spy)
    return passes


def test_a_fit_parses_only_its_columns(records, save, parsed):
    fit = mixspec.fit(save(records), model=MODEL, keep="dim > 9")
    assert parsed == [["cow", "parity", "pen", "Y", "dim"]]
    of_frame = mixspec.fit(records, model=MODEL, keep="dim > 9")
    pd.testing.assert_frame_equal(fit.components, of_frame.components)
    assert fit.info["counts"] == of_frame.info["counts"]


@pytest.mark.parametrize("emptied", [slice(0), slice(None), slice(10)])
def test_the_table_is_that_of_a_whole_read(records, save, emptied):
    """Also with an empty row, and with one that has only columns which were not asked for."""
    records = records.astype(float)
    records.iloc[70, emptied] = np.nan
    files = [save(records[:60], "first"), save(records[60:], "second")]
    rows = np.array([80, 3])
    table = Reader().read(files, "records", needed=["X5"])
    whole = Reader().read(files, "records")
    assert table.names == whole.names
    assert table.positions.line.tolist() == whole.positions.line.tolist()
    assert table["X30"].values == whole["X30"].values
    for column, expected in zip(table.take(rows).columns, whole.take(rows).columns, strict=True):
        assert column.values == expected.values


def test_other_columns_tell_equal_scores_from_copies(records, save, parsed):
    records["Y"] = records["Y"] > 0
    records = records.astype({"Y": int})
    mixspec.fit(save(records), model=MODEL)
    assert sum(map(len, parsed)) < 15
    with pytest.raises(mixspec.InputError, match="120 of 240 records are copies"):
        mixspec.fit(save(pd.concat([records, records])), model=MODEL)
    other_spectra = records.assign(X39=records["X39"] + 1)
    mixspec.fit(save(pd.concat([records, other_spectra])), model=MODEL)


def test_faults_outside_the_needed_columns_are_still_named(records, tmp_path):
    path = tmp_path / "records.csv"
    text = records.to_csv(index=False)
    path.write_text(text)
    with pytest.raises(mixspec.InputError, match="Did you mean 'dim'"):
        mixspec.fit(path, model="y ~ dimm")
    path.write_text(text + "1,1,1,0.5\n")
    with pytest.raises(mixspec.InputError, match="line 122: 4 cells"):
        mixspec.fit(path, model=MODEL)
