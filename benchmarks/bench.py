"""What every case gets, and the rows that it returns."""

from dataclasses import dataclass

import numpy as np

from benchmarks.timing import mixspec
from benchmarks.workloads import Workloads


@dataclass(frozen=True)
class Bench:
    workloads: Workloads
    unit: float
    airemlf90: str | None

    def in_units(self, job, run, most=None, gigabytes=None):
        limits = [f"{most} U"] * bool(most) + [f"{gigabytes} GB"] * bool(gigabytes)
        missed = run.seconds > (most or np.inf) * self.unit or run.gigabytes > (gigabytes or np.inf)
        return row(job, run, f"{run.seconds / self.unit:.1f} U", ", ".join(limits), missed)

    def fit(self, size, traits, *options, repeats=1, env=None):
        return mixspec(
            "fit", *self.workloads.fit_arguments(size, traits), *options, repeats=repeats, env=env
        )


def row(job, run, result, target, missed):
    return job, f"{run.seconds:.1f}", f"{run.gigabytes:.1f}", result, target + " (missed)" * missed


def against(job, ours, name, theirs, least):
    ratio = theirs.seconds / ours.seconds
    result = f"{ratio:.1f} × faster than {name} ({theirs.seconds:.1f} s)"
    return row(job, ours, result, f"{least} ×" if least else "", ratio < (least or 0))
