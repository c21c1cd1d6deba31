"""The jobs that are timed, each with its target as a ratio to U or to a peer in the same run."""

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import calibration, commands, rivals, scans
from benchmarks.bench import row
from benchmarks.timing import mixspec, run_command
from benchmarks.workloads import COWS
from mixspec.workflow.demo import MODEL

_FILES = """
import sys, time, mixspec
from mixspec.io.reading.reader import Reader
from mixspec.pedigrees.pedigree import load_pedigree
records, pedigree, out = sys.argv[1:]
fit, reader, start = mixspec.Fit.load(out), Reader(), time.perf_counter()
reader.read(records, "records"), load_pedigree(reader.open(pedigree, "pedigree", False))
reader.checksums(), fit.save(out)
print(time.perf_counter() - start)
"""
_FIT = """
import sys, timeit, mixspec, pandas
tables = [pandas.read_csv(path) for path in sys.argv[1:3]]
print(min(timeit.repeat(lambda: mixspec.fit(*tables, model=sys.argv[3]), number=1, repeat=2)))
"""


def start(bench):
    with tempfile.TemporaryDirectory() as cache:
        demo = "demo", "--out", bench.workloads.work / "demo"
        cold, warm = (mixspec(*demo, env={"NUMBA_CACHE_DIR": cache}) for _ in range(2))
    yield bench.in_units("`demo`, first run, with compilation", cold, 20)
    yield bench.in_units("`demo`", warm)
    with tempfile.TemporaryDirectory() as cache:
        cold = bench.fit("small", 5, "--engine", "anchored", env={"NUMBA_CACHE_DIR": cache})
    yield bench.in_units("`fit`, small, 5 traits, anchored, first run", cold, 20)
    bench.fit("small", 5, "--engine", "anchored")  # fills the usual cache for the other cases
    yield bench.in_units("`--help`", mixspec("--help", repeats=3))


def exact(bench):
    engine = "--engine", "exact"
    yield bench.in_units("`fit`, small, 1 trait", bench.fit("small", 1, *engine, repeats=3))
    yield bench.in_units("`fit`, small, 5 traits, exact", bench.fit("small", 5, *engine))
    yield bench.in_units("`fit`, medium, 5 traits, exact", bench.fit("medium", 5, *engine), 70)
    yield bench.in_units("`fit`, large, 1 trait, exact", bench.fit("large", 1, *engine), 18, 2.5)


def spectra(bench):
    data, model = bench.workloads.work / "study", bench.workloads.work / "calibration"
    yield bench.in_units(
        "`simulate`, large", mixspec("simulate", "--cows", COWS["large"], "--out", data)
    )
    files = data / "spectra.parquet", "--records", data / "records.csv"
    training = "--reference", data / "reference.csv", "--trait", "bhb", "--group", "herd"
    run = mixspec("calibrate", *files, *training, "--factors", 5, "--out", model)
    yield bench.in_units("`calibrate`, 1,000 of the large study's spectra", run)
    run = mixspec("predict", *files, "--calibration", model, "--out", data / "predicted.csv")
    yield bench.in_units("`predict`, large", run)
    genetics = "--pedigree", data / "pedigree.csv", "--model", MODEL, "--out", data / "evaluation"
    run = mixspec("evaluate", *files, "--calibration", model, *genetics)
    yield bench.in_units("`evaluate`, large, 5 factors, all routes", run, 80)


def report(bench):
    """The example study, at the large size."""
    text = (Path(__file__).parents[1] / "examples/study.toml").read_text()
    for key, value in ("cows", COWS["large"]), ("reference-samples", 1000), ("factors", 5):
        text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
    (folder := bench.workloads.work / "large-report").mkdir(exist_ok=True)
    (folder / "study.toml").write_text(text)
    mixspec("run", folder / "study.toml", "--out", folder / "out")
    size = (folder / "out/report.html").stat().st_size / 1e6
    yield "The report of a large study", "", "", f"{size:.1f} MB", "5 MB" + " (missed)" * (size > 5)


def files(bench):
    """The share of a large fit that goes to reading, checking and writing."""
    for traits in 1, 5:
        whole = bench.fit("large", traits)
        records, _, pedigree, *_, out = bench.workloads.fit_arguments("large", traits)
        run = run_command([sys.executable, "-c", _FILES, records, pedigree, out])
        run = replace(run, seconds=float(run.output.split()[-1]))
        share, job = run.seconds / whole.seconds, f"{traits} trait{'s' * (traits > 1)}"
        result = f"{share:.0%} of the fit's {whole.seconds:.1f} s"
        yield row(f"Reading and writing, large, {job}", run, result, "20%", share > 0.2)


def anchored(bench):
    for size, traits, *limits in [
        ("medium", 5, 10),
        ("medium", 10),
        ("medium", 30, 150),
        ("large", 5, 50, 5),
        ("large", 10, 140, 8),
    ]:
        yield bench.in_units(f"`fit`, {size}, {traits} traits", bench.fit(size, traits), *limits)


def cg(bench):
    for size, traits, *limits in [
        ("medium", 5),
        ("large", 1),
        ("large", 5),
        ("large", 10),
        ("national", 5, 150, 8),
    ]:
        arguments = (
            *bench.workloads.fit_arguments(size, traits),
            "--components",
            bench.workloads.components(size, traits),
        )
        if size == "medium" or traits != 5:  # compiles for this count of traits
            small = (
                *bench.workloads.fit_arguments("small", traits),
                "--components",
                bench.workloads.components("small", traits),
            )
            mixspec("blup", *small, "--engine", "cg")
        engine = [] if size == "national" else ["--engine", "cg"]  # there it is the default
        job = f"`blup` by CG, {size}, {traits} trait{'s' * (traits > 1)}"
        yield bench.in_units(job, mixspec("blup", *arguments, *engine), *limits)


def python_api(bench):
    """The same fits from DataFrames in a running program, with nothing written."""
    for size, traits in ("small", 1), ("medium", 1), ("medium", 5):
        records, _, pedigree, _, model, *_ = bench.workloads.fit_arguments(size, traits)
        run = run_command([sys.executable, "-c", _FIT, records, pedigree, model])
        run = replace(run, seconds=float(run.output.split()[-1]))
        yield bench.in_units(f"`mixspec.fit()`, {size}, {traits} trait{'s' * (traits > 1)}", run)


_ALL = start, exact, anchored, cg, files, spectra, python_api, commands.commands
_ALL += rivals.holstein, rivals.medium_peers, rivals.maternal, rivals.random_regression
_ALL += rivals.pedigrees, scans.scan_medium, scans.scan_large, report
_ALL += calibration.pls, calibration.local, calibration.samplers, calibration.streaming
CASES = {case.__name__: case for case in _ALL}
