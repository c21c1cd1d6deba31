"""Many small matrices at once."""

import numpy as np

from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, add_scaled, fused, load, store
from mixspec.runtime.threads import WORKERS, in_parallel

_WORTH_THREADS, _WORTH_UNROLLING = 1 << 19, 1 << 20  # elements


def inverses(stack: np.ndarray) -> np.ndarray:
    """Of positive definite matrices, in float64."""
    result, size = np.array(stack, float, order="C"), stack.shape[-1]
    parts = np.array_split(
        result.reshape(-1, size * size), WORKERS if stack.size > _WORTH_THREADS else 1
    )
    in_parallel(lambda part: _invert_all(part, size, np.empty((size * size + 1, LANES))), parts)
    return result


@kernel
def _invert_all(matrices: np.ndarray, size: int, work: np.ndarray) -> None:
    # Gauss-Jordan elimination, one matrix to a lane. The last row of `work` is scratch.
    spare = size * size
    for start in range(0, len(matrices), LANES):
        batch = matrices[start : start + LANES]
        for lane in range(LANES):
            source = batch[min(lane, len(batch) - 1)]
            for entry in range(spare):
                work[entry, lane] = source[entry]
        for k in range(size):
            for lane in range(LANES):
                work[spare, lane], work[k * size + k, lane] = 1 / work[k * size + k, lane], 1.0
            reciprocal = load(work, spare * LANES)
            for j in range(k * size, (k + 1) * size):
                store(work, j * LANES, fused(reciprocal, load(work, j * LANES), 0.0))
            for i in range(size):
                if i != k:
                    factor = fused(-1.0, load(work, (i * size + k) * LANES), 0.0)
                    store(work, (i * size + k) * LANES, fused(0.0, factor, 0.0))
                    for j in range(size):
                        at = (i * size + j) * LANES
                        store(
                            work,
                            at,
                            fused(factor, load(work, (k * size + j) * LANES), load(work, at)),
                        )
        for lane in range(len(batch)):
            for entry in range(spare):
                batch[lane, entry] = work[entry, lane]


@kernel
def _multiply_columns(
    matrices: np.ndarray, block: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    for record in range(len(block)):
        matrix = matrices[block[record]]
        for a in range(len(matrix)):
            for b in range(len(matrix)):
                add_scaled(x.shape[2], matrix[a, b], x[record, b], out[record, a])


@kernel
def _multiply_vectors(
    traits: tuple, matrices: np.ndarray, block: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    # The tuple's length is a constant of the compiled code, which unrolls the short loops.
    for record in range(len(block)):
        matrix = matrices[block[record]]
        for a in range(len(traits)):
            total = 0.0
            for b in range(len(traits)):
                total += matrix[a, b] * x[record, b]
            out[record, a] = total


def by_block(matrices: np.ndarray, block: np.ndarray, x: np.ndarray) -> np.ndarray:
    """matrices[block[r]] · x_r, for x of records × traits, with or without an axis of columns."""
    if x[0].size == x.shape[1] and x.size > _WORTH_UNROLLING:
        out = np.empty(x.shape)
        flat = (values.reshape(len(x), -1) for values in (np.ascontiguousarray(x), out))
        _multiply_vectors(tuple(range(x.shape[1])), np.ascontiguousarray(matrices), block, *flat)
        return out
    out = np.zeros(x.shape)
    stacked = (values.reshape(*x.shape[:2], -1) for values in (np.ascontiguousarray(x), out))
    _multiply_columns(np.ascontiguousarray(matrices), block, *stacked)
    return out


@kernel
def add_outer_products(vectors: np.ndarray, scale: float, stack: np.ndarray) -> None:
    for k in range(len(vectors)):
        for a in range(vectors.shape[1]):
            for b in range(vectors.shape[1]):
                stack[k, a, b] += scale * vectors[k, a] * vectors[k, b]


def sandwich(outer: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """outer · M · outer' for each symmetric M, as two large products."""
    rows, size = outer.shape
    half = (stack.reshape(-1, size) @ outer.T).reshape(-1, size, rows)
    return np.asarray(half.mT.reshape(-1, size) @ outer.T).reshape(*stack.shape[:-2], rows, rows)


def symmetric_root(matrix: np.ndarray, power: float = 0.5) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 0) ** power @ vectors.T)
