"""The parameter vector: the covariance matrices, each whitened by the phenotypic covariance."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from mixspec.linalg.pattern import starts
from mixspec.model.design import Design, Term
from mixspec.model.moments import Element

ZERO = 1e-9  # a whitened eigenvalue below this is on the boundary, and is set to it
RESIDUAL_FLOOR = 1e-6  # Henderson's equations need R⁻¹, so its eigenvalues stop here
_NULL_LENGTH = 1e-12  # of Λ's columns in a null direction: no variance, but a usable score


@functools.cache
def _triangle(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and weights of a symmetric matrix's coordinates; each element's coordinate."""
    rows, columns = np.tril_indices(size)
    place = np.empty((size, size), int)
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))
    return rows, columns, np.where(rows == columns, 1, np.sqrt(2)), place


def coordinates(matrices: np.ndarray) -> np.ndarray:
    """Of a stack of symmetric matrices, in an orthonormal basis."""
    rows, columns, weight, _ = _triangle(matrices.shape[-1])
    return np.asarray((matrices[..., rows, columns] + matrices[..., columns, rows]) * (weight / 2))


def from_coordinates(vectors: np.ndarray, size: int) -> np.ndarray:
    _, _, weight, place = _triangle(size)
    return np.asarray((vectors / weight)[..., place])


@functools.cache
def symmetric_basis(size: int) -> np.ndarray:
    """That basis, as (count, size, size)."""
    return np.ascontiguousarray(from_coordinates(np.eye(size * (size + 1) // 2), size))


def to_vector(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Each may be a stack."""
    return np.concatenate([coordinates(matrix).ravel() for matrix in matrices])


def to_matrices(vector: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    ends = itertools.accumulate((size * (size + 1) // 2 for size in sizes), initial=0)
    parts = zip(itertools.pairwise(ends), sizes, strict=True)
    return [from_coordinates(vector[start:end], size) for (start, end), size in parts]


def congruence(roots: np.ndarray) -> np.ndarray:
    """For a stack of roots, the matrices of X → root X root' on coordinates."""
    i, j, weight, _ = _triangle(roots.shape[-1])
    left, right = roots[:, i] * weight[:, None], roots[:, j]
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
        self.directions = [b @ symmetric_basis(len(b)) @ b.T for b in self.bases]
        self.first = starts(np.array([len(along) for along in self.directions]))
        self.uninformed = np.array([self.element(*e) for e in uninformed]).reshape(
            -1, self.first[-1]
        )

    def even_start(self) -> np.ndarray:
        """Half of the variance to the residual, and the rest shared evenly."""
        shares = np.where(self.is_residual, 0.5, 0.5 / max(1, (~self.is_residual).sum()))
        return to_vector(
            [share * np.eye(size) for share, size in zip(shares, self.sizes, strict=True)]
        )

    def blocks(self, vector: np.ndarray) -> list[np.ndarray]:
        return to_matrices(vector, self.sizes)

    def spectra(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Eigenvalues of each X, exactly zero on the boundary, and eigenvectors."""
        found = map(np.linalg.eigh, self.blocks(vector))
        return [(np.where(values < ZERO, 0, values), vectors) for values, vectors in found]

    def ranks(self, vector: np.ndarray) -> list[int]:
        """A residual matrix nears its floor by steps, so being within a factor of two counts."""
        spectra = zip(self.spectra(vector), self.floors, strict=True)
        return [int((values > floor).sum()) for (values, _), floor in spectra]

    def roots(self, vector: np.ndarray, null_length: float = _NULL_LENGTH) -> list[np.ndarray]:
        parts = zip(self.bases, self.spectra(vector), self.floors, strict=True)
        return [b @ u * np.maximum(np.sqrt(d + floor), null_length) for b, (d, u), floor in parts]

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
        spectra = zip(self._whitened_spectra(matrices), self.floors, strict=True)
        return to_vector([u * np.maximum(d - floor, least) @ u.T for (d, u), floor in spectra])

    def exact_roots(self, matrices: list[np.ndarray]) -> list[np.ndarray]:
        """Of given matrices, in which no small eigenvalue is taken for zero."""
        parts = zip(self.bases, self._whitened_spectra(matrices), self.floors, strict=True)
        return [b @ u * np.sqrt(np.maximum(d, floor)) for b, (d, u), floor in parts]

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
