"""`genotypes` on PLINK files with 50,000 SNPs."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, Row
from benchmarks.timing import run_command, run_mixspec
from benchmarks.workloads import Workloads
from mixspec.genomics.calls import pack

SNPS = 50_000
GENOTYPED = {"medium": 10_000, "large": 100_000}
_BLOCK_SNPS = 250


def genotypes(bench: Bench) -> Iterator[Row]:
    for size, animals in GENOTYPED.items():
        folder = genotyped_folder(bench.workloads, size)
        inputs = [folder / "genotypes.bed", "--pedigree", folder / "pedigree.csv"]
        run = run_mixspec("genotypes", *inputs, "--out", bench.work / "genotypes", repeats=2)
        yield bench.in_units(f"`genotypes`, {animals:,} animals", run)


def genotyped_folder(workloads: Workloads, size: str) -> Path:
    """With pedigree.csv, and genotypes.bed, .bim and .fam."""
    folder = workloads.work / f"genotyped-{size}"
    if (folder / "genotypes.bim").exists():
        return folder
    if workloads.shared:
        generator = workloads.shared / "workloads/make_genotypes.py"
        options = ["--genotyped", GENOTYPED[size], "--snps", SNPS]
        run_command([sys.executable, generator, workloads.folder(size), folder, *options])
    else:
        _simulate(folder, GENOTYPED[size])
    return folder


def _simulate(folder: Path, animals: int) -> None:
    """Unlinked SNPs of founders, and of as many offspring by a hundredth of them as sires."""
    rng = np.random.default_rng(1)
    founders = animals // 2
    sires = rng.integers(founders // 100, size=founders)
    dams = rng.integers(founders // 100, founders, size=founders)
    folder.mkdir(parents=True, exist_ok=True)
    ids = 1 + np.arange(animals)
    pedigree = pd.DataFrame({"id": ids, "sire": 0, "dam": 0})
    pedigree.loc[founders:, ["sire", "dam"]] = ids[np.column_stack([sires, dams])]
    pedigree.to_csv(folder / "pedigree.csv", index=False)

    with (folder / "genotypes.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for _ in range(SNPS // _BLOCK_SNPS):
            shape = (2, _BLOCK_SNPS, founders)
            in_256 = rng.integers(13, 243, (_BLOCK_SNPS, 1), np.uint8)  # the allele frequencies
            old = (rng.integers(256, size=shape, dtype=np.uint8) < in_256).sum(0, np.int8)
            coins = rng.integers(2, size=shape, dtype=np.int8)
            young = (old[:, sires] + coins[0]) // 2 + (old[:, dams] + coins[1]) // 2
            bed.write(pack(np.hstack([old, young])).tobytes())
    (folder / "genotypes.fam").write_text("".join(f"0 {animal} 0 0 0 -9\n" for animal in ids))
    lines = [f"1 snp{number} 0 {number} A B\n" for number in range(1, SNPS + 1)]
    (folder / "genotypes.bim").write_text("".join(lines))  # It marks the folder complete.
