"""Which SNPs have enough calls, where some animals may be on a smaller chip."""

import numpy as np

from mixspec.genomics.genotypes import Genotypes

_BORDERLINE_SNPS = 20
_MOST_BORDERLINE_RATE = 0.25  # of an animal that lacks them, as some may be on its chip after all
_FEWEST_ON_A_CHIP = 0.05  # share of the animals
_STRAY_CALLS = 0.05  # from failed samples that pass for the smaller chip's


def has_enough_calls(
    genotypes: Genotypes, animals: np.ndarray, called: np.ndarray, full: int, least: float
) -> np.ndarray:
    """Whether `called`, each SNP's calls among the marked animals, reaches `least` of `full`.

    If the animals on the larger chip only just reach that number, a few missing calls would decide
    between the SNPs that the smaller chip lacks. These are then judged on the larger chip alone.
    """
    rates = called / max(1, full)
    borderline = np.argsort(np.abs(rates - least), kind="stable")[:_BORDERLINE_SNPS]
    on_smaller = animals & (genotypes.animal_call_rates(borderline) <= _MOST_BORDERLINE_RATE)
    smaller = int(on_smaller.sum())
    larger = int(animals.sum()) - smaller
    if smaller >= _FEWEST_ON_A_CHIP * animals.sum() and least * full <= larger < full:
        is_lacking = genotypes.genotype_counts(on_smaller).sum(axis=1) <= _STRAY_CALLS * smaller
        rates[is_lacking] = called[is_lacking] / max(1, larger)
    return rates >= least
