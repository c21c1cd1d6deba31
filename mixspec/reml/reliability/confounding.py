"""Effects that run through several regions and are confounded with a family.

A breed effect, or the parent group of a few imported bulls, can take up much of what those bulls'
daughters tell. No region sees that alone. So the regions take such fixed effects as known, and
their uncertainty is added afterwards, with that of the genetic level.
"""

import numpy as np
import scipy.sparse as sp

from mixspec.model.design import Design
from mixspec.reml.reliability.partition import contemporary_groups, families, shared_levels

_FEWEST_RECORDS = 5  # of a family that counts
_LEAST_SHARE = 0.02  # of a family's information, from which an effect counts as confounded
_SPLIT_GROUP = 3  # regions that a contemporary group may reach through cows that changed herds


def confounded_columns(design: Design, record_region: np.ndarray) -> np.ndarray:
    """The fixed columns whose estimate leans on one family's records, for any trait."""
    members = families(design)
    members = members[:, np.flatnonzero(members.sum(axis=0) >= _FEWEST_RECORDS)]
    candidates = _spanning_columns(design, record_region)
    is_confounded = np.zeros(design.x.shape[1], bool)
    for fit in dict.fromkeys(design.least_squares):
        records = (members.T @ fit.observed.astype(float)).clip(1)
        for column in candidates[fit.kept[candidates] & ~is_confounded[candidates]]:
            weights = fit.record_weights(column)
            weights -= fit.observed * weights.sum() / fit.observed.sum()  # the level is known
            shares = (members.T @ weights) ** 2 / records
            is_confounded[column] = shares.max(initial=0) > _LEAST_SHARE * (weights @ weights)
    return np.flatnonzero(is_confounded)


def _spanning_columns(design: Design, record_region: np.ndarray) -> np.ndarray:
    """The fixed columns in several regions, but for the intercept and the contemporary groups."""
    x = design.x
    records = np.bincount(x.indices, minlength=x.shape[1])
    classes = np.flatnonzero(~design.least_squares[0].last)
    group = contemporary_groups(design)
    is_fixed_group = (group >= 0) & (group < len(classes))
    as_group = np.bincount(classes[group[is_fixed_group]], minlength=x.shape[1])
    most_regions = np.where(2 * as_group > records, _SPLIT_GROUP, 1)
    is_intercept = (records == x.shape[0]) & ~design.least_squares[0].last
    return np.flatnonzero((_regions_reached(x, record_region) > most_regions) & ~is_intercept)


def _regions_reached(levels: sp.csr_array, record_region: np.ndarray) -> np.ndarray:
    entries = levels.tocoo()
    pairs = np.ones(entries.nnz), (entries.col, record_region[entries.row])
    by_level = sp.csr_array(pairs, shape=(levels.shape[1], record_region.max() + 1))
    return np.diff(by_level.indptr)


def shares_across_regions(design: Design, record_region: np.ndarray) -> np.ndarray:
    """By animal, the share of its family's information in levels that span regions.

    It counts random levels too, such as years, so that the check can look at those animals.
    """
    levels = shared_levels(design)
    levels = levels[:, np.flatnonzero(_regions_reached(levels, record_region) > 1)]
    members = families(design)
    in_common = sp.csr_array(members.T @ levels)
    shares = in_common.power(2) @ (1 / levels.sum(axis=0))
    return np.asarray(shares / (members.sum(axis=0) + _FEWEST_RECORDS))
