"""The genotypes of some animals at some SNPs."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.genomics import calls as packed
from mixspec.genomics.findings import no_findings
from mixspec.io.origin import FrameType


@dataclass(frozen=True, eq=False)
class Genotypes:
    """`calls` is SNPs × ceil(animals / 4), in the coding that `mixspec.genomics.calls` describes.

    `snps` has the columns snp, chromosome, position, allele and other_allele. Calls count `allele`.
    An unknown chromosome is "0", an unknown position 0, and an unknown allele is missing.
    """

    ids: pa.Array
    snps: pd.DataFrame
    calls: np.ndarray
    reading_edits: pd.DataFrame = field(default_factory=no_findings)
    reading_notes: tuple[str, ...] = ()
    id_type: FrameType | None = None  # how a DataFrame held the ids

    def __post_init__(self) -> None:
        # The kernels check no bounds.
        shape = (len(self.snps), packed.width_for(len(self.ids)))
        is_packed = self.calls.dtype == np.uint8 and self.calls.flags.c_contiguous
        if self.calls.shape != shape or not is_packed:
            raise ValueError(f"The calls must be C-contiguous uint8 of shape {shape}.")

    def unpack(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """These SNPs × all animals, as int8: the copies of `allele`, or -1 for a missing call."""
        return packed.unpack(self.calls[start:stop], len(self.ids))

    def genotype_counts(self, animals: np.ndarray | None = None) -> np.ndarray:
        """SNPs × 3: how many of these animals, or of all, have 0, 1 and 2 copies of `allele`."""
        is_counted = np.zeros(len(self.ids), bool)
        is_counted[_numbers(animals, len(self.ids))] = True
        return packed.count_genotypes(self.calls, is_counted)

    def allele_frequencies(self, animals: np.ndarray | None = None) -> np.ndarray:
        """Of `allele`, among the calls of these animals or of all. NaN for a SNP with no call."""
        return frequencies_from(self.genotype_counts(animals))

    def animal_call_rates(self, snps: np.ndarray | None = None) -> np.ndarray:
        """The share of these SNPs, or of all, at which each animal has a call."""
        rows = _numbers(snps, len(self.snps))
        called = len(rows) - packed.count_missing(self.calls, len(self.ids), rows)
        return called / len(rows)

    def take(
        self,
        animals: np.ndarray | None = None,
        snps: np.ndarray | None = None,
        *,
        overwrite: bool = False,
    ) -> Genotypes:
        """These animals and SNPs, each by number or as a mask, in the order given.

        With `overwrite`, the subset may take over the memory of `calls`. This object must then not
        be used again.
        """
        columns = _numbers(animals, len(self.ids))
        rows = _numbers(snps, len(self.snps))
        rows_rise = bool((np.diff(rows) > 0).all())
        if overwrite and rows_rise and len(columns) <= len(self.ids):
            calls = packed.compact_calls(self.calls, rows, columns)
        else:
            calls = packed.take_calls(self.calls, rows, columns)
        table = self.snps.iloc[rows].reset_index(drop=True)
        return replace(self, ids=self.ids.take(columns), snps=table, calls=calls)


def frequencies_from(counts: np.ndarray) -> np.ndarray:
    """p = (n₁ + 2n₂) / 2n, from the result of `genotype_counts`."""
    with np.errstate(invalid="ignore"):
        return (counts[:, 1] + 2 * counts[:, 2]) / (2 * counts.sum(axis=1))


def minor_frequencies_from(counts: np.ndarray) -> np.ndarray:
    """The same to the last bit whichever allele is counted, which 1 - p is not."""
    return np.minimum(frequencies_from(counts), frequencies_from(counts[:, ::-1]))


def _numbers(chosen: np.ndarray | None, count: int) -> np.ndarray:
    """NumPy's indexing checks the bounds."""
    everything = np.arange(count)
    return everything if chosen is None else everything[chosen]
