import gzip
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mixspec import InputError
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, identifiers
from mixspec.io.cells.numbers import numbers
from mixspec.io.origin import Spelling
from mixspec.io.reading.reader import Reader

CLEAN = (
    "cow,herd,date,milk\n02003,Łąka,2024-01-31,1250.5\n7,Łąka,2024-02-01,NA\nB12,Ås,2024-02-01,0\n"
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5")
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "grouped thousands": SEMICOLONS.replace("1250", "1.250"),
    "quoted thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "spaced thousands": SEMICOLONS.replace("1250", "1\u00a0250"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned spaces": "  " + CLEAN.replace(",", "    "),
    "spaces and decimal commas": SEMICOLONS.replace(";", " "),
    "padded cells": CLEAN.replace(",", " , "),
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "titles": "Milk recording 2024\n\n" + CLEAN,
    "padded title": "Exported,today,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7", "\n\n,,,\n  \n7") + "\n\n",
    "upper-case header": CLEAN.replace("cow,herd,date,milk", "COW,Herd,DATE,Milk"),
    "a wrapped header": CLEAN.replace("\n", ",x\n").replace("milk,x", 'milk,"fat\n(kg)"'),
    "repeated header": CLEAN.replace("\n7", "\ncow,herd,date,milk\n7"),
    "row names from R": CLEAN.replace("\n0", "\n1,0")
    .replace("\n7", "\n2,7")
    .replace("\nB", "\n3,B")
    .replace(",", " "),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "1/2/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
    "mixed dates": CLEAN.replace("2024-01-31", "31.01.24").replace("2024-02-01", "1 Feb 2024", 1),
}


def read(tmp_path, text, **spelling):
    (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Reader(Spelling(**spelling)).read(tmp_path / "a.csv", "records")


def check_clean(table):
    assert identifiers(table["cow"]).to_pylist() == ["02003", "7", "B12"]
    assert classes(table["herd"]).text().to_pylist() == ["Łąka", "Łąka", "Ås"]
    assert dates(table["date"]).astype(str).tolist() == ["2024-01-31", "2024-02-01", "2024-02-01"]
    assert classes(table["date"]).levels.to_pylist() == ["2024-01-31", "2024-02-01"]
    assert_array_equal(numbers(table["milk"]), [1250.5, np.nan, 0])


@pytest.mark.parametrize("name", VARIANTS)
def test_files_as_people_save_them(tmp_path, name):
    check_clean(read(tmp_path, VARIANTS[name]))


def test_other_formats_and_several_files(tmp_path):
    frame = pd.DataFrame(
        {"cow": ["02003", "7", "B12"], "herd": pd.Categorical(["Łąka", "Łąka", "Ås"])}
    )
    frame = frame.assign(
        date=pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-01"]), milk=[1250.5, None, 0]
    )
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    (tmp_path / "parts").mkdir()
    frame[:1].to_csv(tmp_path / "parts/1.csv", index=False, sep=";", decimal=",")
    frame.iloc[1:, ::-1].to_parquet(tmp_path / "parts/2.parquet")
    for source in frame, frame.set_index("cow"), *tmp_path.iterdir():
        check_clean(Reader().read(source, "records"))


@pytest.mark.parametrize(
    "ids",
    [
        [7, 276000811476506],
        [7.0, 276000811476506.0],
        ["7.0", " 276000811476506"],
        pd.Categorical([7, 276000811476506]),
        np.array([7, "276000811476506"], object),
    ],
)
def test_ids_are_the_same_labels_in_every_type(ids):
    table = Reader().read(pd.DataFrame({"id": ids}), "records")
    assert identifiers(table["id"]).to_pylist() == ["7", "276000811476506"]


@pytest.mark.parametrize(
    ("text", "reader", "message"),
    [
        (
            "Title\nx,y\n1,2\n\n \n12o,3\n",
            numbers,
            r"a.csv, line 6: '12o' in column 'x' is not a number",
        ),
        ("x,y\n1,2\ninf,3\n", numbers, "line 3: 'inf'"),
        ("x;y\n1,234;2\n2,500;3\n", numbers, "line 2.*decimal="),
        ("x;y\n18.420;2\n21.592;3\n", numbers, "line 2.*decimal="),
        ("x,y\n87,2.5\n1.250,3\n", numbers, "line 3.*decimal="),
        ("x,y\n1,2\n2,3\nTotal,5\n", identifiers, "line 4.*summary row"),
        ("x,y\nHOL,2\n<b>HOL</b>,3\n", classes, "markup"),
        ("x,y\n01/02/2024,2\n", dates, "line 2.*dates="),
        ("x,y\n2024-01-01,2\n2024-02-30,2\n", dates, "line 3.*not a date"),
        ("x,y\n2.76E+14,2\n", identifiers, "rounded by a spreadsheet"),
        ("x,y\nHOL,2\nhol,3\n", classes, "only in letter case"),
        ("x,y\n1,2\n3,4\n5,6,7\n", numbers, "line 4: 3 cells where the table has 2"),
        ("x,x\n1,2\n", numbers, "2 columns named 'x'"),
        ("xx,y\n1,2\n", numbers, "no column 'x'. Did you mean 'xx'"),
        ("x,y\n", numbers, "no rows"),
        ("", numbers, "is empty"),
        ("x,y\nÅs,1\n".encode("latin-1"), classes, "not UTF-8"),
    ],
)
def test_faults_name_the_place_and_cause(tmp_path, text, reader, message):
    with pytest.raises(InputError, match=message):
        reader(read(tmp_path, text)["x"])


def test_options_settle_what_is_ambiguous(tmp_path):
    text = "x;d\n1,234;01/02/2024\n"
    assert numbers(read(tmp_path, text, decimal=",")["x"]) == [1.234]
    assert numbers(read(tmp_path, text, decimal=".")["x"]) == [1234]
    assert str(dates(read(tmp_path, text, dates="mdy")["d"])[0]) == "2024-01-02"


def test_round_ids_as_r_writes_them(tmp_path):
    table = read(tmp_path, "id,y\n1e+05,1\n1.2e+07,2\n")
    assert identifiers(table["id"]).to_pylist() == ["100000", "12000000"]


def test_floats_that_have_lost_digits_are_not_ids():
    table = Reader().read(pd.DataFrame({"id": np.float32([276000811])}), "records")
    with pytest.raises(InputError, match="lost digits"):
        identifiers(table["id"])


@settings(max_examples=300)
@given(text=st.text('ab1.,; \t"\n\r-\x00', max_size=40))
def test_any_text_is_read_or_refused_clearly(tmp_path_factory, text):
    with suppress(InputError):
        table = read(tmp_path_factory.getbasetemp(), text)
        assert all(len(numbers(column)) == len(table) for column in table.columns)
