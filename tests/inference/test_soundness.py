"""A quick part of `python -m benchmarks.soundness`."""

import pytest

from tests.hard_fits import judge
from tests.recovery import replicate, summary

HARD_SEEDS = [*range(7, 16), *range(17, 21)]
SEEDS_WITH_A_LOWER_MAXIMUM = [325, 546, 566]


@pytest.mark.parametrize("seed", HARD_SEEDS + SEEDS_WITH_A_LOWER_MAXIMUM)
def test_a_hard_fit_reaches_the_dense_optimum(seed):
    assert judge(seed).outcome == "at the optimum"


def test_a_likelihood_that_keeps_rising_is_not_called_converged():
    assert judge(586).outcome == "not_converged, with a singular residual matrix"


def test_estimates_are_unbiased_and_intervals_and_reliabilities_hold():
    rows = []
    for seed in range(30):
        rows += replicate(seed, 1500, 1)
    found = summary(rows).xs("y1", level=1)
    ratios = found.filter(like="over the true one", axis=0)
    assert len(ratios) == 5 and ((ratios["mean"] - 1).abs() < 3 * ratios["sem"]).all()
    assert found.loc["95% interval covers the heritability", "mean"] >= 25 / 30
    reliability = found.filter(like="reliability", axis=0)["mean"].to_numpy()
    accuracy = found.filter(like="accuracy", axis=0)["mean"].to_numpy()
    assert abs(reliability - accuracy).max() < 0.04
