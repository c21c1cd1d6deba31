"""The scan of a spectrum, beside a loop of exact fits."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Row, row_of, target
from benchmarks.timing import run_mixspec, run_script
from benchmarks.workloads import STUDY_TERMS, genetic_arguments

_POINTS = 1060


def scan_medium(bench: Bench) -> Iterator[Row]:
    yield _scan(bench, "medium", looped_points=16, least_ratio=5)


def scan_large(bench: Bench) -> Iterator[Row]:
    yield _scan(bench, "large", looped_points=4, least_ratio=10)


def _scan(bench: Bench, size: str, looped_points: int, least_ratio: int) -> Row:
    study = bench.workloads.study(size)
    out = bench.work / "scan"
    scan = run_mixspec("scan", *genetic_arguments(study), "--region", "all", "--out", out)
    arguments = [study, out, f"~ {STUDY_TERMS}", looped_points]
    loop = run_script("genetic_steps.py", "fit_single_points", *arguments)
    worst_error, seconds_a_point = map(float, loop.output.split()[-2:])

    ratio = _POINTS * seconds_a_point / scan.seconds
    result = (
        f"{ratio:.0f} × faster than looping, and within {worst_error:.3f} SE, "
        f"on {looped_points} points"
    )
    met = ratio >= least_ratio and worst_error <= 0.05
    job = f"`scan`, {size}, {_POINTS:,} points"
    return row_of(job, scan, result, target(f"{least_ratio} ×, 0.05 SE", missed=not met))
