"""Calls at two bits each, in PLINK 1's coding: a row for each SNP, and four animals to a byte.

    00 two copies of the counted allele    10 one copy    11 none    01 missing

The first animal has the lowest bits, and a row is padded with missing calls.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from mixspec.runtime.jit import as_int, helper, kernel
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import in_parallel

NO_CALL = -1  # among unpacked counts of an allele
LOW_BITS = 0x5555555555555555  # of each call in a word
FOUR_MISSING = 0x55  # a byte of missing calls, and so also the low bit of each of its calls

_CODE_OF_COUNT = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)  # NO_CALL indexes the last
_COUNT_OF_CODE = np.array([2, NO_CALL, 1, 0], np.int8)
_SHIFTS = np.arange(0, 8, 2)
_COUNTS_OF_BYTE = _COUNT_OF_CODE[(np.arange(256)[:, None] >> _SHIFTS) & 3]
_BLOCK_ROWS = 255  # a tally over so many SNPs fits in a byte


def width_for(animals: int) -> int:
    """The bytes in a row."""
    return (animals + 3) // 4


def row_blocks(rows: int) -> Iterator[slice]:
    for start in range(0, rows, _BLOCK_ROWS):
        yield slice(start, min(rows, start + _BLOCK_ROWS))


def empty_calls(snps: int, animals: int) -> np.ndarray:
    """Room for calls, if the machine has it."""
    width = width_for(animals)
    job = f"Holding {snps:,} SNPs of {animals:,} animals"
    require_memory(snps * width, job, "Use fewer SNPs, or a machine with more memory.")
    return np.empty((snps, width), np.uint8)


def missing_calls(snps: int, animals: int) -> np.ndarray:
    calls = empty_calls(snps, animals)
    calls.fill(FOUR_MISSING)
    return calls


def pack(counts: np.ndarray) -> np.ndarray:
    """From SNPs × animals of 0, 1, 2 and NO_CALL."""
    padding = -counts.shape[1] % 4
    padded = np.pad(counts, [(0, 0), (0, padding)], constant_values=NO_CALL)
    codes = _CODE_OF_COUNT[padded]
    packed = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    return np.ascontiguousarray(packed)


def unpack(calls: np.ndarray, animals: int) -> np.ndarray:
    """SNPs × animals of 0, 1, 2 and NO_CALL, as int8."""
    counts = _COUNTS_OF_BYTE.take(calls, axis=0)
    return counts.reshape(len(calls), 4 * calls.shape[1])[:, :animals]


def swap_alleles(calls: np.ndarray, rows: np.ndarray) -> None:
    """In place, make these SNPs count their other allele: 00 and 11 change places."""
    for block in row_blocks(len(rows)):
        codes = calls[rows[block]]
        homozygous = ~(codes ^ codes >> 1) & FOUR_MISSING
        calls[rows[block]] = codes ^ homozygous * 3


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The number of bits that are set, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@helper
def missing_bits(word: int) -> int:
    """The low bit of each missing call."""
    return word & ~(word >> 1) & LOW_BITS


@helper
def _tally(word: int, chosen: int) -> tuple[int, int, int]:
    """Among the chosen calls of a word: those with no copy, one copy and two copies."""
    high = word >> 1
    none = popcount(word & high & chosen)
    one = popcount(~word & high & chosen)
    two = popcount(~word & ~high & chosen)
    return none, one, two


@kernel
def _count_genotypes(calls: np.ndarray, chosen: np.ndarray, counts: np.ndarray) -> None:
    whole = len(chosen) // 8 * 8  # the bytes that fill words
    chosen_words = chosen[:whole].view(np.int64)
    for snp in range(len(calls)):
        words = calls[snp, :whole].view(np.int64)
        none = one = two = 0
        for k in range(len(words)):
            tally = _tally(words[k], chosen_words[k])
            none += tally[0]
            one += tally[1]
            two += tally[2]
        for k in range(whole, len(chosen)):
            tally = _tally(as_int(calls[snp, k]), as_int(chosen[k]))
            none += tally[0]
            one += tally[1]
            two += tally[2]
        counts[snp, 0] = none
        counts[snp, 1] = one
        counts[snp, 2] = two


def count_genotypes(calls: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """SNPs × 3: how many of the marked animals have 0, 1 and 2 copies."""
    bits = np.zeros((len(is_counted), 2), bool)
    bits[:, 0] = is_counted
    chosen = np.packbits(bits, bitorder="little")
    counts = np.empty((len(calls), 3), np.int64)

    def count(block: slice) -> None:
        _count_genotypes(calls[block], chosen, counts[block])

    in_parallel(count, row_blocks(len(calls)))
    return counts


@kernel
def _tally_missing(calls: np.ndarray, rows: np.ndarray, tallies: np.ndarray) -> None:
    """`tallies` is 4 × bytes, by a call's place in its byte, so that the inner loop vectorises."""
    for row in rows:
        codes = calls[row]
        for place in range(4):
            tally = tallies[place]
            bits = np.uint8(3 << 2 * place)
            missing = np.uint8(1 << 2 * place)
            for k in range(len(codes)):
                tally[k] += (codes[k] & bits) == missing


def count_missing(calls: np.ndarray, animals: int, rows: np.ndarray | None = None) -> np.ndarray:
    """For each animal, its calls with the code 01 in these rows, or in all."""
    if rows is None:
        rows = np.arange(len(calls))
    total = np.zeros((4, calls.shape[1]), np.int64)
    for block in row_blocks(len(rows)):
        tallies = np.zeros(total.shape, np.uint8)
        _tally_missing(calls, rows[block], tallies)
        total += tallies
    return total.T.ravel()[:animals]


@helper
def _copy_one(source: np.ndarray, start: int, target: np.ndarray, place: int) -> None:
    code = (source[start >> 2] >> 2 * (start & 3)) & 3
    shift = 2 * (place & 3)
    target[place >> 2] = (target[place >> 2] & ~(3 << shift)) | (code << shift)


@helper
def _copy_run(source: np.ndarray, start: int, target: np.ndarray, place: int, count: int) -> None:
    """Call by call at both ends, and by whole bytes of the target between them."""
    head = min(count, -place & 3)
    for k in range(head):
        _copy_one(source, start + k, target, place + k)
    whole = max(0, (count - head - 1) >> 2)  # a call is left over, as each byte reads the next
    if whole:
        shift = 2 * ((start + head) & 3)
        lower = source[(start + head) >> 2 :]
        upper = lower[1:]
        written = target[(place + head) >> 2 :]
        for k in range(whole):
            written[k] = (lower[k] >> shift) | (upper[k] << (8 - shift))
    for k in range(head + 4 * whole, count):
        _copy_one(source, start + k, target, place + k)


@kernel
def _copy_runs(source: np.ndarray, target: np.ndarray, rows: np.ndarray, runs: np.ndarray) -> None:
    for pair in range(len(rows)):
        source_row = source[rows[pair, 0]]
        target_row = target[rows[pair, 1]]
        for run in range(len(runs)):
            _copy_run(source_row, runs[run, 0], target_row, runs[run, 1], runs[run, 2])


def copy_calls(
    source: np.ndarray,
    source_cells: tuple[np.ndarray, np.ndarray],
    target: np.ndarray,
    target_cells: tuple[np.ndarray, np.ndarray],
) -> None:
    """Each of the cells is a pair: the numbers of some SNPs, and those of some animals."""
    source_rows, source_animals = source_cells
    target_rows, target_animals = target_cells
    # A run is a stretch of animals that are neighbours on both sides.
    starts_run = np.ones(len(source_animals), bool)
    starts_run[1:] = (np.diff(source_animals) != 1) | (np.diff(target_animals) != 1)
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=len(source_animals))
    runs = np.column_stack([source_animals[starts], target_animals[starts], lengths])
    rows = np.column_stack([source_rows, target_rows])
    _copy_runs(source, target, rows, runs)


def take_calls(calls: np.ndarray, rows: np.ndarray, animals: np.ndarray) -> np.ndarray:
    """A copy with these SNPs and animals, in this order."""
    taken = missing_calls(len(rows), len(animals))
    copy_calls(calls, (rows, animals), taken, (np.arange(len(rows)), np.arange(len(animals))))
    return taken


def compact_calls(calls: np.ndarray, rows: np.ndarray, animals: np.ndarray) -> np.ndarray:
    """As `take_calls` for rows in rising order, but in the memory of `calls`, which it spoils."""
    width = width_for(len(animals))
    compact = calls.reshape(-1)[: len(rows) * width].reshape(len(rows), width)
    for block in row_blocks(len(rows)):  # no block reaches a row that has yet to be read
        compact[block] = take_calls(calls, rows[block], animals)
    return compact
