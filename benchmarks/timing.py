"""Timing whole commands, and U, the unit that makes times comparable between machines."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_UNIT = """
import time, numpy, scipy.linalg
matrix, best = numpy.empty((10_000, 10_000), order="F"), float("inf")
for _ in range(3):
    matrix[:] = 1e-3
    numpy.fill_diagonal(matrix, 2)
    start = time.perf_counter()
    scipy.linalg.cholesky(matrix, overwrite_a=True, check_finite=False)
    best = min(best, time.perf_counter() - start)
print(best)
"""
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str


def run_command(arguments, cwd=None, stdin="", env=None, one_core=False) -> Run:
    # Settings that pin OpenBLAS to an older processor would distort every ratio.
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    env = {name: value for name, value in os.environ.items() if name not in pinned} | (env or {})
    command = [sys.executable, "-S", "-c", _MEASURE, *map(str, arguments)]
    if one_core:
        command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    done = subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr[-2000:]}")
    seconds, peak = map(float, done.stdout.split())
    return Run(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, done.stderr)


def mixspec(*arguments, repeats=1, env=None, one_core=False) -> Run:
    """The quickest of some runs of a mixspec command."""
    command = [Path(sys.executable).with_name("mixspec"), *arguments]
    return min(
        (run_command(command, env=env, one_core=one_core) for _ in range(repeats)),
        key=lambda run: run.seconds,
    )


def unit() -> float:
    """U: the best of three float64 Cholesky factorisations of order 10,000, in seconds."""
    return float(run_command([sys.executable, "-c", _UNIT]).output)
