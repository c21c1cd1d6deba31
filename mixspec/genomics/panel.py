"""A panel of informative SNPs, held by animal, on which animals are compared with each other.

An animal's calls are words of 32, in the coding of `mixspec.genomics.calls`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixspec.genomics.calls import LOW_BITS, missing_bits, popcount
from mixspec.genomics.genotypes import Genotypes, minor_frequencies_from
from mixspec.runtime.jit import as_int, helper, kernel
from mixspec.runtime.threads import in_parallel

FEWEST_SNPS = 100  # on fewer, close relatives could pass for duplicates, and strangers for parents
LEAST_MAF = 0.1

_MOST_SNPS = 2048
_PREFERRED_MAF = 0.25
_WORD_SNPS = 32
_NOT_AUTOSOMES = r"(?i)(chr)?(X|Y|XY|Z|W|M|MT)"  # a son need share no allele there with his sire
_SLACK_COUNT = 4
_SLACK_FACTOR = 1.5


class Comparison(NamedTuple):
    """Numbers of SNPs, for each pair of animals."""

    compared: np.ndarray  # both have a call
    differing: np.ndarray
    homozygous: np.ndarray  # both are
    opposing: np.ndarray  # they are homozygous for different alleles


@dataclass(frozen=True, eq=False)
class Panel:
    words: np.ndarray  # animals × words, as int64
    size: int  # SNPs
    expected_heterozygosity: float  # the mean of 2pq

    def compare(self, first: np.ndarray, second: np.ndarray) -> Comparison:
        counts = np.empty((4, len(first)), np.int64)
        pairs = np.column_stack([first, second]).astype(np.int64)
        _compare_pairs(self.words, pairs, counts)
        return Comparison(*counts)

    def trio_errors(self, animal: int, parent: int, others: np.ndarray) -> np.ndarray:
        """For each other parent: SNPs where both have one homozygote, and the animal is mixed."""
        errors = np.empty(len(others), np.int64)
        _count_trio_errors(self.words[animal], self.words[parent], self.words[others], errors)
        return errors

    def genotype_counts(self) -> np.ndarray:
        """Animals × 3: at how many SNPs each has 0, 1 and 2 copies."""
        low = self.words & LOW_BITS
        high = self.words >> 1 & LOW_BITS
        marks = (high & low, high & ~low, (high | low) ^ LOW_BITS)
        return np.column_stack([np.bitwise_count(bits).sum(1, np.int64) for bits in marks])


def choose_panel(genotypes: Genotypes, counts: np.ndarray, is_usable: np.ndarray) -> Panel:
    """From the usable SNPs, whose genotypes are `counts`. Random order parts linked SNPs."""
    minor = minor_frequencies_from(counts)
    is_autosomal = ~genotypes.snps["chromosome"].str.fullmatch(_NOT_AUTOSOMES).to_numpy(bool)
    candidates = np.flatnonzero(is_usable & is_autosomal & (minor >= LEAST_MAF))
    shuffled = np.random.default_rng(0).permutation(candidates)
    preferred_first = np.argsort(minor[shuffled] < _PREFERRED_MAF, kind="stable")
    rows = shuffled[preferred_first][:_MOST_SNPS]

    starts = range(0, len(rows), _WORD_SNPS)
    by_word = np.empty((len(starts), len(genotypes.ids)), np.int64)

    def gather(start: int) -> None:
        _gather(genotypes.calls, rows[start : start + _WORD_SNPS], by_word[start // _WORD_SNPS])

    in_parallel(gather, starts)
    heterozygosity = 2 * minor[rows] @ (1 - minor[rows]) / max(1, len(rows))
    return Panel(np.ascontiguousarray(by_word.T), len(rows), float(heterozygosity))


@kernel
def _gather(calls: np.ndarray, rows: np.ndarray, words: np.ndarray) -> None:
    """Each animal's calls in these rows, as one word. With under 32 rows, the rest are missing."""
    for animal in range(len(words)):
        word = as_int(LOW_BITS)
        for row in rows:
            code = (as_int(calls[row, animal >> 2]) >> 2 * (animal & 3)) & 3
            word = word << 2 | code
        words[animal] = word


@helper
def _homozygous(word: int) -> int:
    return ~(word ^ word >> 1) & LOW_BITS


@helper
def _both_called(first: int, second: int) -> int:
    return ~(missing_bits(first) | missing_bits(second)) & LOW_BITS


@helper
def count_differing(first: int, second: int) -> int:
    changed = first ^ second
    return popcount((changed | changed >> 1) & _both_called(first, second))


@helper
def count_opposing(first: int, second: int) -> int:
    return popcount((first ^ second) & _homozygous(first) & _homozygous(second))


def allowances(panel: Panel, share: float) -> np.ndarray:
    """The count after each word beyond which a pair is plainly over this share of the SNPs.

    A search then drops most pairs within a few words.
    """
    snps = _WORD_SNPS * np.arange(1, panel.words.shape[1] + 1)
    generous = _SLACK_COUNT + _SLACK_FACTOR * share * snps
    return np.minimum(generous, share * panel.size + 1).astype(np.int64)


@kernel
def _compare_pairs(words: np.ndarray, pairs: np.ndarray, counts: np.ndarray) -> None:
    for pair in range(len(pairs)):
        compared = differing = homozygous = opposing = 0
        for k in range(words.shape[1]):
            first = words[pairs[pair, 0], k]
            second = words[pairs[pair, 1], k]
            compared += popcount(_both_called(first, second))
            differing += count_differing(first, second)
            homozygous += popcount(_homozygous(first) & _homozygous(second))
            opposing += count_opposing(first, second)
        counts[0, pair] = compared
        counts[1, pair] = differing
        counts[2, pair] = homozygous
        counts[3, pair] = opposing


@kernel
def _count_trio_errors(
    animal: np.ndarray, parent: np.ndarray, others: np.ndarray, errors: np.ndarray
) -> None:
    for row in range(len(others)):
        total = 0
        for k in range(len(animal)):
            other = others[row, k]
            heterozygous = ~animal[k] & animal[k] >> 1
            alike = _homozygous(parent[k]) & _homozygous(other) & ~(parent[k] ^ other)
            total += popcount(heterozygous & alike)
        errors[row] = total
