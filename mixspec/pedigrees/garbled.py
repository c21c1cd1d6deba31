"""Parents whose ids were mistyped or damaged. Each would become a founder, and cut a link."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.io.table import flags, matches
from mixspec.pedigrees.unknown import NEGATIVE_ID

_SYMBOL = r"[^\pL\pN\pM]"  # anything but a letter, a digit or an accent
_NOT_A_SYMBOL = r"[\pL\pN\pM]"
_LETTER_AMONG_DIGITS = r"^(\d+\pL\d*|[OolI]\d+)$"  # 12o4
_HERDBOOK_PARENTS = 5  # so many parents spelt one way come from another herdbook


def garbled_parents(unlisted: pa.Array, listed: pa.Array) -> np.ndarray:
    """The places of those parents without a row that have a mark which no listed id has."""
    suspect = matches(unlisted, f"{_SYMBOL}|{_LETTER_AMONG_DIGITS}")
    places = np.flatnonzero(suspect)
    places = places[~matches(unlisted.take(places), NEGATIVE_ID)]  # these are groups
    if not len(places):
        return places
    suspects = unlisted.take(places)
    symbols = pc.replace_substring_regex(suspects, _NOT_A_SYMBOL, "").unique().to_pylist()
    marks = [rf"\x{{{ord(symbol):x}}}" for symbol in sorted(set("".join(symbols)))]
    garbled = flags(pc.starts_with(suspects, "#")) & ~matches(listed, "^#").any()
    for mark in [*marks, _LETTER_AMONG_DIGITS]:
        marked = matches(suspects, mark)
        if 0 < marked.sum() < _HERDBOOK_PARENTS and not matches(listed, mark).any():
            garbled |= marked
    return np.asarray(places[garbled])
