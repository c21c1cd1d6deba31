"""What the reader of each format gives, and the steps that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.genomics.calls import copy_calls, missing_calls
from mixspec.genomics.genotypes import Genotypes
from mixspec.io.cells.labels import identifiers, is_present
from mixspec.io.origin import Origin, Positions
from mixspec.io.table import Column

_UNKNOWN_ALLELES = ("0", ".")
_LARGEST_POSITION = 2**53


@dataclass(frozen=True, eq=False)
class Batch:
    """The genotypes of one file, in which ids and the names of SNPs may still repeat."""

    name: str
    genotypes: Genotypes
    positions: Positions  # of the ids
    names_snps: bool = True

    @property
    def names_alleles(self) -> bool:
        alleles = self.genotypes.snps[["allele", "other_allele"]]
        return bool(alleles.notna().any(axis=None))


def id_column(cells: Sequence[str], lines: Sequence[int], origin: Origin) -> Column:
    positions = Positions.within(origin, np.array(lines, np.int64))
    return Column("id", pa.array(cells, pa.large_string()), positions)


def animal_ids(column: Column) -> pa.Array:
    """As labels, in the same way as the ids of a pedigree."""
    ids = identifiers(column)
    present = is_present(ids)
    if not present.all():
        raise column.error(present.argmin(), "is no id. Give the animal's id, or remove it.")
    return ids


def snp_row(
    place: str, snp: str, chromosome: str, position: str, allele: str, other_allele: str
) -> tuple[str, str, int, str | None, str | None]:
    """A row for `snp_table`, from cells of text. `place` is their file and line."""
    try:
        base_pair = int(float(position))  # R writes 100000 as 1e+05
    except ValueError, OverflowError:
        base_pair = _LARGEST_POSITION
    if abs(base_pair) >= _LARGEST_POSITION:
        raise InputError(f"{place}: {position!r} is no position. Write a number, or 0 if unknown.")
    if snp == ".":
        snp = f"{chromosome}:{base_pair}"
    counted = _allele(allele)
    other = _allele(other_allele)
    if counted and counted == other:
        raise InputError(
            f"{place}: both alleles of {snp!r} are {allele!r}. Write 0 for an unknown one."
        )
    return snp, chromosome, base_pair, counted, other


def _allele(cell: str) -> str | None:
    return None if cell in _UNKNOWN_ALLELES else cell.upper()


def snp_table(rows: Sequence[tuple[str, str, int, str | None, str | None]]) -> pd.DataFrame:
    types = {
        "snp": "str",
        "chromosome": "str",
        "position": "int64",
        "allele": "str",
        "other_allele": "str",
    }
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def unmapped_snps(names: Sequence[str]) -> pd.DataFrame:
    return snp_table([(name, "0", 0, None, None) for name in names])


def numbered_snps(count: int) -> pd.DataFrame:
    return unmapped_snps([f"snp{number}" for number in range(1, count + 1)])


def side_by_side(pieces: list[tuple[np.ndarray, int]]) -> np.ndarray:
    """One array of calls from those of successive animals, each with its number of animals."""
    rows = np.arange(len(pieces[0][0]))
    calls = missing_calls(len(rows), sum(count for _, count in pieces))
    done = 0
    for piece, count in pieces:
        animals = np.arange(count)
        copy_calls(piece, (rows, animals), calls, (rows, done + animals))
        done += count
    return calls
