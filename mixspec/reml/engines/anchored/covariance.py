"""Products with V = Σ G_k ⊗ K_k on the records, where K_k = Z_k A_k Z_k', and draws from V."""

import numpy as np

from mixspec.model.design import Design
from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, empty_lanes, fused, load, store

_CHUNK = 128  # records whose products are summed in float32, and stay in the cache


class Covariance:
    """Holds its own work arrays, so each thread needs one."""

    def __init__(self, design: Design) -> None:
        self._terms = [
            (term.relationship, term.incidences[0].indices.astype(np.int32))
            for term in design.terms
        ]
        self._levels = empty_lanes(
            max((term.relationship.size for term in design.terms), default=0)
        )
        weight = design.weight[:, None].astype(np.float32)
        self._variance = None if (weight == 1).all() else 1 / weight  # of each residual
        self.products = empty_lanes(len(design.components), design.traits, len(design.y))

    def block(self) -> np.ndarray:
        return empty_lanes(*self.products.shape[1:3])

    def apply_kernel(self, k: int, x: np.ndarray, out: np.ndarray) -> None:
        """out = K_k x, for one trait."""
        if k == len(self._terms):
            out[:] = x if self._variance is None else self._variance * x
            return
        relationship, codes = self._terms[k]
        levels = self._levels[: relationship.size]
        levels.fill(0)
        _add_to_levels(codes, x, levels)
        relationship.multiply(levels)
        _read_levels(codes, levels, out)

    def apply_kernels(self, x: np.ndarray) -> np.ndarray:
        """K_k x_a as components × traits × records × LANES, until the next call."""
        for k, products in enumerate(self.products):
            for column, out in zip(x, products, strict=True):
                self.apply_kernel(k, column, out)
        return self.products

    def multiply(self, matrices: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
        mix(np.hstack(list(matrices)), self.apply_kernels(x), out)

    def draw(self, roots: np.ndarray, seed: list[int]) -> np.ndarray:
        """Σ Λ_k ⊗ Z_k A_k^½ z_k. A seed fixes the standard normals z, whatever the roots."""
        rng = np.random.default_rng(seed)
        for (relationship, codes), products in zip(self._terms, self.products, strict=False):
            levels = self._levels[: relationship.size]
            for out in products:
                rng.standard_normal(dtype=np.float32, out=levels)
                relationship.multiply_by_root(levels)
                _read_levels(codes, levels, out)
        rng.standard_normal(dtype=np.float32, out=self.products[-1])
        if self._variance is not None:
            self.products[-1] *= np.sqrt(self._variance)
        return mix(np.hstack(list(roots)), self.products, self.block())

    def quadratics(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """x_a' K_k y_b, symmetrised, as LANES × components × traits × traits."""
        products = self.apply_kernels(x)
        sums = np.zeros((len(products) * len(x), len(x), LANES))
        _add_cross_products(
            products.reshape(len(sums), -1),
            y.reshape(len(y), -1),
            sums,
            np.empty(LANES, np.float32),
        )
        by_lane = np.moveaxis(sums.reshape(len(products), len(x), len(x), LANES), -1, 0)
        return np.asarray((by_lane + by_lane.mT) / 2)


def mix(weights: np.ndarray, blocks: np.ndarray, out: np.ndarray) -> np.ndarray:
    """out_a = Σ weights[a, b] · blocks_b, over the leading axes of `blocks`."""
    np.matmul(
        weights.astype(np.float32), blocks.reshape(weights.shape[1], -1), out.reshape(len(out), -1)
    )
    return out


@kernel
def _add_to_levels(codes: np.ndarray, x: np.ndarray, levels: np.ndarray) -> None:
    for record in range(len(codes)):
        at = codes[record] * LANES
        store(levels, at, fused(1.0, load(x, record * LANES), load(levels, at)))


@kernel
def _read_levels(codes: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    for record in range(len(codes)):
        store(out, record * LANES, load(levels, codes[record] * LANES))


@kernel
def _add_cross_products(
    left: np.ndarray, right: np.ndarray, sums: np.ndarray, lanes: np.ndarray
) -> None:
    for start in range(0, left.shape[1], _CHUNK * LANES):
        end = min(left.shape[1], start + _CHUNK * LANES)
        for a in range(len(left)):
            for b in range(len(right)):
                one, other = left[a], right[b]
                total = fused(load(one, start), load(other, start), 0.0)
                for at in range(start + LANES, end, LANES):
                    total = fused(load(one, at), load(other, at), total)
                store(lanes, 0, total)
                for lane in range(LANES):
                    sums[a, b, lane] += lanes[lane]
