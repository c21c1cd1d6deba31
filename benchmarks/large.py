"""The jobs of the large-data engines, with default settings."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import models
from benchmarks.bench import Bench, Row, count_traits, target
from benchmarks.timing import Run, run_command, run_mixspec, run_script, self_timed
from benchmarks.workloads import model_of, trait_names
from mixspec import Fit
from mixspec.io.store.files import write_table

_CURVE = "legendre(dim, 2, 5, 305)"
_TEST_DAYS = (
    "milk ~ C(herd_test_day) + legendre(dim, 4, 5, 305) "
    f"+ animal(animal, {_CURVE}) + pe(animal, {_CURVE})"
)
_LACTATIONS = "y1 + y2 + y3 ~ C(herd_test_day) + C(stage) + animal(animal)"
# Name: herd-years as fixed or random, and the population
_UNTUNED: dict[str, tuple[str, dict[str, int]]] = {
    "closed for 16 years": ("fixed", {"herds": 450, "size": 15, "years": 16, "closed": 1}),
    "large herds": ("fixed", {"herds": 180, "size": 150, "ai_bulls": 100}),
    "herd-bound bulls": ("random", {"herds": 1400, "size": 20, "ai_bulls": 300}),
}


def anchored(bench: Bench) -> Iterator[Row]:
    """Plain models with complete records."""
    for size, traits, most_units, most_gb in [
        ("medium", 5, 10, None),
        ("medium", 10, None, None),
        ("medium", 30, 150, None),
        ("large", 5, 20, 4),
        ("large", 10, 60, 6),
    ]:
        folder = bench.workloads.folder(size, traits)
        run = _fit(bench, folder / "records.csv", folder, model_of(traits))
        yield bench.in_units(f"`fit`, {size}, {traits} traits", run, most_units, most_gb)


def gaps(bench: Bench) -> Iterator[Row]:
    """Missing values at random, and lactations as traits."""
    folder = bench.workloads.folder("large")
    path = bench.work / "records.csv"
    records = pd.read_csv(folder / "records.csv")
    later_traits = trait_names(5)[1:]
    is_missing = np.random.default_rng(1).random(records[later_traits].shape) < 0.3
    with_gaps = records.copy()
    with_gaps[later_traits] = records[later_traits].mask(is_missing)
    write_table(with_gaps, path)
    run = _fit(bench, path, folder, model_of(5))
    yield bench.in_units("`fit`, large, 5 traits, 30% missing", run, most_units=80)

    lactation = (records.groupby("animal").cumcount() + records["parity"]) % 3
    for k, trait in enumerate(trait_names(3)):
        records[trait] = records[trait].where(lactation == k)
    write_table(records, path)
    run = _fit(bench, path, folder, _LACTATIONS)
    job = "`fit`, large, 3 lactations as traits, fixed herd test days"
    yield bench.in_units(job, run, most_units=60)


def test_days(bench: Bench) -> Iterator[Row]:
    """A random regression on 6 to 10 test days for each cow. It needs the reference generator."""
    if bench.workloads.shared is None:
        return
    for size, most_units, most_gb in ("medium", 8, None), ("large", 150, 8):
        folder = bench.work / f"{size}-test-days"
        if not (folder / "truth.json").exists():  # The generator writes that file last.
            generator = bench.workloads.shared / "workloads/make_test_days.py"
            run_command([sys.executable, generator, bench.workloads.folder(size), folder])
        run = _fit(bench, folder / "records.csv", folder, _TEST_DAYS)
        yield bench.in_units(f"`fit`, {size}, test-day model", run, most_units, most_gb)


def national(bench: Bench) -> Iterator[Row]:
    folder = bench.workloads.folder("national")
    run = _fit(bench, folder / "records.csv", folder, model_of(1))
    row = bench.in_units("`fit`, national, 1 trait", run, most_units=300, most_gb=12)
    error = Fit.load(bench.work / "fit").info["monte_carlo_error"]
    result = f"{row.result}, Monte Carlo error {error:.2f} SE"
    yield row._replace(result=result, target=f"{row.target}, {target('0.15 SE', error > 0.15)}")


def cg(bench: Bench) -> Iterator[Row]:
    for size, traits, most_units, most_gb in [
        ("medium", 5, None, None),
        ("large", 1, None, None),
        ("large", 5, None, None),
        ("large", 10, None, None),
        ("national", 5, 60, 8),
    ]:
        engine = [] if size == "national" else ["--engine", "cg"]  # There it is the default.
        arguments = bench.workloads.blup_arguments(size, traits)
        run = _warm("blup", *arguments, *engine, "--out", bench.work / "fit")
        job = f"`blup` by CG, {size}, {count_traits(traits)}"
        yield bench.in_units(job, run, most_units, most_gb)


def untuned(bench: Bench) -> Iterator[Row]:
    """Other populations of about the large size, through the command and through Python."""
    for name, (groups, population) in _UNTUNED.items():
        pedigree, records, model = models.stock_bulls(5, groups, population)
        yield _both_ways(bench, f"5 traits, {name}", pedigree, records, model)
    yield _both_ways(bench, "maternal", *models.maternal(20_000), models.MATERNAL)
    yield _both_ways(bench, "test days, closed herds", *models.test_days(15_000), models.TEST_DAY)


def _both_ways(
    bench: Bench, name: str, pedigree: pd.DataFrame, records: pd.DataFrame, model: str
) -> Row:
    paths = bench.work / "records.csv", bench.work / "pedigree.csv"
    write_table(records, paths[0])
    write_table(pedigree, paths[1])
    run = _fit(bench, paths[0], bench.work, model)
    in_python = self_timed(run_script("genetic_steps.py", "fit_once", *paths, model))
    row = bench.in_units(f"`fit`, {name}, {len(records):,} records", run)
    return row._replace(result=f"{row.result}; in Python {in_python.seconds:.1f} s")


def _fit(bench: Bench, records: Path, folder: Path, model: str) -> Run:
    inputs = [records, "--pedigree", folder / "pedigree.csv", "--model", model]
    return _warm("fit", *inputs, "--out", bench.work / "fit")


def _warm(*arguments: object) -> Run:
    """A run that had to compile kernels is repeated."""
    run = run_mixspec(*arguments)
    return run_mixspec(*arguments) if "Compiling" in run.output else run
