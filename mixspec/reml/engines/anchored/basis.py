"""A basis of the traits in which all covariance matrices are nearly diagonal."""

import itertools

import numpy as np

_MOST_SWEEPS = 30
_SMALL_ANGLE = 1e-3


def diagonalising_basis(matrices: np.ndarray) -> np.ndarray:
    """T such that T M T' is nearly diagonal for each M, and their sum is I.

    Jacobi rotations after whitening by the sum (Cardoso and Souloumiac 1996). Whitening by the
    residual alone would fail where that is nearly singular.
    """
    total = matrices.sum(axis=0)
    scale = np.sqrt(total.diagonal())
    basis = np.linalg.inv(np.linalg.cholesky(total / np.outer(scale, scale))) / scale
    stack = basis @ matrices @ basis.T
    # What matters is each matrix's correlations, so the smaller ones weigh more.
    sizes = np.maximum(np.trace(stack, axis1=1, axis2=2), 0.05 * len(basis))
    stack /= np.sqrt(sizes)[:, None, None]
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for i, j in itertools.combinations(range(len(basis)), 2):
            angle = _best_angle(stack, i, j)
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            basis[[i, j]] = turn @ basis[[i, j]]
            stack[:, [i, j]] = turn @ stack[:, [i, j]]
            stack[:, :, [i, j]] = stack[:, :, [i, j]] @ turn.T
            largest = max(largest, abs(angle))
        if largest < _SMALL_ANGLE:
            break
    return np.asarray(basis)


def _best_angle(stack: np.ndarray, i: int, j: int) -> float:
    """The rotation of axes i and j that leaves the least sum of squares of the elements (i, j)."""
    difference = stack[:, i, i] - stack[:, j, j]
    coupling = 2 * stack[:, i, j]
    sine = 2 * difference @ coupling
    cosine = difference @ difference - coupling @ coupling
    return float(np.arctan2(sine, cosine) / 4)
