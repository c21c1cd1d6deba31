"""L(θ) = log|V| + log|X'V⁻¹X| as one smooth function of the variances, whatever the trait.

L(cθ) = L(θ) + (n - p) log c, so only the ratios γ to the residual variance matter. Exact values and
gradients at a few anchors are interpolated by a Gaussian process in u = log(γ + shift).
"""

import logging

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine

log = logging.getLogger(__name__)

_LENGTH = 2.0  # of the process's kernel, in u
_JITTER = 1e-15
_ACCURATE = 0.012  # the error of a forecast, in standard errors
_IN_A_ROW = 3  # new anchors at which the forecast must be that accurate
_MOST_ANCHORS = 200


def _kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between the value and gradient at each left point, and those at each right one."""
    gap = (left[:, None] - right) / _LENGTH
    ones = np.ones((*gap.shape[:2], 1))
    of_left = np.concatenate([ones, -gap], axis=2)
    of_right = np.concatenate([ones, gap], axis=2)
    blocks = of_left[..., None] * of_right[..., None, :]
    blocks[..., 1:, 1:] += np.eye(gap.shape[2])
    blocks *= np.exp(-(gap**2).sum(axis=2) / 2)[..., None, None]
    return blocks.transpose(0, 2, 1, 3).reshape(len(left) * blocks.shape[2], -1)


class Determinant:
    """Variances are points × components, the residual last."""

    def __init__(self, design: Design, shifts: np.ndarray) -> None:
        self.shifts = shifts
        self._freedom = len(design.y) - int(design.kept.sum())
        self.anchors = np.empty((0, len(shifts)))
        self._known = np.empty((0, len(shifts) + 1))  # the value and gradient at each anchor
        self.error = np.inf  # the largest of the last checks, in standard errors

    def places(self, variances: np.ndarray) -> np.ndarray:
        """u."""
        return np.asarray(np.log(variances[:, :-1] / variances[:, -1:] + self.shifts))

    def _add(self, engine: ExactEngine, variances: np.ndarray) -> np.ndarray:
        """Add an anchor, and return the exact traces there."""
        ratios = variances / variances[-1]
        place = self.places(variances[None])
        roots = list(np.sqrt(np.maximum(ratios, 1e-20)).reshape(-1, 1, 1))
        value = -2 * engine.likelihood(roots)
        traces = np.ravel(engine.traces())
        gradient = traces[:-1] * np.exp(place[0]) * _LENGTH
        self.anchors = np.vstack([self.anchors, place])
        self._known = np.vstack([self._known, [value, *gradient]])
        gram = _kernel(self.anchors, self.anchors)
        values, vectors = np.linalg.eigh(gram)
        self._whitening = (vectors / np.sqrt(values.clip(0) + _JITTER * values[-1])).T
        # The first anchor's tangent plane is the prior mean.
        plane = np.tile(self._known[0], (len(self.anchors), 1))
        plane[:, 0] += (self.anchors - self.anchors[0]) @ self._known[0, 1:] / _LENGTH
        self._weights = self._whitening.T @ (self._whitening @ (self._known - plane).ravel())
        return np.asarray(traces / variances[-1])

    def traces(self, variances: np.ndarray) -> np.ndarray:
        """tr(P K_k) = ∂L/∂θ_k, by interpolation."""
        places = self.places(variances)
        fitted = (_kernel(places, self.anchors) @ self._weights).reshape(len(places), -1)
        random = (fitted + self._known[0])[:, 1:] / _LENGTH / np.exp(places) / variances[:, -1:]
        residual = (self._freedom - (random * variances[:, :-1]).sum(axis=1)) / variances[:, -1]
        return np.column_stack([random, residual])

    def refine(
        self, engine: ExactEngine, variances: np.ndarray, covariances: np.ndarray
    ) -> np.ndarray:
        """Add anchors at the least certain of these points, until its forecasts hold there.

        `engine` has one trait, of zeros. `covariances` are the points' sampling ones. Returns which
        points it could not serve.
        """
        if not len(self.anchors):
            self._add(engine, np.median(variances, axis=0))
        weights = self._sensitivity(variances, covariances)
        errors: list[float] = []
        while len(errors) < _IN_A_ROW or max(errors[-_IN_A_ROW:]) > _ACCURATE:
            doubt = np.einsum("pij,pij->p", weights, self._uncertainty(variances))
            if len(self.anchors) >= _MOST_ANCHORS:
                self.error = 0.0
                return np.ones(len(variances), bool)
            worst = int(doubt.argmax())
            forecast = self.traces(variances[[worst]])[0]
            missed = (forecast - self._add(engine, variances[worst])) / 2
            errors.append(float(np.sqrt(max(missed @ covariances[worst] @ missed, 0))))
            if not len(self.anchors) % 10:
                log.info("  %d exact determinants", len(self.anchors))
        self.error = max(errors[-_IN_A_ROW:])
        return np.zeros(len(variances), bool)

    def _sensitivity(self, variances: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """How far an error in the gradient over u moves the estimates, as a quadratic form."""
        slopes = 1 / (np.exp(self.places(variances)) * variances[:, -1:])
        ratios = variances[:, :-1] / variances[:, -1:]
        on_terms = np.eye(len(self.shifts)) * slopes[:, None]
        on_residual = -(slopes * ratios)[:, None]
        on_scores = np.concatenate([on_terms, on_residual], axis=1)
        return np.asarray(on_scores.mT @ covariances @ on_scores)

    def _uncertainty(self, variances: np.ndarray) -> np.ndarray:
        """The process's covariance of the gradient at each point."""
        size = len(self.shifts)
        cross = _kernel(self.anchors, self.places(variances))
        half = self._whitening @ cross
        half = half.reshape(len(half), -1, size + 1)[..., 1:].transpose(1, 0, 2)
        return np.asarray(np.eye(size) - half.mT @ half)
