"""Timing whole commands, and U, the unit that makes times comparable between machines."""

import os
import subprocess
import sys
import tempfile
import time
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


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str


def run_command(arguments, cwd=None, stdin="", env=None) -> Run:
    # Settings that pin OpenBLAS to an older processor would distort every ratio.
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    env = {name: value for name, value in os.environ.items() if name not in pinned} | (env or {})
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, arguments)),
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
        )
        process.stdin.write(stdin.encode())
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"{arguments} ended with {process.returncode}:\n{output[-2000:]}")
    return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, output)


def mixspec(*arguments, repeats=1, env=None) -> Run:
    """The quickest of some runs of a mixspec command."""
    command = [Path(sys.executable).with_name("mixspec"), *arguments]
    return min((run_command(command, env=env) for _ in range(repeats)), key=lambda run: run.seconds)


def unit() -> float:
    """U: the best of three float64 Cholesky factorisations of order 10,000, in seconds."""
    return float(run_command([sys.executable, "-c", _UNIT]).output)
