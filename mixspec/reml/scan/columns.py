"""The data's part of the score and the average information, for 16 traits at a time.

Each has variances of its own, but one factor near them preconditions all.
"""

from dataclasses import dataclass

import numpy as np
import scipy.optimize

from mixspec.linalg.cg import column_dots
from mixspec.reml.scan.determinant import Determinant
from mixspec.reml.scan.system import System
from mixspec.runtime.lanes import LANES, as_lanes

SETTLED = 0.1  # a step in standard errors, after which the linearised score is good enough
_NEWTON_RANGE = 2.0  # standard errors, beyond which the linearised score is not followed
_KEEP_RESIDUAL = 0.3  # the least share of the residual variance that a round leaves
_REACH = 1.0  # in the places of the determinant, beyond which it may be unknown
_HALVINGS = 30  # of a step that goes out of reach
_FOR_INFORMATION = 0.03  # relative residual; the information errs by its square
_MOST_ROUNDS = 8
_INNER_STEPS = 30


@dataclass(frozen=True, eq=False)
class Linearised:
    """By trait: variances, and there y'P K_k P y and the average information."""

    variances: np.ndarray
    quadratics: np.ndarray
    information: np.ndarray

    def take(self, traits: np.ndarray) -> Linearised:
        return Linearised(self.variances[traits], self.quadratics[traits], self.information[traits])

    def put(self, traits: np.ndarray, update: Linearised) -> None:
        self.variances[traits] = update.variances
        self.quadratics[traits] = update.quadratics
        self.information[traits] = update.information

    def optimum(
        self, determinant: Determinant, origin: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The variances where the score vanishes or they do, and the distance in standard errors.

        Near the optimum this is Newton's step, as the quadratics have the slope -4 · information.
        A point stops, at an infinite distance, where it would leave the reach of its `origin`.
        """
        count, components = self.variances.shape
        scale, roots = self._information_roots()
        home = determinant.places(origin)
        lowest = self.variances * np.append(np.zeros(components - 1), _KEEP_RESIDUAL)
        points = self.variances.copy()
        moving = np.ones(count, bool)
        strayed = np.zeros(count, bool)
        for _ in range(_INNER_STEPS):
            shift = np.einsum("pij,pj->pi", self.information, points - self.variances)
            scores = (self.quadratics - 4 * shift - determinant.traces(points)) / 2
            for k in np.flatnonzero(moving):
                # Newton's step within the bounds is a problem of non-negative least squares.
                target = roots[k] @ (points[k] - lowest[k]) + np.linalg.solve(roots[k].T, scores[k])
                above, _ = scipy.optimize.nnls(roots[k] / scale[k], target)
                new = lowest[k] + above / scale[k]
                for _ in range(_HALVINGS):
                    if np.abs(determinant.places(new[None]) - home[k]).max() <= _REACH:
                        break
                    new = (new + points[k]) / 2
                    strayed[k] = True
                step = np.linalg.norm(roots[k] @ (new - points[k]))
                away = np.linalg.norm(roots[k] @ (new - self.variances[k]))
                points[k] = new
                moving[k] = step > 1e-3 and away < _NEWTON_RANGE and not strayed[k]
            if not moving.any():
                break
        distances = np.linalg.norm(np.einsum("pij,pj->pi", roots, points - self.variances), axis=1)
        return points, np.where(moving | strayed, np.inf, distances)

    def _information_roots(self) -> tuple[np.ndarray, np.ndarray]:
        """By trait: the roots of the information's diagonal, and R with R'R the information."""
        scale = np.sqrt(np.abs(self.information.diagonal(0, 1, 2)) + 1e-30)
        values, vectors = np.linalg.eigh(self.information / scale[:, :, None] / scale[:, None, :])
        roots = (vectors * np.sqrt(np.maximum(values, 1e-10))[:, None]).mT * scale[:, None]
        return scale, roots


def converge(
    system: System, determinant: Determinant, y: np.ndarray, start: np.ndarray
) -> Linearised:
    """For y of records × up to LANES traits, without their fixed effects."""
    right = as_lanes(y)
    solutions = [as_lanes(np.zeros((len(y), 1))) for _ in range(start.shape[1] + 1)]
    variances = start
    for _ in range(_MOST_ROUNDS):
        linearised = _linearise(system, variances, right, solutions)
        variances, distances = linearised.optimum(determinant, start)
        travelled = np.abs(determinant.places(variances) - determinant.places(start)).max(axis=1)
        at_limit = (travelled > _REACH / 2) & np.isinf(distances)
        if ((distances < SETTLED) | at_limit).all():
            break
    return linearised


def _linearise(
    system: System, variances: np.ndarray, y: np.ndarray, solutions: list[np.ndarray]
) -> Linearised:
    """`solutions` holds Py and then each PF_k, for F_k = K_k Py. They are improved in place."""
    count, components = variances.shape
    by_lane = np.pad(variances, ((0, LANES - count), (0, 0))).T.astype(np.float32)
    py, *pf = solutions
    # A trace is of the order of n, and its standard error √n: a systematic error weighs √n.
    system.improve(by_lane, py, y, 0.005 / np.sqrt(len(y)))
    f = system.apply_kernels(py).copy()
    quadratics = np.array([column_dots(py, f_k) for f_k in f]).T
    residuals = [system.improve(by_lane, pf[k], f[k], _FOR_INFORMATION) for k in range(components)]

    # With x ≈ PF, F'x + x'(F - Vx) is right to the second order.
    fpf = np.empty((LANES, components, components), order="F")
    for j, k in np.ndindex(components, components):
        fpf[:, j, k] = column_dots(f[k], pf[j]) + column_dots(pf[k], residuals[j])
    return Linearised(variances, quadratics[:count], (fpf + fpf.mT)[:count] / 4)
