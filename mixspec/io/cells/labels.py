"""Ids and class levels. They are labels: the same whatever type the table stores them in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.io.cells.dates import is_date, readings
from mixspec.io.cells.numbers import is_number
from mixspec.io.table import Column, Table, flags, matches, may_hold

# The writer guards text that a spreadsheet would run with an apostrophe, and pandas saves whole
# numbers beside missing ones as 12.0. Neither is part of the label.
_DECORATED = r"^(?:'([=+\-@].*)|(-?\d+)[.,]0)$"
# What nobody sees in a cell: terminal colours, Excel's escapes, control and zero-width characters
_INVISIBLE = r"\x1b\[[0-9;]*m|_x00[01][0-9A-F]_|[\x00-\x08\x0e-\x1f\x7f-\x9f\p{Cf}]"
# What is pasted from a page or a script: <b>, &nbsp;, ** and quotes
_MARKUP = r"""</?[a-zA-Z]+ ?/?>|&nbsp;|^\*\*|\*\*$|^["']+|["']+$"""
SUMMARY_LABEL = r"^(?i:(grand |sub)?totals?|sum|mean|average):?$"  # Total, Grand total: or Mean
_ODD_SPACE = r"[\t-\r\x{a0}\x{2000}-\x{200a}\x{202f}]"  # tabs, line ends, no-break and thin spaces
_MAY_NEED_CLEANING = r"[.,'+#]|[^ -~]|_x00"  # a quick look, which most columns of ids pass
_FROM_R = r"^[1-9](\.\d{1,5})?e\+(0[5-9]|1[0-4])$"  # R writes 100000 as 1e+05, and loses nothing
_ROUNDED = r"^\d[.,]\d+[eE]\+?\d\d$|^\d[eE]\+\d\d$"  # 2.76E+14
_SPREADSHEET_ERROR = r"^#[A-Z/0]+[!?]$"  # such as #REF! or #DIV/0!
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?$"  # -12.5
_NUMBER_WITH_EITHER_MARK = r"^-?\d+([.,]\d+)?$"  # -12.5 or -12,5
_CLOCK = r"[ T](?P<clock>\d\d?:\d\d.*)$"  # all that follows the date in 2024-03-31T06:30
_ZERO_FRACTION_AND_ZONE = r"(\.0+)?\s*(Z|[+-]\d\d:?\d\d)?$"  # the end of 06:30:00.000+01:00
_MANY_LABELS = 300_000  # for fewer, loading a compiled kernel takes longer than it saves
_DAMAGED = {
    _ROUNDED: "was rounded by a spreadsheet. Export the file again with that column as text.",
    _SPREADSHEET_ERROR: "is a spreadsheet's error. Correct the cell.",
}


@dataclass(frozen=True, eq=False)
class Labels:
    codes: np.ndarray  # -1 where missing
    levels: pa.Array

    def take(self, rows: np.ndarray) -> Labels:
        """These rows, keeping only the levels that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes[codes >= 0], minlength=len(self.levels)) > 0
        return Labels(np.append(np.cumsum(used) - 1, -1)[codes], self.levels.filter(used))

    def text(self) -> pa.Array:
        return self.levels.take(pa.array(self.codes, mask=self.codes < 0))


def identifiers(column: Column) -> pa.Array:
    """Ids as strings, with null for a missing one."""
    if pa.types.is_integer(column.values.type):
        return column.values.cast(pa.large_string())
    if pa.types.is_floating(column.values.type):
        return _ids_from_floats(column)
    return _ids_from_text(column)


def _ids_from_floats(column: Column) -> pa.Array:
    values = column.values.to_numpy(zero_copy_only=False)
    rounded = np.abs(values) > 2.0 ** (np.finfo(values.dtype).nmant + 1)
    if rounded.any():
        raise column.error(rounded.argmax(), "has lost digits as a float. Store ids as text.")
    is_whole = values == np.round(values)
    integers = pa.array(np.where(is_whole, values, 0).astype(np.int64))
    return pc.if_else(is_whole, integers.cast(pa.large_string()), column.text())


def _ids_from_text(column: Column) -> pa.Array:
    text = column.text()
    if not may_hold(text, _MAY_NEED_CLEANING):
        return text
    if matches(text, f"{_INVISIBLE}|{_ODD_SPACE}").any():
        visible = pc.replace_substring_regex(text, _INVISIBLE, "")
        plainly_spaced = pc.replace_substring_regex(visible, _ODD_SPACE, " ")
        text = replace(column, values=plainly_spaced).text()
    spelt_by_r = matches(text, _FROM_R)
    if spelt_by_r.any():
        integers = pc.if_else(spelt_by_r, text, None).cast(pa.float64()).cast(pa.int64())
        text = pc.coalesce(integers.cast(text.type), text)
    for pattern, problem in _DAMAGED.items():
        damaged = matches(text, pattern)
        if damaged.any():
            raise column.error(damaged.argmax(), problem)
    return pc.replace_substring_regex(text, _DECORATED, r"\1\2")


def encode(text: pa.Array) -> Labels:
    """Levels in their natural order: by value if all are numbers, otherwise as text."""
    encoded = text.dictionary_encode()
    levels = encoded.dictionary
    sort_key = levels
    if matches(levels, _PLAIN_NUMBER).all():
        sort_key = levels.cast(pa.float64())
    order = pc.sort_indices(sort_key).to_numpy().astype(np.int64)
    rank = np.full(len(order) + 1, -1)
    rank[order] = np.arange(len(order))
    return Labels(rank[encoded.indices.fill_null(-1).to_numpy()], levels.take(order))


def in_order_of_appearance(text: pa.Array) -> Labels:
    """Levels in the order of their first rows."""
    if len(text) <= _MANY_LABELS:
        encoded = text.dictionary_encode()
        return Labels(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary)
    from mixspec.io.cells.occurrences import first_occurrences

    first = first_occurrences(text)
    first_rows = np.flatnonzero(first == np.arange(len(first)))
    code_of_row = np.full(len(first) + 1, -1, np.int32)  # the last is for a missing label
    code_of_row[first_rows] = np.arange(len(first_rows))
    return Labels(code_of_row[first], text.take(first_rows))


def keys(column: Column) -> pa.Array:
    """Ids, with dates in one spelling wherever they can be read in only one way."""
    text = identifiers(column)
    first = text.drop_null()[:1].to_pylist()
    if not (first and is_date(first[0])):
        return text
    encoded = text.dictionary_encode()
    levels = encoded.dictionary
    if matches(levels, r"^\d+$").all():  # codes such as 20240131 need no respelling
        return text
    ways = readings(levels.to_pylist(), column.positions.origins[0].spelling.dates)
    if len(ways) != 1:
        return text
    days = pa.array([date.isoformat() for date in ways[0]], text.type)
    clock = pc.struct_field(pc.extract_regex(levels, _CLOCK), 0)
    clock = pc.replace_substring_regex(clock, _ZERO_FRACTION_AND_ZONE, "")
    clock = pc.replace_substring_regex(clock, r"^(\d+:\d\d)$", r"\1:00")  # 06:30 gains seconds
    timed = matches(clock, "[1-9]")  # midnight stands for the day
    with_clock = pc.binary_join_element_wise(days, clock, pa.scalar(" ", text.type))
    return pc.if_else(timed, with_clock, days).take(encoded.indices)


def row_keys(table: Table, names: Sequence[str]) -> pa.Array:
    """One key a row from these columns; null where any is missing."""
    keys_by_column = [keys(table[name]) for name in names]
    return pc.binary_join_element_wise(*keys_by_column, pa.scalar(" | ", pa.large_string()))


def classes(column: Column, missing: Sequence[str] = ()) -> Labels:
    """The levels of a class effect. Two spellings of what may be one level stop the run."""
    text = keys(column)
    if missing:
        text = _without_codes(text, missing)
    labels = encode(text)
    unmarked = pc.replace_substring_regex(labels.levels, _MARKUP, "")
    # "1 11" and "11 1" are two levels.
    loose = loosely(pc.replace_substring_regex(unmarked, r"(\d) +(\d)", r"\1_\2"))
    first = pc.index_in(loose, loose).to_numpy()
    is_twin = first != np.arange(len(first))
    if is_twin.any():
        level = int(is_twin.argmax())
        raise column.error(
            int((labels.codes == level).argmax()),
            f"differs from {labels.levels[int(first[level])].as_py()!r} only in letter case, "
            "spaces, markup, leading zeros, a full stop or the coding of a letter. Spell them "
            "alike if they are one level, or rename one.",
        )
    return labels


def _without_codes(text: pa.Array, missing: Sequence[str]) -> pa.Array:
    """A numeric code also matches with a decimal comma, or with further zeros after the mark."""
    numbers = {float(code) for code in missing if is_number(code)}
    levels = text.unique()
    numeric_levels = levels.filter(matches(levels, _NUMBER_WITH_EITHER_MARK)).to_pylist()
    codes = [level for level in numeric_levels if float(level.replace(",", ".")) in numbers]
    return pc.if_else(pc.is_in(text, pa.array([*missing, *codes], text.type)), None, text)


def loosely(text: pa.Array) -> pa.Array:
    """To find labels that were probably meant to match: without letter case, spaces, leading zeros,
    a final full stop, and the ways in which Unicode can spell one letter."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKD")
    if may_hold(text, " "):
        text = pc.replace_substring(text, " ", "")
    return pc.utf8_rtrim(pc.utf8_ltrim(pc.utf8_lower(text), "0"), ".")


def index_of(wanted: pa.Array, among: pa.Array) -> np.ndarray:
    """The first place of each wanted label, or -1."""
    if len(among) > _MANY_LABELS and wanted.type == among.type == pa.large_string():
        from mixspec.io.cells.occurrences import first_occurrences

        first = first_occurrences(pa.concat_arrays([among, wanted]))[len(among) :]
        return np.where(first < len(among), first, -1)
    places = pc.index_in(wanted, among, skip_nulls=True)
    return np.asarray(places.fill_null(-1).to_numpy(), np.int64)


def near_misses(absent: pa.Array, among: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Which absent labels would match but for case, spaces or leading zeros, and with what."""
    if not len(absent):
        among = among[:0]  # this saves a pass over them
    twins = index_of(loosely(absent), loosely(among))
    places = np.flatnonzero(twins >= 0)
    return places, among.take(twins[places])


def cross(factors: Sequence[Labels]) -> Labels:
    """The combinations that occur, labelled `a:b`; missing where any factor is."""
    crossed = factors[0]
    for factor in factors[1:]:
        known = (crossed.codes >= 0) & (factor.codes >= 0)
        count = max(1, len(factor.levels))
        pairs, codes = np.unique((crossed.codes * count + factor.codes)[known], return_inverse=True)
        left = crossed.levels.take(pairs // count)
        right = factor.levels.take(pairs % count)
        levels = pc.binary_join_element_wise(left, right, pa.scalar(":", pa.large_string()))
        crossed = Labels(np.full(len(known), -1), levels)
        crossed.codes[known] = codes
    return crossed


def is_present(text: pa.Array) -> np.ndarray:
    return flags(text.is_valid())
