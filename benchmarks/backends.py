"""A fit with CHOLMOD against numba: `python -m benchmarks.backends`. Needs scikit-sparse."""

import json
import tempfile
from pathlib import Path

from benchmarks.timing import mixspec
from benchmarks.workloads import Workloads

SHAPES = [
    ("small", 1),
    ("small", 2),
    ("small", 3),
    ("small", 5),
    ("medium", 1),
    ("medium", 2),
    ("medium", 4),
    ("large", 1),
]


def main():
    print("| Workload | Traits | Equations | Flops an equation | numba, s | CHOLMOD, s | Ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        workloads = Workloads(Path(work), None)
        for size, traits in SHAPES:
            command = (
                "fit",
                *workloads.fit_arguments(size, traits),
                "--engine",
                "exact",
                "--backend",
            )
            repeats = 2 if size == "small" else 1
            ours, theirs = (
                mixspec(*command, name, repeats=repeats).seconds for name in ("numba", "cholmod")
            )
            info = json.loads(Path(work, "fit/fit.json").read_text())
            each = info["factorisation_flops"] / info["equations"]
            cells = (
                size,
                traits,
                f"{info['equations']:,}",
                f"{each:.0e}",
                f"{ours:.1f}",
                f"{theirs:.1f}",
                f"{theirs / ours:.2f}",
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
