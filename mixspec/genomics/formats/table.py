"""A plain table: a row for each animal, with its id and then 0, 1 or 2 for each SNP."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError
from mixspec.genomics.calls import pack
from mixspec.genomics.formats.batch import (
    Batch,
    animal_ids,
    numbered_snps,
    side_by_side,
    snp_table,
    unmapped_snps,
)
from mixspec.genomics.formats.first_rows import (
    COPIES,
    ID_NAMES,
    INVALID,
    ROW_NUMBERS,
    copies_in,
    settle_header,
)
from mixspec.genomics.genotypes import Genotypes
from mixspec.io.origin import concatenate_positions
from mixspec.io.reading.formats import Part
from mixspec.io.reading.workbook import WorkbookPart
from mixspec.io.table import Column

_PLINK_RAW = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_RAW_NAME = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")  # rs12_A, or rs12_A(/G)
_SNP_NAMES = (
    "snp", "snp_id", "snp name", "snp_name", "marker", "locus", "variant", "rs", "rs#", "chr",
    "chrom", "chromosome",
)  # fmt: skip
_NOT_SNPS = (
    "sex", "sire", "dam", "parity", "lact", "lactation", "herd", "breed", "generation", "group",
    "phenotype",
)  # fmt: skip
_USUAL_SNP_NAME = re.compile(r"(?i)(rs|snp|AX-|BovineHD|Hapmap|BTA-|BTB-)_?\d|ARS-BFGL-")


def with_ids_from_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index with no name holds the ids if the first column holds calls."""
    if any(frame.index.names) or frame.index.nlevels > 1 or frame.empty:
        return frame
    is_default = frame.index.equals(pd.RangeIndex(len(frame)))
    first_is_id = str(frame.columns[0]).casefold() in ID_NAMES
    first_has_calls = frame.iloc[:, 0].dropna().isin(list(COPIES)).all()
    if first_has_calls and not first_is_id and not is_default:
        return frame.rename_axis(index="id")
    return frame


def read_table(part: Part) -> Batch:
    name = part.origin.name
    has_header = settle_header(part)
    id_place, first_snp = _layout(name, part.names)
    end = len(part.names)
    if part.names[-1] == "" and end > first_snp + 1 and _is_empty(part, end - 1):
        end -= 1  # each line ends in a separator
    columns = [id_place, *range(first_snp, end)]
    id_columns = []
    pieces = []
    for table in part.batches(columns):
        if len(table):
            id_columns.append(table.columns[0])
            pieces.append((pack(_copies(table.columns[1:])), len(table)))
    if not pieces:
        raise InputError(f"{name} has no rows under its header. Export the genotypes again.")

    ids = pa.concat_arrays([animal_ids(column) for column in id_columns])
    if len(ids) > 3 and set(ids.unique().to_pylist()) <= {"0", "1", "2"}:
        raise InputError(f"The first column of {name} holds calls. Put the animals' ids there.")
    if part.names[id_place].casefold() not in ID_NAMES and _are_snp_names(ids.to_pylist()):
        raise _transposed(name, f"has ids such as {ids[0].as_py()!r}")
    snps = _snps(part, first_snp, end) if has_header else numbered_snps(len(columns) - 1)
    genotypes = Genotypes(ids, snps, side_by_side(pieces), id_type=id_columns[0].frame_type)
    positions = concatenate_positions([column.positions for column in id_columns])
    if isinstance(part, WorkbookPart) and not has_header and positions.line[0] > 1:
        raise InputError(
            f"{name} has no header, and its first rows are empty or start with #. Remove them, or "
            "add a header and spell the ids without #."
        )
    return Batch(name, genotypes, positions, names_snps=has_header)


def _layout(name: str, names: list[str]) -> tuple[int, int]:
    """The column of the ids, and the first one of the SNPs."""
    if names[: len(_PLINK_RAW)] == _PLINK_RAW and len(names) > len(_PLINK_RAW):
        return 1, len(_PLINK_RAW)
    folded = [column.casefold() for column in names]
    if len(names) < 2:
        raise InputError(f"{name} has one column. Give an id and then a column for each SNP.")
    # Illumina's exports have the SNPs under Name.
    if folded[0] in _SNP_NAMES or (folded[0] == "name" and not _are_snp_names(names[1:])):
        raise _transposed(name, f"starts with the column {names[0]!r}")
    id_place = int(folded[0] in ROW_NUMBERS and folded[1] in ID_NAMES and len(names) > 2)
    for place in range(id_place + 1, len(names)):
        if folded[place] in _NOT_SNPS:
            raise InputError(
                f"{name} has the column {names[place]!r}, which would be read as a SNP. Keep only "
                "the ids and the SNPs."
            )
    return id_place, id_place + 1


def _are_snp_names(labels: Sequence[str]) -> bool:
    return 2 * sum(bool(_USUAL_SNP_NAME.match(label)) for label in labels) > len(labels)


def _transposed(name: str, sign: str) -> InputError:
    return InputError(
        f"{name} {sign}, so its rows seem to be SNPs. Transpose it, so that each animal has a row. "
        "If they are animals, head that column with 'id'."
    )


def _is_empty(part: Part, column: int) -> bool:
    return len(part.read_columns([column]).columns[0].text().drop_null()) == 0


def _snps(part: Part, first_snp: int, end: int) -> pd.DataFrame:
    names = part.names[first_snp:end]
    if "" in names:
        raise InputError(
            f"Column {first_snp + names.index('') + 1} of {part.origin.name} has no name. Name "
            "its SNP, or remove it."
        )
    matches = [match for match in map(_RAW_NAME.fullmatch, names) if match]
    if first_snp != len(_PLINK_RAW) or len(matches) < len(names):
        return unmapped_snps(names)
    snps = snp_table([(match[1], "0", 0, match[2], match[3]) for match in matches])
    return snps.assign(allele=snps["allele"].mask(snps["allele"] == "0"))


def _copies(columns: Sequence[Column]) -> np.ndarray:
    """SNPs × animals. Columns of one type are taken together, and each spelling is judged once."""
    counts = np.empty((len(columns), len(columns[0].values)), np.int8)
    by_type: dict[pa.DataType, list[int]] = {}
    for place, column in enumerate(columns):
        by_type.setdefault(column.values.type, []).append(place)
    for data_type, places in by_type.items():
        if pa.types.is_nested(data_type):
            columns[places[0]].text()  # which says what is wrong with it
        cells = pa.concat_arrays([columns[place].values for place in places])
        encoded = pc.dictionary_encode(cells, null_encoding="encode")
        copies = np.array([copies_in(cell) for cell in encoded.dictionary.to_pylist()], np.int8)
        counts[places] = copies[encoded.indices.to_numpy()].reshape(len(places), -1)
    if counts.max() == INVALID:
        row, place = divmod(int(counts.T.argmax()), len(columns))
        raise columns[place].error(
            row,
            "is not 0, 1 or 2. Give the copies of one allele, with NA for a missing call, and no "
            "columns but the ids and the SNPs. Round dosages, and add 1 to codes of -1, 0 and 1.",
        )
    return counts
