"""The compiled kernels for long columns, each beside Arrow's own function."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mixspec.io.cells import labels
from mixspec.io.store import files
from mixspec.io.store.decimals import as_decimals
from mixspec.io.table import may_hold


def test_decimals_are_those_of_arrow():
    rng = np.random.default_rng(1)
    any_size = rng.normal(size=50_000) * 10.0 ** rng.integers(-8, 12, 50_000)
    rounded = rng.integers(1, 10**6, 20_000) / 10.0 ** rng.integers(0, 12, 20_000)
    ties = rng.integers(1, 2**20, 20_000) / 2.0 ** rng.integers(10, 30, 20_000)
    edges = np.concatenate([2.0 ** np.arange(-25, 40), 10.0 ** np.arange(-8, 12)])
    neighbours = [np.nextafter(edges, 0), np.nextafter(edges, np.inf)]
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, -2.2250738585072014e-308]
    floats = np.concatenate([any_size, rounded, ties, edges, *neighbours, special])
    values = pa.array(floats, mask=np.arange(len(floats)) % 1000 == 7)[3:]
    assert as_decimals(values) == values.cast(pa.large_string()).fill_null("")


@pytest.mark.parametrize("odd_id", ["a-b", "=1+1", "a,b"])
def test_a_file_is_the_same_in_pieces(odd_id, tmp_path, monkeypatch):
    table = pd.DataFrame({"id": [*map(str, range(99)), odd_id], "ebv": np.linspace(-1, 1, 100)})
    table["pev"] = np.nan
    files.write_table(table, tmp_path / "whole.csv")
    monkeypatch.setattr(files, "_PIECE_ROWS", 7)
    monkeypatch.setattr(files, "_MANY_ROWS", 0)
    files.write_table(table, tmp_path / "pieces.csv")
    assert (tmp_path / "pieces.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_many_labels_are_matched_like_few(monkeypatch):
    numbers = np.random.default_rng(1).integers(0, 3000, 5000)
    ids = [None, "", "7", "07", "é", *map(str, numbers), None, "", "é", "absent"]
    text = pa.array(["cut off", *ids], pa.large_string())[1:]
    encoded = labels.in_order_of_appearance(text)
    places = labels.index_of(text[3000:], text[:3000])
    monkeypatch.setattr(labels, "_MANY_LABELS", 0)
    by_kernel = labels.in_order_of_appearance(text)
    assert by_kernel.levels == encoded.levels
    assert by_kernel.codes.tolist() == encoded.codes.tolist()
    assert labels.index_of(text[3000:], text[:3000]).tolist() == places.tolist()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_one_look_at_all_strings_keeps_to_a_slice(kind):
    text = pa.array(["a b", None, "c", "é", ""], kind)
    assert may_hold(text, " ")
    assert not may_hold(text[1:], " ")
    assert may_hold(text[3:], "[^ -~]")
    assert not may_hold(text[:3], "[^ -~]")
    assert not may_hold(pa.nulls(2, kind), " ")
