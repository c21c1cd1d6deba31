"""The parameter vector: the covariance matrices, each whitened by the phenotypic covariance."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh, solve_triangular

from mixspec.linalg.pattern import starts
from mixspec.model.design import Design, Term
from mixspec.model.moments import Element

ZERO = 1e-9  # a whitened eigenvalue below this is on the boundary, and is set to it
RESIDUAL_FLOOR = 1e-6  # Henderson's equations need R⁻¹, so its eigenvalues stop here
_SLIGHT = 0.01  # of the phenotypic variance
_NULL_LENGTH = 1e-12  # of Λ's columns in a null direction: no variance, but a usable score


class _Triangle(NamedTuple):
    """The coordinates of a symmetric matrix, which are the elements of its lower triangle."""

    rows: np.ndarray
    columns: np.ndarray
    weight: np.ndarray  # √2 off the diagonal, which makes the basis orthonormal
    place: np.ndarray  # size × size: each element's coordinate


@functools.cache
def _triangle(size: int) -> _Triangle:
    rows, columns = np.tril_indices(size)
    place = np.empty((size, size), int)
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))
    return _Triangle(rows, columns, np.where(rows == columns, 1, np.sqrt(2)), place)


def coordinates(matrices: np.ndarray) -> np.ndarray:
    """Of a stack of symmetric matrices, in an orthonormal basis."""
    rows, columns, weight, _ = _triangle(matrices.shape[-1])
    return np.asarray((matrices[..., rows, columns] + matrices[..., columns, rows]) * (weight / 2))


def from_coordinates(vectors: np.ndarray, size: int) -> np.ndarray:
    triangle = _triangle(size)
    return np.asarray((vectors / triangle.weight)[..., triangle.place])


@functools.cache
def symmetric_basis(size: int) -> np.ndarray:
    """That basis, as (count, size, size)."""
    return np.ascontiguousarray(from_coordinates(np.eye(size * (size + 1) // 2), size))


def to_vector(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Each may be a stack."""
    return np.concatenate([coordinates(matrix).ravel() for matrix in matrices])


def to_matrices(vector: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    matrices = []
    start = 0
    for size in sizes:
        end = start + size * (size + 1) // 2
        matrices.append(from_coordinates(vector[start:end], size))
        start = end
    return matrices


def congruence(roots: np.ndarray) -> np.ndarray:
    """For a stack of roots, the matrices of X → root X root' on coordinates."""
    i, j, weight, _ = _triangle(roots.shape[-1])
    left = roots[:, i] * weight[:, None]
    right = roots[:, j]
    return np.asarray((left[..., i] * right[..., j] + left[..., j] * right[..., i]) * (weight / 2))


class Parameters:
    """Matrix k is B_k (X_k + floor_k I) B_k'. The vector holds the X_k, which must be ⪰ 0."""

    def __init__(
        self,
        design: Design,
        phenotypic: np.ndarray,
        uninformed: Sequence[Element] = (),
        floor: float = RESIDUAL_FLOOR,
    ) -> None:
        self.bases = [_basis(term, phenotypic) for term in design.components]
        self.sizes = [len(basis) for basis in self.bases]
        self.is_residual = np.arange(len(self.bases)) >= len(design.terms)
        self.floors = floor * self.is_residual
        self.directions = [basis @ symmetric_basis(len(basis)) @ basis.T for basis in self.bases]
        self.first = starts(np.array([len(along) for along in self.directions]))
        self.uninformed = self.elements(uninformed)

    def even_start(self) -> np.ndarray:
        """Half of the variance to the residual, and the rest shared evenly."""
        shares = np.where(self.is_residual, 0.5, 0.5 / max(1, int((~self.is_residual).sum())))
        by_matrix = zip(shares, self.sizes, strict=True)
        return to_vector([share * np.eye(size) for share, size in by_matrix])

    def blocks(self, vector: np.ndarray) -> list[np.ndarray]:
        return to_matrices(vector, self.sizes)

    def spectra(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Eigenvalues of each X, exactly zero on the boundary, and eigenvectors."""
        spectra = [np.linalg.eigh(block) for block in self.blocks(vector)]
        return [(np.where(values < ZERO, 0, values), vectors) for values, vectors in spectra]

    def ranks(self, vector: np.ndarray) -> list[int]:
        """A residual matrix nears its floor by steps, so being within a factor of two counts."""
        spectra = zip(self.spectra(vector), self.floors, strict=True)
        return [int((values > floor).sum()) for (values, _), floor in spectra]

    def roots(self, vector: np.ndarray, null_length: float = _NULL_LENGTH) -> list[np.ndarray]:
        """Λ of each matrix, in the traits' units, with no column shorter than `null_length`."""
        roots = []
        for k, (values, vectors) in enumerate(self.spectra(vector)):
            lengths = np.maximum(np.sqrt(values + self.floors[k]), null_length)
            roots.append(self.bases[k] @ vectors * lengths)
        return roots

    def symmetric_roots(self, roots: list[np.ndarray]) -> list[np.ndarray]:
        """Roots of the same matrices, turned so that they change smoothly with the matrices."""
        turned = []
        for basis, root in zip(self.bases, roots, strict=True):
            directions, lengths, _ = np.linalg.svd(solve_triangular(basis, root, lower=True))
            turned.append(basis @ (directions * lengths) @ directions.T)
        return turned

    def relative_change(self, earlier: np.ndarray, later: np.ndarray) -> float:
        """The largest share by which a variance in any direction has changed, of those of a size
        that matters."""
        largest = 0.0
        for before, after in zip(self.blocks(earlier), self.blocks(later), strict=True):
            padded = before + _SLIGHT * np.eye(len(before))
            largest = max(largest, np.abs(eigvalsh(after - before, padded)).max())
        return float(largest)

    def matrices(self, vector: np.ndarray) -> list[np.ndarray]:
        """In the traits' units."""
        return [root @ root.T for root in self.roots(vector, 0.0)]

    def _whitened_spectra(
        self, matrices: list[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for basis, matrix in zip(self.bases, matrices, strict=True):
            half = solve_triangular(basis, matrix, lower=True)
            yield np.linalg.eigh(solve_triangular(basis, half.T, lower=True))

    def vector(self, matrices: list[np.ndarray], least: float = 0.0) -> np.ndarray:
        """For matrices in the traits' units, with the eigenvalues of each X raised to `least`."""
        blocks = []
        for k, (values, vectors) in enumerate(self._whitened_spectra(matrices)):
            blocks.append(vectors * np.maximum(values - self.floors[k], least) @ vectors.T)
        return to_vector(blocks)

    def exact_roots(self, matrices: list[np.ndarray]) -> list[np.ndarray]:
        """Of given matrices, in which no small eigenvalue is taken for zero."""
        roots = []
        for k, (values, vectors) in enumerate(self._whitened_spectra(matrices)):
            roots.append(self.bases[k] @ vectors * np.sqrt(np.maximum(values, self.floors[k])))
        return roots

    def elements(self, elements: Iterable[Element]) -> np.ndarray:
        """A row from `element` for each."""
        rows = [self.element(*element) for element in elements]
        return np.array(rows).reshape(-1, self.first[-1])

    def element(self, k: int, row: int, column: int) -> np.ndarray:
        """The unit vector along which one element of matrix k changes fastest."""
        gradient = np.zeros(self.first[-1])
        gradient[self.first[k] : self.first[k + 1]] = self.directions[k][:, row, column]
        return gradient / np.linalg.norm(gradient)


def _basis(term: Term, phenotypic: np.ndarray) -> np.ndarray:
    """A root of the matrix that would give each of the term's incidences the whole variance."""
    traits, slots = np.array(term.effects).T
    spread = np.array([np.sqrt(np.mean(z.data**2)) for z in term.incidences])[slots]
    matrix = phenotypic[np.ix_(traits, traits)] * (slots[:, None] == slots)
    return np.asarray(np.linalg.cholesky(matrix) / spread[:, None])
