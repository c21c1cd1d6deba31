"""The main commands of this checkout against those of another, to see that none has slowed.

python -m benchmarks against --checkout PATH [--only TEXT] [--repeats N]
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.bench import Bench, Row, target
from benchmarks.timing import Run, quickest, run_command
from benchmarks.workloads import (
    Workloads,
    calibrate_arguments,
    genetic_arguments,
    spectra_arguments,
)

MOST_RATIO = 1.05
_FACTORS = 3


@dataclass(frozen=True)
class Checkout:
    """A copy of mixspec's source. Both copies run with this Python, on the same input files."""

    path: Path
    workloads: Workloads
    results: Path  # its own folder, as neither need be able to read the other's results

    def python(self, *arguments: object) -> Run:
        # -P keeps the working directory, which may be another checkout, off the import path.
        return run_command([sys.executable, "-P", *arguments], env={"PYTHONPATH": str(self.path)})

    def check_import(self) -> None:
        """Without this, a wrong path would time the installed mixspec against itself."""
        imported = self.python("-c", "import mixspec; print(mixspec.__file__)").output.strip()
        if Path(imported) != self.path / "mixspec/__init__.py":
            raise SystemExit(f"{self.path} is not a checkout of mixspec: Python took {imported}.")

    def run(self, command: str, *arguments: object, out: str | None = None) -> Run:
        destination = self.results / (out or command)
        return self.python("-m", "mixspec", command, *arguments, "--out", destination)

    def show_help(self) -> Run:
        return self.python("-m", "mixspec", "--help")

    def fit(self, size: str, traits: int) -> Run:
        return self.run("fit", *self.workloads.fit_arguments(size, traits))

    def blup(self) -> Run:
        return self.run("blup", *self.workloads.blup_arguments("medium", 5), "--engine", "cg")

    def pedigree(self) -> Run:
        return self.run("pedigree", self.workloads.folder("large") / "pedigree.csv")

    def calibrate(self) -> Run:
        return self.run("calibrate", *calibrate_arguments(self.workloads.study("medium"), _FACTORS))

    @cached_property
    def calibration(self) -> Path:
        self.calibrate()
        return self.results / "calibrate"

    def predict(self) -> Run:
        files = spectra_arguments(self.workloads.study("medium"))
        return self.run("predict", *files, "--calibration", self.calibration, out="predicted.csv")

    def evaluate(self) -> Run:
        files = genetic_arguments(self.workloads.study("medium"))
        return self.run("evaluate", *files, "--calibration", self.calibration)


JOBS: dict[str, Callable[[Checkout], Run]] = {
    "`--help`": Checkout.show_help,
    "`fit`, small, 1 trait": lambda checkout: checkout.fit("small", 1),
    "`fit`, medium, 1 trait": lambda checkout: checkout.fit("medium", 1),
    "`fit`, medium, 5 traits": lambda checkout: checkout.fit("medium", 5),
    "`blup` by CG, medium, 5 traits": Checkout.blup,
    "`pedigree`, large": Checkout.pedigree,
    "`calibrate`, 1,000 of the medium study's spectra": Checkout.calibrate,
    "`predict`, medium": Checkout.predict,
    f"`evaluate`, medium, {_FACTORS} factors": Checkout.evaluate,
}


def against(bench: Bench) -> Iterator[Row]:
    assert bench.other_checkout is not None
    here = Checkout(Path(__file__).resolve().parents[1], bench.workloads, bench.work / "here")
    there = Checkout(bench.other_checkout.resolve(), bench.workloads, bench.work / "there")
    for checkout in here, there:
        checkout.check_import()
        checkout.results.mkdir(exist_ok=True)
    titles = [title for title in JOBS if bench.only in title]
    if not titles:
        raise SystemExit(f"No job has {bench.only!r} in its title. They are: {'; '.join(JOBS)}.")

    for title in titles:
        ours, theirs = _time_alternately(JOBS[title], here, there, bench.repeats)
        ratio = ours.seconds / theirs.seconds
        yield Row(
            job=title,
            seconds=f"{ours.seconds:.2f}",
            gigabytes=f"{ours.gigabytes:.1f}",
            result=f"{ratio:.3f} × the other's {theirs.seconds:.2f} s ({theirs.gigabytes:.1f} GB)",
            target=target(f"{MOST_RATIO} ×", ratio > MOST_RATIO),
        )


def _time_alternately(
    job: Callable[[Checkout], Run], here: Checkout, there: Checkout, repeats: int
) -> tuple[Run, Run]:
    """The best run of each. Taking turns lets both meet the same changes in the machine's speed."""
    job(there)  # The first runs compile, and warm the caches.
    job(here)
    ours = []
    theirs = []
    for _ in range(repeats):
        theirs.append(job(there))
        ours.append(job(here))
    return quickest(ours), quickest(theirs)
