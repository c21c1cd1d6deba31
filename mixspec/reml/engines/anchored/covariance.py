"""Products with V = Σ G_k ⊗ K_k on the records, where K_k = Z_k A_k Z_k', and draws from V."""

import numpy as np

from mixspec.model.design import Design
from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, empty_lanes, fused, load, store

_CHUNK = 128  # records whose products are summed in float32, and stay in the cache


class Covariance:
    """Holds its own work arrays, so each thread needs one."""

    def __init__(self, design: Design) -> None:
        # In a plain design each term has one incidence.
        self._terms = [(term.relationship, term.operator.incidences[0]) for term in design.terms]
        most_levels = max((term.relationship.size for term in design.terms), default=0)
        self._levels = empty_lanes(most_levels)
        weight = design.weight[:, None].astype(np.float32)
        self._variance = None if (weight == 1).all() else 1 / weight  # of each residual
        self.products = empty_lanes(len(design.components), design.traits, len(design.y))

    def block(self) -> np.ndarray:
        """An empty array of traits × records × LANES."""
        return empty_lanes(*self.products.shape[1:3])

    def apply_kernel(self, k: int, x: np.ndarray, out: np.ndarray) -> None:
        """out = K_k x, for one trait."""
        if k == len(self._terms):
            out[:] = x if self._variance is None else self._variance * x
            return
        relationship, incidence = self._terms[k]
        levels = self._levels[: relationship.size]
        incidence.lanes_on_levels(x, levels)
        relationship.multiply(levels)
        incidence.lanes_on_records(levels, out)

    def apply_kernels(self, x: np.ndarray) -> np.ndarray:
        """K_k x_a as components × traits × records × LANES, until the next call."""
        for k, products in enumerate(self.products):
            for column, out in zip(x, products, strict=True):
                self.apply_kernel(k, column, out)
        return self.products

    def multiply(self, matrices: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
        """out = V·x."""
        mix(np.hstack(list(matrices)), self.apply_kernels(x), out)

    def multiply_by_lane(self, variances: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
        """Likewise for one trait, with float32 variances of components × LANES."""
        products = self.apply_kernels(x)
        products *= variances[:, None, None]
        products.sum(axis=0, out=out)

    def draw(self, roots: np.ndarray, seed: list[int]) -> np.ndarray:
        """Σ Λ_k ⊗ Z_k A_k^½ z_k. A seed fixes the standard normals z, whatever the roots."""
        rng = np.random.default_rng(seed)
        for (relationship, incidence), products in zip(self._terms, self.products, strict=False):
            levels = self._levels[: relationship.size]
            for out in products:
                rng.standard_normal(dtype=np.float32, out=levels)
                relationship.multiply_by_root(levels)
                incidence.lanes_on_records(levels, out)
        rng.standard_normal(dtype=np.float32, out=self.products[-1])
        if self._variance is not None:
            self.products[-1] *= np.sqrt(self._variance)
        return mix(np.hstack(list(roots)), self.products, self.block())

    def quadratics(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """x_a' K_k y_b, symmetrised, as LANES × components × traits × traits."""
        products = self.apply_kernels(x)
        components, traits = products.shape[:2]
        left = products.reshape(components * traits, -1)
        right = y.reshape(traits, -1)
        sums = np.zeros((len(left), traits, LANES))
        _add_cross_products(left, right, sums, np.empty(LANES, np.float32))
        by_lane = np.moveaxis(sums.reshape(components, traits, traits, LANES), -1, 0)
        return np.asarray((by_lane + by_lane.mT) / 2)


def mix(weights: np.ndarray, blocks: np.ndarray, out: np.ndarray) -> np.ndarray:
    """out_a = Σ weights[a, b] · blocks_b, over the leading axes of `blocks`."""
    rows = blocks.reshape(weights.shape[1], -1)
    np.matmul(weights.astype(np.float32), rows, out=out.reshape(len(out), -1))
    return out


@kernel
def _add_cross_products(
    left: np.ndarray, right: np.ndarray, sums: np.ndarray, lanes: np.ndarray
) -> None:
    for start in range(0, left.shape[1], _CHUNK * LANES):
        end = min(left.shape[1], start + _CHUNK * LANES)
        for a in range(len(left)):
            for b in range(len(right)):
                left_row = left[a]
                right_row = right[b]
                total = fused(load(left_row, start), load(right_row, start), 0.0)
                for at in range(start + LANES, end, LANES):
                    total = fused(load(left_row, at), load(right_row, at), total)
                store(lanes, 0, total)
                for lane in range(LANES):
                    sums[a, b, lane] += lanes[lane]
