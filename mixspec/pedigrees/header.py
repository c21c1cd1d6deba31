"""Whether a pedigree file has a header, and the names of its columns if it has none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError, examples
from mixspec.io.reading.declared import Scoped, numbered_names, split_names, take_general_names
from mixspec.io.reading.formats import Part
from mixspec.io.table import Table, flags, matches
from mixspec.naming import option
from mixspec.pedigrees.roles import are_numbered, names_parents, role_of
from mixspec.pedigrees.unknown import UNKNOWN

Row = Sequence[str | None]

_TOP_ROWS = 20  # in which a header is looked for


def named_table(part: Part, columns: Scoped, chosen: Sequence[str]) -> Table:
    """The rows under their names. `chosen` names the columns of animals, sires and dams."""
    table = part.read()
    if part.headed:
        return table
    top = _top_rows(table)
    declared = split_names(columns.general)
    declared_for_pedigree = names_parents(declared) or _has_names(declared, chosen)
    place = next((k for k, row in enumerate(top) if _names_roles(row, table, chosen)), None)
    if place is None and not _has_commented_header(part, chosen):
        place = _unfamiliar_header(table, top, declared_for_pedigree)
    if place is not None:
        names = [name or "" for name in top[place]]
        if names == declared:
            columns.takers.setdefault("", "pedigree")
        body = np.arange(len(table)) > place
        body &= ~_equal_to(table, names)
        table = table.take(np.flatnonzero(body))
    elif _has_commented_header(part, chosen):
        names = list(part.commented_names)
    elif declared_for_pedigree and (len(declared) == len(part.names) or "" not in columns.takers):
        names = take_general_names(columns, part, "pedigree")
    else:
        names = numbered_names(len(table.columns))
    pairs = zip(table.columns, names, strict=True)
    return Table(tuple(replace(column, name=name) for column, name in pairs), table.positions)


def _top_rows(table: Table) -> list[Row]:
    head = table.take(np.arange(min(_TOP_ROWS, len(table))))
    cells_by_column = [column.text().to_pylist() for column in head.columns]
    return list(zip(*cells_by_column, strict=True))


def _has_commented_header(part: Part, chosen: Sequence[str]) -> bool:
    names = part.commented_names
    if part.header_may_be_prose:
        return names_parents(names) or _has_names(names, chosen)
    return bool(names)


def _has_names(row: Row, chosen: Sequence[str]) -> bool:
    names = {name.casefold() for name in chosen if not name.isdecimal()}
    return bool(names) and names <= {(cell or "").casefold() for cell in row}


def _equal_to(table: Table, row: Row) -> np.ndarray:
    """Which rows repeat this one, by their second and third cells."""
    equal = np.ones(len(table), bool)
    for column, cell in zip(table.columns[1:3], row[1:3], strict=True):
        equal &= flags(pc.equal(column.values, pa.scalar(cell, pa.large_string())))
    return equal


def _names_roles(row: Row, table: Table, chosen: Sequence[str]) -> bool:
    if _has_names(row, chosen):
        return True
    if not names_parents(row):
        return False
    # Animals may really be called S and D, as in a textbook: then they have rows too.
    sires = [cell for cell in row[1:] if role_of(cell) in ("sire", "male")]
    if not sires or role_of(sires[0]) == "sire":
        return True
    return bool(pc.index(table.columns[0].values, sires[0]).as_py() < 0)


def _unfamiliar_header(table: Table, top: list[Row], names_are_declared: bool) -> int | None:
    """The place of a header with no known names, below any titles."""
    full = next((k for k, row in enumerate(top) if all(row[1:3])), None)
    if full is None or len(table.columns) < 3:
        return None
    has_only_titles_above = all(not row[0] or " " in row[0] for row in top[:full])
    if not has_only_titles_above:
        return None
    is_header = _is_header(table, full, top[full])
    if is_header is None and not names_are_declared:
        raise InputError(
            f"{table.positions.describe(full)}: {examples(top[full][:3])} could be a header or an "
            "animal and its parents. If it is a header, give its names to "
            f"{option('pedigree_columns')}; if not, give {option('columns', 'id,sire,dam')}."
        )
    return full if is_header else None


def _is_header(table: Table, place: int, row: Row) -> bool | None:
    """Ids recur, or at least look like those of the other rows. None if that does not tell."""
    cells = pa.array(row[:3], pa.large_string())
    if matches(cells, rf"{UNKNOWN}|^-?\d+$").any():
        return False
    others = (np.arange(len(table)) > place) & ~_equal_to(table, row)
    below = pa.concat_arrays([column.text().filter(others) for column in table.columns[:3]])
    below = below.drop_null()
    if flags(pc.is_in(below, cells)).any():
        return False
    alike = flags(pc.is_in(_shapes(cells), _shapes(below[:100_000])))
    if role_of(row[0]) == "animal" or are_numbered(row):
        return True
    if matches(cells, r"\d").all() and (alike.any() or not len(below)):
        return False
    return None if alike.any() else True


def _shapes(text: pa.Array) -> pa.Array:
    """cow17 has the shape a9."""
    without_letters = pc.replace_substring_regex(text, r"\pL+", "a")
    return pc.replace_substring_regex(without_letters, r"\d+", "9")
