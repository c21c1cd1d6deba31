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


def sampling_root(parameters: Parameters, found: Optimum) -> np.ndarray:
    """E, of parameters × errors, with EE' the covariance. It is NaN if the information is singular.

    A variance of zero, with its covariances, is held there. A singular matrix is otherwise left
    free: taking its rank as known would give the elements near its null space too small an error.
    """
    held, information = [*parameters.uninformed, *found.equalities], found.information
    for k, zero in enumerate(zero_variances(parameters, found.vector)):
        held += [
            parameters.element(k, i, j)
            for i in np.flatnonzero(zero).tolist()
            for j in range(len(zero))
        ]
    free = scipy.linalg.null_space(held, 1e-10) if held else None
    reduced = information if free is None else free.T @ information @ free
    scale = np.sqrt(np.abs(np.diag(reduced))) + np.finfo(float).tiny ** 0.25
    root = np.full(reduced.shape, np.nan)
    with contextlib.suppress(np.linalg.LinAlgError):
        factor = np.linalg.cholesky(reduced / np.outer(scale, scale))
        if factor.size and np.diag(factor).min() ** 2 > _SINGULAR:
            root = scipy.linalg.lapack.dtrtri(factor, lower=True)[0].T / scale[:, None]
    return np.asarray(root if free is None else free @ root)


def sampling_errors(parameters: Parameters, root: np.ndarray) -> list[np.ndarray]:
    """For each matrix, an array (errors, size, size) in the traits' units.

    The errors are independent with unit variance, so the standard error of any smooth function is
    the length of its linear change over them.
    """
    parts = zip(np.split(root, parameters.first[1:-1]), parameters.directions, strict=True)
    return [np.tensordot(part.T, along, 1) for part, along in parts]
