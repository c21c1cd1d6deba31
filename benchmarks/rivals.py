"""Genetic jobs beside the same job in other programs."""

from collections.abc import Iterator

import pandas as pd

from benchmarks import models, peers
from benchmarks.bench import Bench, Row, beside_peer, target
from benchmarks.peers import Effect, NumberedModel, RepeatabilityModel
from benchmarks.timing import run_mixspec, run_script, self_timed
from benchmarks.workloads import deep_pedigree
from mixspec.model.variables import legendre

HOLSTEIN = "milk + fat + prot ~ C(lact) + log(dim) + animal(id) + pe(id) + (1 | herd)"
DEEP_PEDIGREE_ANIMALS = 5_000_000


def medium_peers(bench: Bench) -> Iterator[Row]:
    folder = bench.workloads.folder("medium")
    model = RepeatabilityModel(
        records=pd.read_csv(folder / "records.csv"),
        pedigree=folder / "pedigree.csv",
        traits=["y1"],
        classes=["parity", "stage"],
        covariates=[],
        animal="animal",
        group="herd_test_day",
    )
    job = "`fit`, medium, 1 trait"
    ours = bench.fit("medium", 1, repeats=3)
    yield bench.in_units(job, ours)
    if peers.has_r_package("gremlin"):
        yield beside_peer(job, ours, "gremlin", peers.gremlin(model, bench.work), least_ratio=30)
    if bench.airemlf90:
        theirs, peer = peers.airemlf90(model.for_airemlf90(), bench.airemlf90, bench.work)
        yield beside_peer(job, ours, peer, theirs, least_ratio=30)


def holstein(bench: Bench) -> Iterator[Row]:
    if not (bench.workloads.shared and bench.airemlf90):
        return
    folder = bench.workloads.shared / "data/holstein_milk"
    files = [folder / "records.csv", "--pedigree", folder / "pedigree.csv"]
    ours = run_mixspec("fit", *files, "--model", HOLSTEIN, "--out", bench.work / "fit", repeats=5)

    records = pd.read_csv(folder / "records.csv").eval("log_dim = log(dim)")
    traits = ["milk", "fat", "prot"]
    records[traits] = records[traits] / [1000, 100, 100]
    model = RepeatabilityModel(
        records=records,
        pedigree=folder / "pedigree.csv",
        traits=traits,
        classes=["lact"],
        covariates=["log_dim"],
        animal="id",
        group="herd",
    )
    theirs, peer = peers.airemlf90(model.for_airemlf90(), bench.airemlf90, bench.work)
    yield beside_peer("`fit`, Holstein data, 3 traits", ours, peer, theirs, least_ratio=5)


def maternal(bench: Bench) -> Iterator[Row]:
    pedigree, records = models.maternal()
    pedigree_path = bench.work / "maternal-pedigree.csv"
    pedigree.to_csv(pedigree_path, index=False)
    records.to_csv(bench.work / "maternal.csv", index=False)

    for column in "id", "dam":
        records[column] = peers.numbered_animals(pedigree_path, records[column])
    records["pe"] = pd.factorize(records["dam"])[0] + 1
    for_peer = NumberedModel(
        records=records,
        pedigree=pedigree_path,
        traits=["weight"],
        fixed=[Effect("group"), Effect("sex")],
        random=[[Effect("pe")], [Effect("id"), Effect("dam")]],
    )
    yield _beside_airemlf90(bench, "maternal", models.MATERNAL, for_peer, len(pedigree))


def random_regression(bench: Bench) -> Iterator[Row]:
    pedigree, records = models.test_days()
    pedigree_path = bench.work / "test-day-pedigree.csv"
    pedigree.to_csv(pedigree_path, index=False)
    records.to_csv(bench.work / "test-day.csv", index=False)

    records["id"] = peers.numbered_animals(pedigree_path, records["id"])
    records["pe"] = pd.factorize(records["id"])[0] + 1
    curve = ["p0", "p1", "p2"]
    records[curve] = legendre(records["dim"].to_numpy(), 2, 5, 305).round(8)
    permanent = [Effect("pe", polynomial) for polynomial in curve]
    genetic = [Effect("id", polynomial) for polynomial in curve]
    for_peer = NumberedModel(
        records=records,
        pedigree=pedigree_path,
        traits=["milk"],
        fixed=[Effect("test_day"), Effect(covariate="p1"), Effect(covariate="p2")],
        random=[permanent, genetic],
    )
    yield _beside_airemlf90(bench, "test-day", models.TEST_DAY, for_peer, len(pedigree))


def _beside_airemlf90(
    bench: Bench, name: str, formula: str, for_peer: NumberedModel, animals: int
) -> Row:
    """Our fit to the records in NAME.csv, beside the peer's if there is one."""
    files = [bench.work / f"{name}.csv", "--pedigree", for_peer.pedigree]
    ours = run_mixspec("fit", *files, "--model", formula, "--out", bench.work / name, repeats=3)
    job = f"`fit`, {name}, {animals:,} animals and {len(for_peer.records):,} records"
    if not bench.airemlf90:
        return bench.in_units(job, ours)
    theirs, peer = peers.airemlf90(for_peer, bench.airemlf90, bench.work)
    return beside_peer(job, ours, peer, theirs, least_ratio=20)


def pedigrees(bench: Bench) -> Iterator[Row]:
    out = ["--out", bench.work / "pedigree"]
    if bench.workloads.shared:
        path = bench.workloads.shared / "data/nucleus_pedigree/pedigree.csv.gz"
        ours = run_mixspec("pedigree", path, *out, repeats=3)
        our_step = self_timed(run_script("genetic_steps.py", "a_inverse", path)).seconds
        for package in filter(peers.has_r_package, ["nadiv", "pedigreemm"]):
            theirs, their_step = peers.a_inverse(package, path, bench.work)
            ratio = their_step / our_step
            yield Row(
                job="Inbreeding and A⁻¹ alone, nucleus",
                seconds=f"{our_step:.3f}",
                gigabytes="",
                result=f"{ratio:.1f} × faster than {package} ({their_step:.2f} s)",
                target=target("2 ×", ratio < 2),
            )
            yield beside_peer("`pedigree`, nucleus", ours, package, theirs, least_ratio=2)

    path = bench.work / "deep.csv"
    deep_pedigree(path, animals=DEEP_PEDIGREE_ANIMALS, generations=20, sires=1000)
    job = "`pedigree`, 5 million animals, 20 generations of 1,000 sires"
    yield bench.in_units(job, run_mixspec("pedigree", path, *out))
