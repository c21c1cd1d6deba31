"""Genetic jobs beside the same job in other programs."""

import sys

import pandas as pd

from benchmarks import models, peers
from benchmarks.bench import against
from benchmarks.timing import mixspec, run_command
from benchmarks.workloads import deep_pedigree
from mixspec.model.variables import legendre

HOLSTEIN = "milk + fat + prot ~ C(lact) + log(dim) + animal(id) + pe(id) + (1 | herd)"
_A_INVERSE = """
import sys, timeit
from mixspec.io.reading.reader import Reader
from mixspec.covariances.operators import Additive
from mixspec.pedigrees.pedigree import load_pedigree
parents = load_pedigree(Reader().open(sys.argv[1], "pedigree", False)).additive.parents
print(min(timeit.repeat(lambda: Additive.from_parents(parents).inverse, number=1, repeat=3)))
"""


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
        yield against(job, ours, "gremlin", peers.gremlin(model, work), 30)
    if bench.airemlf90:
        theirs, version = peers.airemlf90(model, bench.airemlf90, work)
        yield against(job, ours, f"AIREMLF90 {version}", theirs, 30)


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
    yield against("`fit`, Holstein data, 3 traits", ours, f"AIREMLF90 {version}", theirs, 5)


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
    return against(job, ours, f"AIREMLF90 {version}", theirs, 20)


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
            yield against("`pedigree`, nucleus", whole, package, theirs, 2)
    path = deep_pedigree(work / "deep.csv", 5_000_000, 20, 1000)
    job = "`pedigree`, 5 million animals, 20 generations of 1,000 sires"
    yield bench.in_units(job, mixspec("pedigree", path, *out))
