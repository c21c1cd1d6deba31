"""Genotypes from what users hand over: files of any format, or a DataFrame."""

import os
from contextlib import closing
from pathlib import Path

import pandas as pd

from mixspec.errors import InputError
from mixspec.genomics.formats.batch import Batch
from mixspec.genomics.formats.blupf90 import has_blupf90_layout, read_blupf90
from mixspec.genomics.formats.file_sets import file_sets
from mixspec.genomics.formats.first_rows import require_no_calls_above
from mixspec.genomics.formats.plink1 import read_plink1
from mixspec.genomics.formats.plink2 import read_plink2
from mixspec.genomics.formats.table import read_table, with_ids_from_index
from mixspec.genomics.formats.text import ROLE, GenotypeFile
from mixspec.genomics.formats.vcf import read_vcf
from mixspec.genomics.genotypes import Genotypes
from mixspec.genomics.join import join
from mixspec.io.reading.formats import Part
from mixspec.io.reading.reader import Reader, Source
from mixspec.io.reading.sources import PARQUET, WORKBOOK

_OTHER_FORMATS = (".ped", ".map", ".tped", ".tfam", ".bcf", ".bgen")


def read_genotypes(reader: Reader, source: Source) -> Genotypes:
    """Read all files, and join them by the names of SNPs and the ids of animals."""
    if isinstance(source, pd.DataFrame):
        (part,) = reader.open(with_ids_from_index(source), ROLE)
        return join([read_table(part)])
    batches = []
    opened: list[Part] = []
    for paths, sheet in _distinct_sets(source):
        batch, parts = _read_set(reader, paths, sheet)
        batches.append(batch)
        opened += parts
    reader.opened[ROLE] = opened
    return join(batches)


def _distinct_sets(source: Source) -> list[tuple[list[Path], str]]:
    """Each with any sheet. A wildcard may match all three of PLINK's files, which are one set."""
    names = [source] if isinstance(source, str | os.PathLike) else source
    sets = {}
    for name in names:
        file_name, _, sheet = os.fspath(name).partition("::")
        for paths in file_sets(file_name):
            sets[paths[0].resolve(), sheet] = (paths, sheet)
    if not sets:
        raise InputError("Give the genotypes as one or more files.")
    return list(sets.values())


def _read_set(reader: Reader, paths: list[Path], sheet: str) -> tuple[Batch, list[Part]]:
    """The genotypes, and the inputs that they came from."""
    files = [GenotypeFile(path, reader) for path in paths]
    file = files[0]
    suffix = file.path.suffix.lower()
    if len(files) > 1:
        read_plink = read_plink1 if suffix == ".bed" else read_plink2
        return read_plink(*files), list(files)
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{file.name} is in a format that is not read. Have PLINK write a .bed.")
    is_text = suffix not in PARQUET | WORKBOOK
    if is_text:
        if _is_vcf(file):
            return read_vcf(file), [file]
        if has_blupf90_layout(file):
            return read_blupf90(file), [file]
    (part,) = reader.open(f"{file.name}::{sheet}", ROLE)
    batch = read_table(part)
    if is_text:
        require_no_calls_above(file, int(batch.positions.line[0]))
    return batch, [part]


def _is_vcf(file: GenotypeFile) -> bool:
    if ".vcf" in [suffix.lower() for suffix in file.path.suffixes[-2:]]:
        return True
    with closing(file.lines()) as lines:
        _, first_line = next(lines, (0, ""))
    return first_line.startswith("##fileformat=VCF")
