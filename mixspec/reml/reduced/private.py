"""What is left of each unit's records once its private effects have been allowed for.

Those effects have the covariance Δ, and the unit's records have the information J on them.
"""

from collections.abc import Callable

import numpy as np

from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.passes import unit_information
from mixspec.reml.residuals import Residuals
from mixspec.runtime.threads import in_parallel

_AT_ONCE = 1 << 17  # elements of the units' matrices, which then stay in the cache


class Private:
    def __init__(self, reduced: ReducedDesign, roots: list[np.ndarray], noise: Residuals) -> None:
        self._reduced = reduced
        self._noise = noise
        count = reduced.unit_effects
        # Δ = Σ variance · matrix over the terms
        self._variances = np.zeros((reduced.units, len(reduced.terms)))
        self._matrices = np.zeros((len(reduced.terms), count, count))
        for k, divided in enumerate(reduced.terms):
            if divided.has_private:
                root = reduced.embeddings[k] @ roots[k]
                self._variances[:, k] = divided.folding.member_variance
                self._matrices[k] = root @ root.T

    def absorbed(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """By unit: -S = -(Δ⁻¹ + J)⁻¹, and the information J - JSJ on what the unit inherits."""
        count = self._reduced.unit_effects
        shrinkage = np.empty((self._reduced.units, count, count))
        remaining = np.empty(shrinkage.shape, dtype)
        scale = self._scale()

        def absorb(units: slice, covariance: np.ndarray, information: np.ndarray) -> float:
            unexplained = np.linalg.inv(np.eye(count) + covariance @ information)
            posterior = unexplained @ covariance
            shrinkage[units] = (posterior + posterior.mT) / (-2 * scale)
            remaining[units] = information @ unexplained * scale
            return 0.0

        self._for_batches(absorb)
        return shrinkage, remaining

    def logdet(self) -> float:
        """Σ log|I + ΔJ|, which is log|D| - log|R|."""
        identity = np.eye(self._reduced.unit_effects)

        def logdet(_: slice, covariance: np.ndarray, information: np.ndarray) -> float:
            return float(np.linalg.slogdet(identity + covariance @ information)[1].sum())

        return self._for_batches(logdet)

    def _scale(self) -> np.ndarray:
        """Of the elements of J, so that pivoting does not depend on the traits' units."""
        precisions = self._noise.precisions.diagonal(0, 1, 2).max(axis=0)
        root = np.sqrt(precisions)[self._reduced.layout.trait_of]
        return np.outer(root, root)

    def _for_batches(self, function: Callable[[slice, np.ndarray, np.ndarray], float]) -> float:
        """The sum of the function over batches of units, each with its scaled Δ and J."""
        reduced = self._reduced
        if not reduced.unit_effects:
            return 0.0
        scale = self._scale()
        batch = max(1, _AT_ONCE // scale.size)

        def on_batch(first: int) -> float:
            units = slice(first, first + batch)
            covariance = np.tensordot(self._variances[units], self._matrices * scale, 1)
            information = np.zeros_like(covariance)
            unit_information(reduced.layout, self._noise.precisions, first, information)
            return function(units, covariance, information / scale)

        return sum(in_parallel(on_batch, range(0, reduced.units, batch)))
