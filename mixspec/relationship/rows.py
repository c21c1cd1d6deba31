"""The rows of a pedigree file: which columns are which, and whether the first row is a header."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError, examples
from mixspec.io.dates import dates
from mixspec.io.formats import Part
from mixspec.io.labels import encode, identifiers
from mixspec.io.numbers import try_numbers
from mixspec.io.origin import Positions, concatenate_positions
from mixspec.io.table import Column, Table, flags, matches
from mixspec.linalg.threads import in_parallel

# 0, 00, and Interbull's UUUUUUUUUUUUUUUUUUU or UUUUUUU000000000000
UNKNOWN = r"^(0+|[Uu]{3,}0*|[-?]|(?i:unknown|none))$"
_NAMES = {
    "animal": "|animal|anim|cow|calf|ind|indiv|individual|self|progeny|offspring|tier|ego|label",
    "sire": "sire|father|fa|pat|paternal|dad|bull|s|vater|pere|padre",
    "dam": "dam|mother|mo|mat|maternal|mum|mom|d|mutter|mere|madre",
    "grandsire": "mgs|mgsire|maternalgrandsire|damsire|grandsire",
    "sex": "sex|gender",
    "year": "year|byear|birthyear|yob|born|birth|birthdate|dob|dateofbirth|yearofbirth",
}
_HEADERS = {role: re.compile(f"(id)?({names})(id|no|nr)?") for role, names in _NAMES.items()}
_CORE = ("animal", "sire", "dam")


@dataclass(frozen=True, eq=False)
class PedigreeRows:
    ids: tuple[pa.Array, ...]  # animal, sire and dam; null if unknown
    sex: np.ndarray  # 0 male, 1 female, -1 not given
    born: np.ndarray  # year, NaN if not given
    positions: Positions


def without_unknown(ids: pa.Array) -> pa.Array:
    return pc.if_else(matches(ids, UNKNOWN), None, ids)


def read_rows(parts: list[Part]) -> PedigreeRows:
    files = [_file_rows(part) for part in parts]
    rows = PedigreeRows(
        tuple(pa.concat_arrays([file.ids[k] for file in files]) for k in range(3)),
        np.concatenate([file.sex for file in files]),
        np.concatenate([file.born for file in files]),
        concatenate_positions([file.positions for file in files]),
    )
    if rows.ids[0].null_count == len(rows.ids[0]):
        raise InputError(f"{rows.positions.name} lists no animal.")
    return rows


def _file_rows(part: Part) -> PedigreeRows:
    table = part.read()
    table = table if part.headed else _under_header(table)
    columns = _by_role(table)
    ids = tuple(in_parallel(lambda role: without_unknown(identifiers(columns[role])), _CORE))
    sex, born = np.full(len(table), -1), np.full(len(table), np.nan)
    if "sex" in columns:
        sex = _sexes(columns["sex"])
    if "year" in columns:
        born = _years(columns["year"])
    rows = PedigreeRows(ids, sex, born, table.positions)
    return _with_dams(rows) if _role(columns["dam"].name) == "grandsire" else rows


def _with_dams(rows: PedigreeRows) -> PedigreeRows:
    """For a third column of maternal grandsires: each is given a daughter, "dam of X"."""
    animal, sire, grandsire = rows.ids
    known = flags(grandsire.is_valid())
    dams = pc.if_else(known, pc.utf8_replace_slice(animal, 0, 0, "dam of "), None)
    added = dams.filter(known), grandsire.filter(known), pa.nulls(known.sum(), dams.type)
    return PedigreeRows(
        tuple(map(pa.concat_arrays, zip((animal, sire, dams), added, strict=True))),
        np.append(rows.sex, np.ones(known.sum(), int)),
        np.append(rows.born, np.full(known.sum(), np.nan)),
        rows.positions.take(np.append(np.arange(len(known)), np.flatnonzero(known))),
    )


def _sexes(column: Column) -> np.ndarray:
    labels = encode(column.text())
    words = [word.lower() for word in labels.levels.to_pylist()]
    known = {"m": 0, "male": 0, "bull": 0, "f": 1, "female": 1, "cow": 1}
    if "0" not in words:  # 1 and 2 are male and female; 0 and 1 could be either
        known |= {"1": 0, "2": 1}
    return np.array([known.get(word, -1) for word in [*words, ""]])[labels.codes]


def _years(column: Column) -> np.ndarray:
    """What cannot be read as a birth year counts as not given."""
    years, unreadable = try_numbers(column)
    if unreadable.any() or pa.types.is_temporal(column.values.type):
        try:
            days = dates(column)
        except InputError:
            days = np.full(len(years), "NaT", "datetime64[D]")
        years = np.where(np.isnat(days), years, days.astype("datetime64[Y]").astype(float) + 1970)
    for scale in 100, 10_000:  # 202403 and 20240331
        years = np.where((years >= 1800 * scale) & (years < 2200 * scale), years // scale, years)
    return np.where((years > 0) & (years < 10_000), years, np.nan)


def _role(name: str | None) -> str | None:
    plain = re.sub(r"[^a-z0-9]", "", (name or "").lower())
    return next((r for r, header in _HEADERS.items() if plain and header.fullmatch(plain)), None)


def _by_role(table: Table) -> dict[str, Column]:
    columns = [column for column in table.columns if column.name]
    if len(columns) < 3:
        raise InputError(
            f"{table.positions.name} has only the columns {examples(table.names)}. "
            "A pedigree needs three: animal, sire and dam."
        )
    # Where two headers could name the parent, as `s` and `sire` do, the longer one does.
    named: dict[str, Column] = {}
    for column in sorted(columns, key=lambda c: len(c.name) < 2):
        if role := _role(column.name):
            named.setdefault(role, column)
    if "grandsire" in named and "dam" not in named and named["grandsire"] in columns[:3]:
        named["dam"] = named.pop("grandsire")
    others = (column for column in columns if column not in named.values())
    if {"sire", "dam"} <= named.keys():
        named.setdefault("animal", next(others, columns[0]))
    elif all(
        named.get(role, column) is column for role, column in zip(_CORE, columns, strict=False)
    ):
        named = {role: c for role, c in named.items() if c not in columns[:3]}
        named |= dict(zip(_CORE, columns, strict=False))
    if len({named.get(role) for role in _CORE} - {None}) < 3 or any(
        _role(named[role].name) in ("sex", "year") for role in _CORE
    ):
        raise InputError(
            f"{table.positions.name}: the header ({examples(table.names, 8)}) leaves it unclear "
            "which columns are the animal and its parents. Name them id, sire and dam."
        )
    return named


def _under_header(table: Table) -> Table:
    """Name the columns by the header, if there is one, and drop it and any titles."""
    head = table.take(np.arange(min(20, len(table))))
    top = list(zip(*(column.text().to_pylist() for column in head.columns), strict=True))
    place = next((k for k, row in enumerate(top) if _names_parents(row, table)), None)
    if place is None:
        full = next((k for k, row in enumerate(top) if all(row[1:3])), None)
        titles = full is not None and all(" " in (row[0] or " ") for row in top[:full])
        place = full if titles and _is_header(table, full or 0) else None
    if place is None:
        return table
    names = [name or "" for name in top[place]]
    body = np.arange(len(table)) > place
    body &= ~flags(pc.equal(table.columns[1].values, pa.scalar(names[1], pa.large_string())))
    table = table.take(np.flatnonzero(body))
    columns = (replace(c, name=name) for c, name in zip(table.columns, names, strict=True))
    return Table(tuple(columns), table.positions)


def _names_parents(row: tuple[str | None, ...], table: Table) -> bool:
    named = {_role(cell): cell for cell in row}
    if not ("sire" in named and named.keys() & {"dam", "grandsire"}):
        return False
    # Animals may really be called S and D, as in a textbook: then they have rows too.
    first = table.columns[0].values
    return len(named["sire"] or "") > 1 or pc.index(first, named["sire"]).as_py() < 0


def _is_header(table: Table, row: int) -> bool:
    """For a row with no known column names: ids recur, or at least look like the other rows'."""
    ids = [column.text() for column in table.columns[:3]]
    cells = pa.concat_arrays([column[row : row + 1] for column in ids])
    below = pa.concat_arrays([column[row + 1 :] for column in ids]).drop_null()
    if matches(cells, rf"{UNKNOWN}|^-?\d+$").any() or flags(pc.is_in(cells, below)).any():
        return False
    if _role(cells[0].as_py()) == "animal":
        return True

    def shapes(text: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(
            pc.replace_substring_regex(text, r"\pL+", "a"), r"\d+", "9"
        )

    alike = flags(pc.is_in(shapes(cells), shapes(below[:100_000])))
    if not alike.any():
        return True
    if alike.all() and matches(cells, r"\d\d").all():
        return False
    raise InputError(
        f"{table.positions.describe(row)}: {examples(cells.to_pylist())} could be a header or an "
        "animal and its parents. Start the file with the header id,sire,dam."
    )
