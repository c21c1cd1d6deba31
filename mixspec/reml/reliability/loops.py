"""Mending PEVs where the pedigree's loops cross regions.

With no records, each PEV is the prior variance (1 + F) G, and the approximation's error is known:
regions lose the inbreeding that runs through another region, and the drift adds back an average.
That error fades as the records tell more about an animal and its ancestors. It matters for a trait
that few animals have.
"""

import numpy as np

from mixspec.covariances.additive import Additive
from mixspec.runtime.jit import kernel


def lost_variance(pedigree: Additive, home: np.ndarray) -> np.ndarray:
    """By animal, the part of 1 + F that regions miss. `home` is each animal's region."""
    # To a region, a parent from elsewhere is a founder. Each gets one such stand-in a region.
    parents = pedigree.parents.astype(np.int64)
    is_elsewhere = (parents >= 0) & (home[parents] != home[:, None])
    parent_and_region = parents * (home.max() + 1) + home[:, None]
    stand_ins, stand_in = np.unique(parent_and_region[is_elsewhere], return_inverse=True)
    as_seen = np.where(parents >= 0, len(stand_ins) + parents, -1)
    as_seen[is_elsewhere] = stand_in
    founders = np.full((len(stand_ins), 2), -1)
    within_regions = Additive.from_parents(np.vstack([founders, as_seen]))
    lost = pedigree.inbreeding - within_regions.inbreeding[len(stand_ins) :]
    _inherit_quarters(pedigree.parents, lost)
    return np.asarray(lost)


def restore_variance(
    pedigree: Additive, variances: np.ndarray, pev: np.ndarray, lost: np.ndarray, error: np.ndarray
) -> np.ndarray:
    """The regions' PEV blocks, with what is left of the `error` that they make with no records.

    `variances` is the diagonal of G. An animal's PEV holds its parents' errors times its own
    unreliability squared, and a loop carries no more than its best known parent or grandparent.
    """
    prior = (pedigree.diagonal - lost).astype(np.float32)[:, None]
    divisors = np.where(variances > 0, variances, 1).astype(np.float32)
    unknown = (pev.diagonal(0, 1, 2) / prior / divisors).clip(0, 1)
    of_parents = _least_of_parents(pedigree, unknown)
    of_ancestors = np.minimum(of_parents, _least_of_parents(pedigree, of_parents))
    scale = np.sqrt(unknown * of_ancestors)
    restored = scale[:, :, None] * scale[:, None, :]
    restored *= (error[:, None] / prior)[:, None]
    restored += 1
    restored *= pev
    return np.asarray(restored)


def _least_of_parents(pedigree: Additive, values: np.ndarray) -> np.ndarray:
    """An unknown parent counts as 1."""
    padded = np.vstack([values, np.ones_like(values[:1])])
    sires, dams = pedigree.parents.T
    return np.asarray(np.minimum(padded[sires], padded[dams]))


@kernel
def _inherit_quarters(parents: np.ndarray, variance: np.ndarray) -> None:
    for animal in range(len(parents)):
        for parent in parents[animal]:
            if parent >= 0:
                variance[animal] += variance[parent] / 4
