"""One list of SNPs for several files, in which each SNP counts one allele in all of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.errors import InputError, examples
from mixspec.genomics.findings import LEFT_OUT, findings
from mixspec.genomics.formats.batch import Batch

_ALLELES = ["allele", "other_allele"]
_OTHER_STRAND = str.maketrans("ACGT", "TGCA")
_OWN_COMPLEMENTS = ["A/T", "T/A", "C/G", "G/C"]


@dataclass(frozen=True, eq=False)
class Alignment:
    snps: pd.DataFrame  # in order of appearance
    rows: list[np.ndarray]  # for each file, the place of each of its SNPs among them
    swapped: list[np.ndarray]  # for each file, which of its SNPs count the other allele
    is_ambiguous: np.ndarray  # which SNPs have no known orientation, and must be left out
    edits: list[pd.DataFrame]


def align(batches: list[Batch]) -> Alignment:
    """A SNP takes its position, and the allele that it counts, from the first file that has it."""
    _require_one_kind(batches)
    tables = [batch.genotypes.snps for batch in batches]
    snps = pd.concat(tables).drop_duplicates("snp").reset_index(drop=True)
    names = pd.Index(snps["snp"])
    alleles = _alleles_of(snps)
    rows = [names.get_indexer(table["snp"]) for table in tables]
    swapped = []
    ever_swapped = np.zeros(len(snps), bool)
    for batch, places in zip(batches, rows, strict=True):
        alleles[places], is_swapped = _reconcile(alleles[places], batch)
        swapped.append(is_swapped)
        ever_swapped[places] |= is_swapped

    # A/T against T/A is a swap if both files read one strand, and no swap if they do not.
    is_ambiguous = ever_swapped & np.isin(alleles[:, 0] + "/" + alleles[:, 1], _OWN_COMPLEMENTS)
    message = "It is A/T or C/G in opposite orders, which may be a swap or the other strand."
    edits = [findings("ambiguous_strand", LEFT_OUT, message, snp=names[is_ambiguous])]
    for batch, places, is_swapped in zip(batches, rows, swapped, strict=True):
        flipped = places[is_swapped & ~is_ambiguous[places]]
        message = f"{batch.name} counts its other allele."
        edits.append(findings("swapped_alleles", "flipped", message, snp=names[flipped]))
    snps[_ALLELES] = pd.DataFrame(alleles, dtype="str").mask(alleles == "")
    return Alignment(snps, rows, swapped, is_ambiguous, edits)


def _alleles_of(snps: pd.DataFrame) -> np.ndarray:
    """SNPs × 2, with "" for an unknown allele."""
    return snps[_ALLELES].fillna("").to_numpy(object, copy=True)


def _require_one_kind(batches: list[Batch]) -> None:
    """Files that name no SNPs or no alleles can be joined only with their like."""
    first = batches[0]
    for batch in batches[1:]:
        both = f"{first.name} and {batch.name} cannot be joined"
        if batch.names_snps != first.names_snps or batch.names_alleles != first.names_alleles:
            raise InputError(
                f"{both}, as only one of them names its SNPs or says which allele it counts. "
                "Export both in one format, best as PLINK or VCF files."
            )
        counts = len(first.genotypes.snps), len(batch.genotypes.snps)
        if not first.names_snps and counts[0] != counts[1]:
            raise InputError(
                f"{both}: they have {counts[0]:,} and {counts[1]:,} SNPs, and name none. Export "
                "both with the same SNPs, or as PLINK or VCF files."
            )


def _reconcile(known: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """The alleles with any that this file adds, and where it has them in the other order."""
    given = _alleles_of(batch.genotypes.snps)
    as_given, fits_as_given = _overlay(known, given)
    as_swapped, fits_swapped = _overlay(known, given[:, ::-1])
    clashes = np.flatnonzero(~fits_as_given & ~fits_swapped)
    if len(clashes):
        names = batch.genotypes.snps["snp"].iloc[clashes]
        here = "/".join(allele or "0" for allele in given[clashes[0]])
        earlier = "/".join(allele or "0" for allele in known[clashes[0]])
        cause = "They may be in another coding, such as A/B"
        if set(here.translate(_OTHER_STRAND)) == set(earlier):
            cause = "They seem to be from the other strand, which is never assumed"
        raise InputError(
            f"{batch.name}: {names.iloc[0]!r} has the alleles {here}, but {earlier} in an earlier "
            f"file. {cause}. Export all files with one strand and coding, or remove the "
            f"{len(clashes):,} SNP(s) that differ: {examples(names)}."
        )
    return np.where(fits_as_given[:, None], as_given, as_swapped), ~fits_as_given


def _overlay(known: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`known` with its gaps filled from `given`, and where that is no contradiction."""
    filled = np.where(known == "", given, known)
    agrees = ((given == "") | (given == filled)).all(axis=1)
    are_distinct = (filled[:, 0] != filled[:, 1]) | (filled[:, 0] == "")
    return filled, agrees & are_distinct
