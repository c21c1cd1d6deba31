"""The scan of a spectrum, beside a loop of exact fits."""

import sys

from benchmarks.bench import row
from benchmarks.timing import mixspec, run_command
from benchmarks.workloads import COWS
from mixspec.workflow.demo import MODEL

_LOOP = """
import sys, time, mixspec, numpy, pandas
data, out, model, count = sys.argv[1:]
records, pedigree = (pandas.read_csv(f"{data}/{name}.csv") for name in ("records", "pedigree"))
spectra, scanned = pandas.read_parquet(f"{data}/spectra.parquet"), mixspec.Scan.load(out)
found, errors, start = scanned.heritability["ratio"].to_numpy().reshape(1060, -1), [], time.time()
for k in numpy.linspace(30, 750, int(count)).astype(int):
    fit = mixspec.fit(records.assign(y=spectra.iloc[:, k + 1]), pedigree, model=f"y {model}")
    exact = fit.parameters.query("parameter == 'ratio'")
    errors.append(((found[k] - exact["estimate"]) / exact["se"]).abs().max())
print((time.time() - start) / int(count), numpy.nanmax(errors))
"""


def _scan(bench, size, sampled, least):
    data, out = bench.workloads.work / f"study-{size}", bench.workloads.work / "scan"
    if not data.exists():
        mixspec("simulate", "--cows", COWS[size], "--out", data)
    files = (
        data / "spectra.parquet",
        "--records",
        data / "records.csv",
        "--pedigree",
        data / "pedigree.csv",
    )
    ours = mixspec("scan", *files, "--model", MODEL, "--region", "all", "--out", out)
    each, worst = map(
        float,
        run_command([sys.executable, "-c", _LOOP, data, out, MODEL, sampled]).output.split()[-2:],
    )
    ratio = 1060 * each / ours.seconds
    result = f"{ratio:.0f} × faster than looping, and within {worst:.3f} SE, on {sampled} points"
    yield row(
        f"`scan`, {size}, 1,060 points",
        ours,
        result,
        f"{least} ×, 0.05 SE",
        ratio < least or worst > 0.05,
    )


def scan_medium(bench):
    return _scan(bench, "medium", 16, 5)


def scan_large(bench):
    return _scan(bench, "large", 4, 10)
