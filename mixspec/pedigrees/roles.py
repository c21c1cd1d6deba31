"""Which columns of a pedigree are the animal and its parents. Under a header, never by guess."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import identifiers
from mixspec.io.table import Column, Table, flags
from mixspec.naming import option

CORE = ("animal", "sire", "dam")
# A "male" such as `bull` is the sire unless another column is, and may then be the animal.
_WORDS = {
    "animal": "animal|anim|calf|lamb|kid|piglet|foal|ind|indiv|individual|iid|self|progeny|child|"
    "offspring|ego|tier|dier|dyr|individ",
    "sire": "sire|father|paternal|dad|maleparent|parentmale|pollenparent|vater|vader|pere|padre|"
    "pai|ojciec|otec",
    "dam": "dam|mother|maternal|mum|mom|femaleparent|parentfemale|seedparent|mutter|moeder|mere|"
    "madre|mae|matka",
    "male": "male|bull|ram|buck|boar|stallion|s|fa|pat|far",
    "female": "female|cow|ewe|doe|sow|mare|d|mo|mat|mor",
    "grandsire": "mgs|mgsire|maternalgrandsire|maternalgrandfather|damsire|sireofdam|grandsire",
    "sex": "sex|gender",
    "year": "year|byear|birthyear|birthyr|yob|born|yearborn|birth|birthdate|bdate|birthday|dob|"
    "dateofbirth|yearofbirth",
}
# What may stand before or after such a word, as in sire_id or NoDam
_TAG = "(?:id|no|nr|num|number|code|key|tag|reg)*"
_HEADERS = {role: re.compile(f"{_TAG}(?:{words}){_TAG}") for role, words in _WORDS.items()}
_HEADERS["animal"] = re.compile(f"{_HEADERS['animal'].pattern}|id(?:no|nr)?|label")
_ROW_NUMBER = re.compile(r"|no|nr|n|x|row(no|nr|number|id)?|index|obs|unnamed\d*")  # or no name
_NUMBERED = re.compile(r"(?:v|x|col|column|var)?(\d+)")  # V1, col2 or 3
_SAMPLE = 10_000  # rows


def _plain(name: str | None) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", name or "").lower())


def role_of(name: str | None) -> str | None:
    plain = _plain(name)
    return next((role for role, header in _HEADERS.items() if header.fullmatch(plain)), None)


def names_parents(names: Sequence[str | None]) -> bool:
    roles = set(map(role_of, names))
    return bool(roles & {"sire", "male"} and roles & {"dam", "female", "grandsire"})


def are_numbered(names: Sequence[str | None]) -> bool:
    """Names such as V1, V2, V3 say no more than positions do."""
    numbers = []
    for name in names[:3]:
        match = _NUMBERED.fullmatch(_plain(name))
        if match is None:
            return False
        numbers.append(int(match[1]))
    return numbers in ([0, 1, 2], [1, 2, 3])


def columns_by_role(table: Table, chosen: Sequence[str]) -> dict[str, Column]:
    """The animal, sire and dam, and any sex and year. `chosen` may name the first three."""
    if len(table.columns) < 3:
        raise InputError(
            f"{table.positions.name} has only the columns {examples(table.names)}. "
            "A pedigree needs three: animal, sire and dam."
        )
    named = [column for column in table.columns if column.name]
    if chosen:
        core = [_chosen_column(table, name) for name in chosen]
        if len(set(core)) < 3:
            raise InputError(
                f"{option('pedigree_columns')} needs three different columns: ID,SIRE,DAM."
            )
    elif are_numbered([column.name for column in named]):
        core = named[:3]
    else:
        core = _by_names(table, named)
    columns = dict(zip(CORE, core, strict=True))
    for role in "sex", "year":
        for column in _with_role(named, role):
            if column not in core:
                columns.setdefault(role, column)
    return columns


def _chosen_column(table: Table, name: str) -> Column:
    if not name.isdecimal():
        return table[name]
    if not 1 <= int(name) <= len(table.columns):
        raise InputError(
            f"{option('pedigree_columns')} names column {name}, but those of "
            f"{table.positions.name} are numbered 1 to {len(table.columns)}."
        )
    return table.columns[int(name) - 1]


def _with_role(columns: list[Column], *roles: str) -> list[Column]:
    return [column for column in columns if role_of(column.name) in roles]


def _by_names(table: Table, named: list[Column]) -> list[Column]:
    sires = _with_role(named, "sire")
    if not sires:
        sires = _with_role(named, "male")
    dams = _with_role(named, "dam")
    if not dams:
        dams = _with_role(named[:3], "grandsire")
    if not dams:
        dams = _with_role(named, "female")
    animals = []
    if len(sires) == len(dams) == 1:
        animals = _animal_columns(table, sires[0], dams[0])
    if len(animals) != 1:
        raise InputError(
            f"{table.positions.name}: the header ({examples(table.names, 8)}) leaves it unclear "
            "which columns are the animal and its parents. Give their names or positions with "
            f"{option('pedigree_columns', 'ID,SIRE,DAM')}, or head them id, sire and dam."
        )
    return [animals[0], sires[0], dams[0]]


def _animal_columns(table: Table, sire: Column, dam: Column) -> list[Column]:
    """The columns that could be the animal. Of several, it is the one that lists the parents."""
    candidates = [column for column in table.columns if column not in (sire, dam)]
    candidates = [
        column for column in candidates if column.name or column.values.null_count < len(table)
    ]
    by_name = _with_role(candidates, "animal", "male", "female")
    unknown = [column for column in candidates if role_of(column.name) is None]
    if len(by_name) + len(unknown) < 2:
        return [column for column in by_name + unknown if column.name]
    rivals = [
        column
        for column in unknown
        if not _ROW_NUMBER.fullmatch(_plain(column.name)) and _holds_ids(column)
    ]
    if len(by_name) == 1 and not rivals:
        return by_name
    spread = np.linspace(0, len(table) - 1, min(_SAMPLE, len(table))).astype(int)
    parents = pa.concat_arrays([identifiers(parent).take(spread) for parent in (sire, dam)])
    parents = parents.filter(pc.not_equal(parents, "0"))
    listing = [column for column in by_name + rivals if _lists_any(column, parents)]
    if len(by_name) == 1 and (by_name[0] in listing or not listing):
        return by_name
    if by_name and not set(listing) <= set(by_name):
        return by_name + rivals
    return listing


def _holds_ids(column: Column) -> bool:
    """Unlike a herd or a breed, ids hardly repeat."""
    top = column.values[:_SAMPLE]
    return not pa.types.is_nested(top.type) and len(top.unique()) > 0.8 * len(top)


def _lists_any(column: Column, parents: pa.Array) -> bool:
    return bool(flags(pc.is_in(column.text(), parents, skip_nulls=True)).any())
