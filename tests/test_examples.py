import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import mixspec

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("name", "printed"), [("animal_model", "heritability"), ("dp_against_ip", "3 factor(s)")]
)
def test_python_examples(name, printed, capsys):
    runpy.run_path(str(ROOT / f"examples/{name}.py"))
    assert printed in capsys.readouterr().out


def test_own_files_from_start_to_finish(tmp_path):
    mixspec.simulate(400, reference_samples=300, out=tmp_path / "data")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", ROOT / "examples/own_files.sh", tmp_path / "data", tmp_path / "results"]
    subprocess.run(command, check=True, env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)})
    changes = mixspec.Evaluation.load(tmp_path / "results/next-month").changes
    assert changes["change"].abs().max() < 1e-9


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.S)
    names = {}
    exec("\n".join(blocks), names)
    assert names["again"].loglik == names["fit"].loglik
