"""The average information ½ F'PF, where F's column for a direction D of matrix k is (K_k Q) D."""

import itertools

import numpy as np
import scipy.linalg

from mixspec.reml.engines.anchored.system import System, Systems
from mixspec.runtime.lanes import LANES, as_lanes, empty_lanes
from mixspec.runtime.threads import in_parallel

_FIRST_TOLERANCE = 0.005  # with no guess of the information
_TOLERANCE = 0.04


def column_weights(directions: list[np.ndarray]) -> np.ndarray:
    """Parameters × traits × (components · traits): F from the columns of all K_k Q."""
    traits = directions[0].shape[1]
    weights = [np.zeros((len(along), traits, len(directions), traits)) for along in directions]
    for k, along in enumerate(directions):
        weights[k][:, :, k] = along
    return np.concatenate(weights).reshape(-1, traits, len(directions) * traits)


def solved_information(
    systems: Systems,
    matrices: np.ndarray,
    h: np.ndarray,
    weights: np.ndarray,
    guess: np.ndarray | None,
) -> np.ndarray:
    """By CG on every column, for h of records × (components · traits). The cost grows as traits³.

    A `guess` of the information makes the columns nearly orthonormal under P. Small differences
    between them then need no digits, and a loose tolerance serves.
    """
    if guess is None:
        tolerance = _FIRST_TOLERANCE
        root = np.eye(len(weights))
    else:
        tolerance = _TOLERANCE
        scale = np.sqrt(np.abs(np.diag(guess)) + 1e-12 * np.abs(guess).max())
        values, vectors = np.linalg.eigh(guess / np.outer(scale, scale))
        root = scale[:, None] * vectors * np.sqrt(np.maximum(values, 1e-6))
        weights = np.tensordot(np.linalg.inv(root), weights, 1)
    h32 = h.astype(np.float32)

    def products(system: System, first: int) -> np.ndarray:
        columns = weights[first : first + LANES]
        right = system.covariance.block()
        np.matmul(h32, as_lanes(columns.transpose(1, 2, 0)), right)
        solved = system.solve(matrices, right, tolerance)[0]
        return np.asarray(np.tensordot(weights, (h32.T @ solved)[..., : len(columns)], 2))

    information = np.hstack(systems.map(products, range(0, len(weights), LANES)))
    return np.asarray(root @ (information + information.T) @ root.T / 4)


def galerkin_information(
    systems: Systems, matrices: np.ndarray, h: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A close lower bound for complete records, from components · traits² single-trait solves.

    Under the anchor, PF lies in the span of the vectors U = P₀h of each trait. The best
    approximation in that span gives F'U (U'VU)⁻¹ U'F, which errs only in the second order.
    """
    traits = weights.shape[1]
    u = _anchor_solutions(systems, _orthonormal_span(h), traits)
    gram = _gram(systems, matrices, u)
    gram[np.diag_indices_from(gram)] *= 1 + 1e-5  # beyond float32's roundoff
    on_h = in_parallel(lambda u_a: u_a.T @ h.astype(np.float32), u)
    right = np.concatenate([product @ weights[:, a].T for a, product in enumerate(on_h)])
    factor = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    half = scipy.linalg.solve_triangular(factor, right, lower=True, check_finite=False)
    return np.asarray(half.T @ half / 2)


def _orthonormal_span(h: np.ndarray) -> np.ndarray:
    """Columns that span those of h. Being orthonormal, they keep small differences in float32."""
    scale = np.linalg.norm(h, axis=0) + np.finfo(float).tiny ** 0.25
    values, vectors = np.linalg.eigh((h / scale).T @ (h / scale))
    spanning = values > 1e-10 * values[-1]
    turn = vectors[:, spanning] / np.sqrt(values[spanning]) / scale[:, None]
    return np.asarray((h @ turn).astype(np.float32))


def _lane_groups(columns: int) -> list[slice]:
    return [slice(first, min(columns, first + LANES)) for first in range(0, columns, LANES)]


def _anchor_solutions(systems: Systems, span: np.ndarray, traits: int) -> np.ndarray:
    """U = P₀·span for each trait, as traits × records × columns."""
    records, columns = span.shape
    u = np.empty((traits, records, columns), np.float32)

    def solve(system: System, job: tuple[int, slice]) -> None:
        trait, group = job
        out = empty_lanes(records)
        system.anchor.solve(trait, as_lanes(span[:, group]), out, system.work)
        u[trait, :, group] = out[:, : group.stop - group.start]

    systems.map(solve, itertools.product(range(traits), _lane_groups(columns)))
    return u


def _gram(systems: Systems, matrices: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The lower block triangle of U'VU."""
    traits, records, columns = u.shape
    gram = np.zeros((traits, columns, traits, columns))

    def fill_row(system: System, a: int) -> None:
        products = np.empty((len(matrices), records, columns), np.float32)  # K_k U_a
        out = empty_lanes(records)
        for group in _lane_groups(columns):
            block = as_lanes(u[a, :, group])
            for k, product in enumerate(products):
                system.covariance.apply_kernel(k, block, out)
                product[:, group] = out[:, : group.stop - group.start]
        for b in range(a + 1):
            covariances = matrices[:, a, b].astype(np.float32)
            gram[a, :, b] = np.tensordot(covariances, products, 1).T @ u[b]

    systems.map(fill_row, range(traits - 1, -1, -1))  # the longest rows first
    return gram.reshape(traits * columns, -1)
