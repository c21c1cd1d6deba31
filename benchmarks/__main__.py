"""Rerun the benchmarks and print the manual's table of performance: `python -m benchmarks`."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases import CASES, ONLY_WHEN_NAMED
from benchmarks.markdown import print_header, print_row
from benchmarks.workloads import Workloads

ALL_CASES = CASES | ONLY_WHEN_NAMED


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        help=f"any of {', '.join(CASES)} (default: all of these), "
        f"or {' or '.join(ONLY_WHEN_NAMED)}",
    )
    parser.add_argument(
        "--shared",
        type=Path,
        help="folder with workloads/ and data/; without it, inputs are simulated",
    )
    parser.add_argument("--airemlf90", help="path of that program, to time it beside mixspec")
    parser.add_argument("--work", type=Path, help="keep the inputs here between runs")
    group = parser.add_argument_group("options of the case `against`")
    group.add_argument("--checkout", type=Path, help="the checkout of mixspec to compare with")
    group.add_argument("--only", default="", help="time only the jobs with this text in the title")
    group.add_argument("--repeats", type=int, default=5, help="timed runs of each (default: 5)")

    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in ALL_CASES:
            parser.error(f"there is no case {name!r}; choose from {', '.join(ALL_CASES)}")
    if ("against" in arguments.cases) != (arguments.checkout is not None):
        parser.error("the case `against` and --checkout need each other")
    if arguments.repeats < 1:
        parser.error("--repeats takes at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        bench = Bench(
            workloads=Workloads(work, arguments.shared),
            airemlf90=arguments.airemlf90,
            other_checkout=arguments.checkout,
            only=arguments.only,
            repeats=arguments.repeats,
        )
        if arguments.cases != ["against"]:  # That case has no use for U.
            print(f"U = {bench.unit:.2f} s\n")
        print_header("Job", "Seconds", "GB", "Result", "Target")
        for name in arguments.cases or CASES:
            for row in ALL_CASES[name](bench):
                print_row(*row)


if __name__ == "__main__":
    main()
