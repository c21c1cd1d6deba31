"""Files as they are stored and named: nothing in them is dropped unsaid."""

import bz2
import gzip
import hashlib
import lzma
import os
import threading
import zipfile

import openpyxl
import pandas as pd
import pytest

from mixspec import InputError
from mixspec.io.cells.labels import identifiers
from mixspec.io.cells.numbers import numbers
from mixspec.io.options import ReadOptions
from mixspec.io.reading.reader import Reader

TEXT = "cow,milk\nBjørk,20.5\nRosa,31\n"


def cows(source, **options):
    table = ReadOptions(**options).reader().read(source, "records")
    return identifiers(table["cow"]).to_pylist()


def saved(tmp_path, text, name="a.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def test_a_folder_of_compressed_and_plain_files_is_read_whole(tmp_path, caplog):
    for name, pack in {
        "1.CSV.GZ": gzip.compress,
        "2.csv.bz2": bz2.compress,
        "3.csv.xz": lzma.compress,
        "4.tab": bytes,
        "5.prn": bytes,
        "README.md": bytes,
    }.items():
        saved(tmp_path, pack(TEXT.encode()), name)
    with zipfile.ZipFile(tmp_path / "6.zip", "w") as archive:
        archive.writestr("export/a.csv", TEXT)
    assert cows(tmp_path) == ["Bjørk", "Rosa"] * 6
    assert "README.md" in caplog.text
    assert cows(tmp_path / "[45].*") == ["Bjørk", "Rosa"] * 2
    saved(tmp_path, TEXT, "7.bak")
    with pytest.raises(InputError, match=r"holds '7\.bak'"):
        cows(tmp_path)


def test_archives_that_are_cut_short_or_hold_several_tables_are_refused(tmp_path):
    saved(tmp_path, lzma.compress(TEXT.encode())[:-20], "a.xz")
    saved(tmp_path, gzip.compress(TEXT.encode())[:-12], "a.gz")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", TEXT)
        archive.writestr("b.csv", TEXT)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=path.name):
            cows(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_named_and_never_garbles_another_file(tmp_path, encoding):
    path = saved(tmp_path, TEXT.encode(encoding))
    other = saved(tmp_path, TEXT, "b.csv")
    with pytest.raises(InputError, match=r"not UTF-8 text.*encoding"):
        cows(path)
    assert cows(path, encoding=encoding) == ["Bjørk", "Rosa"]
    with pytest.raises(InputError, match=r"b\.csv is UTF-8"):
        cows([path, other], encoding=encoding)
    assert cows([path, other], encoding=f"a.csv={encoding}") == ["Bjørk", "Rosa"] * 2


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_with_its_checksum(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=saved, args=(tmp_path, TEXT, "pipe"), daemon=True).start()
    reader = Reader()
    assert [len(reader.read(tmp_path / "pipe", "records")) for _ in range(2)] == [2, 2]
    assert reader.checksums()["records"][0]["sha256"] == hashlib.sha256(TEXT.encode()).hexdigest()


@pytest.mark.parametrize("block", [64, 1 << 23])
@pytest.mark.parametrize(
    ("notes", "line"),
    [
        ({9: '"lame'}, 11),
        ({9: '"', 10: '"'}, 11),
        ({9: '"lame', 25: '5" teat'}, 11),
        ({29: '"lame'}, 31),
        ({9: '5" teat', 12: '"a, ""b"""'}, None),
        (dict.fromkeys(range(30), '"lame,\nleft\nhind"'), None),
    ],
)
def test_a_quote_never_swallows_rows(tmp_path, monkeypatch, block, notes, line):
    monkeypatch.setattr("mixspec.io.reading.delimited._BLOCK_BYTES", block)
    rows = [f"c{k},{k},{notes.get(k, 'fine')}\n" for k in range(30)]
    path = saved(tmp_path, "cow,milk,note\n" + "".join(rows))
    if line:
        with pytest.raises(InputError, match=f"line {line}: a quote"):
            cows(path)
        return
    table = Reader().read(path, "records")
    assert numbers(table["milk"]).tolist() == list(range(30))
    assert table.positions.line[-1] == 2 + "".join(rows[:-1]).count("\n")


@pytest.mark.parametrize(
    ("text", "expected", "is_said"),
    [
        ('# "made", by, hand\ncow,milk\nc1,2\n# the new herd\nc2,3\n', ["c1", "c2"], False),
        ("cow milk\nc1 2\n#c9 0.3\nc2 3\n", ["c1", "c2"], True),
        ("#cow,milk\nc1,2\nc2,3\n", ["c1", "c2"], False),
        ("# made by hand\n# cow milk\nc1 2\nc2 3\n", ["c1", "c2"], False),
        ("#,cow,milk\n1,c1,2\n2,c2,3\n", ["c1", "c2"], False),
        ("herd,cow,milk\n#N/A,c1,2\n#REF!,c2,3\n7,c3,4\n", ["c1", "c2", "c3"], False),
        ("cow,milk\n#1,2\n#2,3\n", ["#1", "#2"], False),
        ('cow,milk\nc1,2\n"#2",3\n', ["c1", "#2"], False),
    ],
)
def test_comments_and_cells_that_start_with_a_hash(tmp_path, caplog, text, expected, is_said):
    assert cows(saved(tmp_path, text)) == expected
    assert ("start with #, the first in line 3" in caplog.text) == is_said


def test_many_rows_behind_a_hash_stop_the_run(tmp_path):
    rows = [f"{'#' if k % 3 else ''}{k},2\n" for k in range(30)]
    with pytest.raises(InputError, match="20 row"):
        cows(saved(tmp_path, "cow,milk\n" + "".join(rows)))


def test_a_table_with_no_header_keeps_its_first_row(tmp_path):
    path = saved(tmp_path, "# an export\nc1,,,,2\nc2,a,b,c,3\nc3,a,b,c,4\n")
    assert numbers(Reader().read(path, "records")["V5"]).tolist() == [2, 3, 4]
    assert cows(path, columns="cow,a,b,c,milk") == ["c1", "c2", "c3"]
    assert cows(path, columns={"records": ["cow", "a", "b", "c", "milk"]}) == ["c1", "c2", "c3"]
    with pytest.raises(InputError, match=r"gives 2 names, but .* has 5"):
        cows(path, columns="cow,milk")
    with pytest.raises(InputError, match="line 1: 2 cells"):
        cows(saved(tmp_path, "c1 2\nc2 3 4 5\nc3 3 4 5\n"), columns="cow,a,b,c")


def test_a_comment_with_a_word_for_each_column_leaves_them_their_numbers(tmp_path):
    table = Reader().read(saved(tmp_path, "# milk records\nc1 2\nc2 3\n"), "records")
    assert numbers(table["V2"]).tolist() == [2, 3]


def test_a_header_may_be_mostly_numbers(tmp_path):
    assert cows(saved(tmp_path, "cow,2021,2022,2023,2024\nRosa,1,2,3,4\n")) == ["Rosa"]


def test_names_go_to_the_one_table_with_no_header(tmp_path):
    reader = ReadOptions(columns="id,fat").reader()
    assert reader.read(saved(tmp_path, TEXT), "records").names == ["cow", "milk"]
    with pytest.raises(InputError, match="fits none"):
        reader.require_options_used()
    bare = saved(tmp_path, "c1,4.1\nc2,3.9\n", "b.csv")
    assert reader.read(bare, "reference").names == ["id", "fat"]
    with pytest.raises(InputError, match="Say whose names"):
        reader.read(bare, "true breeding values")


def test_errors_and_merged_cells_of_a_workbook(tmp_path):
    path = tmp_path / "a.xlsx"
    book = openpyxl.Workbook()
    for row in ["Herd list"], ["cow", "sire", "milk"], [1, 7, 1.234], ["# sold"], [2, "#REF!", 3]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.save(path)
    table = ReadOptions(decimal=",").reader().read(path, "records")
    assert numbers(table["milk"]).tolist() == [1.234, 3]
    with pytest.raises(InputError, match="row 5: '#REF!' in column 'sire'"):
        identifiers(table["sire"])
    book.active.merge_cells("B3:B5")
    book.save(path)
    with pytest.raises(InputError, match="B3:B5 are merged"):
        cows(path)


def test_parquet_keeps_its_index_and_partitions(tmp_path):
    frame = pd.DataFrame({"milk": [1.0, 2, 3]}, pd.RangeIndex(11, 14, name="cow"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert cows(tmp_path / "a.parquet") == ["11", "12", "13"]
    frame = frame.reset_index().assign(herd=["007", "007", "a b"])
    frame.to_parquet(tmp_path / "herds", partition_cols=["herd"])
    table = Reader().read(tmp_path / "herds", "records")
    assert identifiers(table["herd"]).to_pylist() == ["007", "007", "a b"]
    assert numbers(table["milk"]).tolist() == [1, 2, 3]
