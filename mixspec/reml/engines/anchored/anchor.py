"""The anchor: the model with only the diagonals of its matrices, which splits by trait."""

import numpy as np

from mixspec.linalg.packed import Packing, solve_packed
from mixspec.reml.engines.anchored.basis import diagonalising_basis
from mixspec.reml.engines.exact import ExactEngine
from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, empty_lanes, fused, load, prefetch, store
from mixspec.runtime.progress import report_progress

# Of the unit total. Float32 cannot carry a smaller residual, and a variance of zero could not
# precondition one that grows.
_LEAST_RESIDUAL = 2e-3
_LEAST_VARIANCE = 2e-3
_AHEAD = 64  # entries between a prefetch and their use


class Anchor:
    """Its factors are made on first use, so that a replayed run skips earlier anchors."""

    def __init__(self, single: ExactEngine, matrices: np.ndarray) -> None:
        """`single` is the engine of one trait on all records."""
        self.single = single
        self.basis = diagonalising_basis(matrices)
        self.inverse_basis = np.linalg.inv(self.basis)
        floors = np.append(np.full(len(matrices) - 1, _LEAST_VARIANCE), _LEAST_RESIDUAL)
        self.variances = np.maximum(self.to_basis(matrices).diagonal(0, 1, 2), floors[:, None])
        self.roots = np.sqrt(self.variances)[:, :, None] * np.eye(len(self.basis))
        self._factors: list[np.ndarray] = []
        weight = single.design.weight[:, None].astype(np.float32)
        self._root_weight = None if (weight == 1).all() else np.sqrt(weight)

    def to_basis(self, matrices: np.ndarray) -> np.ndarray:
        return np.asarray(self.basis @ matrices @ self.basis.T)

    def factorise(self) -> None:
        """Sets, by trait: `traces` tr(P₀K_k) and `logdets` log|V₀||X'V₀⁻¹X|."""
        if self._factors:
            return
        single = self.single
        traits = len(self.basis)
        self.traces = np.empty_like(self.variances)
        self.logdets = np.empty(traits)
        for trait, variances in enumerate(self.variances.T):
            if traits > 1:
                detail = f"anchor: factoring trait {trait + 1} of {traits}"
                report_progress("Anchor", trait, traits, detail)
            roots = list(np.sqrt(variances).reshape(-1, 1, 1))
            self.logdets[trait] = -2 * single.likelihood(roots)
            self._factors.append(single.cholesky.packed())
            single.inverse(quick=True)
            self.traces[:, trait] = np.ravel(single.traces())
        if traits > 1:
            report_progress("Anchor", traits, traits)
        single.cholesky.release()

        touches = single.equations.touches
        self._rows = single.cholesky.column_of[touches.node].astype(np.int32)
        self._values = (touches.value * single.equations.alive[touches.node]).astype(np.float32)
        by_slot = np.vstack([np.sqrt(self.variances[:-1]), np.ones(traits)])
        self._loadings = by_slot.T.astype(np.float32, order="C")

    def release(self) -> None:
        """Keep what the factors told, but not the factors."""
        self._factors = []

    def workspace(self) -> np.ndarray:
        return empty_lanes(len(self.single.cholesky.column_of))

    def solve(self, trait: int, v: np.ndarray, out: np.ndarray, work: np.ndarray) -> None:
        """out = P₀v for one trait. v loses its fitted fixed effects, which P₀ maps to zero."""
        touches = self.single.equations.touches
        work.fill(0)
        if self._root_weight is not None:  # the equations are those of records times √weight
            v *= self._root_weight
        _project(
            touches=(touches.indptr, self._rows, touches.slot_start, self._values),
            loadings=self._loadings[trait],
            precision=1 / self.variances[-1, trait],
            packing=self.single.cholesky.packing,
            factor=self._factors[trait],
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
