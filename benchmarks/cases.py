"""The jobs that are timed, each with its target as a ratio to U or to a peer in the same run."""

import sys
import tempfile
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmarks import calibration, commands, models, peers
from benchmarks.timing import mixspec, run_command
from benchmarks.workloads import COWS, Workloads, deep_pedigree
from mixspec.api.demonstration import MODEL
from mixspec.model.variables import legendre

HOLSTEIN = "milk + fat + prot ~ C(lact) + log(dim) + animal(id) + pe(id) + (1 | herd)"
_A_INVERSE = """
import sys, timeit
from mixspec.io.read import Reader
from mixspec.relationship.matrices import Additive
from mixspec.relationship.pedigree import load_pedigree
parents = load_pedigree(Reader().open(sys.argv[1], "pedigree", False)).additive.parents
print(min(timeit.repeat(lambda: Additive.from_parents(parents).inverse, number=1, repeat=3)))
"""
_FIT = """
import sys, timeit, mixspec, pandas
tables = [pandas.read_csv(path) for path in sys.argv[1:3]]
print(min(timeit.repeat(lambda: mixspec.fit(*tables, model=sys.argv[3]), number=1, repeat=2)))
"""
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


@dataclass(frozen=True)
class Bench:
    workloads: Workloads
    unit: float
    airemlf90: str | None

    def in_units(self, job, run, most=None, gigabytes=None):
        limits = [f"{most} U"] * bool(most) + [f"{gigabytes} GB"] * bool(gigabytes)
        missed = run.seconds > (most or np.inf) * self.unit or run.gigabytes > (gigabytes or np.inf)
        return _row(job, run, f"{run.seconds / self.unit:.1f} U", ", ".join(limits), missed)

    def fit(self, size, traits, *options, repeats=1, env=None):
        return mixspec(
            "fit", *self.workloads.fit_arguments(size, traits), *options, repeats=repeats, env=env
        )


def _row(job, run, result, target, missed):
    return job, f"{run.seconds:.1f}", f"{run.gigabytes:.1f}", result, target + " (missed)" * missed


def _against(job, ours, name, theirs, least):
    ratio = theirs.seconds / ours.seconds
    result = f"{ratio:.1f} × faster than {name} ({theirs.seconds:.1f} s)"
    return _row(job, ours, result, f"{least} ×" if least else "", ratio < (least or 0))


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


def medium_peers(bench):
    folder, work, job = (
        bench.workloads.folder("medium"),
        bench.workloads.work,
        "`fit`, medium, 1 trait",
    )
    records = pd.read_csv(folder / "records.csv")
    model = peers.PeerModel(
        records, folder / "pedigree.csv", ["y1"], ["parity", "stage"], [], "animal", "herd_test_day"
    )
    ours = bench.fit("medium", 1, repeats=3)
    yield bench.in_units(job, ours)
    if peers.has_r_package("gremlin"):
        yield _against(job, ours, "gremlin", peers.gremlin(model, work), 30)
    if bench.airemlf90:
        theirs, version = peers.airemlf90(model, bench.airemlf90, work)
        yield _against(job, ours, f"AIREMLF90 {version}", theirs, 30)


def holstein(bench):
    if not (bench.workloads.shared and bench.airemlf90):
        return
    folder, work = bench.workloads.shared / "data/holstein_milk", bench.workloads.work
    files = folder / "records.csv", "--pedigree", folder / "pedigree.csv"
    ours = mixspec("fit", *files, "--model", HOLSTEIN, "--out", work / "fit", repeats=5)
    records, traits = pd.read_csv(files[0]).eval("log_dim = log(dim)"), ["milk", "fat", "prot"]
    records[traits] = records[traits] / [1000, 100, 100]
    model = peers.PeerModel(records, files[2], traits, ["lact"], ["log_dim"], "id", "herd")
    theirs, version = peers.airemlf90(model, bench.airemlf90, work)
    yield _against("`fit`, Holstein data, 3 traits", ours, f"AIREMLF90 {version}", theirs, 5)


def _general(bench, name, tables, model):
    """Our run, the row's title, and the records with animals numbered for a peer."""
    work, (pedigree, records) = bench.workloads.work, tables
    pedigree.to_csv(path := work / f"{name}-pedigree.csv", index=False)
    records.to_csv(work / f"{name}.csv", index=False)
    ours = mixspec(
        "fit",
        work / f"{name}.csv",
        "--pedigree",
        path,
        "--model",
        model,
        "--out",
        work / name,
        repeats=3,
    )
    job = f"`fit`, {name}, {len(pedigree):,} animals and {len(records):,} records"
    numbered = {c: peers.numbered_animals(path, records[c]) for c in ("id", "dam") if c in records}
    return ours, job, path, records.assign(**numbered)


def _beside_airemlf90(bench, job, ours, *model):
    if not bench.airemlf90:
        return bench.in_units(job, ours)
    theirs, version = peers.run_airemlf90(bench.airemlf90, bench.workloads.work, *model)
    return _against(job, ours, f"AIREMLF90 {version}", theirs, 20)


def maternal(bench):
    ours, job, pedigree, records = _general(bench, "maternal", models.maternal(), models.MATERNAL)
    records["pe"] = pd.factorize(records["dam"])[0] + 1
    effects = [("group", None), ("sex", None)], [[("pe", None)], [("id", None), ("dam", None)]]
    yield _beside_airemlf90(bench, job, ours, pedigree, records, ["weight"], *effects)


def random_regression(bench):
    ours, job, pedigree, records = _general(bench, "test-day", models.test_days(), models.TEST_DAY)
    records["pe"], curve = pd.factorize(records["id"])[0] + 1, ["p0", "p1", "p2"]
    records[curve] = legendre(records["dim"].to_numpy(), 2, 5, 305).round(8)
    fixed, random = (
        [("test_day", None), (None, "p1"), (None, "p2")],
        [[(level, p) for p in curve] for level in ("pe", "id")],
    )
    yield _beside_airemlf90(bench, job, ours, pedigree, records, ["milk"], fixed, random)


def pedigrees(bench):
    work, shared = bench.workloads.work, bench.workloads.shared
    out = "--out", work / "pedigree"
    if shared:
        path = shared / "data/nucleus_pedigree/pedigree.csv.gz"
        whole = mixspec("pedigree", path, *out, repeats=3)
        step = float(run_command([sys.executable, "-c", _A_INVERSE, path]).output.split()[-1])
        for package in filter(peers.has_r_package, ["nadiv", "pedigreemm"]):
            theirs, their_step = peers.a_inverse(package, path, work)
            result = f"{their_step / step:.1f} × faster than {package} ({their_step:.2f} s)"
            missed = " (missed)" * (their_step < 2 * step)
            yield "Inbreeding and A⁻¹ alone, nucleus", f"{step:.3f}", "", result, "2 ×" + missed
            yield _against("`pedigree`, nucleus", whole, package, theirs, 2)
    path = deep_pedigree(work / "deep.csv", 5_000_000, 20, 1000)
    job = "`pedigree`, 5 million animals, 20 generations of 1,000 sires"
    yield bench.in_units(job, mixspec("pedigree", path, *out))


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
    yield _row(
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


_ALL = start, exact, holstein, pedigrees, anchored, cg, spectra, python_api, medium_peers
_ALL += commands.commands, maternal, random_regression, scan_medium, scan_large
_ALL += calibration.pls, calibration.local, calibration.samplers, calibration.streaming
CASES = {case.__name__: case for case in _ALL}
