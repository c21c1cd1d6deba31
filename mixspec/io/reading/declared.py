"""What the options `encoding` and `columns` say of the tables of a job."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mixspec.errors import InputError, examples
from mixspec.io.reading.formats import Part
from mixspec.naming import option


@dataclass
class Scoped:
    """An option's values, each VALUE or TABLE=VALUE. TABLE is a role or the name of a file."""

    name: str  # of the option
    values: dict[str, str] = field(default_factory=dict)  # "" stands for no table in particular
    takers: dict[str, str] = field(default_factory=dict)  # the role that each was used for

    @classmethod
    def parse(cls, name: str, items: Sequence[str]) -> Scoped:
        """An item without TABLE= continues the one before it, so that a list of names is one."""
        values: dict[str, list[str]] = {}
        scope = ""
        for item in items:
            table, _, value = item.rpartition("=")
            if table:
                scope = Path(table.strip()).name.casefold()
            elif "," in value or name == "encoding":
                scope = ""
            values.setdefault(scope, []).append(value.strip())
        return cls(name, {scope: ",".join(parts) for scope, parts in values.items()})

    @property
    def general(self) -> str:
        return self.values.get("", "")

    def particular(self, role: str, file: str) -> str:
        """The value that was given for this very table, if any."""
        for scope in Path(file).name.casefold(), role.casefold():
            if scope in self.values:
                self.takers[scope] = role
                return self.values[scope]
        return ""

    def require_tables(self) -> None:
        unknown = self.values.keys() - self.takers.keys() - {""}
        if unknown:
            raise InputError(
                f"{option(self.name)} is given for {examples(sorted(unknown))}, but no such "
                "table is read. Put records, pedigree or the name of a file before the = sign."
            )


def codec_name(encoding: str) -> str:
    """Python's name for an encoding of text."""
    try:
        "a".encode(encoding)
    except LookupError, ValueError:
        raise InputError(
            f"{option('encoding', encoding)} is not known. Usual ones are cp1252, cp1250 and "
            "utf-16."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def numbered_names(count: int) -> list[str]:
    return [f"V{number}" for number in range(1, count + 1)]


def _columns_for(role: str, names: str) -> str:
    """The option as its user would type it for one table."""
    return option("columns", f"{role}={names}")


def require_one_name_each(part: Part, names: list[str]) -> None:
    if len(names) != len(part.names):
        raise InputError(
            f"{option('columns')} gives {len(names)} names, but {part.origin.name} has "
            f"{len(part.names)} columns. Name each of them or, if the names are another table's, "
            f"say whose, as in {_columns_for('records', ','.join(names))}."
        )


def take_general_names(columns: Scoped, part: Part, role: str) -> list[str]:
    """The names that were given for no table in particular. One table alone may take them."""
    taker = columns.takers.setdefault("", role)
    if taker != role:
        raise InputError(
            f"Neither the {taker} nor the {role} ({part.origin.name}) has a header. Say whose "
            f"names {option('columns')} gives, as in {_columns_for(taker, columns.general)}."
        )
    names = split_names(columns.general)
    require_one_name_each(part, names)
    return names


def name_if_headerless(columns: Scoped, part: Part, role: str) -> None:
    """Give a table with no header the names in `columns`, or else V1, V2 and so on."""
    names = split_names(columns.general)
    if [name.casefold() for name in names] == [name.casefold() for name in part.names]:
        columns.takers.setdefault("", role)
    elif names and (part.first_row == "data" or part.header_may_be_prose):
        part.name_columns(take_general_names(columns, part, role))
    elif part.first_row == "data":
        part.name_columns(numbered_names(len(part.names)))
    elif part.first_row == "unclear" and len(names) == len(part.names) and "" not in columns.takers:
        raise InputError(
            f"{part.origin.name} starts with {examples(part.names)}, which could be a header or "
            f"data. Say whose names {option('columns')} gives, as in "
            f"{_columns_for(role, columns.general)}."
        )
