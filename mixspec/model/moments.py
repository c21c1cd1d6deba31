"""Moments of the least squares residuals r = My: what the data can separate, and rough estimates.

For traits a and b, E[r_a' K_k r_b] = Σ_l tr(M_a K_k M_b K_l) θ_l over the covariance elements θ_l
between them (Hartley, Rao and LaMotte 1978). The traces are taken with a few random vectors.
Kernels that are linearly dependent stay so on any vectors, so that test is exact.
"""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixspec.model.design import Design, Term
from mixspec.model.rank import LeastSquares

Element = tuple[int, int, int]  # matrix, row and column; as a key, with row ≥ column

_PROBES = 8
_NOTHING_LEFT = 1e-14  # the share of a kernel that the fixed effects leave
_DEPENDENT = 1e-11  # eigenvalue of the kernels' correlations


@dataclass(frozen=True, eq=False)
class Moments:
    phenotypic: np.ndarray  # traits × traits, positive semi-definite
    estimates: list[np.ndarray]  # by matrix; unbiased, but perhaps not positive definite
    uninformed: list[Element]  # the data say nothing on these
    confounded: list[list[Element]]  # the data give only a weighted sum of each group


class Kernel(NamedTuple):
    """Z_left K Z_right' of one of the design's components."""

    component: int
    left: int = 0
    right: int = 0
    with_transpose: bool = False  # added to it, for a covariance of two effects of one trait

    def times(self, design: Design, v: np.ndarray) -> np.ndarray:
        term = design.components[self.component]
        product = term.kernel_times(v, self.left, self.right)
        if self.with_transpose:
            product += term.kernel_times(v, self.right, self.left)
        return product


class KernelTraces:
    """The left side of the moment equations, from random probes."""

    def __init__(self, design: Design, probes: int = _PROBES) -> None:
        vectors = np.random.default_rng(0).normal(size=(len(design.y), probes))

        @functools.lru_cache(maxsize=1)
        def residuals(fit: LeastSquares) -> np.ndarray:
            return fit.residuals(vectors)

        @functools.lru_cache(maxsize=4 * len(design.components))
        def image(kernel: Kernel, fit: LeastSquares) -> np.ndarray:
            return kernel.times(design, residuals(fit))

        self._image = image
        self._probes = probes

    def gram(
        self, kernels: tuple[Kernel, ...], fit_a: LeastSquares, fit_b: LeastSquares
    ) -> tuple[np.ndarray, np.ndarray]:
        """tr(M_a K_k M_b K_l), and which kernels the fixed effects leave anything of."""
        projected = np.empty((len(kernels), len(fit_a.observed) * self._probes))
        sizes = np.empty(len(kernels))
        for k, kernel in enumerate(kernels):
            image = self._image(kernel, fit_b)
            sizes[k] = np.vdot(image, image)
            fit_a.residuals(image, out=projected[k].reshape(image.shape))
        gram = projected @ projected.T
        return gram / self._probes, np.diag(gram) > _NOTHING_LEFT * sizes


def moments(design: Design, held: Mapping[Element, float] = {}) -> Moments:
    """The `held` elements are known."""
    traces = functools.cache(KernelTraces(design).gram)

    @functools.cache
    def quadratics(kernel: Kernel) -> np.ndarray:
        return np.asarray(design.y.T @ kernel.times(design, design.y))

    estimates = [np.zeros((len(term.effects), len(term.effects))) for term in design.components]
    result = Moments(_phenotypic(design), estimates, uninformed=[], confounded=[])
    for b, a in itertools.combinations_with_replacement(range(design.traits), 2):
        elements, kernels = _between(design.components, a, b)
        gram, informed = traces(kernels, design.least_squares[a], design.least_squares[b])
        free = np.array([element not in held for element in elements])
        result.uninformed.extend(itertools.compress(elements, free & ~informed))

        right = np.array([quadratics(kernel)[a, b] for kernel in kernels])
        right -= gram @ [held.get(element, 0.0) for element in elements]
        solvable = informed & free
        unknowns = list(itertools.compress(elements, solvable))
        _solve(result, unknowns, gram[np.ix_(solvable, solvable)], right[solvable])
    return result


def _between(
    components: tuple[Term, ...], a: int, b: int
) -> tuple[list[Element], tuple[Kernel, ...]]:
    """The covariance elements between traits a and b, and the kernel of each."""
    elements = []
    kernels = []
    for k, term in enumerate(components):
        for (i, left), (j, right) in itertools.product(enumerate(term.effects), repeat=2):
            if (left.trait, right.trait) != (a, b) or (a == b and i < j):
                continue
            elements.append((k, max(i, j), min(i, j)))
            with_transpose = a == b and i != j
            kernels.append(Kernel(k, left.incidence, right.incidence, with_transpose))
    return elements, tuple(kernels)


def _solve(result: Moments, elements: list[Element], gram: np.ndarray, right: np.ndarray) -> None:
    """Fill in the estimates of these elements, or note those that are confounded."""
    scale = np.sqrt(np.diag(gram))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    null = values < _DEPENDENT
    if null.any():
        involved = np.linalg.norm(vectors[:, null], axis=1) > 1e-4
        result.confounded.append(list(itertools.compress(elements, involved)))
        return
    solution = vectors @ (vectors.T @ (right / scale) / values) / scale
    for (k, i, j), value in zip(elements, solution, strict=True):
        result.estimates[k][i, j] = result.estimates[k][j, i] = value


def _phenotypic(design: Design) -> np.ndarray:
    """The covariance of the residuals. With gaps, correlations come from pairs of traits."""
    y = design.y
    observed = design.observed.astype(float)
    freedom = np.maximum(1, observed.sum(axis=0) - design.kept.sum(axis=0))
    deviation = np.sqrt((y**2).sum(axis=0) / freedom)
    lengths = np.sqrt((y**2).T @ observed)  # of each trait, on the records of each other
    correlation = y.T @ y / np.maximum(lengths * lengths.T, np.finfo(float).tiny)
    if not design.observed.all():
        values, vectors = np.linalg.eigh(correlation)
        correlation = (vectors * np.maximum(np.abs(values), 1e-4)) @ vectors.T
    return np.asarray(correlation * np.outer(deviation, deviation))
