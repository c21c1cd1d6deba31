"""BLUPF90's layout: on each line an id, and then a digit for each SNP, with 5 for no call."""

import itertools
import re
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from mixspec.errors import InputError
from mixspec.genomics.calls import NO_CALL, pack
from mixspec.genomics.formats.batch import Batch, animal_ids, id_column, numbered_snps, side_by_side
from mixspec.genomics.formats.text import GenotypeFile
from mixspec.genomics.genotypes import Genotypes

_ID_AND_DIGITS = re.compile(r'\s*[^\s,;]+[\s,;]+"?\d[\d.]+\d"?\s*')
_ID_AND_SEPARATOR = re.compile(r"\s*([^\s,;]+)[\s,;]*")
_HEADER = re.compile(r"\D+[\s,;]\D+")
_LINES_TO_JUDGE = 5
_BLOCK_CALLS = 1 << 24
_INVALID = 3
_COPIES_OF_BYTE = np.full(256, _INVALID, np.int8)
_COPIES_OF_BYTE[list(b"0125")] = [0, 1, 2, NO_CALL]


def has_blupf90_layout(file: GenotypeFile) -> bool:
    with closing(file.lines()) as lines:
        content = (text for _, text in lines if not text.startswith("#"))
        return any(map(_ID_AND_DIGITS.fullmatch, itertools.islice(content, _LINES_TO_JUDGE)))


def read_blupf90(file: GenotypeFile) -> Batch:
    """The file names neither SNPs nor alleles."""
    rows = _rows(file)
    first = next(rows)
    snps = len(first[2])
    lines = []
    cells = []
    pieces = []
    for block in itertools.batched(
        itertools.chain([first], rows), 1 + _BLOCK_CALLS // snps, strict=False
    ):
        counts = np.empty((len(block), snps), np.int8)
        for k, (line, animal, digits) in enumerate(block):
            if len(digits) != snps:
                raise InputError(
                    f"{file.place(line)}: {animal!r} has {len(digits):,} calls, but line "
                    f"{first[0]} has {snps:,}. Give every animal the same SNPs, with 5 for a "
                    "missing call. If the file is cut short, copy it again."
                )
            counts[k] = _copies(file.place(line), digits)
            lines.append(line)
            cells.append(animal)
        pieces.append((pack(counts.T), len(block)))
    animals = id_column(cells, lines, file.origin)
    genotypes = Genotypes(animal_ids(animals), numbered_snps(snps), side_by_side(pieces))
    return Batch(file.name, genotypes, animals.positions, names_snps=False)


def _rows(file: GenotypeFile) -> Iterator[tuple[int, str, str]]:
    """Each line's number, id and digits, below any comments and header."""
    is_top = True
    for line, text in file.lines():
        is_row = not is_top or _ID_AND_DIGITS.fullmatch(text)
        if not is_row and (text.startswith("#") or _HEADER.fullmatch(text)):
            continue
        is_top = False
        start = _ID_AND_SEPARATOR.match(text)
        digits = text[start.end() :].strip().strip('"') if start else ""
        if not start or not digits or " " in digits:
            raise InputError(
                f"{file.place(line)} is not an id followed by a digit for each SNP, with no spaces "
                "within either. Correct or remove the line."
            )
        yield line, start[1].strip('"'), digits


def _copies(place: str, digits: str) -> np.ndarray:
    characters = np.frombuffer(digits.encode("ascii", "replace"), np.uint8)
    counts = _COPIES_OF_BYTE.take(characters)
    if counts.max() < _INVALID:
        return counts
    if "." in digits:
        raise InputError(
            f"{place} holds fractions, and only calls of 0, 1 or 2 copies can be used. Export "
            "called genotypes in place of dosages."
        )
    snp = int(counts.argmax())
    raise InputError(
        f"{place}: SNP {snp + 1:,} is {digits[snp]!r}. Write 0, 1 or 2, or 5 for a missing call."
    )
