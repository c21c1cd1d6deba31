"""PLINK 1's .bed, whose bytes are already the calls as they are held."""

import numpy as np
import pandas as pd

from mixspec.errors import InputError
from mixspec.genomics.calls import FOUR_MISSING, count_genotypes, empty_calls, width_for
from mixspec.genomics.formats.batch import Batch, animal_ids
from mixspec.genomics.formats.plink_text import read_animals, read_snps
from mixspec.genomics.formats.text import GenotypeFile
from mixspec.genomics.genotypes import Genotypes
from mixspec.io.reading.formats import readable

_BY_SNP = b"\x6c\x1b\x01"  # the first bytes of a file
_BY_ANIMAL = b"\x6c\x1b\x00"
_MISSING_CODE = 0b01
_LEAST_CHANCE = 1e-4  # that a real animal has the calls of padding
_TAIL_SNPS = 10
_TAIL_ANIMALS = 20  # fewer may well share a stretch of homozygous calls


def read_plink1(bed: GenotypeFile, bim: GenotypeFile, fam: GenotypeFile) -> Batch:
    animals = read_animals(fam)
    ids = animal_ids(animals)
    snps = read_snps(bim)
    with readable(bed.name), bed.path.open("rb") as stream:
        _require_signature(bed.name, stream.read(len(_BY_SNP)))
        size = bed.path.stat().st_size
        expected = len(_BY_SNP) + len(snps) * width_for(len(ids))
        if size != expected:
            raise InputError(
                f"{bed.name} has {size:,} bytes, but the {len(snps):,} SNPs of {bim.path.name} "
                f"and the {len(ids):,} animals of {fam.path.name} need {expected:,}. One of them "
                "is cut short, edited or from another export. Copy all three files again."
            )
        calls = empty_calls(len(snps), len(ids))
        if stream.readinto(calls.data) != calls.size:
            raise InputError(f"{bed.name} changed while it was read. Run the command again.")
    _require_filled_tail(calls, len(ids), snps, bed.name)
    if _last_animal_is_padding(calls, len(ids)):
        raise InputError(
            f"{bed.name} has only padding for {ids[-1].as_py()!r}, the last animal of "
            f"{fam.path.name}. So that file has a line too many, and animals would get the calls "
            "of others. Restore it. If it is as it was written, remove that sample with PLINK."
        )
    _pad_with_missing(calls, len(ids), bed.name, fam.path.name)
    return Batch(bed.name, Genotypes(ids, snps, calls), animals.positions)


def _require_signature(name: str, start: bytes) -> None:
    if start == _BY_ANIMAL:
        raise InputError(
            f"{name} is in the layout of early versions of PLINK, with a row for each animal. "
            "Write it again with PLINK 1.9 or 2."
        )
    if start != _BY_SNP:
        raise InputError(
            f"{name} does not start as PLINK's .bed files do, so it is damaged or of another kind. "
            "Export the genotypes again."
        )


def _require_filled_tail(calls: np.ndarray, animals: int, snps: pd.DataFrame, bed: str) -> None:
    """A copy that broke off may leave zeros, which read as two copies of the first allele."""
    if animals < _TAIL_ANIMALS or len(snps) < _TAIL_SNPS or calls[-_TAIL_SNPS:].any():
        return
    if snps["other_allele"].tail(_TAIL_SNPS).notna().any():
        raise InputError(
            f"{bed} ends in {_TAIL_SNPS} or more SNPs whose bytes are all zero, as when a copy "
            "breaks off. Copy it again. If every animal does have two copies of their first "
            "alleles, remove those SNPs with PLINK."
        )


def _last_animal_is_padding(calls: np.ndarray, animals: int) -> bool:
    """Whether it has the padding's code at every SNP, and the other animals make that unlikely."""
    place = (animals - 1) % 4  # in its byte
    codes = (calls[:, -1] >> 2 * place) & 3
    code = codes[0]
    if place == 0 or (codes != code).any():
        return False
    # PLINK pads with zeros, but other programs do not. A full byte shows no padding to compare.
    has_padding_code = code != _MISSING_CODE if place == 3 else code == calls[0, -1] >> 6
    if not has_padding_code:
        return False
    none, one, two = count_genotypes(calls, np.arange(animals) < animals - 1).T
    missing = animals - 1 - none - one - two
    alike = (two, missing, one, none)[code]
    log_chance = np.log((alike + 1) / (animals + 1)).sum()  # Laplace's rule at each SNP
    return bool(log_chance < np.log(_LEAST_CHANCE))


def _pad_with_missing(calls: np.ndarray, animals: int, bed: str, fam: str) -> None:
    """Padding is the same in every row. If it varies, it is the calls of unlisted animals."""
    if animals % 4 == 0:
        return
    padding = np.uint8(0xFF << 2 * (animals % 4) & 0xFF)
    last = calls[:, -1]
    if len(np.unique(last & padding)) > 1:
        raise InputError(
            f"{bed} holds calls of more animals than the {animals:,} in {fam}, so lines of that "
            "file were lost. Restore it: its lines must stay as PLINK wrote them."
        )
    calls[:, -1] = last & ~padding | FOUR_MISSING & padding
