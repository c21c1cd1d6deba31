"""Moving spectra to another grid."""

from typing import Any

import numpy as np

from mixspec.errors import InputError
from mixspec.spectra.axis import stretches

_NODES = 4


def covered(offered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted point, the unbroken stretch of the offered ones that holds it, or -1."""
    starts = stretches(offered, np.ones(len(offered), bool))
    margin = 0.15 * np.median(np.diff(offered)) if len(offered) > 1 else 0  # for rounded headers
    run = np.searchsorted(offered[starts[:-1]] - margin, wanted, "right") - 1
    return np.where((run >= 0) & (wanted <= offered[starts[1:] - 1][run] + margin), run, -1)


def interpolation(offered: np.ndarray, wanted: np.ndarray, source: str) -> Any:
    """The sparse wanted × offered matrix of the cubic through the four nearest points."""
    import scipy.sparse

    run = covered(offered, wanted)
    if (run < 0).any():
        raise InputError(
            f"{source} cannot be interpolated to {(run < 0).sum():,} of the points needed, such as "
            f"{wanted[run.argmin()]:g}: they lie beyond its axis or in a gap of it. "
            "Calibrate on a --region that every file covers."
        )
    starts = stretches(offered, np.ones(len(offered), bool))
    low, high = starts[run, None], starts[run + 1, None]
    first = np.minimum(np.searchsorted(offered, wanted)[:, None] - _NODES // 2, high - _NODES)
    nodes = np.maximum(first, low) + np.arange(_NODES)
    real = nodes < high
    at = offered[np.minimum(nodes, high - 1)]
    others = real[:, :, None] & real[:, None, :] & ~np.eye(_NODES, dtype=bool)
    ratios = (wanted[:, None, None] - at[:, None, :]) / np.where(
        others, at[:, :, None] - at[:, None, :], 1
    )
    weights = np.where(others, ratios, 1).prod(axis=2)  # Lagrange's
    entries = weights[real], (np.nonzero(real)[0], nodes[real])
    matrix = scipy.sparse.csr_array(entries, (len(wanted), len(offered)))
    matrix.eliminate_zeros()
    return matrix


def used_columns(matrix: Any) -> tuple[np.ndarray, Any]:
    """The columns that a sparse matrix reads, and the matrix of these alone."""
    used = np.unique(matrix.indices)
    return used, matrix[:, used]
