"""The ways to write an unknown animal."""

import pyarrow as pa
import pyarrow.compute as pc

from mixspec.io.table import matches

NEGATIVE_ID = r"^-\d+$"  # other programs code a group of unknown parents so
# A country's or breed's letters before a number of zeros, as in NOR000000000000
_LETTERED_ZERO = r"[A-Za-z]{2,7}[ -]?0{7,}"
# 0 (full-width too), 0.00, 00-0000, and Interbull's UUUUUUUUUUUUUUUUUUU or UUUUUUU000000000000
UNKNOWN = rf"^([0\x{{ff10}}]+([-.,/ ]0+)*|[Uu]{{3,}}0*|[-?]|(?i:unknown|none)|{_LETTERED_ZERO})$"


def without_unknown(ids: pa.Array, real: pa.Array | None = None) -> pa.Array:
    """With null for each unknown animal. Ids in `real` are animals, however they are spelt."""
    unknown = matches(ids, UNKNOWN)
    if real is not None and len(real) and unknown.any():
        unknown &= ~pc.is_in(ids, real).to_numpy(zero_copy_only=False)
    return pc.if_else(unknown, None, ids)


def counted_from_zero(animals: pa.Array) -> pa.Array:
    """Ids such as COW0000000 that have a row, as COW0000001 has: the first of a series."""
    candidates = animals.filter(pc.ends_with(animals, "0000000"))
    zeros = candidates.filter(matches(candidates, f"^{_LETTERED_ZERO}$")).unique()
    if not len(zeros):
        return zeros
    successors = pc.replace_substring_regex(zeros, "0$", "1")
    return zeros.filter(pc.is_in(successors, animals))
