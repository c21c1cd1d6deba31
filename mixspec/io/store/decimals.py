"""Floats as the shortest decimals that read back exactly. The text is Arrow's, but made quicker.

A float x = c·2^q stands for all numbers within ½·2^q of it. Count in units of 10^-m, with m such
that this interval is 1 to 10 units wide. It then holds at most one multiple of ten, which is the
shortest decimal. Failing that, the nearest whole number is (Giulietti 2020, "The Schubfach way to
render doubles"). In those units x is c·5^m / 2^n, with n = -q - m, and the interval's width is
5^m / 2^n. Within the limits below, 64-bit integers hold all that is needed exactly.
"""

import numpy as np
import pyarrow as pa

from mixspec.runtime.jit import helper, kernel

# Beyond these sizes Arrow writes an exponent, and such floats are left to it.
_SMALLEST = 1e-6
_TOO_LARGE = 1e10
_LONGEST = 25  # characters: a sign, a zero, the point and 22 decimals
_POWERS_OF_FIVE = np.array([5**m for m in range(23)], np.uint64)
_POWERS_OF_TEN = np.array([float(10**m) for m in range(23)])
_WHOLE_POWERS_OF_TEN = np.array([10**m for m in range(19)])
_LOG10_OF_2 = float(np.log10(2))


def as_decimals(values: pa.DoubleArray) -> pa.Array:
    """As text, in which a null becomes the empty string."""
    floats = values.fill_null(0).to_numpy()
    sizes = np.abs(floats)
    is_null = values.is_null().to_numpy(zero_copy_only=False)
    is_plain = (sizes >= _SMALLEST) & (sizes < _TOO_LARGE)
    others = values.filter(~(is_plain | is_null)).cast(pa.large_string())
    _, other_offsets, other_characters = others.buffers()

    offsets = np.zeros(len(values) + 1, np.int64)
    characters = np.empty(_LONGEST * len(values), np.uint8)
    _write_all(
        floats,
        floats.view(np.int64),
        is_plain,
        is_null,
        np.frombuffer(other_offsets, np.int64),
        np.frombuffer(other_characters, np.uint8),
        offsets,
        characters,
    )
    buffers = pa.py_buffer(offsets), pa.py_buffer(characters)
    return pa.LargeStringArray.from_buffers(len(values), *buffers)


@kernel
def _write_all(
    floats: np.ndarray,
    bits: np.ndarray,
    is_plain: np.ndarray,
    is_null: np.ndarray,
    other_offsets: np.ndarray,
    other_characters: np.ndarray,
    offsets: np.ndarray,
    characters: np.ndarray,
) -> None:
    end = 0
    other = 0
    for row in range(len(floats)):
        if is_plain[row]:
            characters[end] = ord("-")  # which the digits of a positive number overwrite
            end += int(floats[row] < 0)
            digits, decimals = _shortest(abs(floats[row]), bits[row])
            end = _write_decimal(digits, decimals, characters, end)
        elif not is_null[row]:
            for k in range(other_offsets[other], other_offsets[other + 1]):
                characters[end] = other_characters[k]
                end += 1
            other += 1
        offsets[row + 1] = end


@helper
def _shortest(size: float, bits: int) -> tuple[int, int]:
    """The digits as a whole number, and how many of them are decimals."""
    c = (bits & (2**52 - 1)) + 2**52
    q = ((bits >> 52) & 0x7FF) - 1075
    m = int(-q * _LOG10_OF_2) + 1
    n = -q - m
    # The estimate is a few units off. So the rest is small, and right though both terms overflow.
    estimate = int(size * _POWERS_OF_TEN[m])
    rest = int(np.int64(np.uint64(c) * _POWERS_OF_FIVE[m] - np.uint64(estimate << n)))
    whole = estimate + (rest >> n)
    fraction = rest & ((1 << n) - 1)

    width = int(np.int64(_POWERS_OF_FIVE[m]))
    tens, last_digit = divmod(whole, 10)
    above_ten = (last_digit << n) + fraction
    if 2 * above_ten < width:
        digits = tens
    elif 2 * ((10 << n) - above_ten) < width:
        digits = tens + 1
    else:
        rounds_up = 2 * fraction + whole % 2 > 1 << n  # a tie goes to the even digit
        return whole + int(rounds_up), m
    decimals = m - 1
    while decimals > 0 and digits % 10 == 0:
        digits //= 10
        decimals -= 1
    return digits, decimals


@helper
def _write_decimal(digits: int, decimals: int, characters: np.ndarray, start: int) -> int:
    """From the last digit to the first. Returns where the text ends."""
    count = 17
    while count > decimals + 1 and digits < _WHOLE_POWERS_OF_TEN[count - 1]:
        count -= 1
    count = max(count, decimals + 1)
    end = start + count + int(decimals > 0)
    point = end - 1 - decimals if decimals else -1
    ten = np.uint64(10)
    rest = np.uint64(digits)
    for place in range(end - 1, start - 1, -1):
        if place == point:
            characters[place] = ord(".")
        else:
            characters[np.uint64(place)] = np.uint64(ord("0")) + rest % ten
            rest //= ten
    return end
