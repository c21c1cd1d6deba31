"""The residual covariance of all records: one block for each missing pattern and class."""

import numpy as np

from mixspec.linalg.stacks import by_block
from mixspec.model.design import Design


class Residuals:
    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        """From a root of each class's matrix."""
        self._block, example = design.patterns
        self._root_weight = None if (design.weight == 1).all() else np.sqrt(design.weight)
        self.counts = np.bincount(self._block)
        self.classes = design.residual_class[example]
        observed = design.observed[example]
        both = design.observed_pairs
        block_roots = np.array(roots)[self.classes]
        matrices = block_roots @ block_roots.mT
        scale = np.where(observed, np.sqrt(matrices.diagonal(0, 1, 2)), 1)
        unit = matrices / scale[:, :, None] / scale[:, None, :]
        factors = np.linalg.cholesky(np.where(both, unit, np.eye(design.traits)))

        # By block: T with T'T = R⁻¹ on its observed traits, and zero elsewhere.
        self.whitening = np.linalg.inv(factors) * both / scale[:, None, :]
        self.precisions = self.whitening.mT @ self.whitening
        root_logdets = np.log(factors.diagonal(0, 1, 2) * scale).sum(axis=1)
        self.logdet = float(2 * self.counts @ root_logdets)
        if self._root_weight is not None:
            self.logdet -= float(np.log(design.weight) @ design.observed.sum(axis=1))

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """For records × traits, with or without an axis of columns."""
        return self._weighted(by_block(self.whitening, self._block, values), 1)

    def solve(self, values: np.ndarray) -> np.ndarray:
        """R⁻¹·values."""
        return self._weighted(by_block(self.precisions, self._block, values), 2)

    def _weighted(self, values: np.ndarray, power: int) -> np.ndarray:
        if self._root_weight is not None:
            values.T[...] *= self._root_weight**power
        return values
