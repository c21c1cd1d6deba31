"""A structure as the outer iteration sees it: linear equalities on a step, in whitened parameters.

Held elements are linear. A reduced rank is not: a step stays in the tangent space, where it does
not touch the null block, and its result is cut back to the rank.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from mixspec.errors import InputError
from mixspec.model.structure import Structure
from mixspec.reml.parameters import Parameters, symmetric_basis, to_vector
from mixspec.reml.step import constrained_step

_INSIDE = (1e-2, 1e-4, 1e-7)  # least eigenvalues of a start, to try in turn
_TURN = 1.0  # room in a null block, which bounds how far one step turns the range


@dataclass(frozen=True, eq=False)
class Local:
    equalities: np.ndarray  # orthonormal rows, to which a step is orthogonal
    slack: np.ndarray  # room in directions that the equalities already keep from going negative
    curvature: np.ndarray | float  # what cutting back to the rank adds to the information


class Constraints:
    def __init__(self, parameters: Parameters, structure: Structure) -> None:
        self.parameters, self.structure = parameters, structure
        sizes, count = parameters.sizes, parameters.first[-1]
        normals = np.array([parameters.element(*e) for e in structure.held]).reshape(-1, count)
        self._held = scipy.linalg.orth(normals.T, 1e-13).T if len(normals) else normals
        self._slack = []
        for k, (size, basis) in enumerate(zip(sizes, parameters.bases, strict=True)):
            null = (
                np.eye(size)
                if structure.holds_all(k, size)
                else np.linalg.qr(basis[structure.zero_rows(k)].T)[0]
            )
            self._slack.append(null @ null.T)

    @property
    def free_parameters(self) -> int:
        sizes, lost = (
            self.parameters.sizes,
            len(self.structure.held) + len(self.parameters.uninformed),
        )
        lost += sum(
            (sizes[k] - r) * (sizes[k] - r + 1) // 2 for k, r in self.structure.ranks.items()
        )
        return max(0, int(self.parameters.first[-1]) - lost)

    def with_held(self, matrices: list[np.ndarray]) -> list[np.ndarray]:
        for (k, i, j), value in self.structure.held.items():
            matrices[k][i, j] = matrices[k][j, i] = value
        return matrices

    def start(self, automatic: np.ndarray) -> np.ndarray:
        """With the user's starting values, and then the nearest point that has the held ones."""
        parameters, vector = self.parameters, automatic
        if self.structure.start:
            pairs = zip(self.structure.start, parameters.matrices(vector), strict=True)
            vector = parameters.vector(
                [np.where(np.isnan(own), m, own) for own, m in pairs], _INSIDE[1]
            )
        if not self.structure.held:
            return self.retract(vector)
        target = parameters.vector(self.with_held(parameters.matrices(vector)), -np.inf)
        gap, slack = self._held @ (target - vector), to_vector(self._slack)
        unit = to_vector([np.eye(size) for size in parameters.sizes])
        for least in _INSIDE:
            room = vector + slack - least * unit
            step = constrained_step(
                0 * room, np.eye(len(room)), room, parameters.sizes, self._held, gap
            )
            found = vector + step + self._held.T @ (gap - self._held @ step)
            lowest = np.array(
                [np.linalg.eigvalsh(block)[0] for block in parameters.blocks(found + slack)]
            )
            if (lowest > least / 2).all():
                return np.asarray(found)
        raise InputError(
            "The held elements leave no positive definite matrix. Check their correlations; one of "
            "exactly 1 needs the whole matrix held, or --structure TERM=rank1."
        )

    def retract(self, vector: np.ndarray) -> np.ndarray:
        if not self.structure.ranks:
            return vector
        blocks = self.parameters.blocks(vector)
        for k, rank in self.structure.ranks.items():
            values, vectors = np.linalg.eigh(blocks[k])
            blocks[k] = vectors[:, -rank:] * values[-rank:].clip(0) @ vectors[:, -rank:].T
        return to_vector(blocks)

    def at(self, vector: np.ndarray, score: np.ndarray) -> Local:
        parameters, slack, rows = self.parameters, list(self._slack), [self._held]
        curvature = np.zeros((len(vector),) * 2) if self.structure.ranks else 0.0
        for k, rank in self.structure.ranks.items():
            (values, vectors), gradient = parameters.spectra(vector)[k], parameters.blocks(score)[k]
            # Spare rank goes to the null directions along which the likelihood rises most.
            empty = max(len(values) - rank, int((values == 0).sum()))
            null, ranged = vectors[:, :empty], vectors[:, empty:]
            null = null @ np.linalg.eigh(null.T @ gradient @ null)[1]
            barred, basis = null[:, : len(values) - rank], symmetric_basis(len(values))
            own = slice(parameters.first[k], parameters.first[k + 1])
            touching = np.zeros((null.shape[1] * barred.shape[1], len(vector)))
            touching[:, own] = (null.T @ basis @ barred).reshape(len(basis), -1).T
            rows.append(scipy.linalg.orth(touching.T, 1e-10).T)
            slack[k] = _TURN * barred @ barred.T
            # A step D across the range leaves D X⁻¹ D' in the null block.
            across = barred.T @ basis @ ranged / np.sqrt(values[empty:])
            assert isinstance(curvature, np.ndarray)
            curvature[own, own] = (
                -np.tensordot(across, barred.T @ gradient @ barred @ across, ((1, 2), (1, 2))) * 2
            )
        return Local(np.vstack(rows), to_vector(slack), curvature)

    def on_boundary(self, ranks: list[int]) -> bool:
        return any(
            rank < self.structure.most_rank(k, self.parameters.sizes[k])
            for k, rank in enumerate(ranks)
        )
