"""Shared drives, batch jobs, Windows consoles, and runs that meet or are cut short."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from mixspec import InputError, TooLargeError
from mixspec.__main__ import launch
from mixspec.io.store.checkpoint import CheckpointFiles
from mixspec.io.store.output import output_folder
from mixspec.reml.journal import Journal
from mixspec.runtime import jit, memory
from tests.io.test_output import contents, write


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)


def test_help_prints_in_a_windows_code_page():
    for command in "lrt", "calibrate":
        assert python("-m", "mixspec", command, "--help", PYTHONIOENCODING="cp1252").returncode == 0


def test_windows_leaves_the_tilde_of_a_formula_alone(monkeypatch):
    given = {}
    monkeypatch.setattr("mixspec.__main__.main", given.update)
    monkeypatch.setattr("mixspec.__main__.gc", Mock())
    launch()
    assert given == {"windows_expand_args": False}


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    monkeypatch.setattr(jit._CompileNotice, "has_cache", True)
    assert jit.kernel(lambda x: x + 1)(1) == 2


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/slurm/job/step", {"slurm/job/memory.max": 9e9, "slurm/job/step/memory.max": "max"}),
        ("3:cpu:/\n4:memory:/slurm/job", {"memory/slurm/job/memory.limit_in_bytes": 9e9}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 9e9}),
    ],
)
def test_the_limit_of_a_batch_job_is_seen(tmp_path, monkeypatch, membership, files):
    (tmp_path / "cgroup").write_text(membership)
    for name, limit in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("max\n" if limit == "max" else f"{limit:.0f}\n")
        usage = "total_rss" if "limit_in_bytes" in name else "anon"
        (tmp_path / name).with_name("memory.stat").write_text(f"file 5\n{usage} 8900000000\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    with pytest.raises(TooLargeError, match=r"0\.1 GB is free"):
        memory.require_memory(2e8, "This", "")


@pytest.mark.skipif(os.name != "posix", reason="Windows has no umask")
def test_results_follow_the_umask(tmp_path):
    before = os.umask(0o002)
    try:
        with output_folder(tmp_path / "fit", "fit") as staged:
            (staged / "a.csv").write_text("1")
            assert stat.S_IMODE(staged.parent.stat().st_mode) == 0o775
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "fit").stat().st_mode) == 0o775
    assert stat.S_IMODE((tmp_path / "fit/a.csv").stat().st_mode) == 0o664


def test_runs_that_save_at_once_leave_one_whole_result(tmp_path):
    results = [{"a.csv": text, f"dp/{text}.csv": text, "fit.json": text} for text in "abc"]
    for _ in range(2):  # into a new folder, and then over a result
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda files: write(tmp_path / "fit", files), results))
        assert contents(tmp_path / "fit") in results


def squares(journal, computed):
    """Four evaluations, of which each needs the state that the last one left."""
    state = {"n": np.array(0)}

    def compute():
        state["n"] = state["n"] + 1
        computed.append(int(state["n"]))
        return {"square": state["n"] ** 2}

    return [int(journal.recall(compute, state)["square"]) for _ in range(4)]


@pytest.mark.parametrize("damaged", ["result-2*", "result-4*", "state-4*"])
@pytest.mark.parametrize("length", [0, 100])
def test_a_checkpoint_that_was_cut_short_gives_the_same_numbers(tmp_path, damaged, length):
    squares(Journal(CheckpointFiles(tmp_path, "key")), [])
    computed = []
    assert squares(Journal(CheckpointFiles(tmp_path, "key")), computed) == [1, 4, 9, 16]
    assert not computed
    (file,) = tmp_path.glob(damaged)
    file.write_bytes(file.read_bytes()[:length])
    assert squares(Journal(CheckpointFiles(tmp_path, "key")), computed) == [1, 4, 9, 16]


def test_runs_that_start_together_keep_their_own_iterates(tmp_path):
    first = Journal(CheckpointFiles(tmp_path, "first"))
    second = Journal(CheckpointFiles(tmp_path, "second"))
    first.recall(lambda: {"x": np.array(1)})
    assert second.recall(lambda: {"x": np.array(2)})["x"] == 2
    with pytest.raises(InputError, match="still going"):
        Journal(CheckpointFiles(tmp_path, "third"))
