"""The jobs that are timed, each with its target as a ratio to U or to a peer in the same run."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import calibration, checkouts, commands, genotypes, large, rivals, scans, streaming
from benchmarks.bench import Bench, Case, Row, count_traits, row_of, target
from benchmarks.timing import run_mixspec, run_script, self_timed
from benchmarks.workloads import (
    COWS,
    calibrate_arguments,
    genetic_arguments,
    model_of,
    spectra_arguments,
)


def start(bench: Bench) -> Iterator[Row]:
    """First runs, which compile their kernels, and the quickest command."""
    with tempfile.TemporaryDirectory() as cache:
        env = {"NUMBA_CACHE_DIR": cache}
        cold = run_mixspec("demo", "--out", bench.work / "demo", env=env)
        warm = run_mixspec("demo", "--out", bench.work / "demo", env=env)
    yield bench.in_units("`demo`, first run, with compilation", cold, most_units=20)
    yield bench.in_units("`demo`", warm)
    with tempfile.TemporaryDirectory() as cache:
        cold = bench.fit("small", 5, "--engine", "anchored", env={"NUMBA_CACHE_DIR": cache})
    yield bench.in_units("`fit`, small, 5 traits, anchored, first run", cold, most_units=20)
    bench.fit("small", 5, "--engine", "anchored")  # This fills the usual cache for the other cases.
    yield bench.in_units("`--help`", run_mixspec("--help", repeats=3))


def exact(bench: Bench) -> Iterator[Row]:
    engine = ["--engine", "exact"]
    yield bench.in_units("`fit`, small, 1 trait", bench.fit("small", 1, *engine, repeats=3))
    yield bench.in_units("`fit`, small, 5 traits, exact", bench.fit("small", 5, *engine))
    run = bench.fit("medium", 5, *engine)
    yield bench.in_units("`fit`, medium, 5 traits, exact", run, most_units=70)
    run = bench.fit("large", 1, *engine)
    yield bench.in_units("`fit`, large, 1 trait, exact", run, most_units=10, most_gb=2.5)


def files(bench: Bench) -> Iterator[Row]:
    """The share of a large fit that goes to reading, checking and writing."""
    folder = bench.workloads.folder("large")
    paths = [folder / "records.csv", folder / "pedigree.csv", bench.work / "fit"]
    for traits in 1, 5:
        whole = bench.fit("large", traits)
        run = self_timed(run_script("genetic_steps.py", "read_and_write", *paths))
        share = run.seconds / whole.seconds
        job = f"Reading and writing, large, {count_traits(traits)}"
        result = f"{share:.0%} of the fit's {whole.seconds:.1f} s"
        yield row_of(job, run, result, target("20%", share > 0.2))


def spectra(bench: Bench) -> Iterator[Row]:
    """From a simulated study to its evaluation."""
    study = bench.work / "study"
    calibration_folder = bench.work / "calibration"
    run = run_mixspec("simulate", "--cows", COWS["large"], "--out", study)
    yield bench.in_units("`simulate`, large", run)
    arguments = calibrate_arguments(study, factors=5)
    run = run_mixspec("calibrate", *arguments, "--out", calibration_folder)
    yield bench.in_units("`calibrate`, 1,000 of the large study's spectra", run)
    arguments = [*spectra_arguments(study), "--calibration", calibration_folder]
    run = run_mixspec("predict", *arguments, "--out", study / "predicted.csv")
    yield bench.in_units("`predict`, large", run)
    arguments = [*genetic_arguments(study), "--calibration", calibration_folder]
    run = run_mixspec("evaluate", *arguments, "--out", study / "evaluation")
    yield bench.in_units("`evaluate`, large, 5 factors, all routes", run, most_units=80)


def python_api(bench: Bench) -> Iterator[Row]:
    """The same fits from DataFrames in a running program, with nothing written."""
    for size, traits in ("small", 1), ("medium", 1), ("medium", 5):
        folder = bench.workloads.folder(size, traits)
        arguments = [folder / "records.csv", folder / "pedigree.csv", model_of(traits)]
        run = self_timed(run_script("genetic_steps.py", "fit_in_memory", *arguments))
        yield bench.in_units(f"`mixspec.fit()`, {size}, {count_traits(traits)}", run)


def report(bench: Bench) -> Iterator[Row]:
    """The example study, at the large size."""
    text = (Path(__file__).parents[1] / "examples/study.toml").read_text()
    for key, value in ("cows", COWS["large"]), ("reference-samples", 1000), ("factors", 5):
        text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
    folder = bench.work / "large-report"
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(text)
    run_mixspec("run", folder / "study.toml", "--out", folder / "out")
    megabytes = (folder / "out/report.html").stat().st_size / 1e6
    result = f"{megabytes:.1f} MB"
    yield Row("The report of a large study", "", "", result, target("5 MB", megabytes > 5))


def _by_name(*cases: Case) -> dict[str, Case]:
    return {case.__name__: case for case in cases}


CASES = _by_name(
    start,
    exact,
    large.anchored,
    large.gaps,
    large.test_days,
    large.national,
    large.cg,
    large.untuned,
    files,
    spectra,
    python_api,
    commands.commands,
    rivals.holstein,
    rivals.medium_peers,
    rivals.maternal,
    rivals.random_regression,
    rivals.pedigrees,
    scans.scan_medium,
    scans.scan_large,
    report,
    calibration.pls,
    calibration.local,
    calibration.samplers,
    streaming.streaming,
    genotypes.genotypes,
)
ONLY_WHEN_NAMED = _by_name(checkouts.against)
