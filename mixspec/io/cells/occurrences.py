"""Equal strings among millions, such as a national pedigree's ids.

Arrow's hash table grows as it fills, and copies each string. This one has its size from the start,
and holds only row numbers, so it waits less on memory.
"""

import numpy as np
import pyarrow as pa

from mixspec.runtime.jit import as_int, helper, kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ROW_BITS = np.uint64(32)  # a slot holds half of a string's hash, and its row + 1 in so many bits
_ROW_MASK = np.uint64(2**32 - 1)


def first_occurrences(text: pa.LargeStringArray) -> np.ndarray:
    """For each string, the first row that has it; -1 for null."""
    _, offset_buffer, character_buffer = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(text) + 1, 8 * text.offset)
    characters = np.frombuffer(character_buffer, np.uint8)
    rows = np.flatnonzero(text.is_valid().to_numpy(zero_copy_only=False))
    hashes = np.empty(len(rows), np.uint64)
    _hash(offsets, characters, rows, hashes)
    slot_count = 1 << (3 * len(rows) // 2).bit_length()
    first = np.full(len(text), -1)
    _search(offsets, characters, rows, hashes, np.zeros(slot_count, np.uint64), first)
    return first


@kernel
def _hash(
    offsets: np.ndarray, characters: np.ndarray, rows: np.ndarray, hashes: np.ndarray
) -> None:
    for k, row in enumerate(rows):
        value = _MULTIPLIER
        for character in characters[offsets[row] : offsets[row + 1]]:
            value = (value ^ np.uint64(character)) * _MULTIPLIER
            value ^= value >> _ROW_BITS
        hashes[k] = value


@kernel
def _search(
    offsets: np.ndarray,
    characters: np.ndarray,
    rows: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    first: np.ndarray,
) -> None:
    """A string takes the first empty slot from its hash on, unless it meets its equal before."""
    last_slot = len(slots) - 1
    for k, row in enumerate(rows):
        tag = hashes[k] & ~_ROW_MASK
        slot = np.int64(hashes[k]) & last_slot
        while slots[slot]:
            earlier = as_int(slots[slot] & _ROW_MASK) - 1
            if slots[slot] & ~_ROW_MASK == tag and _are_equal(offsets, characters, earlier, row):
                first[row] = earlier
                break
            slot = (slot + 1) & last_slot
        else:
            slots[slot] = tag | np.uint64(row + 1)
            first[row] = row


@helper
def _are_equal(offsets: np.ndarray, characters: np.ndarray, left: int, right: int) -> bool:
    length = offsets[left + 1] - offsets[left]
    if length != offsets[right + 1] - offsets[right]:
        return False
    differences = 0
    for k in range(length):
        differences |= characters[offsets[left] + k] ^ characters[offsets[right] + k]
    return differences == 0
