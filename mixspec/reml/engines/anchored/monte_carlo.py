"""The Monte Carlo error of the estimates, as a root mean square in their standard errors."""

import numpy as np
from scipy.special import chdtri

from mixspec.reml.constraints import Constraints
from mixspec.reml.iteration import Optimum
from mixspec.reml.parameters import Parameters
from mixspec.reml.sampling import sampling_errors, sampling_root

MOST_ERROR, _LEAST_ERROR = 0.07, 0.03  # limits on the error that is accepted
_PROMISED, _RISK = 0.1, 0.005  # an actual error that may be exceeded with this probability
_OF_A_RESIDUAL = 0.008  # the share of a residual variance that the error may be


def accepted_error(constraints: Constraints, optimum: Optimum) -> float:
    """It is less than the most in two cases.

    With few components, the actual error varies more about its expectation. They are correlated,
    and count as half as many independent ones. And where a trait has few records, the standard
    errors move quickly with the estimates.
    """
    freedom = max(1.0, constraints.free_parameters / 2)
    by_chance = _PROMISED / np.sqrt(chdtri(freedom, _RISK) / freedom)
    relative_error = _relative_error_of_residuals(constraints.parameters, optimum)
    by_records = _OF_A_RESIDUAL / max(relative_error, _OF_A_RESIDUAL)
    return float(np.clip(min(by_chance, by_records), _LEAST_ERROR, MOST_ERROR))


def _relative_error_of_residuals(parameters: Parameters, optimum: Optimum) -> float:
    """The largest standard error of a residual variance, as a share of that variance."""
    errors = sampling_errors(parameters, _root(parameters, optimum))
    matrices = parameters.matrices(optimum.vector)
    shares = [
        np.linalg.norm(errors[k].diagonal(0, 1, 2), axis=0) / matrices[k].diagonal()
        for k in np.flatnonzero(parameters.is_residual)
    ]
    return float(np.max(shares))


def _root(parameters: Parameters, optimum: Optimum) -> np.ndarray:
    root = sampling_root(parameters, optimum)
    if np.isnan(root).any():
        raise np.linalg.LinAlgError("The information is singular.")
    return root


def spread(parameters: Parameters, optimum: Optimum, quadratics: np.ndarray) -> np.ndarray:
    """The error that the mean of these probes × parameters gives the estimates.

    Returns its root mean squares over the components and over independent directions.
    """
    root = _root(parameters, optimum)
    count = len(quadratics)
    scores = (quadratics - quadratics.mean(axis=0)) / 2
    # The likelihood can be flatter than the information says, which lengthens a step.
    curvature = root.T @ optimum.curvature @ root
    steps = np.linalg.solve(curvature, root.T @ scores.T).T / np.sqrt(count * (count - 1))
    by_component = ((steps @ component_errors(parameters, root)) ** 2).sum(axis=0)
    return np.sqrt([by_component.mean(), (steps**2).sum(axis=0).mean()])


def component_errors(parameters: Parameters, root: np.ndarray) -> np.ndarray:
    """Independent errors × the components that vary, each scaled to a standard error of 1."""
    by_matrix = sampling_errors(parameters, root)
    errors = np.hstack([matrix[:, *np.tril_indices(matrix.shape[1])] for matrix in by_matrix])
    lengths = np.linalg.norm(errors, axis=0)
    return np.asarray(errors[:, lengths > 0] / lengths[lengths > 0])
