"""Sparse Cholesky: analyse a pattern once, then factor, solve and invert any number of times."""

from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np

from mixspec.linalg import cholmod
from mixspec.linalg.backends import Backend, plan
from mixspec.linalg.layout import supernodal_layout
from mixspec.linalg.packed import Packing, pack, packing_of
from mixspec.linalg.panels import NARROW
from mixspec.linalg.pattern import BlockPattern
from mixspec.linalg.supernodal import STRIP, eliminate, invert, substitute
from mixspec.linalg.transfer import clear_panels, map_entries
from mixspec.linalg.tree import EliminationTree
from mixspec.runtime.threads import threaded_blas
from mixspec.runtime.wide import blas_for

_WORTH_THREADS = 1e9  # flops of a factorisation


class Cholesky:
    """C = LL' for matrices on one pattern. It holds one factor at a time."""

    def __init__(
        self, pattern: BlockPattern, backend: Backend = "auto", tree: EliminationTree | None = None
    ) -> None:
        self.backend, tree = plan(pattern, backend, tree)
        self.tree = tree
        self.flops = tree.flops
        layout, node_column = supernodal_layout(pattern, tree)
        self._layout = layout
        self._cholmod = None
        if self.backend == "cholmod":
            self._cholmod = cholmod.CholmodAnalysis(pattern, layout, node_column)
        self._entry_index = np.empty(pattern.offset[-1], np.int64)
        map_entries(pattern, layout, node_column, self._entry_index)
        shift = np.repeat(node_column - pattern.start[:-1], np.diff(pattern.start))
        self.column_of = np.arange(pattern.equations) + shift

        width = np.diff(layout.first)
        below = np.diff(layout.row_start)
        height = width + below
        within = np.arange(pattern.equations) - layout.first[layout.owner]
        self._diagonal = layout.value_start[layout.owner] + within * (height + 1)[layout.owner]
        self._values = np.zeros(layout.value_start[-1])

        # Kernels allocate nothing, so their scratch arrays are kept here.
        self._y = np.empty((width * below).max())
        self._strip = np.empty(STRIP * below.max() + NARROW)
        self._places = np.empty(below.max(), np.uint32)

    def factorise(self, entries: np.ndarray) -> float:
        """Factor the matrix with these values on the pattern, and return log|C|."""
        clear_panels(self._layout, self._values)
        if self._cholmod:
            # CHOLMOD's supernodes are not cut, and none is wider than the longest column.
            longest_column = int((self.tree.width + self.tree.below).max())
            with self._threads(), blas_for(longest_column):
                self._cholmod.factorise(entries, self._values)
        else:
            self._values[self._entry_index] = entries
            self._eliminate(np.empty(0))
        pivots = self._values[self._diagonal]
        if not (pivots > 0).all():
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        return 2 * float(np.log(pivots).sum())

    def factorise_semidefinite(self, entries: np.ndarray, tolerance: float) -> np.ndarray:
        """Factor, dropping each equation that keeps at most `tolerance` of its diagonal.

        Returns the pivots. A dropped equation has an infinite one, so solves give it zero.
        """
        clear_panels(self._layout, self._values)
        self._values[self._entry_index] = entries
        self._eliminate(tolerance * self._values[self._diagonal])
        return np.asarray(self._values[self._diagonal][self.column_of])

    def _eliminate(self, floor: np.ndarray) -> None:
        with self._threads():
            eliminate(self._layout, self._values, floor, self._strip, self._places)

    def _threads(self) -> AbstractContextManager[object]:
        return threaded_blas(self.flops > _WORTH_THREADS)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """C⁻¹B, for B with one row an equation."""
        x = np.empty(right.shape)
        x[self.column_of] = right
        self.half_solve(x)
        self._substitute(x, backward=True)
        return x[self.column_of]

    def half_solve(self, x: np.ndarray) -> None:
        """X = L⁻¹X in place, where equation e is row `column_of[e]` of the contiguous X."""
        self._substitute(x, backward=False)

    def draw(self, normals: np.ndarray) -> np.ndarray:
        """From standard normals, a row for each equation, to the covariance C⁻¹."""
        x = np.array(normals, float, order="C")
        self._substitute(x, backward=True)
        return x[self.column_of]

    def _substitute(self, x: np.ndarray, backward: bool) -> None:
        count = x.size // len(x)
        strip = np.empty(STRIP * count)
        with self._threads():
            substitute(self._layout, self._values, x.reshape(-1), count, backward, strip)

    @cached_property
    def packing(self) -> Packing:
        return packing_of(self._layout)

    def packed(self) -> np.ndarray:
        """A float32 copy of the factor, for `solve_packed`."""
        packed = np.empty(self.packing.size, np.float32)
        pack(self._layout, self._values, self.packing, packed)
        return packed

    def release(self) -> None:
        """Give the factor's memory back until the next factorisation touches it."""
        self._values = np.zeros(len(self._values))

    def selected_inverse(self, quick: bool = False) -> np.ndarray:
        """The values of C⁻¹ on the pattern. They overwrite the factor.

        `quick` inverts the dense cores in float32: twice as fast, and good to about six digits.
        """
        widest = np.diff(self._layout.first).max() if quick else 0
        single = np.empty(widest**2, np.float32)
        with self._threads():
            invert(self._layout, self._values, self._y, single, self._strip, self._places)
        return self._values[self._entry_index]
