"""A close lower bound on the average information, for many traits with complete records.

In a basis of the traits where all matrices are nearly diagonal, PF lies nearly in the span of the
vectors U = P₀·factors of each trait alone. The best approximation in that span gives
F'U (U'VU)⁻¹ U'F, which errs only in the second order. The solves grow as traits², not traits³.
"""

import numpy as np
import scipy.linalg

from mixspec.model.design import Design
from mixspec.reml.engines.anchored.basis import diagonalising_basis
from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.equations import ReducedEquations
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.lanes import lane_groups
from mixspec.runtime.threads import in_parallel

_TOLERANCE = 3e-3
_LEAST_VARIANCE = 2e-3  # of the unit total


def bounded_information(
    design: Design, roots: list[np.ndarray], factors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For a plain, balanced design, and the factors and weights of `reml.working`."""
    matrices = np.array([root @ root.T for root in roots])
    basis = diagonalising_basis(matrices)
    matrices = basis @ matrices @ basis.T
    u = _single_trait_solutions(design, matrices, _orthonormal_span(factors))
    gram = _gram(design, matrices, u)
    gram[np.diag_indices_from(gram)] *= 1 + 1e-5  # beyond float32's roundoff
    on_factors = in_parallel(lambda u_a: u_a.T @ factors.astype(np.float32), u)
    weights = basis @ weights
    right = np.concatenate([product @ weights[:, a] for a, product in enumerate(on_factors)])
    factor = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    half = scipy.linalg.solve_triangular(factor, right, lower=True, check_finite=False)
    return np.asarray(half.T @ half / 2)


def _orthonormal_span(factors: np.ndarray) -> np.ndarray:
    """Columns that span the factors. Being orthonormal, they keep small differences in float32."""
    scale = np.linalg.norm(factors, axis=0) + np.finfo(float).tiny ** 0.25
    values, vectors = np.linalg.eigh((factors / scale).T @ (factors / scale))
    spanning = values > 1e-10 * values[-1]
    turn = vectors[:, spanning] / np.sqrt(values[spanning]) / scale[:, None]
    return np.asarray(factors @ turn)


def _single_trait_solutions(design: Design, matrices: np.ndarray, span: np.ndarray) -> np.ndarray:
    """U, as traits × records × columns."""
    reduced = ReducedDesign(design.single_trait())
    sorted_span = reduced.sorted(span)[:, None]
    u = np.empty((design.traits, *span.shape), np.float32)
    for trait in range(design.traits):
        variances = matrices[:, trait, trait].clip(_LEAST_VARIANCE)
        solver = Solver(ReducedEquations(reduced, list(np.sqrt(variances).reshape(-1, 1, 1))))
        u[trait] = _projected(solver, sorted_span)
    return u


def _projected(solver: Solver, columns: np.ndarray) -> np.ndarray:
    def solve(lanes: slice) -> np.ndarray:
        projected = solver.project(solver.equations.as_block(columns[..., lanes]), _TOLERANCE).py
        values = solver.reduced.unsorted(projected.on_records[:, 0, : lanes.stop - lanes.start])
        return solver.design.least_squares[0].residuals(values)  # the bound needs X'U = 0

    return np.hstack(in_parallel(solve, lane_groups(columns.shape[2])), dtype=np.float32)


def _gram(design: Design, matrices: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The lower block triangle of U'VU."""
    traits, records, columns = u.shape
    gram = np.zeros((traits, columns, traits, columns))

    def fill_row(a: int) -> None:
        products = np.empty((len(matrices), records, columns), np.float32)  # K_k U_a
        for term, product in zip(design.components, products, strict=True):
            for lanes in lane_groups(columns):
                product[:, lanes] = term.kernel_times(u[a, :, lanes])
        for b in range(a + 1):
            covariances = matrices[:, a, b].astype(np.float32)
            gram[a, :, b] = np.tensordot(covariances, products, 1).T @ u[b]

    in_parallel(fill_row, range(traits - 1, -1, -1))  # the longest rows first
    return gram.reshape(traits * columns, -1)
