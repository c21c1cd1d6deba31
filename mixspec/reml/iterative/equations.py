"""Henderson's equations as an operator, with the fixed effects absorbed, and a preconditioner."""

import numpy as np

from mixspec.linalg.cg import Progress, conjugate_gradients
from mixspec.linalg.pattern import starts
from mixspec.model.design import Design
from mixspec.relationship.matrices import Additive
from mixspec.reml.iterative import kernels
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
        self._traits = tuple(range(design.traits))
        self._first = starts(np.array([term.relationship.size for term in design.terms], int))
        self._shrinkage = np.empty((self._first[-1], design.traits))
        for term, root, shrinkage in zip(
            design.terms, self.roots, self.split(self._shrinkage), strict=True
        ):
            by_record = (root.T @ noise.precisions @ root).diagonal(0, 1, 2)[design.patterns[0]]
            shrinkage[:] = term.incidences[0].T @ by_record
            if isinstance(term.relationship, Additive):
                kernels.incomplete_factor(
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
            kernels.add_to_records(self._traits, term.incidences[0].indices, root, part, total)
        return total

    def on_levels(self, values: np.ndarray, out: np.ndarray) -> np.ndarray:
        """out += Λ'Z'·values."""
        for term, root, part in zip(self.design.terms, self.roots, self.split(out), strict=True):
            kernels.add_to_levels(self._traits, term.incidences[0].indices, root, values, part)
        return out

    def _multiply(self, v: np.ndarray, out: np.ndarray) -> None:
        for term, part, product in zip(
            self.design.terms, self.split(v), self.split(out), strict=True
        ):
            if isinstance(term.relationship, Additive):
                kernels.times_a_inverse(
                    self._traits,
                    term.relationship.parents,
                    term.relationship.mendelian_variance,
                    part,
                    product,
                )
            else:
                product[:] = part
        self.on_levels(self.fixed.project(self.on_records(v)), out)

    def _precondition(self, residual: np.ndarray, out: np.ndarray) -> None:
        parts = map(self.split, (self._shrinkage, residual, out))
        for term, shrinkage, part, solved in zip(self.design.terms, *parts, strict=True):
            if isinstance(a := term.relationship, Additive):
                solved[:] = part
                kernels.solve_incomplete(
                    self._traits, a.parents, a.mendelian_variance, shrinkage, solved
                )
            else:
                np.multiply(part, shrinkage, out=solved)

    def solve(self, right: np.ndarray, tolerance: float) -> tuple[np.ndarray, Progress]:
        """`right` is used up."""
        v = self.zeros()
        return v, conjugate_gradients(
            self._multiply, self._precondition, v, right, tolerance, _MOST_ITERATIONS
        )
