"""Many small matrices at once."""

import numpy as np

from mixspec.runtime.jit import kernel
from mixspec.runtime.lanes import LANES, add_scaled, fused, load, store
from mixspec.runtime.threads import WORKERS, in_parallel

_WORTH_THREADS = 1 << 19  # elements
_WORTH_UNROLLING = 1 << 20  # elements


def inverses(stack: np.ndarray) -> np.ndarray:
    """The inverse of each positive definite matrix, in float64."""
    result = np.array(stack, float, order="C")
    size = stack.shape[-1]

    def invert_in_place(matrices: np.ndarray) -> None:
        work = np.empty((size * size + 1, LANES))
        _invert_all(matrices, size, work)

    threads = WORKERS if stack.size > _WORTH_THREADS else 1
    in_parallel(invert_in_place, np.array_split(result.reshape(-1, size * size), threads))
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
                work[spare, lane] = 1 / work[k * size + k, lane]
                work[k * size + k, lane] = 1.0
            reciprocal = load(work, spare * LANES)
            for j in range(k * size, (k + 1) * size):
                store(work, j * LANES, fused(reciprocal, load(work, j * LANES), 0.0))
            for i in range(size):
                if i != k:
                    factor = fused(-1.0, load(work, (i * size + k) * LANES), 0.0)
                    store(work, (i * size + k) * LANES, fused(0.0, factor, 0.0))
                    for j in range(size):
                        at = (i * size + j) * LANES
                        in_pivot_row = load(work, (k * size + j) * LANES)
                        store(work, at, fused(factor, in_pivot_row, load(work, at)))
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
    matrices = np.ascontiguousarray(matrices)
    x = np.ascontiguousarray(x)
    records, traits = x.shape[:2]
    has_one_column = x[0].size == traits
    if has_one_column and x.size > _WORTH_UNROLLING:
        out = np.empty(x.shape)
        flat = (records, traits)
        _multiply_vectors(tuple(range(traits)), matrices, block, x.reshape(flat), out.reshape(flat))
        return out
    out = np.zeros(x.shape)
    stacked = (records, traits, -1)
    _multiply_columns(matrices, block, x.reshape(stacked), out.reshape(stacked))
    return out


@kernel
def add_outer_products(vectors: np.ndarray, scale: float, stack: np.ndarray) -> None:
    """Add scale · vv' to each matrix, for its own vector v."""
    for k in range(len(vectors)):
        for a in range(vectors.shape[1]):
            for b in range(vectors.shape[1]):
                stack[k, a, b] += scale * vectors[k, a] * vectors[k, b]


def sandwich(outer: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """outer · M · outer' for each symmetric M, as two large products."""
    rows, size = outer.shape
    half = (stack.reshape(-1, size) @ outer.T).reshape(-1, size, rows)
    whole = np.asarray(half.mT.reshape(-1, size) @ outer.T)
    return whole.reshape(*stack.shape[:-2], rows, rows)


def symmetric_root(matrix: np.ndarray, power: float = 0.5) -> np.ndarray:
    """A power of a symmetric matrix, whose negative eigenvalues count as zero."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 0) ** power @ vectors.T)
