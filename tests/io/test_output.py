import json
from pathlib import Path

import pandas as pd
import pytest

import mixspec
from mixspec import InputError
from mixspec.io.store.output import output_folder


def write(folder, files, kind="fit", inputs=()):
    with output_folder(folder, kind, inputs) as staged:
        for name, text in files.items():
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(text)


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and p.name != ".mixspec-files.json")
    return {p.relative_to(folder).as_posix(): p.read_text() for p in files}


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path, {"a.csv": "1", "sub/stale.csv": "1"})
    write(tmp_path, {"records.csv": "r"}, "simulation")
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, {"a.csv": "2"})
    assert contents(tmp_path) == {"a.csv": "2", "records.csv": "r", "notes.txt": "mine"}
    for name in "notes.txt", "records.csv":
        with pytest.raises(InputError, match="would be overwritten"):
            write(tmp_path, {name: "x"})
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path, {"a.csv": "3"}, inputs=[(tmp_path / "a.csv").resolve()])
    assert contents(tmp_path) == {"a.csv": "2", "records.csv": "r", "notes.txt": "mine"}


@pytest.mark.parametrize("failing_move", range(6))
def test_an_interrupted_save_leaves_the_earlier_result_whole(tmp_path, monkeypatch, failing_move):
    write(tmp_path, {"a.csv": "1", "fit.json": "1"})
    rename = Path.rename
    moves = iter(range(99))

    def interrupted(source, target):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"a.csv": "2", "fit.json": "2"})
    assert contents(tmp_path) == {"a.csv": "1", "fit.json": "1"}


def test_ids_stay_text_in_a_spreadsheet_and_come_back_as_given(tmp_path):
    ids = ["=1+2", "@SUM(A1)", 'a,"b"', "02003", "-x"]
    checked = mixspec.pedigree(pd.DataFrame({"id": ids, "sire": None, "dam": None}), out=tmp_path)
    assert pd.read_csv(tmp_path / "inbreeding.csv", dtype=str)["id"].tolist() == [
        "'=1+2",
        "'@SUM(A1)",
        'a,"b"',
        "02003",
        "'-x",
    ]
    opened = mixspec.CheckedPedigree.load(tmp_path)
    reread = mixspec.pedigree(tmp_path / "ordered.csv")
    for result in checked, opened, reread:
        assert result.inbreeding["id"].tolist() == ids


def test_a_later_format_or_damage_is_refused(tmp_path):
    mixspec.pedigree(pd.DataFrame({"id": [1], "sire": 0, "dam": 0}), out=tmp_path)
    (tmp_path / "arrays.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        mixspec.CheckedPedigree.load(tmp_path)
    (tmp_path / "pedigree.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="later release"):
        mixspec.CheckedPedigree.load(tmp_path)
