"""Deflation: solving exactly within a few directions, so that CG need not find them.

With the directions Y and E = Y'CY, this is A-DEF2 of Tang, Nabben, Vuik and Erlangga (2009).
"""

import itertools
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
        ends = itertools.accumulate((part.vectors.shape[1] for part in directions), initial=0)
        self._columns = [slice(*pair) for pair in itertools.pairwise(ends)]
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
        self._advance(self._inverse @ shortfall, x)

    def start(self, right: np.ndarray, x: np.ndarray) -> None:
        """Likewise from x = 0, and `right` becomes the residual. Both have the type of CY."""
        steps = self._inverse @ self._along(right)
        self._advance(steps, x)
        add_combinations(self._products, -steps, right)

    def _advance(self, steps: np.ndarray, x: np.ndarray) -> None:
        """x += Y·steps."""
        for part, columns in zip(self._directions, self._columns, strict=True):
            add_combinations(part.vectors, steps[columns], x[part.rows])
