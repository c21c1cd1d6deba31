"""Rerun the benchmarks and print the table of docs/performance.md: `python -m benchmarks`."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases import CASES
from benchmarks.timing import unit
from benchmarks.workloads import Workloads


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument(
        "--shared",
        type=Path,
        help="folder with workloads/ and data/; without it, inputs are simulated",
    )
    parser.add_argument("--airemlf90", help="path of that program, to time it beside mixspec")
    parser.add_argument("--work", type=Path, help="keep the inputs here between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        bench = Bench(Workloads(work, arguments.shared), unit(), arguments.airemlf90)
        print(
            f"U = {bench.unit:.2f} s\n\n| Job | Seconds | GB | Result | Target "
            "|\n|---|---|---|---|---|"
        )
        for name in arguments.cases or CASES:
            for row in CASES[name](bench):
                print("|", " | ".join(row), "|", flush=True)


main()
