"""The kernels on packed calls, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixspec.genomics.calls import pack
from mixspec.genomics.panel import choose_panel
from tests.genomics.samples import random_counts, read, write_bed


@pytest.mark.parametrize("animals", [1, 4, 31, 70, 133])
def test_counts_and_subsets(animals, tmp_path):
    counts = random_counts(300, animals, missing=0.1 * (animals > 4))
    genotypes = read(write_bed(tmp_path / "a", counts))
    assert_array_equal(genotypes.calls, pack(counts))
    assert_array_equal(genotypes.unpack(7, 20), counts[7:20])
    values = np.where(counts < 0, np.nan, counts)
    assert_allclose(genotypes.allele_frequencies(), np.nanmean(values, axis=1) / 2)
    assert_allclose(genotypes.animal_call_rates(), (counts >= 0).mean(axis=0))

    rng = np.random.default_rng(animals)
    snps = rng.random(300) < 0.95
    most = np.flatnonzero(rng.random(animals) < 0.95)
    expected = (counts[:, most, None] == np.arange(3)).sum(axis=1)
    assert_array_equal(genotypes.genotype_counts(most), expected)
    for chosen in rng.permutation(animals), most:
        assert_array_equal(genotypes.take(chosen, snps).calls, pack(counts[snps][:, chosen]))
    compact = genotypes.take(most, snps, overwrite=True)
    assert_array_equal(compact.calls, pack(counts[snps][:, most]))
    assert np.shares_memory(compact.calls, genotypes.calls)


def test_padding_is_missing():
    assert pack(np.array([[2, 1, 0, -1, 2]])).tolist() == [[0b01111000, 0b01010100]]


def test_comparisons_of_animals(tmp_path):
    counts = random_counts(150, 200)
    genotypes = read(write_bed(tmp_path / "a", counts))
    is_usable = np.abs(genotypes.allele_frequencies() - 0.5) < 0.3
    panel = choose_panel(genotypes, genotypes.genotype_counts(), is_usable)
    first = counts[is_usable, :100]
    second = counts[is_usable, 100:]
    called = (first >= 0) & (second >= 0)
    homozygous = called & (first != 1) & (second != 1)
    expected = [called, called & (first != second), homozygous, homozygous & (first != second)]
    found = panel.compare(np.arange(100), np.arange(100, 200))
    assert_array_equal(found, np.sum(expected, axis=1))
    errors = (first[:, [0]] == 1) & (first[:, [1]] == second) & np.isin(second, [0, 2])
    assert_array_equal(panel.trio_errors(0, 1, np.arange(100, 200)), errors.sum(axis=0))
