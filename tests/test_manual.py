"""Every command in the README and the manual, as it is written there."""

import itertools
import math
import re
import shlex
import shutil
import socket
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import psutil
import pytest

import mixspec
from benchmarks.models import test_days as simulate_test_days
from tests.cli.test_commands import run
from tests.genomics.samples import random_counts, write_bed

ROOT = Path(__file__).parents[1]
FIRST = ["models", "calibration", "evaluation"]  # the other pages use their results
PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md"), key=lambda page: [*FIRST, page.stem].index(page.stem)),
]
TUTORIAL = ROOT / "docs/tutorial.md"
# .ci/run makes the installs and the site, and the benchmarks take an hour.
ELSEWHERE = (
    "python3.14 -m venv",
    ".venv/bin/pip",
    ".venv/bin/pytest",
    ".venv/bin/sphinx-build",
    "conda ",
    "pip ",
    "python -m benchmarks",
)
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def commands(text):
    for block in re.findall(r"```sh\n(.*?)```", text, re.S):
        for command in re.findall(
            r'(?:"[^"]*"|[^"\n])+', block.replace("\\\n", "").replace(" && ", "\n")
        ):
            if not command.startswith(ELSEWHERE):
                yield shlex.split(command.removeprefix(".venv/bin/"))


PAGES_WITH_COMMANDS = [
    page for page in PAGES if page != TUTORIAL and any(commands(page.read_text()))
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the files that the manual speaks of."""
    path = tmp_path_factory.mktemp("manual")
    study = mixspec.simulate(400, reference_samples=200)
    spectra = study.spectra.iloc[:, :41]
    is_new = study.records["date"] >= "2024-12-01"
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
        "history.parquet": spectra[~is_new],
        "december.parquet": spectra[is_new],
        "parts/1.parquet": spectra[:100],
        "parts/2.parquet": spectra[100:],
    } | dict(zip(["herdbook.csv", "test_days.csv"], simulate_test_days(100), strict=True))
    (path / "parts").mkdir()
    for name, table in tables.items():
        write = table.to_csv if name.endswith(".csv") else table.to_parquet
        write(path / name, index=False)
    numbered_traits = enumerate(["milk", "fat", "protein"], 1)
    for (i, first), (j, second) in itertools.combinations(numbered_traits, 2):
        mixspec.fit(
            study.records,
            study.pedigree,
            model=f"{first} + {second} ~ C(parity) + animal(cow) + pe(cow)",
            out=path / f"fit{i}{j}",
        )
    write_bed(path / "chip", random_counts(50, 20), study.pedigree["id"][:20].tolist())
    shutil.copytree(ROOT / "examples", path / "examples")
    return path


@pytest.mark.parametrize("page", PAGES_WITH_COMMANDS, ids=lambda page: page.stem)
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


def output_of(command):
    program, *arguments = command
    if program == "head":
        _, count, file = arguments
        return Path(file).read_text().splitlines()[: int(count)]
    assert program == "mixspec"
    return run(*arguments).stdout.splitlines()


def words_and_numbers(line):
    """Without what depends on the install, or on the widths of the numbers."""
    line = line.replace("cholmod backend", "numba backend")
    line = re.sub(r"after \d+ iterations", "after some iterations", line)
    pieces = NUMBER.split(line)
    words = [piece.split() for piece in pieces[::2]]
    return words, pieces[1::2]


def is_same_number(shown, printed):
    """Counts must be equal. Other numbers may differ by 0.1%, or by one in the last digit shown."""
    if shown.lstrip("-").isdigit():
        return float(shown) == float(printed)
    last_digit = 10.0 ** Decimal(shown).as_tuple().exponent
    tolerance = max(1.01 * last_digit, 1e-9)  # a training bias is roundoff alone
    return math.isclose(float(shown), float(printed), rel_tol=1e-3, abs_tol=tolerance)


def is_same_line(shown, printed):
    shown_words, shown_numbers = words_and_numbers(shown)
    printed_words, printed_numbers = words_and_numbers(printed)
    if shown_words != printed_words:
        return False
    return all(map(is_same_number, shown_numbers, printed_numbers, strict=True))


def is_excerpt(shown, printed):
    """Whether the lines are the same, where a line of three dots stands for any number of lines."""
    if not shown:
        return not printed
    if shown[0] == "...":
        return any(is_excerpt(shown[1:], printed[start:]) for start in range(len(printed) + 1))
    if not printed or not is_same_line(shown[0], printed[0]):
        return False
    return is_excerpt(shown[1:], printed[1:])


def test_the_tutorial_shows_what_its_commands_print(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = TUTORIAL.read_text(encoding="utf-8")
    outputs = re.findall(r"```text\n(.*?)```", text, re.S)
    assert outputs
    for command, shown in zip(commands(text), outputs, strict=True):
        printed = output_of(command)
        assert is_excerpt(shown.splitlines(), printed), "\n".join([shlex.join(command), *printed])


@pytest.mark.parametrize(
    ("shown", "is_accepted"),
    [
        (["milk 0.102 (0.030)", "..."], True),
        (["...", "4,438 records"], True),
        (["milk 0.104 (0.030)", "..."], False),
        (["fat 0.101 (0.030)", "..."], False),
        (["milk 0.101", "..."], False),
        (["milk 0.101 (0.030)"], False),
        (["...", "4,439 records"], False),
    ],
)
def test_the_comparison_of_output_allows_roundoff_alone(shown, is_accepted):
    assert is_excerpt(shown, ["milk  0.101 (0.030)", "4,438 records"]) == is_accepted


def test_the_index_lists_every_page():
    index = (ROOT / "docs/index.md").read_text()
    for page in (ROOT / "docs").glob("*.md"):
        assert page.stem == "index" or f"]({page.name})" in index, page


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
