"""Timing whole commands, and U, the unit that makes times comparable between machines."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_BYTES_PER_MEMORY_UNIT = 1 if sys.platform == "darwin" else 1024
# These can pin OpenBLAS to an older processor, which would distort every ratio.
_IGNORED_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str


def run_command(
    arguments: Sequence[object],
    *,
    cwd: Path | None = None,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    one_core: bool = False,
) -> Run:
    """Time a program. `env` adds to the environment."""
    variables = {name: text for name, text in os.environ.items() if name not in _IGNORED_VARIABLES}
    variables.update(env or {})
    command = [sys.executable, "-S", "-c", _MEASURE, *map(str, arguments)]
    if one_core:
        command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    done = subprocess.run(
        command, cwd=cwd, env=variables, input=stdin, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr[-2000:]}")
    seconds, peak_memory = map(float, done.stdout.split())
    return Run(seconds, peak_memory * _BYTES_PER_MEMORY_UNIT / 1e9, done.stderr)


def quickest(runs: Sequence[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)


def run_mixspec(
    *arguments: object,
    repeats: int = 1,
    env: Mapping[str, str] | None = None,
    one_core: bool = False,
) -> Run:
    """The quickest of some runs of a mixspec command."""
    command = [Path(sys.executable).with_name("mixspec"), *arguments]
    return quickest([run_command(command, env=env, one_core=one_core) for _ in range(repeats)])


def run_script(name: str, *arguments: object, one_core: bool = False) -> Run:
    """Run a file of scripts/ in a new Python process."""
    path = Path(__file__).parent / "scripts" / name
    return run_command([sys.executable, path, *arguments], one_core=one_core)


def self_timed(run: Run) -> Run:
    """With the seconds that the program printed last, in place of those of its whole process."""
    return replace(run, seconds=float(run.output.split()[-1]))


def measure_unit() -> float:
    """U: the best of three float64 Cholesky factorisations of order 10,000, in seconds."""
    return self_timed(run_script("unit.py")).seconds
