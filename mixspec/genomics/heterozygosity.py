"""Samples with too few or too many heterozygous calls, and whether the data are inbred lines."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.genomics.findings import KEPT, LEFT_OUT, findings, stacked
from mixspec.genomics.panel import FEWEST_SNPS, Panel

_LOW = 0.5  # relative to the heterozygosity under random mating
_HIGH = 1.5  # a mixture of two unrelated samples has about 1.75
_CHANCE = 4  # standard deviations
_UNIFORM = 0.98  # share of a sample's calls
_FEWEST_SAMPLES = 10  # among fewer, the panel favours the SNPs at which they are heterozygous


@dataclass(frozen=True, eq=False)
class Heterozygosity:
    """Each array has an element for each animal."""

    shares: np.ndarray  # of its calls on the panel
    is_uniform: np.ndarray  # nearly all its calls are the same
    is_high: np.ndarray
    is_low: np.ndarray  # among samples that are mostly outbred
    is_inbred_line: np.ndarray  # among samples that are mostly such lines

    @classmethod
    def measure(cls, panel: Panel, is_usable: np.ndarray) -> Heterozygosity:
        counts = panel.genotype_counts()
        called = np.maximum(counts.sum(axis=1), 1)
        shares = counts[:, 1] / called
        can_judge = is_usable & (2 * called >= FEWEST_SNPS) & (is_usable.sum() >= _FEWEST_SAMPLES)
        is_uniform = can_judge & (counts.max(axis=1) >= _UNIFORM * called)
        is_varied = is_usable & ~is_uniform
        is_low = is_varied & (shares < _LOW * panel.expected_heterozygosity)
        nobody = np.zeros(len(shares), bool)
        if 2 * is_low.sum() > is_varied.sum() or not is_varied.any():
            return cls(shares, is_uniform, is_high=nobody, is_low=nobody, is_inbred_line=is_low)

        # Where most are hybrids, they set the standard.
        usual = max(panel.expected_heterozygosity, float(np.median(shares[is_varied])))
        by_chance = usual + _CHANCE * np.sqrt(usual * (1 - usual) / called)
        is_high = can_judge & is_varied & (shares > np.maximum(_HIGH * usual, by_chance))
        return cls(shares, is_uniform, is_high=is_high, is_low=is_low, is_inbred_line=nobody)

    def findings(self, ids: pa.Array) -> pd.DataFrame:
        cases = [
            (self.is_uniform, LEFT_OUT, "Nearly all its calls are the same, as if filled in."),
            (self.is_high, LEFT_OUT, "It is as heterozygous as a mixture of two samples."),
            (self.is_low, KEPT, "It is as homozygous as an inbred line, unlike most samples."),
        ]
        return stacked(
            findings("heterozygosity", action, text, id=ids.filter(has), value=self.shares[has])
            for has, action, text in cases
        )
