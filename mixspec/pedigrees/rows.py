"""The rows of a pedigree: each animal with its parents, sex and birth year."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError
from mixspec.io.cells.labels import encode, identifiers
from mixspec.io.origin import FrameType, Positions, concatenate_positions
from mixspec.io.reading.declared import Scoped
from mixspec.io.reading.formats import Part
from mixspec.io.table import Column, Table, flags
from mixspec.pedigrees.births import birth_years
from mixspec.pedigrees.header import named_table
from mixspec.pedigrees.problems import Findings
from mixspec.pedigrees.roles import CORE, columns_by_role, role_of
from mixspec.pedigrees.unknown import counted_from_zero, without_unknown
from mixspec.runtime.threads import in_parallel

MALE = 0
FEMALE = 1
_SEX_WORDS = {"m": MALE, "male": MALE, "bull": MALE, "f": FEMALE, "female": FEMALE, "cow": FEMALE}


@dataclass(frozen=True, eq=False)
class PedigreeRows:
    ids: tuple[pa.Array, ...]  # animal, sire and dam; null if unknown
    sex: np.ndarray  # 0 male, 1 female, -1 not given
    born: np.ndarray  # year, NaN if not given
    positions: Positions
    findings: tuple[Findings, ...] = ()  # of cells that could not be read
    id_type: FrameType | None = None  # how a DataFrame held the animals' ids


def read_rows(
    parts: list[Part], columns: Scoped | None = None, chosen: Sequence[str] = ()
) -> PedigreeRows:
    """The rows of all files. `chosen` names the columns of animals, sires and dams."""
    if columns is None:
        columns = Scoped("columns")
    files = [_file_rows(named_table(part, columns, chosen), chosen) for part in parts]
    ids_by_role = zip(*(file.ids for file in files), strict=True)
    findings: list[Findings] = []
    for file in files:
        findings += file.findings
    rows = PedigreeRows(
        ids=tuple(map(pa.concat_arrays, ids_by_role)),
        sex=np.concatenate([file.sex for file in files]),
        born=np.concatenate([file.born for file in files]),
        positions=concatenate_positions([file.positions for file in files]),
        findings=tuple(findings),
        id_type=files[0].id_type,
    )
    if rows.ids[0].null_count == len(rows.ids[0]):
        raise InputError(f"{rows.positions.name} lists no animal.")
    return rows


def _file_rows(table: Table, chosen: Sequence[str]) -> PedigreeRows:
    columns = columns_by_role(table, chosen)
    spelt = list(in_parallel(lambda role: identifiers(columns[role]), CORE))
    real = counted_from_zero(spelt[0])
    ids = tuple(in_parallel(lambda column: without_unknown(column, real), spelt))
    sex = _sexes(columns["sex"]) if "sex" in columns else np.full(len(table), -1)
    rows = PedigreeRows(ids, sex, np.full(len(table), np.nan), table.positions)
    rows = replace(rows, id_type=columns["animal"].frame_type)
    if "year" in columns:
        rows = _with_births(rows, columns["year"])
    return _with_dams(rows) if role_of(columns["dam"].name) == "grandsire" else rows


def _with_births(rows: PedigreeRows, column: Column) -> PedigreeRows:
    born, unreadable = birth_years(column)
    places = np.flatnonzero(unreadable)
    if not len(places):
        return replace(rows, born=born)
    animals = rows.ids[0].take(places)
    message = (
        "'",
        column.text().take(places),
        "' is no birth year or date, so that of ",
        animals,
        " counts as not given. Write it as 2024 or 2024-03-31.",
    )
    findings = Findings("warning", "birth_year", animals, rows.positions.take(places), message)
    return replace(rows, born=born, findings=(findings,))


def _with_dams(rows: PedigreeRows) -> PedigreeRows:
    """For a third column of maternal grandsires: each is given a daughter, "dam of X"."""
    animal, sire, grandsire = rows.ids
    known = flags(grandsire.is_valid())
    dams = pc.if_else(known, pc.utf8_replace_slice(animal, 0, 0, "dam of "), None)
    added = known.sum()
    source_rows = np.append(np.arange(len(known)), np.flatnonzero(known))
    return PedigreeRows(
        ids=(
            pa.concat_arrays([animal, dams.filter(known)]),
            pa.concat_arrays([sire, grandsire.filter(known)]),
            pa.concat_arrays([dams, pa.nulls(added, dams.type)]),
        ),
        sex=np.append(rows.sex, np.full(added, FEMALE)),
        born=np.append(rows.born, np.full(added, np.nan)),
        positions=rows.positions.take(source_rows),
        findings=rows.findings,
        id_type=rows.id_type,
    )


def _sexes(column: Column) -> np.ndarray:
    labels = encode(column.text())
    words = [word.lower() for word in labels.levels.to_pylist()]
    sex_of_word = dict(_SEX_WORDS)
    if "0" not in words:  # 1 and 2 are male and female; 0 and 1 could be either
        sex_of_word |= {"1": MALE, "2": FEMALE}
    sex_of_level = [sex_of_word.get(word, -1) for word in words]
    return np.array([*sex_of_level, -1])[labels.codes]
