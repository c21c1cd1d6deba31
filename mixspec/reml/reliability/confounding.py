"""Effects that run through several regions and are confounded with a family.

A breed effect, or the parent group of a few imported bulls, can take up much of what those bulls'
daughters tell. No region sees that alone. So the regions take such fixed effects as known, and
their uncertainty is added afterwards, with that of the genetic level.
"""

import numpy as np
import scipy.sparse as sp

from mixspec.model.design import Design
from mixspec.model.fixed import incidence
from mixspec.reml.reliability.partition import contemporary_groups, families, shared_levels

_FEWEST_RECORDS = 5  # of a family that counts
_LEAST_SHARE = 0.02  # of a family's information, from which an effect counts as confounded
_NEGLIGIBLE_SHARE = 0.01  # the same, summed over the effects that are known without a correction
_MOST_IN_A_REGION = 0.1  # of such an effect's records
_SPLIT_GROUP = 3  # regions that a contemporary group may reach through cows that changed herds


def columns_taken_as_known(
    design: Design, record_region: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The fixed columns that are confounded with a family, and those that need no correction.

    The latter, such as parities, would slow every region, and no region could tell much about them.
    """
    candidates = _spanning_columns(design, record_region)
    shares = _family_shares(design, candidates)
    confounded = candidates[shares > _LEAST_SHARE]

    is_widespread = _is_widespread(design, record_region)
    lowest_first = np.argsort(shares, kind="stable")
    lowest_first = lowest_first[is_widespread[candidates[lowest_first]]]
    negligible = candidates[lowest_first[np.cumsum(shares[lowest_first]) <= _NEGLIGIBLE_SHARE]]
    # Beside fixed groups, the intercept is the effect of the group that has no column.
    others = np.setdiff1d(np.flatnonzero(design.kept.any(axis=1)), negligible)
    if (_is_intercept(design) & is_widespread)[others].all():
        negligible = np.append(negligible, others)
    return confounded, negligible


def _family_shares(design: Design, columns: np.ndarray) -> np.ndarray:
    """For each column, the most that its estimate leans on one family's records, for any trait."""
    members = families(design)
    members = members[:, np.flatnonzero(members.sum(axis=0) >= _FEWEST_RECORDS)]
    largest = np.zeros(len(columns))
    for fit in dict.fromkeys(design.least_squares):
        records = (members.T @ fit.observed.astype(float)).clip(1)
        for k in np.flatnonzero(fit.kept[columns] & (largest <= _LEAST_SHARE)):
            weights = fit.record_weights(columns[k])
            weights -= fit.observed * weights.sum() / fit.observed.sum()  # the level is known
            shares = (members.T @ weights) ** 2 / records
            if weights.any():
                largest[k] = max(largest[k], shares.max(initial=0) / (weights @ weights))
    return largest


def _is_widespread(design: Design, record_region: np.ndarray) -> np.ndarray:
    """By column: whether each region has only a small part of its sum of squares, in all traits."""
    squares = design.x.power(2)
    is_widespread = np.ones(squares.shape[1], bool)
    for fit in dict.fromkeys(design.least_squares):
        observed = incidence(np.where(fit.observed, record_region, -1), record_region.max() + 1)
        by_region = observed.T.tocsr() @ squares
        most = _MOST_IN_A_REGION * by_region.sum(axis=0)
        is_widespread[by_region.indices[by_region.data > most[by_region.indices]]] = False
    return is_widespread


def _is_intercept(design: Design) -> np.ndarray:
    records = np.bincount(design.x.indices, minlength=design.x.shape[1])
    return np.asarray((records == len(design.y)) & ~design.least_squares[0].last)


def _spanning_columns(design: Design, record_region: np.ndarray) -> np.ndarray:
    """The fixed columns in several regions, but for the intercept and the contemporary groups."""
    x = design.x
    records = np.bincount(x.indices, minlength=x.shape[1])
    classes = np.flatnonzero(~design.least_squares[0].last)
    group = contemporary_groups(design)
    is_fixed_group = (group >= 0) & (group < len(classes))
    as_group = np.bincount(classes[group[is_fixed_group]], minlength=x.shape[1])
    most_regions = np.where(2 * as_group > records, _SPLIT_GROUP, 1)
    is_spanning = _regions_reached(x, record_region) > most_regions
    return np.flatnonzero(is_spanning & ~_is_intercept(design))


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
