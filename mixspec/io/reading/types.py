"""The column types of pandas and Arrow, reduced to numbers, text, flags and local dates."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

LIKE_THOUSANDS = r"^(-?[1-9]\d{0,2}\.\d{3})$"  # 1.234


def series_array(series: pd.Series) -> pa.Array:
    """Values for which Arrow has no type, or no single one, become text."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = plain(series_array(series.cat.categories.to_series()))
        codes = series.cat.codes.to_numpy()
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    if series.dtype != object or "mixed" not in pd.api.types.infer_dtype(series):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(series, from_pandas=True)
    return pa.array(series.astype("string"), from_pandas=True)


def register_pandas_types() -> None:
    """Until pandas has handed Arrow a period, Arrow reads those of a file as bare numbers."""
    pa.array(pd.array([], "period[D]"))


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(values: pa.Array) -> pa.Array:
    """In one piece and in one of the plain types. A duration becomes a number of days."""
    if isinstance(values, pa.ChunkedArray):
        values = in_one_piece(values)
    if isinstance(values, pa.FloatingPointArray | pa.IntegerArray):
        return values
    data_type = values.type
    if pa.types.is_dictionary(data_type):
        return plain(values.dictionary).take(values.indices)
    if isinstance(data_type, pa.BaseExtensionType):  # intervals and periods, as pandas prints them
        return pa.array(values.to_pandas().astype("string"), pa.large_string(), from_pandas=True)
    if pa.types.is_duration(data_type):
        days = values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D")
        return pa.array(days, from_pandas=True)
    if pa.types.is_timestamp(data_type) and data_type.tz:  # the date on the local clock
        return pa.array(values.to_pandas().dt.tz_localize(None))
    if pa.types.is_decimal(data_type):
        return _from_decimal(values)
    is_text = data_type in (pa.string(), pa.string_view(), pa.null())
    return values.cast(pa.large_string()) if is_text else values


def _from_decimal(values: pa.Array) -> pa.Array:
    """Whole numbers keep all their digits, since they may be ids."""
    with suppress(pa.ArrowInvalid):
        return values.cast(pa.int64())
    text = values.cast(pa.large_string())
    return text if values.type.scale == 0 else text.cast(pa.float64())


def unambiguous_text(values: pa.Array, decimal: str | None) -> pa.Array:
    """As text in which the number 1.234 does not read as thousands with a decimal comma."""
    text = values.cast(pa.large_string())
    if decimal == "," and pa.types.is_floating(values.type):
        return pc.replace_substring_regex(text, LIKE_THOUSANDS, r"\10")  # the group, and a zero
    return text
