"""Giving a result's tables the ids and the index of the DataFrames that it was made from.

Ids are labels, which results hold and save as text. Only the tables that users take are converted.
"""

from collections.abc import Collection, Mapping

import pandas as pd
import pyarrow as pa

from mixspec.io.origin import FrameType
from mixspec.io.table import matches

INTEGER_IDS = "integer_ids"  # the key in a result's document, which only such results have
_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"  # neither 007 nor too long for 64 bits


def were_integers(labels: pa.Array, *sources: FrameType | None) -> bool:
    """Whether these labels should come back as integers.

    `sources` tell how each input held them, and the first that was a DataFrame decides.
    """
    in_frames = [source for source in sources if source is not None]
    if not in_frames or in_frames[0] != "number":
        return False
    return _are_integers(labels)


def _are_integers(labels: pa.Array) -> bool:
    return bool(matches(labels.drop_null(), _INTEGER).all())


def as_integers(text: pd.Series) -> pd.Series:
    """As int64, or as Int64 if some are missing. Labels that are not all integers stay text."""
    labels = pa.array(text, pa.large_string(), from_pandas=True)
    if not _are_integers(labels):
        return text
    integers = labels.cast(pa.int64())
    if integers.null_count:
        values = pd.Int64Dtype().__from_arrow__(integers)
    else:
        values = integers.to_numpy().copy()  # Arrow's own buffer is read-only
    return pd.Series(values, text.index, name=text.name)


def with_integer_ids(table: pd.DataFrame, columns: Collection[str]) -> pd.DataFrame:
    return table.assign(**{name: as_integers(table[name]) for name in columns if name in table})


def with_frame_index(table: pd.DataFrame, indexes: Mapping[str, pd.Index]) -> pd.DataFrame:
    """With a last column `index`: the label that each `line` has in the DataFrame it came from.

    `indexes` are by the names that the column `file` holds. A table from one input lacks it.
    """
    pieces = []
    for name, index in indexes.items():
        lines = table["line"]
        if "file" in table:
            lines = lines[table["file"] == name]
        if len(lines):
            labels = index.take(lines.to_numpy() - 1).to_flat_index()
            pieces.append(pd.Series(labels, lines.index))
    if not pieces:
        return table
    column = pd.concat(pieces)
    if len(column) < len(table):  # rows from files have no label, which must not make floats
        column = column.convert_dtypes()
    return table.assign(index=column)
