"""PLINK 2's .pgen, through pgenlib, which its authors publish."""

import os
from typing import Any

import numpy as np
import pandas as pd

from mixspec.errors import InputError
from mixspec.genomics.calls import NO_CALL, empty_calls, pack
from mixspec.genomics.findings import LEFT_OUT, findings
from mixspec.genomics.formats.batch import Batch, animal_ids
from mixspec.genomics.formats.plink_text import read_animals, read_snps
from mixspec.genomics.formats.text import GenotypeFile
from mixspec.genomics.genotypes import Genotypes

_BLOCK_CALLS = 1 << 22


def read_plink2(pgen: GenotypeFile, pvar: GenotypeFile, psam: GenotypeFile) -> Batch:
    """The calls count ALT."""
    try:
        import pgenlib
    except ImportError:
        raise InputError(
            f'{pgen.name} needs the library pgenlib: pip install "mixspec[plink2]". On Windows, '
            "which it has no wheel for, have PLINK 2 write a .bed file."
        ) from None
    animals = read_animals(psam)
    ids = animal_ids(animals)
    snps = read_snps(pvar)
    allele_counts = 2 + snps["allele"].fillna("").str.count(",").to_numpy()
    is_biallelic = allele_counts == 2
    offsets = np.append(0, np.cumsum(allele_counts)).astype(np.uintp)
    path = os.fsencode(pgen.path)
    try:
        with pgenlib.PgenReader(path, len(ids), len(snps), allele_idx_offsets=offsets) as file:
            file.read(len(snps) - 1, np.empty(len(ids), np.int8))  # a cut file fails at once
            calls = _read_calls(file, pgen.name, snps["snp"][is_biallelic], len(ids))
    except RuntimeError as error:
        cause = error.args[0]
        if isinstance(cause, bytes):
            cause = cause.decode(errors="replace")
        raise InputError(
            f"{pgen.name} is damaged or cut short, or does not go with the {len(snps):,} SNPs of "
            f"{pvar.path.name} and the {len(ids):,} animals of {psam.path.name} "
            f"({' '.join(cause.split()).rstrip('.')}). Copy all three files again."
        ) from None
    message = f"It has more than two alleles in {pvar.name}."
    edits = findings("multiallelic", LEFT_OUT, message, snp=snps["snp"][~is_biallelic])
    genotypes = Genotypes(ids, snps[is_biallelic].reset_index(drop=True), calls, edits)
    return Batch(pgen.name, genotypes, animals.positions)


def _read_calls(file: Any, name: str, snps: pd.Series, animals: int) -> np.ndarray:
    """The index of `snps` has their numbers in the file."""
    calls = empty_calls(len(snps), animals)
    step = max(1, _BLOCK_CALLS // animals)
    for start in range(0, len(snps), step):
        numbers = snps.index[start : start + step].to_numpy(np.uint32, copy=True)
        dosages = np.empty((len(numbers), animals), np.float32)
        file.read_dosages_list(numbers, dosages)  # they are the calls, where a file has no others
        counts = dosages.astype(np.int8)
        has_fractions = (counts != dosages).any(axis=1)
        if has_fractions.any():
            raise InputError(
                f"{name} holds dosages, first at {snps.iloc[start + has_fractions.argmax()]!r}, "
                "and only calls of 0, 1 or 2 copies can be used. Have PLINK 2 write a .bed file, "
                "or a .pgen file with its modifier erase-dosage."
            )
        calls[start : start + step] = pack(np.maximum(counts, NO_CALL))  # pgenlib's code is -9
    return calls
