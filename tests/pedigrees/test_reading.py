"""Which column of a pedigree is which, and what its cells mean."""

import pandas as pd
import pytest

import mixspec
from mixspec import InputError
from mixspec.io.reading.reader import Reader
from mixspec.pedigrees.rows import read_rows

FAMILY = [
    ("cow17", "bull3", "cow2"),
    ("bull3", "bull1", "cow1"),
    ("cow2", "bull1", "cow1"),
    ("bull1", "0", "0"),
    ("cow1", "0", "0"),
]


def links(tmp_path, header, layout, **options):
    rows = [layout.format(a=a, s=s, d=d, k=k + 1) for k, (a, s, d) in enumerate(FAMILY)]
    (tmp_path / "ped.txt").write_text("\n".join([header, *rows]))
    ordered = mixspec.pedigree(tmp_path / "ped.txt", **options).ordered
    return set(ordered.fillna("0").itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("id,herd,sire_code,dam_code", "{a},7,{s},{d}"),
        ("lamb ewe ram", "{a} {d} {s}"),
        ("INDIV\tFEMALE\tMALE", "{a}\t{d}\t{s}"),
        ("Accession,Female_Parent,Male_Parent", "{a},{d},{s}"),
        ("No,Animal,Sire,Dam", "{k},{a},{s},{d}"),
        ("id,cow,sire,dam", "{k},{a},{s},{d}"),
        ("index,herd,eartag,sire,dam", "{k},7,{a},{s},{d}"),
        ("bull,sire,dam", "{a},{s},{d}"),
        ("calf,cow,bull", "{a},{d},{s}"),
        ("Animal;Mère;Père", "{a};{d};{s}"),
        ("#id,dam,sire", "{a},{d},{s}"),
        ("# id dam sire", "{a} {d} {s}"),
        ("# our own herd", "{a} {s} {d}"),
        ("# made 2024, by hand, twice", "{a},{s},{d}"),
        ("", "{a} {s} {d}"),
    ],
)
def test_roles_come_from_the_names(tmp_path, header, layout):
    assert links(tmp_path, header, layout) == set(FAMILY)


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        ("elain,tila,ema,isa", "elain,isa,ema"),
        ("id,sire_code,dam,sire_id", "1,4,3"),
        ("id,herd,p1,p2", ["id", "p2", "p1"]),
        ("#a,b,c,e", "a,e,c"),
    ],
)
def test_other_names_need_the_option(tmp_path, header, chosen):
    with pytest.raises(InputError, match=r"pedigree.columns"):
        links(tmp_path, header, "{a},7,{d},{s}")
    assert links(tmp_path, header, "{a},7,{d},{s}", pedigree_columns=chosen) == set(FAMILY)


@pytest.mark.parametrize(
    "option",
    [
        {"columns": "id,dam,sire"},
        {"columns": "pedigree=id,dam,sire"},
        {"pedigree_columns": "1,3,2"},
    ],
)
def test_a_pedigree_with_no_header_in_another_order(tmp_path, option):
    assert links(tmp_path, "", "{a} {d} {s}", **option) == set(FAMILY)


def test_a_first_row_whose_ids_never_recur_is_an_animal(tmp_path):
    (tmp_path / "ped.txt").write_text("cow17 bull3 cow2\n# bought\ncow18 bull4 cow5\n")
    assert len(mixspec.pedigree(tmp_path / "ped.txt").ordered) == 6


@pytest.mark.parametrize("code", ["NOR000000000000", "HOLUUUF000000000000", "0.00", "00-0000"])
def test_spellings_of_an_unknown_parent(code):
    table = pd.DataFrame({"id": ["NOR000000000001", "NOR000000000002"], "sire": "0", "dam": code})
    assert mixspec.pedigree(table).info["counts"]["animals"] == 2


def test_the_first_id_of_a_series_is_an_animal():
    ids = ["COW0000000", "COW0000001"]
    table = pd.DataFrame({"id": ids, "sire": "0", "dam": ["0", ids[0]]})
    assert mixspec.pedigree(table).ordered["dam"][1] == ids[0]


@pytest.mark.parametrize("sire", ["12o4", "1204?", "12 04", "#1204", "12\ufffd4"])
def test_a_garbled_parent_is_no_founder(sire):
    table = pd.DataFrame({"id": ["1204", "1300", "1301"], "sire": ["0", "USA77", sire], "dam": 0})
    with pytest.raises(InputError, match=r"1 fault(.|\n)*row 3: the parent"):
        mixspec.pedigree(table)


def test_one_odd_birth_date_leaves_the_others():
    years = {
        "2019-03-31": 2019,
        "01/02/2018": 2018,
        "31.03.65": 1965,
        "2017": 2017,
        "20160331": 2016,
        "42005": 2015,
        "2014-00-00": 2014,
        "0": 0,
        "0000-00-00": 0,
        "spring": 0,
        "99": 0,
    }
    table = pd.DataFrame({"id": range(1, 12), "sire": 0, "dam": 0, "born": list(years)})
    born = read_rows(Reader().open(table, "pedigree")).born
    assert pd.Series(born).fillna(0).tolist() == list(years.values())
    problems = mixspec.pedigree(table).problems
    assert problems[["kind", "id"]].to_numpy().tolist() == [["birth_year", k] for k in (10, 11)]
