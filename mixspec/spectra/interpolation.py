"""Moving spectra to another grid."""

from typing import Any

import numpy as np

from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.spectra.axis import stretches

_NODES = 4


def covered(offered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted point, the unbroken stretch of the offered ones that holds it, or -1."""
    starts = stretches(offered, np.ones(len(offered), bool))
    margin = 0.15 * np.median(np.diff(offered)) if len(offered) > 1 else 0  # for rounded headers
    lowest = offered[starts[:-1]] - margin
    highest = offered[starts[1:] - 1] + margin
    run = np.searchsorted(lowest, wanted, "right") - 1
    is_inside = (run >= 0) & (wanted <= highest[run])
    return np.where(is_inside, run, -1)


def interpolation(offered: np.ndarray, wanted: np.ndarray, source: str) -> Any:
    """The sparse wanted × offered matrix of the cubic through the four nearest points."""
    import scipy.sparse

    run = covered(offered, wanted)
    if (run < 0).any():
        raise InputError(
            f"{source} cannot be interpolated to {(run < 0).sum():,} of the points needed, such as "
            f"{wanted[run.argmin()]:g}: they lie beyond its axis or in a gap of it. "
            f"Calibrate on a {option('region')} that every file covers."
        )
    starts = stretches(offered, np.ones(len(offered), bool))
    low = starts[run, None]
    high = starts[run + 1, None]
    centred = np.searchsorted(offered, wanted)[:, None] - _NODES // 2
    first_node = np.maximum(np.minimum(centred, high - _NODES), low)
    nodes = first_node + np.arange(_NODES)
    exists = nodes < high  # A short stretch has fewer than four points.
    weights = _lagrange_weights(wanted, offered[np.minimum(nodes, high - 1)], exists)
    rows = np.nonzero(exists)[0]
    shape = (len(wanted), len(offered))
    matrix = scipy.sparse.csr_array((weights[exists], (rows, nodes[exists])), shape)
    matrix.eliminate_zeros()
    return matrix


def _lagrange_weights(x: np.ndarray, nodes: np.ndarray, exists: np.ndarray) -> np.ndarray:
    """For each x and its row of nodes, w_i = Π (x - node_j) / (node_i - node_j) over j ≠ i."""
    is_pair = exists[:, :, None] & exists[:, None, :] & ~np.eye(_NODES, dtype=bool)
    numerators = x[:, None, None] - nodes[:, None, :]
    denominators = np.where(is_pair, nodes[:, :, None] - nodes[:, None, :], 1)
    return np.asarray(np.where(is_pair, numerators / denominators, 1).prod(axis=2))


def used_columns(matrix: Any) -> tuple[np.ndarray, Any]:
    """The columns that a sparse matrix reads, and the matrix of these alone."""
    used = np.unique(matrix.indices)
    return used, matrix[:, used]
