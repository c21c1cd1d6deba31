"""The data's part of the score and the average information, for 16 traits at a time.

Each has variances of its own, but one factor near them preconditions all.
"""

from dataclasses import dataclass

import numpy as np
import scipy.optimize

from mixspec.linalg.cg import column_dots, conjugate_gradients
from mixspec.reml.engines.anchored.system import System
from mixspec.reml.scan.determinant import Determinant
from mixspec.runtime.lanes import LANES, as_lanes

SETTLED = 0.1  # a step in standard errors, after which the linearised score is good enough
_NEWTON_RANGE, _KEEP_RESIDUAL = 2.0, 0.3
_REACH, _HALVINGS = 1.0, 30  # in the places of the determinant, beyond which it may be unknown
_FOR_INFORMATION = 0.03  # relative residual; the information errs by its square
_MOST_ROUNDS, _MOST_ITERATIONS, _INNER_STEPS = 8, 300, 30


@dataclass(frozen=True, eq=False)
class Linearised:
    """By trait: variances, and there y'P K_k P y and the average information."""

    variances: np.ndarray
    quadratics: np.ndarray
    information: np.ndarray

    def optimum(
        self, determinant: Determinant, origin: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The variances where the score vanishes or they do, and how far off that is in standard
        errors. Near it this is Newton's step, as the quadratics have the slope -4 · information.

        A point stops, at an infinite distance, where it would leave the reach of its `origin`.
        """
        found, moving = self.variances.copy(), np.ones(len(self.variances), bool)
        scale = np.sqrt(np.abs(self.information.diagonal(0, 1, 2)) + 1e-30)
        home, strayed = determinant.places(origin), np.zeros(len(found), bool)
        unit = self.information / scale[:, :, None] / scale[:, None, :]
        values, vectors = np.linalg.eigh(unit)
        roots = (vectors * np.sqrt(np.maximum(values, 1e-10))[:, None]).mT * scale[:, None]
        lowest = self.variances * np.append(np.zeros(found.shape[1] - 1), _KEEP_RESIDUAL)
        for _ in range(_INNER_STEPS):
            shift = np.einsum("pij,pj->pi", self.information, found - self.variances)
            scores = (self.quadratics - 4 * shift - determinant.traces(found)) / 2
            for k in np.flatnonzero(moving):
                target = roots[k] @ (found[k] - lowest[k]) + np.linalg.solve(roots[k].T, scores[k])
                new = lowest[k] + scipy.optimize.nnls(roots[k] / scale[k], target)[0] / scale[k]
                for _ in range(_HALVINGS):
                    if np.abs(determinant.places(new[None]) - home[k]).max() <= _REACH:
                        break
                    new, strayed[k] = (new + found[k]) / 2, True
                step, away = (
                    np.linalg.norm(roots[k] @ (new - old)) for old in (found[k], self.variances[k])
                )
                found[k], moving[k] = new, step > 1e-3 and away < _NEWTON_RANGE and not strayed[k]
            if not moving.any():
                break
        distances = np.linalg.norm(np.einsum("pij,pj->pi", roots, found - self.variances), axis=1)
        return found, np.where(moving | strayed, np.inf, distances)


def converge(
    system: System, determinant: Determinant, y: np.ndarray, start: np.ndarray
) -> Linearised:
    """For y of records × up to LANES traits, without their fixed effects."""
    count, components = start.shape
    right, variances = as_lanes(y)[None], start
    solutions = [as_lanes(np.zeros((1, len(y), 1))) for _ in range(components + 1)]
    for _ in range(_MOST_ROUNDS):
        # A trace is of the order of n, and its standard error √n: a systematic error weighs √n.
        _solve(system, variances, right, solutions[0], 0.005 / np.sqrt(len(y)))
        products = system.covariance.apply_kernels(solutions[0]).copy()
        quadratics = np.array([column_dots(solutions[0], product) for product in products]).T
        residuals = [
            _solve(system, variances, f, x, _FOR_INFORMATION)
            for f, x in zip(products, solutions[1:], strict=True)
        ]
        # F'x + x'(F - Vx) is right to the second order.
        information = np.array(
            [
                [
                    column_dots(f, x) + column_dots(own, r)
                    for x, r in zip(solutions[1:], residuals, strict=True)
                ]
                for f, own in zip(products, solutions[1:], strict=True)
            ]
        ).T
        found = Linearised(
            variances, quadratics[:count], (information + information.mT)[:count] / 4
        )
        variances, distances = found.optimum(determinant, start)
        at_limit = (
            np.abs(determinant.places(variances) - determinant.places(start)).max(axis=1)
            > _REACH / 2
        )
        if ((distances < SETTLED) | (at_limit & np.isinf(distances))).all():
            break
    return found


def _solve(
    system: System, variances: np.ndarray, right: np.ndarray, x: np.ndarray, tolerance: float
) -> np.ndarray:
    """Improve x towards P·right, and return the residual."""
    by_lane = np.pad(variances, ((0, LANES - len(variances)), (0, 0))).T.astype(np.float32)

    def multiply(v: np.ndarray, out: np.ndarray) -> None:
        products = system.covariance.apply_kernels(v)
        products *= by_lane[:, None, None]
        products.sum(axis=0, out=out)

    residual, sizes = system.covariance.block(), None
    residual[:] = right
    if x.any():
        sizes = np.abs(column_dots(x, right))
        multiply(x, residual)
        np.subtract(right, residual, out=residual)
    block = system.covariance.block
    conjugate_gradients(
        multiply, system.anchor_solve, x, residual, tolerance, _MOST_ITERATIONS, sizes, block
    )
    return residual
