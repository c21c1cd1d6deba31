"""Numbers from cells, with decimal points or commas and grouped thousands."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.io.table import Column, flags, matches

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: a fraction or a thousand
_SPACES = "[ '\u00a0\u202f\u2019]"
_DECIMAL = {
    ".": r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)\.\d+([eE][+-]?\d+)?$",
    ",": r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][+-]?\d+)?$",
}
_GROUPED = r"^[+-]?[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+)$"
_NAME_THE_MARK = (
    "could be a fraction or thousands. Name the decimal mark: --decimal . or --decimal ,"
)
_FIRST_ROWS = 2000
_WITH_UNIT = (
    r"^[+-]?\d[\d.,]*(?P<unit> ?[%‰°€]\pL?| \pL[\pL/]*\.?|(?i:[km]?g|m?l|[cm]m|lbs?|d|days?))"
    r"(?: [\d:.]+)?$"  # pandas may write 100 days 00:00:00
)
_MOST_CLASSES_WITH_UNIT = 10  # as in a trial with doses of 0 kg, 2 kg and 4 kg


def decimal_marks(text: pa.Array) -> str:
    """The decimal marks that unambiguous numbers among these strings use."""
    clear = text.filter(~matches(text, _EITHER))
    return "".join(mark for mark, pattern in _DECIMAL.items() if matches(clear, pattern).any())


def numbers(column: Column, missing: Sequence[str] = ()) -> np.ndarray:
    """Floats, with NaN for missing cells and for those that equal a code in `missing`."""
    values, unreadable = try_numbers(column, missing)
    if unreadable.any():
        raise column.error(
            int(unreadable.argmax()),
            "is not a number. Correct it or, if it means missing, name it with --missing.",
        )
    return values


def number_matrix(columns: Sequence[Column]) -> tuple[np.ndarray, bool]:
    """Columns × rows, and whether any is missing."""
    shape = len(columns), len(columns[0].values)
    # Arrow's allocator reuses its pages, and fresh ones cost more than filling them.
    values = np.frombuffer(pa.allocate_buffer(8 * shape[0] * shape[1]), float).reshape(shape)
    gaps = False
    for start in range(0, len(columns), 8):  # checked while they are in the cache
        some, block = columns[start : start + 8], values[start : start + 8]
        with contextlib.suppress(pa.ArrowException, TypeError):  # text, nulls or dates
            np.concatenate([column.values.to_numpy() for column in some], out=block.reshape(-1))
            if np.isfinite(np.vdot(block, block)):
                continue
        block[:] = [numbers(column) for column in some]
        gaps |= bool(np.isnan(block.sum()))
    return values, gaps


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
    return np.where(np.isin(values, codes), np.nan, values) if codes else values, unreadable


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
    text, values = column.values[:_FIRST_ROWS], values[:_FIRST_ROWS]
    pointed = flags(pc.match_substring(text, "."))
    if not pointed.any() or not matches(text, _EITHER)[pointed].all():
        return
    padded = pointed & flags(pc.ends_with(text, "0"))
    if padded.any() and (values[~pointed] > 5 * np.median(values[pointed])).any():
        raise column.error(padded.argmax(), _NAME_THE_MARK)


def _with_decimal_points(column: Column, text: pa.Array) -> pa.Array:
    text = pc.replace_substring(text, "\u2212", "-")
    spaced = matches(text, rf"^[+-]?\d{{1,3}}({_SPACES}\d{{3}})+([.,]\d+)?$")
    if spaced.any():
        text = pc.if_else(spaced, pc.replace_substring_regex(text, _SPACES, ""), text)
    either = matches(text, _EITHER)
    comma, point = (matches(text, _DECIMAL[mark]) & ~either for mark in ",.")
    whole = matches(text, _GROUPED) & ~either
    comma |= either & spaced
    for file in np.unique(column.positions.file[either & ~spaced]):
        here = column.positions.file == file
        own = "." * bool(point[here].any()) + "," * bool(comma[here].any())
        doubtful = either & ~spaced & here
        (comma if _settle_mark(column, text, doubtful, own) == "," else point)[doubtful] = True
    text = pc.if_else(point | whole, pc.replace_substring(text, ",", ""), text)
    text = pc.if_else(comma | whole, pc.replace_substring(text, ".", ""), text)
    return pc.if_else(comma, pc.replace_substring(text, ",", "."), text)


def _settle_mark(column: Column, text: pa.Array, doubtful: np.ndarray, in_column: str) -> str:
    """The decimal mark of a file's ambiguous cells: by the option, the column, or else the file."""
    row = int(doubtful.argmax())
    origin = column.positions.origins[column.positions.file[row]]
    mark = origin.spelling.decimal or in_column or origin.decimal_seen
    if not mark and not origin.semicolons and not matches(text, ",")[doubtful].any():
        mark = "."
    if len(mark) != 1:
        raise column.error(row, _NAME_THE_MARK)
    return mark
