"""An anchor: the exact factor of one trait at one set of variances, kept in float32."""

import numpy as np

from mixspec.linalg.packed import Packing, solve_packed
from mixspec.reml.engines.exact import ExactEngine
from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, empty_lanes, fused, load, prefetch, store

# Of the unit total. Float32 cannot carry a smaller residual, and a variance of zero could not
# precondition one that grows.
_LEAST_VARIANCE = 2e-3
_AHEAD = 64  # entries between a prefetch and their use


class Anchor:
    def __init__(self, single: ExactEngine, variances: np.ndarray) -> None:
        """`single` is the engine of one trait on all records."""
        shares = np.maximum(variances / variances.sum(), _LEAST_VARIANCE)
        single.likelihood(list(np.sqrt(shares).reshape(-1, 1, 1)))
        self._packing = single.cholesky.packing
        self._factor = single.cholesky.packed()
        single.cholesky.release()

        touches = single.equations.touches
        rows = single.cholesky.column_of[touches.node].astype(np.int32)
        values = (touches.value * single.equations.alive[touches.node]).astype(np.float32)
        self._touches = (touches.indptr, rows, touches.slot_start, values)
        self._loadings = np.append(np.sqrt(shares[:-1]), 1).astype(np.float32)
        self._precision = 1 / shares[-1]
        self._equations = len(single.cholesky.column_of)
        weight = single.design.weight[:, None].astype(np.float32)
        self._root_weight = None if (weight == 1).all() else np.sqrt(weight)

    def workspace(self) -> np.ndarray:
        return empty_lanes(self._equations)

    def solve(self, v: np.ndarray, out: np.ndarray, work: np.ndarray) -> None:
        """out = P₀v. v loses its fitted fixed effects, which P₀ maps to zero."""
        work.fill(0)
        if self._root_weight is not None:  # the equations are those of records times √weight
            v *= self._root_weight
        _project(
            touches=self._touches,
            loadings=self._loadings,
            precision=self._precision,
            packing=self._packing,
            factor=self._factor,
            v=v,
            out=out,
            x=work,
        )
        if self._root_weight is not None:
            v /= self._root_weight
            out *= self._root_weight


@kernel
def _project(
    touches: tuple[np.ndarray, ...],
    loadings: np.ndarray,
    precision: float,
    packing: Packing,
    factor: np.ndarray,
    v: np.ndarray,
    out: np.ndarray,
    x: np.ndarray,
) -> None:
    # P₀v = (v - W C⁻¹W'v / r) / r. The last slot is the fixed effects'.
    indptr, rows, slots, values = touches
    for record in range(len(v)):
        scaled = fused(precision, load(v, record * LANES), 0.0)
        for entry in range(indptr[record], indptr[record + 1]):
            prefetch(x, rows[min(entry + _AHEAD, len(rows) - 1)] * LANES)
            at = rows[entry] * LANES
            store(x, at, fused(values[entry] * loadings[slots[entry]], scaled, load(x, at)))
    solve_packed(packing, factor, x)
    for record in range(len(v)):
        unfixed = load(v, record * LANES)
        random = fused(0.0, unfixed, 0.0)
        for entry in range(indptr[record], indptr[record + 1]):
            prefetch(x, rows[min(entry + _AHEAD, len(rows) - 1)] * LANES)
            weight = -values[entry] * loadings[slots[entry]]
            solution = load(x, rows[entry] * LANES)
            if slots[entry] == len(loadings) - 1:
                unfixed = fused(weight, solution, unfixed)
            else:
                random = fused(weight, solution, random)
        store(v, record * LANES, unfixed)
        store(out, record * LANES, fused(precision, fused(1.0, unfixed, random), 0.0))
