"""A wide table of which a job needs few columns, such as records beside their spectra.

The table still has all its columns and the same rows. The others are parsed when first looked at,
so a wrong guess of what is needed costs time, and changes no result.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from mixspec.io.reading.delimited import DelimitedPart
from mixspec.io.reading.formats import Part, without_fillers
from mixspec.io.reading.parquet import ParquetPart
from mixspec.io.reading.summary_rows import SUMMARY_COLUMNS, checked_for_summary
from mixspec.io.table import Column, DeferredColumn, Table, concatenate

_FEWEST_DEFERRED = 16  # fewer columns would save less than a second pass over the file costs
_GROWTH = 8  # each further pass parses so many times the columns of the one before


def read_needed(parts: list[Part], needed: Collection[str]) -> Table | None:
    """The table, with the columns that are not named deferred. None if all must be read at once."""
    names = parts[0].names
    wanted = {name.casefold() for name in needed}
    places = [k for k, name in enumerate(names) if k < SUMMARY_COLUMNS or name.casefold() in wanted]
    if len(names) - len(places) < _FEWEST_DEFERRED:
        return None
    if not all(_can_defer(part) and part.names == names for part in parts):
        return None
    tables = []
    for part in parts:
        table = part.read_columns(places)
        if len(without_fillers(table, part.headed)) < len(table):
            return None  # only the other columns tell whether a row is empty, or repeats the header
        tables.append(checked_for_summary(table))
    return _Parser(parts, places, concatenate(tables)).table()


def _can_defer(part: Part) -> bool:
    return isinstance(part, DelimitedPart | ParquetPart) and not part.header_may_be_prose


class _Parser:
    """Holds the columns that have been parsed, by their places, and parses more on demand."""

    def __init__(self, parts: list[Part], places: list[int], parsed: Table) -> None:
        self._parts = parts
        self._names = parts[0].names
        self._positions = parsed.positions
        self._parsed = dict(zip(places, parsed.columns, strict=True))
        self._pass_width = 1

    def table(self) -> Table:
        columns = []
        for place, name in enumerate(self._names):
            if place in self._parsed:
                columns.append(self._parsed[place])
            else:
                columns.append(DeferredColumn(name, self._positions, partial(self._column, place)))
        return Table(tuple(columns), self._positions)

    def _column(self, place: int) -> Column:
        """A look at one column is often followed by one at the next, so those come with it."""
        if place not in self._parsed:
            self._pass_width *= _GROWTH
            following = [k for k in range(place, len(self._names)) if k not in self._parsed]
            places = following[: self._pass_width]
            table = concatenate([part.read_columns(places) for part in self._parts])
            for parsed_place, column in zip(places, table.columns, strict=True):
                self._parsed[parsed_place] = replace(column, positions=self._positions)
        return self._parsed[place]
