"""PLINK's lists of animals (.fam, .psam) and of SNPs (.bim, .pvar)."""

from collections.abc import Iterator, Sequence

import pandas as pd

from mixspec.errors import InputError, examples
from mixspec.genomics.formats.batch import id_column, snp_row, snp_table
from mixspec.genomics.formats.text import GenotypeFile
from mixspec.io.table import Column

_FAM = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")  # ALT is PLINK 1's first allele
_HEADER_STARTS = ("#FID", "#IID", "#CHROM")


def read_animals(file: GenotypeFile) -> Column:
    """The id within the family. The family and the parents are not used."""
    rows = list(_rows(file, _FAM, ["IID"]))
    return id_column([cells[0] for _, cells in rows], [line for line, _ in rows], file.origin)


def read_snps(file: GenotypeFile) -> pd.DataFrame:
    rows = _rows(file, _BIM, ["ID", "CHROM", "POS", "ALT", "REF"])
    return snp_table([snp_row(file.place(line), *cells) for line, cells in rows])


def _rows(
    file: GenotypeFile, names: Sequence[str], wanted: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and its wanted cells. `names` are the columns if there is no header."""
    is_empty = True
    for line, text in file.lines():
        if is_empty and text.startswith("#"):
            if text.startswith(_HEADER_STARTS):
                names = text[1:].split()
                _require_columns(file.place(line), names, wanted)
            continue
        cells = _cells(text, len(names))
        if is_empty and names == _FAM and len(cells) > len(_FAM):  # GEMMA adds phenotypes
            names = [*_FAM, *["PHENOTYPE"] * (len(cells) - len(_FAM))]
        if len(cells) != len(names):
            raise InputError(
                f"{file.place(line)}: {len(cells)} cells where there should be {len(names)} "
                f"({' '.join(names)}). Correct the line, or copy the file again if it is cut."
            )
        if is_empty and "IID" in names:
            _require_no_header(file.place(line), dict(zip(names, cells, strict=True)))
        is_empty = False
        yield line, [cells[names.index(name)] for name in wanted]
    if is_empty:
        raise InputError(f"{file.name} is empty. Export the genotypes again.")


def _require_columns(place: str, names: Sequence[str], wanted: Sequence[str]) -> None:
    absent = [name for name in wanted if name not in names]
    if absent:
        raise InputError(f"{place}: the header lacks {examples(absent)}. Export the file again.")


def _require_no_header(place: str, cells: dict[str, str]) -> None:
    """Taken for an animal, it would give each of the others the calls of the next."""
    if cells["IID"].upper() == "IID" or cells.get("SEX", "").upper() in ("SEX", "GENDER"):
        raise InputError(f"{place} is a header, where the first animal should be. Remove the line.")


def _cells(text: str, count: int) -> list[str]:
    """A cell may hold spaces if tabs part the cells."""
    between_tabs = text.strip().split("\t")
    if len(between_tabs) == count:
        return [cell.strip() for cell in between_tabs]
    return text.split()
