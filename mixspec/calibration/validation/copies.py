"""Spectra that are copies of one another, but for rounding."""

import numpy as np
import scipy.sparse as sp

from mixspec.calibration.validation.recognition import signatures

_COMPARED_POINTS = 32
_DECIMALS = (5, 4, 3)  # finer rounding is within _FINE
_FINE = 1e-6
_SIX_DIGITS = 5e-6  # the relative error of %g, which covers single precision too
_MOST_OF_SPREAD = 0.2  # spectra in small units are not all copies


def copy_numbers(spectra: np.ndarray) -> np.ndarray:
    """A number for each spectrum, shared by those that agree within rounding."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    step = max(1, spectra.shape[1] // _COMPARED_POINTS)
    distinct, place = np.unique(spectra[:, ::step], axis=0, return_inverse=True)
    rows = np.arange(len(distinct))
    if len(distinct) < 2:
        return place
    projected = signatures(distinct)
    _, two_nearest = KDTree(projected).query(projected, 2)
    nearest = two_nearest[:, 1]  # The first is the spectrum itself.

    error = _rounding_error(distinct)
    allowed = np.maximum(error, error[nearest])[:, None] + _SIX_DIGITS * np.abs(distinct)
    allowed = np.minimum(allowed, _MOST_OF_SPREAD * distinct.std(axis=0).mean())
    is_copy = (np.abs(distinct - distinct[nearest]) <= allowed).all(axis=1)
    pairs = rows[is_copy], nearest[is_copy]
    links = sp.coo_array((np.ones(is_copy.sum()), pairs), shape=(len(rows), len(rows)))
    _, component = connected_components(links, directed=False)
    return np.asarray(component[place])


def _rounding_error(spectra: np.ndarray) -> np.ndarray:
    """For each spectrum, half a unit of its last decimal."""
    error = np.full(len(spectra), _FINE)
    for decimals in _DECIMALS:
        is_rounded = (np.abs(spectra - spectra.round(decimals)) < 1e-12).all(axis=1)
        error[is_rounded] = 0.5 * 10.0**-decimals + _FINE
    return error
