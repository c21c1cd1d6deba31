"""A basis of the traits in which all covariance matrices are nearly diagonal."""

import itertools

import numpy as np

_MOST_SWEEPS, _SMALL_ANGLE = 30, 1e-3


def diagonalising_basis(matrices: np.ndarray) -> np.ndarray:
    """T such that T M T' is nearly diagonal for each M, and their sum is I.

    Jacobi rotations after whitening by the sum (Cardoso and Souloumiac 1996). Whitening by the
    residual alone would fail where that is nearly singular.
    """
    scale = np.sqrt(matrices.sum(axis=0).diagonal())
    basis = np.linalg.inv(np.linalg.cholesky(matrices.sum(axis=0) / np.outer(scale, scale))) / scale
    stack = basis @ matrices @ basis.T
    # What matters is each matrix's correlations, so the smaller ones weigh more.
    stack /= np.sqrt(np.maximum(np.trace(stack, axis1=1, axis2=2), 0.05 * len(basis)))[
        :, None, None
    ]
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for i, j in itertools.combinations(range(len(basis)), 2):
            difference, coupling = stack[:, i, i] - stack[:, j, j], 2 * stack[:, i, j]
            angle = (
                np.arctan2(2 * difference @ coupling, difference @ difference - coupling @ coupling)
                / 4
            )
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            basis[[i, j]] = turn @ basis[[i, j]]
            stack[:, [i, j]] = turn @ stack[:, [i, j]]
            stack[:, :, [i, j]] = stack[:, :, [i, j]] @ turn.T
            largest = max(largest, abs(angle))
        if largest < _SMALL_ANGLE:
            break
    return np.asarray(basis)
