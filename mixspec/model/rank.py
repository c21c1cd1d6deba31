"""Least squares on the fixed effects of one trait, with aliased columns found sparsely."""

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.ordering import minimum_degree_tree
from mixspec.linalg.pattern import block_pattern
from mixspec.linalg.tree import elimination_tree

_ALIASED = 1e-10  # 1 - R² of a column on those before it


class LeastSquares:
    """For the records in `observed` and the `allowed` columns.

    Of aliased columns, those marked `last` are dropped first.
    """

    def __init__(
        self, x: sp.csr_array, observed: np.ndarray, last: np.ndarray, allowed: np.ndarray
    ) -> None:
        self.observed = observed
        self.last = last
        self.allowed = allowed
        self._x = sp.csr_array(sp.diags_array(observed.astype(float)) @ x)
        if not allowed.all():
            self._x = sp.csr_array(self._x @ sp.diags_array(allowed.astype(float)))
        self.kept = np.zeros(x.shape[1], bool)
        self.logdet = 0.0  # log|X'X|
        if x.shape[1] == 0:
            return
        pattern = block_pattern(abs(self._x).T @ abs(self._x), np.ones(x.shape[1], int))
        order = minimum_degree_tree(pattern).order
        order = np.concatenate([order[~last[order]], np.flatnonzero(last)])
        self._cholesky = Cholesky(pattern, "numba", elimination_tree(pattern, order))
        normal = sp.csr_array(self._x.T @ self._x)
        entries = normal[pattern.indices, pattern.columns()]
        pivots = self._cholesky.factorise_semidefinite(entries, _ALIASED)
        self.kept = np.isfinite(pivots)
        self.logdet = 2 * float(np.log(pivots[self.kept]).sum())

    def coefficients(self, y: np.ndarray) -> np.ndarray:
        """Zero for aliased columns. `y` has a row, with no NaN, for every record."""
        right = self._x.T @ y
        return self._cholesky.solve(right) if len(right) else right

    def record_weights(self, column: int) -> np.ndarray:
        """The estimate of a kept column is the sum of the records times these."""
        unit = np.zeros(len(self.kept))
        unit[column] = 1
        return np.asarray(self._x @ self._cholesky.solve(unit))

    def residuals(self, y: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Zero in the other records. `y` is records × columns."""
        fitted = self._x @ self.coefficients(y)
        if not self.observed.all():
            y = self.observed[:, None] * y
        return np.asarray(np.subtract(y, fitted, out=fitted if out is None else out))
