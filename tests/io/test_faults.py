"""Kills, a full disk, damaged results and inputs past the limits."""

import gc
import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

import mixspec
from mixspec import InputError, TooLargeError
from mixspec.io.reading.reader import Reader
from mixspec.io.store.output import check_folder
from tests.dense import random_herd
from tests.io.test_output import contents, write
from tests.spectra_data import samples

OLD = {"a.csv": "old", "dp/old.csv": "old", "fit.json": "old"}
NEW = {"a.csv": "new", "dp/new.csv": "new", "fit.json": "new"}
_KILLED = """
import os, sys
from pathlib import Path
from mixspec.io.store.output import output_folder
folder, left = Path(sys.argv[1]), [int(sys.argv[2])]
def count(event, arguments):
    if event.split(".")[0] in ("open", "os", "ctypes") and event != "os.kill":
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), 9)
with output_folder(folder, "fit") as staged:
    (staged / "dp").mkdir()
    for name in "a.csv", "dp/new.csv", "fit.json":
        (staged / name).write_text("new")
    sys.addaudithook(count)
"""


def visible(folder):
    return {name: text for name, text in contents(folder).items() if not name.startswith(".")}


@pytest.mark.parametrize("own_files", [{}, {"notes.txt": "mine"}], ids=["alone", "shared"])
def test_a_kill_before_any_system_call_leaves_one_whole_result(tmp_path, monkeypatch, own_files):
    monkeypatch.setattr("mixspec.io.store.replacement._MOVING", 0)
    folder = tmp_path / "fit"
    seen = []
    write(folder, OLD)
    for name, text in own_files.items():
        (folder / name).write_text(text)
    for call in range(1, 500):
        command = [sys.executable, "-S", "-c", _KILLED, folder, str(call)]
        status = subprocess.run(command, cwd=Path(mixspec.__file__).parents[1]).returncode
        assert status in (0, -signal.SIGKILL)
        if (own_files or sys.platform != "linux") and "fit.json" not in visible(folder):
            check_folder(folder, "fit", [])  # as any later run or load does first
        seen.append([OLD | own_files, NEW | own_files].index(visible(folder)))
        if status == 0:
            break
        write(folder, OLD)
    assert seen == sorted(seen) and seen[0] == 0 and seen[-1] == 1 and len(seen) > 10
    assert not list(tmp_path.rglob(".mixspec-unfinished-*"))


def test_a_full_disk_leaves_the_earlier_result(tmp_path):
    herd = random_herd(1, animals=200)
    fit = mixspec.fit(herd.records, herd.pedigree, model=herd.model, out=tmp_path)
    before = sorted(tmp_path.rglob("*"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large in .* Free some space"):
            mixspec.fit(herd.records[:100], herd.pedigree, model=herd.model, out=tmp_path)
        with pytest.raises(InputError, match=r"too large\. Free some space"):
            mixspec.publish(fit, herd.pedigree, xlsx=True, out=tmp_path / "list")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    gc.collect()  # the abandoned workbook
    assert sorted(tmp_path.rglob("*")) == before
    assert mixspec.Fit.load(tmp_path).ebv.equals(fit.ebv)


def test_a_damaged_calibration_is_refused_or_predicts_the_same(tmp_path):
    whole = tmp_path / "whole"
    copy = tmp_path / "copy"
    rng = np.random.default_rng(0)
    calibration = mixspec.calibrate(samples(), trait="fat", factors=2, out=whole)
    expected = mixspec.predict(samples(), calibration).table
    document = json.loads((whole / "calibration.json").read_text())
    damage = [
        ("calibration.json", json.dumps(document | {key: [None]}).encode()) for key in document
    ]
    for file in whole.glob("[a-z]*"):
        data = file.read_bytes()
        damage += [
            (file.name, data[:at] + data[at + 1 :]) for at in rng.integers(len(data), size=3)
        ]
    shutil.copytree(whole, copy)
    for name, data in damage:
        (copy / name).write_bytes(data)
        with suppress(InputError):
            assert mixspec.predict(samples(), copy).table.equals(expected)
        shutil.copy(whole / name, copy)
    lines = (whole / "predictions.csv").read_text().splitlines(True)
    (copy / "predictions.csv").write_text("".join(lines[:5]))
    with pytest.raises(InputError, match=r"predictions\.csv has 4 of its"):
        mixspec.Calibration.load(copy)


def test_a_pickle_in_a_saved_model_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    mixspec.calibrate(samples(), trait="fat", factors=2, out=tmp_path)
    names = [Path(name).stem for name in zipfile.ZipFile(tmp_path / "arrays.npz").namelist()]
    np.savez(tmp_path / "arrays.npz", **dict.fromkeys(names, np.array([Trap()])))
    with pytest.raises(InputError, match="damaged"):
        mixspec.Calibration.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_inputs_past_a_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("mixspec.runtime.memory.free_bytes", lambda: 1e8)
    (tmp_path / "line.csv").write_text("a," * 600_000)
    (tmp_path / "wide.csv").write_text(("a," * 100_001 + "a\n") * 2)
    (tmp_path / "bomb.csv.gz").write_bytes(
        gzip.compress(b"a,b\n")
        + 2000 * gzip.compress((b"1" * 49 + b"," + b"2" * 49 + b"\n") * 50_000)
    )
    pyarrow.parquet.write_table(pa.table({"a": pa.nulls(10_000_000)}), tmp_path / "long.parquet")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stray"
    book.save(tmp_path / "stray.xlsx")
    for path in tmp_path.iterdir():
        with pytest.raises(TooLargeError, match=path.name):
            Reader().read(path, "records")
