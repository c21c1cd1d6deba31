"""Numbers from cells, with decimal points or commas and grouped thousands."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.io.table import Column, flags, matches
from mixspec.naming import option

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"  # 12, -1.5, .5 or 2e-3
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: a fraction or a thousand
_SPACES = "[ '\u00a0\u202f\u2019]"  # the spaces and apostrophes that group thousands
_SPACED = rf"^[+-]?\d{{1,3}}({_SPACES}\d{{3}})+([.,]\d+)?$"  # 1 234,5 or 1'234
_DECIMAL = {
    ".": r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)\.\d+([eE][+-]?\d+)?$",  # 1.5 or 1,234.5
    ",": r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][+-]?\d+)?$",  # 1,5 or 1.234,5
}
_GROUPED = r"^[+-]?[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+)$"  # 1,234,567 or 1.234.567
_FIRST_ROWS = 2000
_CACHED_COLUMNS = 8  # so many are checked at once, while they are in the processor's cache
_WITH_UNIT = (  # 4.1%, 30 kg or 100d
    r"^[+-]?\d[\d.,]*(?P<unit> ?[%‰°€]\pL?| \pL[\pL/]*\.?|(?i:[km]?g|m?l|[cm]m|lbs?|d|days?))"
    r"(?: [\d:.]+)?$"  # pandas may write 100 days 00:00:00
)
_MOST_CLASSES_WITH_UNIT = 10  # as in a trial with doses of 0 kg, 2 kg and 4 kg


def decimal_marks(text: pa.Array) -> str:
    """The decimal marks that unambiguous numbers among these strings use."""
    clear = text.filter(~matches(text, _AMBIGUOUS))
    return "".join(mark for mark, pattern in _DECIMAL.items() if matches(clear, pattern).any())


def numbers(column: Column, missing: Sequence[str] = ()) -> np.ndarray:
    """Floats, with NaN for missing cells and for those that equal a code in `missing`."""
    values, unreadable = try_numbers(column, missing)
    if unreadable.any():
        raise column.error(
            int(unreadable.argmax()),
            "is not a number. Correct it or, if it means missing, name it with "
            f"{option('missing')}.",
        )
    return values


def number_matrix(columns: Sequence[Column]) -> tuple[np.ndarray, bool]:
    """Columns × rows, and whether any is missing."""
    shape = (len(columns), len(columns[0].values))
    # Arrow's allocator reuses its pages, and fresh ones cost more than filling them.
    values = np.frombuffer(pa.allocate_buffer(8 * shape[0] * shape[1]), float).reshape(shape)
    has_gaps = False
    for start in range(0, len(columns), _CACHED_COLUMNS):
        batch = columns[start : start + _CACHED_COLUMNS]
        block = values[start : start + _CACHED_COLUMNS]
        with contextlib.suppress(pa.ArrowException, TypeError):  # text, nulls or dates
            np.concatenate([column.values.to_numpy() for column in batch], out=block.reshape(-1))
            if np.isfinite(np.vdot(block, block)):
                continue
        block[:] = [numbers(column) for column in batch]
        has_gaps |= bool(np.isnan(block.sum()))
    return values, has_gaps


def try_numbers(column: Column, missing: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Floats, and which cells hold something that is not a finite number."""
    values = _plain_numbers(column)
    unreadable = np.zeros(len(column.values), bool)
    if values is None:
        text = column.text()
        text = pc.if_else(pc.is_in(text, pa.array(missing, text.type)), None, text)
        text = _with_decimal_points(column, text)
        readable = matches(text, NUMBER)
        unreadable = ~readable & flags(text.is_valid())
        values = _floats(pc.if_else(readable, text, None))
    unreadable |= np.isinf(values)
    codes = [float(code) for code in missing if is_number(code)]
    # Single precision holds -99.9 as -99.9000015, and a wider type that was cast from it does too.
    is_single = column.values.type == pa.float32()
    inexact = [code for code in codes if abs(code) < 1e38 and (is_single or code % 1)]
    codes += np.array(inexact, np.float32).tolist()
    if codes:
        values = np.where(np.isin(values, codes), np.nan, values)
    return values, unreadable


def refuse_units(column: Column) -> None:
    """Amounts such as 100 days or 4.1% are text, and would make a class of each value."""
    text = column.text()
    levels = text.unique().drop_null()
    units = pc.struct_field(pc.extract_regex(levels, _WITH_UNIT), 0).drop_null()
    is_most = len(units) > max(_MOST_CLASSES_WITH_UNIT, len(levels) / 2)
    if is_most and len(units.unique()) <= 3:
        raise column.error(
            int(matches(text, _WITH_UNIT).argmax()),
            "is a number with a unit. Remove the unit for a covariate, or write "
            f"C({column.name}) for a class effect.",
        )


def is_number(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(np.isfinite(float(text)))
    return False


def _floats(values: pa.Array) -> np.ndarray:
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def may_have_decimal_commas(column: Column) -> bool:
    return any(
        origin.semicolons or "," in origin.decimal_seen or origin.spelling.decimal == ","
        for origin in column.positions.origins
    )


def _plain_numbers(column: Column) -> np.ndarray | None:
    """The quick way, for a column that needs no interpretation."""
    if column.is_text and may_have_decimal_commas(column):
        return None
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        values = _floats(column.values)
        if column.is_text and not column.positions.origins[0].spelling.decimal:
            _refuse_grouping_points(column, values)
        return values
    return None


def _refuse_grouping_points(column: Column, values: np.ndarray) -> None:
    """1.250 beside 87: whatever writes 1.25 with a final zero would write 87.000."""
    text = column.values[:_FIRST_ROWS]
    values = values[:_FIRST_ROWS]
    pointed = flags(pc.match_substring(text, "."))
    if not pointed.any() or not matches(text, _AMBIGUOUS)[pointed].all():
        return
    padded = pointed & flags(pc.ends_with(text, "0"))
    if padded.any() and (values[~pointed] > 5 * np.median(values[pointed])).any():
        raise column.error(padded.argmax(), _ask_for_mark())


def _ask_for_mark() -> str:
    return (
        "could be a fraction or thousands. Name the decimal mark: "
        f"{option('decimal', '.')} or {option('decimal', ',')}"
    )


def _with_decimal_points(column: Column, text: pa.Array) -> pa.Array:
    """The text with a point for each decimal mark, and with no marks between thousands."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    spaced = matches(text, _SPACED)
    if spaced.any():
        text = pc.if_else(spaced, pc.replace_substring_regex(text, _SPACES, ""), text)
    ambiguous = matches(text, _AMBIGUOUS)
    comma = matches(text, _DECIMAL[","]) & ~ambiguous
    point = matches(text, _DECIMAL["."]) & ~ambiguous
    whole = matches(text, _GROUPED) & ~ambiguous
    comma |= ambiguous & spaced
    for file in np.unique(column.positions.file[ambiguous & ~spaced]):
        in_file = column.positions.file == file
        marks_in_column = ""
        if point[in_file].any():
            marks_in_column += "."
        if comma[in_file].any():
            marks_in_column += ","
        doubtful = ambiguous & ~spaced & in_file
        if _settle_mark(column, text, doubtful, marks_in_column) == ",":
            comma[doubtful] = True
        else:
            point[doubtful] = True
    text = pc.if_else(point | whole, pc.replace_substring(text, ",", ""), text)
    text = pc.if_else(comma | whole, pc.replace_substring(text, ".", ""), text)
    return pc.if_else(comma, pc.replace_substring(text, ",", "."), text)


def _settle_mark(column: Column, text: pa.Array, doubtful: np.ndarray, in_column: str) -> str:
    """The decimal mark of a file's ambiguous cells: by the option, the column, or else the file."""
    row = int(doubtful.argmax())
    origin = column.positions.origins[column.positions.file[row]]
    mark = in_column if in_column else origin.decimal_seen
    if origin.spelling.decimal:
        mark = origin.spelling.decimal
    if not mark and not origin.semicolons and not matches(text, ",")[doubtful].any():
        mark = "."
    if len(mark) != 1:
        raise column.error(row, _ask_for_mark())
    return mark
