"""What every case gets, and the rows that it returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Run, measure_unit, run_mixspec
from benchmarks.workloads import Workloads


class Row(NamedTuple):
    """A row of the printed table."""

    job: str
    seconds: str
    gigabytes: str
    result: str
    target: str


@dataclass(frozen=True)
class Bench:
    workloads: Workloads
    airemlf90: str | None = None
    # These three are for the case `against`.
    other_checkout: Path | None = None
    only: str = ""
    repeats: int = 5

    @property
    def work(self) -> Path:
        return self.workloads.work

    @cached_property
    def unit(self) -> float:
        return measure_unit()

    def in_units(
        self, job: str, run: Run, most_units: float | None = None, most_gb: float | None = None
    ) -> Row:
        """A row with the time in U, against any limits on time and memory."""
        units = run.seconds / self.unit
        limits = []
        missed = False
        if most_units is not None:
            limits.append(f"{most_units} U")
            missed |= units > most_units
        if most_gb is not None:
            limits.append(f"{most_gb} GB")
            missed |= run.gigabytes > most_gb
        return row_of(job, run, f"{units:.1f} U", target(", ".join(limits), missed))

    def fit(
        self,
        size: str,
        traits: int,
        *options: str,
        repeats: int = 1,
        env: Mapping[str, str] | None = None,
    ) -> Run:
        arguments = self.workloads.fit_arguments(size, traits)
        out = self.work / "fit"
        return run_mixspec("fit", *arguments, *options, "--out", out, repeats=repeats, env=env)


Case = Callable[[Bench], Iterator[Row]]


def target(text: str, missed: bool) -> str:
    return f"{text} (missed)" if missed else text


def row_of(job: str, run: Run, result: str, target_text: str) -> Row:
    return Row(job, f"{run.seconds:.1f}", f"{run.gigabytes:.1f}", result, target_text)


def beside_peer(job: str, ours: Run, peer: str, theirs: Run, least_ratio: float) -> Row:
    ratio = theirs.seconds / ours.seconds
    result = f"{ratio:.1f} × faster than {peer} ({theirs.seconds:.1f} s)"
    return row_of(job, ours, result, target(f"{least_ratio} ×", ratio < least_ratio))


def count_traits(traits: int) -> str:
    return "1 trait" if traits == 1 else f"{traits} traits"
