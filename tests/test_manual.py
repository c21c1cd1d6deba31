"""Every command in the README and the manual, as it is written there."""

import itertools
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import mixspec
from benchmarks.models import test_days as simulate_test_days
from tests.cli.test_commands import run

ROOT = Path(__file__).parents[1]
FIRST = ["models", "calibration", "evaluation"]  # the other pages use their results
PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md"), key=lambda page: [*FIRST, page.stem].index(page.stem)),
]
# .ci/run makes the installs, and the benchmarks take an hour.
ELSEWHERE = (
    "python3 -m venv",
    ".venv/bin/pip",
    ".venv/bin/pytest",
    "conda ",
    "pip ",
    "python -m benchmarks",
)


def commands(text):
    for block in re.findall(r"```sh\n(.*?)```", text, re.S):
        for command in re.findall(
            r'(?:"[^"]*"|[^"\n])+', block.replace("\\\n", "").replace(" && ", "\n")
        ):
            if not command.startswith(ELSEWHERE):
                yield shlex.split(command.removeprefix(".venv/bin/"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the files that the manual speaks of."""
    path, study = tmp_path_factory.mktemp("manual"), mixspec.simulate(400, reference_samples=200)
    spectra = study.spectra.iloc[:, :41]
    ring = pd.concat([spectra[:30].assign(machine=name) for name in "AB"]).rename(
        columns={"sample": "id"}
    )
    tables = {
        "records.csv": study.records,
        "pedigree.csv": study.pedigree,
        "lab.csv": study.reference,
        "spectra.parquet": spectra,
        "spectra.csv": study.records.merge(study.reference).merge(spectra),
        "ring_test.csv": ring.assign(date="2024-01-08"),
        "new.parquet": spectra.assign(machine="B", date="2024-02-01"),
        "parts/1.parquet": spectra[:100],
        "parts/2.parquet": spectra[100:],
    } | dict(zip(["herdbook.csv", "test_days.csv"], simulate_test_days(100), strict=True))
    (path / "parts").mkdir()
    for name, table in tables.items():
        (table.to_csv if name.endswith(".csv") else table.to_parquet)(path / name, index=False)
    for (i, one), (j, other) in itertools.combinations(enumerate(["milk", "fat", "protein"], 1), 2):
        mixspec.fit(
            study.records,
            study.pedigree,
            model=f"{one} + {other} ~ C(parity) + animal(cow) + pe(cow)",
            out=path / f"fit{i}{j}",
        )
    shutil.copytree(ROOT / "examples", path / "examples")
    return path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(commands(page.read_text()))], ids=lambda page: page.stem
)
def test_the_commands_run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    background = []
    try:
        for program, *arguments in commands(page.read_text().replace("8786", port)):
            if arguments[-1] == "&":
                background.append(
                    psutil.Popen(
                        [Path(sys.executable).with_name(program), *arguments[:-1]],
                        stderr=subprocess.DEVNULL,
                    )
                )
            else:
                assert program == "mixspec" and run(*arguments).stdout
                assert Path(arguments[arguments.index("--out") + 1]).exists()
        for process in background:
            for member in [process, *process.children(recursive=True)]:
                assert {c.laddr.ip for c in member.net_connections()} <= {"127.0.0.1"}
    finally:
        for process in background:
            for member in [process, *process.children(recursive=True)]:
                member.kill()
            process.wait()
    if page.stem == "README":
        assert "accuracy" in repr(mixspec.Evaluation.load("demo/evaluation"))
        assert Path("demo/report.html").read_text().count("<h2>") == 9


def test_links_lead_somewhere_and_ci_runs_the_test_command():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, part in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), (page, file)
            if part:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert part in [
                    re.sub(r"[^\w-]", "", text.replace(" ", "-")) for text in headings
                ], (page, part)
    assert re.search(r"^.*pytest$", PAGES[0].read_text(), re.M)[0] in (ROOT / ".ci/run").read_text()
