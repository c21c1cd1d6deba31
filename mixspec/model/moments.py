"""Moments of the least squares residuals r = My: what the data can separate, and rough estimates.

For traits a and b, E[r_a' K_k r_b] = Σ_l tr(M_a K_k M_b K_l) θ_l over the covariance elements θ_l
between them (Hartley, Rao and LaMotte 1978). The traces are taken with a few random vectors.
Kernels that are linearly dependent stay so on any vectors, so that test is exact.
"""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mixspec.model.design import Design, Term
from mixspec.model.rank import LeastSquares

Element = tuple[int, int, int]  # matrix, row and column; as a key, with row ≥ column

_PROBES = 8
_NOTHING_LEFT, _DEPENDENT = 1e-14, 1e-11


@dataclass(frozen=True, eq=False)
class Moments:
    phenotypic: np.ndarray  # traits × traits, positive semi-definite
    estimates: list[np.ndarray]  # by matrix; unbiased, but perhaps not positive definite
    uninformed: list[Element]  # the data say nothing on these
    confounded: list[list[Element]]  # the data give only a weighted sum of each group


def moments(design: Design, held: Mapping[Element, float] = {}) -> Moments:
    """The `held` elements are known."""
    probes = np.random.default_rng(0).normal(size=(len(design.y), _PROBES))
    components = design.components

    @functools.lru_cache(maxsize=4 * len(components))
    def probed(k: int, sides: frozenset[int] | tuple[int, int], fit: LeastSquares) -> np.ndarray:
        return _kernel_times(components[k], sides, fit.residuals(probes))

    @functools.cache
    def traces(
        kernels: tuple[tuple[int, tuple[int, int] | frozenset[int]], ...], *fits: LeastSquares
    ) -> tuple[np.ndarray, np.ndarray]:
        raw = [probed(k, sides, fits[1]) for k, sides in kernels]
        projected = np.array([fits[0].residuals(vectors).ravel() for vectors in raw])
        gram = projected @ projected.T
        informed = np.diag(gram) > _NOTHING_LEFT * np.array([np.vdot(v, v) for v in raw])
        return gram / _PROBES, informed

    @functools.cache
    def quadratics(k: int, sides: tuple[int, int] | frozenset[int]) -> np.ndarray:
        return np.asarray(design.y.T @ _kernel_times(components[k], sides, design.y))

    found = Moments(
        _phenotypic(design), [np.zeros((len(c.effects),) * 2) for c in components], [], []
    )
    for b, a in itertools.combinations_with_replacement(range(design.traits), 2):
        elements, kernels = [], []
        for k, term in enumerate(components):
            for (i, left), (j, right) in itertools.product(enumerate(term.effects), repeat=2):
                if (left.trait, right.trait) == (a, b) and (a != b or i >= j):
                    sides = left.incidence, right.incidence
                    elements.append((k, max(i, j), min(i, j)))
                    kernels.append((k, frozenset(sides) if a == b and i != j else sides))
        gram, informed = traces(tuple(kernels), design.least_squares[a], design.least_squares[b])
        free = np.array([element not in held for element in elements])
        found.uninformed.extend(itertools.compress(elements, free & ~informed))
        right_side = np.array([quadratics(*kernel)[a, b] for kernel in kernels])
        right_side -= gram @ [held.get(element, 0.0) for element in elements]
        informed = informed & free
        elements = list(itertools.compress(elements, informed))
        _solve(found, elements, gram[np.ix_(informed, informed)], right_side[informed])
    return found


def _kernel_times(term: Term, sides: tuple[int, int] | frozenset[int], v: np.ndarray) -> np.ndarray:
    """Z_i K Z_j' v, for sides (i, j); a set of sides stands for the sum of both orders."""
    orders = (
        [sides]
        if isinstance(sides, tuple)
        else [(min(sides), max(sides)), (max(sides), min(sides))]
    )
    return np.asarray(sum(term.kernel_times(v, *order) for order in orders))


def _solve(found: Moments, elements: list[Element], gram: np.ndarray, right: np.ndarray) -> None:
    scale = np.sqrt(np.diag(gram))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    null = values < _DEPENDENT
    if null.any():
        involved = np.linalg.norm(vectors[:, null], axis=1) > 1e-4
        found.confounded.append(list(itertools.compress(elements, involved)))
        return
    solution = vectors @ (vectors.T @ (right / scale) / values) / scale
    for (k, i, j), value in zip(elements, solution, strict=True):
        found.estimates[k][i, j] = found.estimates[k][j, i] = value


def _phenotypic(design: Design) -> np.ndarray:
    """The covariance of the residuals. With gaps, correlations come from pairs of traits."""
    y, observed = design.y, design.observed.astype(float)
    deviation = np.sqrt(
        (y**2).sum(axis=0) / np.maximum(1, observed.sum(axis=0) - design.kept.sum(axis=0))
    )
    squares = np.sqrt((y**2).T @ observed)
    correlation = y.T @ y / np.maximum(squares * squares.T, np.finfo(float).tiny)
    if not design.observed.all():
        values, vectors = np.linalg.eigh(correlation)
        correlation = (vectors * np.maximum(np.abs(values), 1e-4)) @ vectors.T
    return np.asarray(correlation * np.outer(deviation, deviation))
