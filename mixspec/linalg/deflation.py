"""Deflation: solving exactly within a few directions, so that CG need not find them.

With the directions Y and E = Y'CY, this is A-DEF2 of Tang, Nabben, Vuik and Erlangga (2009).
"""

from typing import NamedTuple

import numpy as np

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
        self._ends = np.cumsum([part.vectors.shape[1] for part in directions], dtype=int)
        coarse = self._along(products)
        self.coarse = (coarse + coarse.T) / 2  # E
        self._inverse = np.linalg.inv(self.coarse)

    def _along(self, x: np.ndarray) -> np.ndarray:
        """Y'x."""
        parts = [part.vectors.T @ x[part.rows] for part in self._directions]
        return np.vstack([np.empty((0, x.shape[1])), *parts])

    def correct(self, right: np.ndarray, x: np.ndarray) -> None:
        """Move x within Y so that Y'(right - Cx) = 0."""
        dtype = self._products.dtype
        shortfall = self._along(right.astype(dtype, copy=False))
        shortfall -= self._products.T @ x.astype(dtype, copy=False)
        steps = np.split(self._inverse @ shortfall, self._ends)
        for part, step in zip(self._directions, steps, strict=False):
            add_combinations(part.vectors, step, x[part.rows])
