"""A structure as the outer iteration sees it: linear equalities on a step, in whitened parameters.

Held elements are linear. A reduced rank is not: a step stays in the tangent space, where it does
not touch the null block, and its result is cut back to the rank.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from mixspec.model.structure import Structure
from mixspec.reml.errors import HeldElementsError
from mixspec.reml.parameters import Parameters, symmetric_basis, to_vector
from mixspec.reml.step import constrained_step

_INSIDE = (1e-2, 1e-4, 1e-7)  # least eigenvalues of a start, to try in turn
_TURN = 1.0  # room in a null block, which bounds how far one step turns the range


@dataclass(frozen=True, eq=False)
class Local:
    """The constraints near one point."""

    equalities: np.ndarray  # orthonormal rows, to which a step is orthogonal
    slack: np.ndarray  # room in directions that the equalities already keep from going negative
    curvature: np.ndarray | float  # what cutting back to the rank adds to the information


class Constraints:
    def __init__(self, parameters: Parameters, structure: Structure) -> None:
        self.parameters = parameters
        self.structure = structure
        normals = parameters.elements(structure.held)
        self._held = scipy.linalg.orth(normals.T, 1e-13).T if len(normals) else normals
        self._slack = [self._held_space(k) for k in range(len(parameters.sizes))]

    def _held_space(self, k: int) -> np.ndarray:
        """The projection on the directions of matrix k that its held elements keep in place."""
        size = self.parameters.sizes[k]
        if self.structure.holds_all(k, size):
            return np.eye(size)
        zero_rows = self.parameters.bases[k][self.structure.zero_rows(k)]
        null, _ = np.linalg.qr(zero_rows.T)
        return np.asarray(null @ null.T)

    @property
    def free_parameters(self) -> int:
        lost = len(self.structure.held) + len(self.parameters.uninformed)
        for k, rank in self.structure.ranks.items():
            nullity = self.parameters.sizes[k] - rank
            lost += nullity * (nullity + 1) // 2
        return max(0, int(self.parameters.first[-1]) - lost)

    def unreduced(self) -> Constraints:
        """A reduced rank has several maxima. The likeliest lies near the unreduced estimates."""
        return Constraints(self.parameters, replace(self.structure, ranks={}))

    def with_held(self, matrices: list[np.ndarray]) -> list[np.ndarray]:
        for (k, i, j), value in self.structure.held.items():
            matrices[k][i, j] = matrices[k][j, i] = value
        return matrices

    def start(self, automatic: np.ndarray) -> np.ndarray:
        """With the user's starting values, and then the nearest point that has the held ones."""
        parameters = self.parameters
        vector = automatic
        if self.structure.start:
            pairs = zip(self.structure.start, parameters.matrices(vector), strict=True)
            filled = [np.where(np.isnan(wanted), default, wanted) for wanted, default in pairs]
            vector = parameters.vector(filled, _INSIDE[1])
        if not self.structure.held:
            return self.retract(vector)
        return self._nearest_with_held(vector)

    def _nearest_with_held(self, vector: np.ndarray) -> np.ndarray:
        parameters = self.parameters
        target = parameters.vector(self.with_held(parameters.matrices(vector)), -np.inf)
        gap = self._held @ (target - vector)
        slack = to_vector(self._slack)
        unit = to_vector([np.eye(size) for size in parameters.sizes])
        for least in _INSIDE:
            step = constrained_step(
                score=np.zeros(len(vector)),
                information=np.eye(len(vector)),
                room=vector + slack - least * unit,
                sizes=parameters.sizes,
                equalities=self._held,
                target=gap,
            )
            nearest = vector + step + self._held.T @ (gap - self._held @ step)
            blocks = parameters.blocks(nearest + slack)
            if all(np.linalg.eigvalsh(block)[0] > least / 2 for block in blocks):
                return np.asarray(nearest)
        raise HeldElementsError("The held elements leave no positive definite matrix.")

    def retract(self, vector: np.ndarray) -> np.ndarray:
        """Cut each matrix back to its rank."""
        if not self.structure.ranks:
            return vector
        blocks = self.parameters.blocks(vector)
        for k, rank in self.structure.ranks.items():
            values, vectors = np.linalg.eigh(blocks[k])
            blocks[k] = vectors[:, -rank:] * values[-rank:].clip(0) @ vectors[:, -rank:].T
        return to_vector(blocks)

    def at(self, vector: np.ndarray, score: np.ndarray) -> Local:
        if not self.structure.ranks:
            return Local(self._held, to_vector(self._slack), 0.0)
        parameters = self.parameters
        slack = list(self._slack)
        equalities = [self._held]
        curvature = np.zeros((len(vector), len(vector)))
        spectra = parameters.spectra(vector)
        gradients = parameters.blocks(score)
        for k, rank in self.structure.ranks.items():
            values, vectors = spectra[k]
            basis = symmetric_basis(len(values))
            places = slice(parameters.first[k], parameters.first[k + 1])

            # Spare rank goes to the null directions along which the likelihood rises most.
            nullity = max(len(values) - rank, int((values == 0).sum()))
            null = vectors[:, :nullity]
            null = null @ np.linalg.eigh(null.T @ gradients[k] @ null)[1]
            barred = null[:, : len(values) - rank]
            touching = np.zeros((null.shape[1] * barred.shape[1], len(vector)))
            touching[:, places] = (null.T @ basis @ barred).reshape(len(basis), -1).T
            equalities.append(scipy.linalg.orth(touching.T, 1e-10).T)
            slack[k] = _TURN * barred @ barred.T

            # A step D across the range leaves D X⁻¹ D' in the null block.
            across = barred.T @ basis @ vectors[:, nullity:] / np.sqrt(values[nullity:])
            weighted = barred.T @ gradients[k] @ barred @ across
            curvature[places, places] = -2 * np.tensordot(across, weighted, ((1, 2), (1, 2)))
        return Local(np.vstack(equalities), to_vector(slack), curvature)

    def on_boundary(self, ranks: list[int]) -> bool:
        sizes = self.parameters.sizes
        return any(rank < self.structure.most_rank(k, sizes[k]) for k, rank in enumerate(ranks))
