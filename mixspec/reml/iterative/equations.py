"""Henderson's equations as an operator, with the fixed effects absorbed, and a preconditioner."""

import numpy as np

from mixspec.linalg.cg import Progress, conjugate_gradients
from mixspec.linalg.jit import kernel
from mixspec.linalg.pattern import starts
from mixspec.model.design import Design
from mixspec.relationship.matrices import Additive
from mixspec.reml.projection import FixedProjection

_MOST_ITERATIONS = 5000


class AbsorbedEquations:
    """(Λ'Z'P_R ZΛ + K⁻¹ ⊗ I) v = Λ'Z'P_R y, for v with a row for each level of each term.

    Each Λ is turned so that the information in an average record is diagonal. The preconditioner
    then treats the effects of v one by one.
    """

    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        self.design, self.fixed = design, FixedProjection(design, roots[len(design.terms) :])
        noise = self.fixed.noise
        average = np.tensordot(noise.counts, noise.precisions, 1)
        self.roots = [
            root @ np.linalg.eigh(root.T @ average @ root)[1] for root in roots[: len(design.terms)]
        ]
        self._first = starts(np.array([term.relationship.size for term in design.terms], int))
        self._shrinkage = np.empty((self._first[-1], design.traits))
        for term, root, shrinkage in zip(
            design.terms, self.roots, self.split(self._shrinkage), strict=True
        ):
            by_record = (root.T @ noise.precisions @ root).diagonal(0, 1, 2)[design.patterns[0]]
            shrinkage[:] = term.incidences[0].T @ by_record
            if isinstance(term.relationship, Additive):
                _eliminate(
                    term.relationship.parents, term.relationship.mendelian_variance, shrinkage
                )
            else:
                shrinkage[:] = 1 / (1 + shrinkage)

    def split(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of levels × effects, by term."""
        rows = vector.reshape(-1, self.design.traits)
        return [rows[begin:end] for begin, end in zip(self._first, self._first[1:], strict=False)]

    def zeros(self) -> np.ndarray:
        return np.zeros((self._shrinkage.size, 1))

    def on_records(self, v: np.ndarray) -> np.ndarray:
        total = np.zeros_like(self.design.y)
        for term, root, part in zip(self.design.terms, self.roots, self.split(v), strict=True):
            _add_to_records(term.incidences[0].indices, root, part, total)
        return total

    def on_levels(self, values: np.ndarray, out: np.ndarray) -> np.ndarray:
        """out += Λ'Z'·values."""
        for term, root, part in zip(self.design.terms, self.roots, self.split(out), strict=True):
            _add_to_levels(term.incidences[0].indices, root, values, part)
        return out

    def _multiply(self, v: np.ndarray, out: np.ndarray) -> None:
        for term, part, product in zip(
            self.design.terms, self.split(v), self.split(out), strict=True
        ):
            if isinstance(term.relationship, Additive):
                _times_a_inverse(
                    term.relationship.parents, term.relationship.mendelian_variance, part, product
                )
            else:
                product[:] = part
        self.on_levels(self.fixed.project(self.on_records(v)), out)

    def _precondition(self, residual: np.ndarray, out: np.ndarray) -> None:
        np.multiply(residual, self._shrinkage.reshape(-1, 1), out=out)
        for term, shrinkage, part in zip(
            self.design.terms, self.split(self._shrinkage), self.split(out), strict=True
        ):
            if isinstance(term.relationship, Additive):
                _substitute(
                    term.relationship.parents, term.relationship.mendelian_variance, shrinkage, part
                )

    def solve(self, right: np.ndarray, tolerance: float) -> tuple[np.ndarray, Progress]:
        """`right` is used up."""
        v = self.zeros()
        return v, conjugate_gradients(
            self._multiply, self._precondition, v, right, tolerance, _MOST_ITERATIONS
        )


@kernel
def _add_to_records(codes: np.ndarray, root: np.ndarray, v: np.ndarray, total: np.ndarray) -> None:
    for record in range(len(codes)):
        level = v[codes[record]]
        for a in range(len(root)):
            value = total[record, a]
            for k in range(len(root)):
                value += root[a, k] * level[k]
            total[record, a] = value


@kernel
def _add_to_levels(
    codes: np.ndarray, root: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    for record in range(len(codes)):
        level = out[codes[record]]
        for k in range(len(root)):
            value = level[k]
            for a in range(len(root)):
                value += root[a, k] * values[record, a]
            level[k] = value


@kernel
def _times_a_inverse(
    parents: np.ndarray, variance: np.ndarray, v: np.ndarray, out: np.ndarray
) -> None:
    for animal in range(len(parents)):
        sire, dam = parents[animal, 0], parents[animal, 1]
        for k in range(v.shape[1]):
            average = 0.5 * ((v[sire, k] if sire >= 0 else 0.0) + (v[dam, k] if dam >= 0 else 0.0))
            out[animal, k] = sampled = (v[animal, k] - average) / variance[animal]
            if sire >= 0:
                out[sire, k] -= 0.5 * sampled
            if dam >= 0:
                out[dam, k] -= 0.5 * sampled


@kernel
def _eliminate(parents: np.ndarray, variance: np.ndarray, information: np.ndarray) -> None:
    # An incomplete factor of A⁻¹ + diag(b), from the young to the old. An animal shrinks towards
    # its parents' average by α = 1 / (1 + d·b), and passes bα/4 to each; only the link that this
    # makes between the two parents is dropped. α takes b's place.
    for animal in range(len(parents) - 1, -1, -1):
        for k in range(information.shape[1]):
            shrinkage = 1 / (1 + variance[animal] * information[animal, k])
            for side in range(2):
                if parents[animal, side] >= 0:
                    information[parents[animal, side], k] += information[animal, k] * shrinkage / 4
            information[animal, k] = shrinkage


@kernel
def _substitute(
    parents: np.ndarray, variance: np.ndarray, shrinkage: np.ndarray, v: np.ndarray
) -> None:
    # Solves with that factor, for a right side that is already multiplied by α.
    for animal in range(len(parents) - 1, -1, -1):
        for side in range(2):
            parent = parents[animal, side]
            if parent >= 0:
                for k in range(v.shape[1]):
                    v[parent, k] += 0.5 * shrinkage[parent, k] * v[animal, k]
    for animal in range(len(parents)):
        sire, dam = parents[animal, 0], parents[animal, 1]
        for k in range(v.shape[1]):
            average = 0.5 * ((v[sire, k] if sire >= 0 else 0.0) + (v[dam, k] if dam >= 0 else 0.0))
            v[animal, k] = variance[animal] * v[animal, k] + shrinkage[animal, k] * average
