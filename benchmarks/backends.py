"""A fit with CHOLMOD against numba: `python -m benchmarks.backends`. Needs scikit-sparse."""

import json
import tempfile
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.markdown import print_header, print_row
from benchmarks.workloads import Workloads

TRAIT_COUNTS = {"small": [1, 2, 3, 5], "medium": [1, 2, 4], "large": [1]}


def measure(bench: Bench, size: str, traits: int) -> list[str]:
    repeats = 2 if size == "small" else 1
    seconds = {}
    for backend in "numba", "cholmod":
        run = bench.fit(size, traits, "--engine", "exact", "--backend", backend, repeats=repeats)
        seconds[backend] = run.seconds
    info = json.loads((bench.work / "fit/fit.json").read_text())
    return [
        f"{info['equations']:,}",
        f"{info['factorisation_flops'] / info['equations']:.0e}",
        f"{seconds['numba']:.1f}",
        f"{seconds['cholmod']:.1f}",
        f"{seconds['cholmod'] / seconds['numba']:.2f}",
    ]


def main() -> None:
    print_header(
        "Workload", "Traits", "Equations", "Flops an equation", "numba, s", "CHOLMOD, s", "Ratio"
    )
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Workloads(Path(work), shared=None))
        for size, counts in TRAIT_COUNTS.items():
            for traits in counts:
                print_row(size, traits, *measure(bench, size, traits))


if __name__ == "__main__":
    main()
