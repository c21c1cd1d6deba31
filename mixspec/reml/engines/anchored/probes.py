"""Probes are data sets y* drawn from the model. The mean of y*'P (∂V) P y* is tr(P ∂V)."""

from typing import NamedTuple

import numpy as np

from mixspec.linalg.cg import Progress
from mixspec.linalg.rows import cross_products, mix_by_group, mix_effects
from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.equations import ReducedEquations, Weighed
from mixspec.reml.reduced.solver import Projected, Solver
from mixspec.runtime.lanes import LANES

# Each byte as eight random signs. They serve as well as normal deviates, and are far quicker.
_SIGNS = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - 1


class Probes(NamedTuple):
    """A block of them: y* = y + Z·own + WΛv*.

    The unknown is the error v̂ - v*, as its right side has the covariance C. So no direction
    outweighs the others, and a rough solve leaves little error in any.
    """

    y: np.ndarray
    own: np.ndarray
    right: np.ndarray


def draw_probes(equations: ReducedEquations, seed: list[int]) -> Probes:
    """A seed fixes the random signs, whatever the matrices."""
    reduced = equations.reduced
    design = equations.design
    rng = np.random.default_rng(seed)
    table = _SIGNS.astype(equations.block_type)

    def signs(*shape: int) -> np.ndarray:
        random_bytes = np.frombuffer(rng.bytes(int(np.prod(shape)) * LANES // 8), np.uint8)
        return table.take(random_bytes, axis=0).reshape(*shape, LANES)

    residual_roots = np.array(equations.roots[len(design.terms) :])
    y = equations.empty(LANES, *design.y.shape)
    mix_by_group(residual_roots, reduced.residual_class, signs(*design.y.shape), y)
    own = equations.zeros(LANES, reduced.units, reduced.unit_effects)
    shared = equations.zeros(LANES)
    for k, (divided, of_term) in enumerate(zip(reduced.terms, reduced.split(shared), strict=False)):
        of_term[:] = signs(divided.levels, divided.effects)
        divided.covariance.multiply_by_root(_by_level(of_term))
        if divided.has_private:
            private = signs(reduced.units, divided.effects)
            private *= np.sqrt(divided.folding.member_variance, dtype=own.dtype)[:, None, None]
            root = reduced.embeddings[k] @ equations.roots[k]
            own += mix_effects(root, private, np.empty_like(own))
    right = equations.loaded(equations.sums(y, own))
    equations.add_prior(shared, right)
    return Probes(y, own, right)


def solve_probes(
    solver: Solver, seed: list[int], tolerance: float, start: np.ndarray | None = None
) -> Projected:
    equations = solver.equations
    y, own, right = draw_probes(equations, seed)
    sizes = np.full(LANES, solver.reduced.size)
    errors, progress = solver.solve(right, tolerance, start=start, sizes=sizes)
    return Projected(errors, equations.weigh(equations.effects(errors, -1), y, own), progress)


def require_converged(progress: Progress) -> None:
    if not progress.converged:
        raise np.linalg.LinAlgError("Conjugate gradients did not converge.")


def quadratics(reduced: ReducedDesign, py: Weighed, directions: list[np.ndarray]) -> np.ndarray:
    """y'P (∂V) P y as columns × parameters, along (count, size, size) directions a matrix."""
    matrices = []  # (Z'Py)'K(Z'Py), as columns × effects × effects
    for k, on_levels in enumerate(reduced.split(py.on_equations)[:-1]):
        divided = reduced.terms[k]
        related = on_levels.copy()
        divided.covariance.multiply(_by_level(related))
        matrix = _summed(on_levels, related, np.ones(divided.levels))
        if divided.has_private:
            private = _summed(py.on_units, py.on_units, divided.folding.member_variance)
            matrix += reduced.embeddings[k].T @ private @ reduced.embeddings[k]
        matrices.append(matrix)
    ones = np.ones(len(py.on_records))
    matrices += list(cross_products(py.on_records, py.on_records, ones, reduced.residual_class))
    pairs = zip(matrices, directions, strict=True)
    return np.hstack([np.tensordot(matrix, along, ((1, 2), (1, 2))) for matrix, along in pairs])


def _summed(left: np.ndarray, right: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.asarray(cross_products(left, right, weight, np.zeros(len(weight), int))[0])


def _by_level(block: np.ndarray) -> np.ndarray:
    """A view of levels × (effects · columns)."""
    levels, effects, columns = block.shape
    return block.reshape(levels, effects * columns)
