"""Mending PEVs where the pedigree's loops cross regions.

With no records, each PEV is the prior variance (1 + F) G, and the approximation's error is known:
regions lose the inbreeding that runs through another region, and the drift adds back an average.
That error fades as the records tell more about an animal and its ancestors. It matters for a trait
that few animals have.
"""

import numpy as np

from mixspec.covariances.additive import Additive
from mixspec.reml.reliability.partition import members_of
from mixspec.runtime.jit import kernel
from mixspec.runtime.threads import in_parallel

_BATCH = 20_000  # animals


def lost_variance(pedigree: Additive, home: np.ndarray) -> np.ndarray:
    """By animal, the part of 1 + F that regions miss. `home` is each animal's region."""
    # A loop within a region is also one in the whole pedigree, so only inbred animals can have one.
    needed = np.flatnonzero(pedigree.needed_for(np.flatnonzero(pedigree.inbreeding > 0)))
    # The time for inbreeding grows faster than the pedigree, so regions are taken in batches.
    batch_of_region = np.cumsum(np.bincount(home[needed], minlength=1)) // _BATCH
    batches = members_of(batch_of_region[home[needed]], batch_of_region[-1] + 1)
    lost = pedigree.inbreeding.copy()

    def take_off_seen(places: np.ndarray) -> None:
        animals = needed[places]
        lost[animals] -= _inbreeding_within_regions(pedigree, home, animals)

    in_parallel(take_off_seen, [places for places in batches if len(places)])
    _inherit_quarters(pedigree.parents, lost)
    return lost


def _inbreeding_within_regions(
    pedigree: Additive, home: np.ndarray, animals: np.ndarray
) -> np.ndarray:
    """Of these ascending animals, which include their parents in the same region."""
    # To a region, a parent from elsewhere is a founder. Each gets one such stand-in a region.
    parents = pedigree.parents[animals].astype(np.int64)
    region = home[animals, None]
    is_elsewhere = (parents >= 0) & (home[parents] != region)
    parent_and_region = parents * (region.max() + 1) + region
    stand_ins, stand_in = np.unique(parent_and_region[is_elsewhere], return_inverse=True)
    as_seen = np.where(parents >= 0, len(stand_ins) + np.searchsorted(animals, parents), -1)
    as_seen[is_elsewhere] = stand_in
    founders = np.full((len(stand_ins), 2), -1)
    within_regions = Additive.from_parents(np.vstack([founders, as_seen]))
    return within_regions.inbreeding[len(stand_ins) :]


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
