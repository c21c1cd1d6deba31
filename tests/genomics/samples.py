"""Small simulated genotypes, and plain writers of each format. Counts are SNPs × animals."""

import numpy as np
import pandas as pd

from mixspec.genomics.reading import read_genotypes
from mixspec.io.reading.reader import Reader


def read(*source):
    is_frame = isinstance(source[0], pd.DataFrame)
    return read_genotypes(Reader(), source[0] if is_frame else source)


def random_counts(snps, animals, missing=0.05, seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.binomial(2, rng.uniform(0.2, 0.8, (snps, 1)), (snps, animals))
    return np.where(rng.random(counts.shape) < missing, -1, counts)


def labels(prefix, count):
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def write_bed(stem, counts, ids=None, names=None, alleles=None, chromosomes=None):
    snps, animals = counts.shape
    ids = ids or labels("cow", animals)
    names = names or labels("snp", snps)
    alleles = alleles or ["A G"] * snps
    chromosomes = chromosomes or [1] * snps
    bits = np.array([[1, 1], [0, 1], [0, 0], [1, 0]], np.uint8)[counts].reshape(snps, -1)
    rows = np.packbits(bits, axis=1, bitorder="little")
    stem.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + rows.tobytes())
    stem.with_suffix(".fam").write_text("".join(f"0 {animal} 0 0 0 -9\n" for animal in ids))
    lines = [f"{chromosomes[k]} {names[k]} 0 {k + 1} {alleles[k]}\n" for k in range(snps)]
    stem.with_suffix(".bim").write_text("".join(lines))
    return stem.with_suffix(".bed")


def vcf_text(counts):
    header = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()  # noqa: SIM905
    lines = ["##fileformat=VCFv4.2", "\t".join(header + labels("cow", counts.shape[1]))]
    for number, calls in enumerate(np.array(["0/0", "1|0", "1/1", "./."])[counts], 1):
        fixed = f"1 {number} snp{number} G A . PASS . GT".split()
        lines.append("\t".join([*fixed, *calls]))
    return "\n".join(lines) + "\n"


def blupf90_text(counts):
    digits = np.array(list("0125"))[counts.T]
    return "".join(f"cow{k:<4}{''.join(row)}\n" for k, row in enumerate(digits, 1))


def frame_of(counts):
    table = pd.DataFrame(counts.T, columns=labels("snp", len(counts)))
    ids = pd.Series(labels("cow", len(table)), name="id")
    return pd.concat([ids, table.mask(table < 0)], axis=1)


def herd(snps=600, founders=20, offspring=60):
    """Counts and a pedigree. The first five founders are sires, and the others dams."""
    rng = np.random.default_rng(1)
    parents = random_counts(snps, founders, missing=0)
    sires = np.arange(offspring) % 5
    dams = 5 + np.arange(offspring) // 4 % (founders - 5)
    young = rng.binomial(1, parents[:, sires] / 2) + rng.binomial(1, parents[:, dams] / 2)
    ids = np.array(labels("cow", founders + offspring))
    pedigree = pd.DataFrame({"id": ids[founders:], "sire": ids[sires], "dam": ids[dams]})
    return np.hstack([parents, young]), pedigree
