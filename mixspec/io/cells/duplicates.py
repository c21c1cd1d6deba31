"""Rows that were given twice, told apart from rows that are equal by chance.

Rows are compared by their hashes. In a narrow table of coarse values, such as sire, herd and a 0/1
trait, most rows repeat by chance. So repeats count as copies only in patterns that chance does not
make: far too many of them, a long block in the same order, or every row twice.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixspec.errors import InputError
from mixspec.io.origin import Positions
from mixspec.naming import option

_FEWEST_COPIES = 10
_OVER_CHANCE = 20  # a repeatability of 0.997 makes an animal's values agree this much more often
_WINDOW = 16  # consecutive rows that locate a copied block
_LEAST_SURPRISE = 40  # minus the log of the chance that a block's measurements all agree
_HASHED_POINTS = 32  # of a spectrum
_FINE = 0.05  # the chance that two measurements agree, below which they can identify a record
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Copies(NamedTuple):
    rows: np.ndarray
    originals: np.ndarray  # for each, an earlier row that equals it


def row_hashes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """One number for each of so many rows, which is equal where all the columns are."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes) * _MULTIPLIER + pd.util.hash_array(column)
    return hashes


def spectrum_hashes(spectra: np.ndarray) -> np.ndarray:
    """`row_hashes` of enough points to tell spectra apart."""
    step = max(1, spectra.shape[1] // _HASHED_POINTS)
    return row_hashes(spectra[:, ::step].T, len(spectra))


def seldom_agree(measured: np.ndarray) -> bool:
    """Whether these `row_hashes` are of fine measurements, and not of scores or counts."""
    return _equal_pairs(measured) < _FINE * len(measured) * (len(measured) - 1) / 2


def repeats(hashes: np.ndarray) -> Copies:
    """All rows that equal an earlier one."""
    codes = pd.factorize(hashes)[0]  # numbered in order of first appearance
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    rows = np.flatnonzero(~is_first)
    return Copies(rows, np.flatnonzero(is_first)[codes[rows]])


def may_hold_copies(hashes: np.ndarray) -> bool:
    """If not, `wholesale_copies` finds none, whatever further columns are hashed with these."""
    counts = _counts(hashes)
    repeated_rows = len(hashes) - len(counts)
    return repeated_rows >= _FEWEST_COPIES or bool((counts > 1).all())


def wholesale_copies(
    whole_rows: np.ndarray, measured: np.ndarray | None = None, design: np.ndarray | None = None
) -> Copies | None:
    """The rows that were given twice, if they are more than a few and not there by chance.

    All three are `row_hashes`: of the whole rows, of their measurements, and of the effects under
    which those were taken. Give the first alone for rows that cannot be equal by chance, such as
    spectra.
    """
    repeated = repeats(whole_rows)
    if len(repeated.rows) == 0:
        return None
    if _every_row_is_copied(whole_rows):
        return repeated
    if len(repeated.rows) < _FEWEST_COPIES:
        return None
    if measured is None or design is None:
        return repeated
    all_pairs = len(measured) * (len(measured) - 1) / 2
    by_chance = _equal_pairs(design) * _equal_pairs(measured) / all_pairs
    if len(repeated.rows) >= _FEWEST_COPIES + _OVER_CHANCE * by_chance:
        return repeated
    return _copied_block(whole_rows, measured)


def refuse_copies(copies: Copies | None, positions: Positions, what: str = "records") -> None:
    """Stop if there are copies. `positions` are those of the rows that were hashed."""
    if copies is not None:
        raise InputError(
            f"{len(copies.rows):,} of {len(positions.line):,} {what} are copies of earlier ones: "
            f"{positions.describe(copies.rows[0])} repeats "
            f"{positions.describe(copies.originals[0])}, and so on to "
            f"{positions.describe(copies.rows[-1])}. Give each once. If they really are separate "
            f"{what}, use {option('keep_duplicates', True)}."
        )


def _counts(hashes: np.ndarray) -> np.ndarray:
    return np.bincount(pd.factorize(hashes)[0])


def _equal_pairs(hashes: np.ndarray) -> float:
    counts = _counts(hashes).astype(np.float64)
    return float(counts @ (counts - 1) / 2)


def _every_row_is_copied(whole_rows: np.ndarray) -> bool:
    """In any order. By chance, each of k different rows has an even count once in 2^k."""
    counts = _counts(whole_rows)
    fewest_different = 4 if counts.max() == 2 else 20
    return bool(len(counts) >= fewest_different and np.gcd.reduce(counts) > 1)


def _copied_block(whole_rows: np.ndarray, measured: np.ndarray) -> Copies | None:
    """Consecutive rows that repeat earlier ones in the same order."""
    windows = len(whole_rows) - _WINDOW + 1
    if windows < 2:
        return None
    shifted = (whole_rows[start : start + windows] for start in range(_WINDOW))
    repeated = repeats(row_hashes(shifted, windows))
    lags = repeated.rows - repeated.originals
    lags = lags[lags >= _WINDOW]
    if len(lags) == 0:
        return None
    lag = np.bincount(lags).argmax()

    codes = pd.factorize(measured)[0]
    surprise = -np.log(np.bincount(codes) / len(codes))[codes]
    surprise[1:][measured[1:] == measured[:-1]] = 0  # as in a table sorted by the measurement
    agrees = whole_rows[lag:] == whole_rows[:-lag]
    run = np.cumsum(~agrees)
    surprise_of_run = np.bincount(run, surprise[lag:] * agrees)
    if surprise_of_run.max() < _LEAST_SURPRISE:
        return None
    originals = np.flatnonzero(agrees & (run == surprise_of_run.argmax()))
    return Copies(originals + lag, originals)
