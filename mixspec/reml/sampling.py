"""The sampling covariance of the estimates, from the average information."""

import contextlib

import numpy as np
import scipy.linalg

from mixspec.reml.iteration import Optimum
from mixspec.reml.parameters import Parameters

ZERO_SHARE = 1e-5  # of the phenotypic variance
_SINGULAR = 1e-11


def zero_variances(parameters: Parameters, vector: np.ndarray) -> list[np.ndarray]:
    """For each matrix, the rows whose variance counts as zero."""
    pairs = zip(parameters.matrices(vector), parameters.bases, strict=True)
    return [np.diag(matrix) < ZERO_SHARE * (basis**2).sum(axis=1) for matrix, basis in pairs]


def sampling_root(parameters: Parameters, optimum: Optimum) -> np.ndarray:
    """E, of parameters × errors, with EE' the covariance. It is NaN if the information is singular.

    A variance of zero, with its covariances, is held there. A singular matrix is otherwise left
    free: taking its rank as known would give the elements near its null space too small an error.
    """
    held = [*parameters.uninformed, *optimum.equalities]
    for k, is_zero in enumerate(zero_variances(parameters, optimum.vector)):
        for row in np.flatnonzero(is_zero).tolist():
            held += [parameters.element(k, row, column) for column in range(len(is_zero))]
    if not held:
        return _root_of_inverse(optimum.information)
    free = scipy.linalg.null_space(held, 1e-10)
    return np.asarray(free @ _root_of_inverse(free.T @ optimum.information @ free))


def _root_of_inverse(information: np.ndarray) -> np.ndarray:
    scale = np.sqrt(np.abs(np.diag(information))) + np.finfo(float).tiny ** 0.25
    with contextlib.suppress(np.linalg.LinAlgError):
        factor = np.linalg.cholesky(information / np.outer(scale, scale))
        if factor.size and np.diag(factor).min() ** 2 > _SINGULAR:
            inverse, _ = scipy.linalg.lapack.dtrtri(factor, lower=True)
            return np.asarray(inverse.T / scale[:, None])
    return np.full(information.shape, np.nan)


def sampling_errors(parameters: Parameters, root: np.ndarray) -> list[np.ndarray]:
    """For each matrix, an array (errors, size, size) in the traits' units.

    The errors are independent with unit variance, so the standard error of any smooth function is
    the length of its linear change over them.
    """
    by_matrix = zip(np.split(root, parameters.first[1:-1]), parameters.directions, strict=True)
    return [np.tensordot(rows.T, along, 1) for rows, along in by_matrix]
