"""Deflation: solving exactly within a few directions, so that CG need not find them.

With the directions Y and E = Y'CY, this is Mandel's balancing preconditioner. It stays symmetric
whatever the rounding errors in CY, where cheaper forms of deflation stall in float32.
"""

import itertools
from typing import NamedTuple

import numpy as np

from mixspec.linalg.cg import Operator
from mixspec.linalg.rows import add_combinations


class Directions(NamedTuple):
    """Some columns of Y, which are zero outside a range of rows."""

    rows: slice
    vectors: np.ndarray  # those rows × columns


class Deflation:
    def __init__(self, directions: list[Directions], products: np.ndarray) -> None:
        """`products` is CY, as equations × all directions."""
        self._directions = directions
        self._products = products
        ends = itertools.accumulate((part.vectors.shape[1] for part in directions), initial=0)
        self._columns = [slice(*pair) for pair in itertools.pairwise(ends)]
        coarse = self._along(products)
        self.coarse = (coarse + coarse.T) / 2  # E
        self._inverse = np.linalg.inv(self.coarse)

    def _along(self, x: np.ndarray) -> np.ndarray:
        """Y'x."""
        parts = [part.vectors.T @ x[part.rows] for part in self._directions]
        return np.vstack([np.empty((0, x.shape[1])), *parts])

    def balance(
        self, precondition: Operator, residual: np.ndarray, out: np.ndarray, work: np.ndarray
    ) -> None:
        """out = (Π'M⁻¹Π + YE⁻¹Y')·residual, for a preconditioner M and Π = I - CYE⁻¹Y'."""
        dtype = self._products.dtype
        along = self._along(residual.astype(dtype, copy=False))
        work[:] = residual
        add_combinations(self._products, -self._inverse @ along, work)
        precondition(work, out)
        shortfall = along - self._products.T @ out.astype(dtype, copy=False)
        self._advance(self._inverse @ shortfall, out)

    def start(self, right: np.ndarray, x: np.ndarray) -> None:
        """Solve within Y from x = 0. `right` becomes the residual, to the precision of CY."""
        steps = self._inverse @ self._along(right)
        self._advance(steps, x)
        add_combinations(self._products, -steps, right)

    def _advance(self, steps: np.ndarray, x: np.ndarray) -> None:
        """x += Y·steps."""
        for part, columns in zip(self._directions, self._columns, strict=True):
            add_combinations(part.vectors, steps[columns], x[part.rows])
