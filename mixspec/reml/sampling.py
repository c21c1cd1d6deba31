"""The sampling covariance of the estimates, from the average information."""

import numpy as np
import scipy.linalg

from mixspec.reml.parameters import Parameters, congruence

_SINGULAR = 1e-11


def sampling_errors(
    parameters: Parameters, vector: np.ndarray, information: np.ndarray, uninformed: np.ndarray
) -> list[np.ndarray]:
    """For each matrix, an array (errors, size, size) in the traits' units.

    The errors are independent with unit variance, so the standard error of any smooth function is
    the length of its linear change over them. A singular matrix keeps its rank: changes within its
    null space are left out. All are NaN if the information is singular.
    """
    nulls = [
        congruence(vectors[:, : len(vectors) - rank])
        if rank < len(vectors)
        else np.empty((len(along), 0))
        for (_, vectors), rank, along in zip(
            parameters.spectra(vector), parameters.ranks(vector), parameters.directions, strict=True
        )
    ]
    held = np.vstack([scipy.linalg.block_diag(*nulls).T, uninformed])
    free = scipy.linalg.null_space(held) if len(held) else np.eye(len(vector))
    reduced = free.T @ information @ free
    scale = np.sqrt(np.abs(np.diag(reduced))) + np.finfo(float).tiny ** 0.25
    values, vectors = np.linalg.eigh(reduced / np.outer(scale, scale))
    lengths = np.sqrt(values) if (values > _SINGULAR).all() else np.nan
    errors = np.split(free @ (vectors / scale[:, None] / lengths), parameters.first[1:-1])
    return [
        np.tensordot(part.T, along, 1)
        for part, along in zip(errors, parameters.directions, strict=True)
    ]
