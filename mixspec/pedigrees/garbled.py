"""Parents whose ids were mistyped or damaged. Each would become a founder, and cut a link."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.io.table import flags, matches

_SYMBOL = r"[^\pL\pN\pM]"
_LETTER_AMONG_DIGITS = r"^(\d+\pL\d*|[OolI]\d+)$"  # 12o4
_CUSTOM = 5  # so many parents spelt one way come from another herdbook


def garbled_parents(unlisted: pa.Array, listed: pa.Array) -> np.ndarray:
    """The places of those parents without a row that have a mark which no listed id has."""
    suspect = matches(unlisted, f"{_SYMBOL}|{_LETTER_AMONG_DIGITS}")
    places = np.flatnonzero(suspect)
    places = places[~matches(unlisted.take(places), r"^-\d+$")]  # these are groups
    if not len(places):
        return places
    suspects = unlisted.take(places)
    symbols = pc.replace_substring_regex(suspects, r"[\pL\pN\pM]", "").unique().to_pylist()
    marks = [rf"\x{{{ord(symbol):x}}}" for symbol in sorted(set("".join(symbols)))]
    garbled = flags(pc.starts_with(suspects, "#")) & ~matches(listed, "^#").any()
    for mark in [*marks, _LETTER_AMONG_DIGITS]:
        marked = matches(suspects, mark)
        if 0 < marked.sum() < _CUSTOM and not matches(listed, mark).any():
            garbled |= marked
    return np.asarray(places[garbled])
