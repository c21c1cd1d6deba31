"""Henderson's equations as an operator, with the fixed effects absorbed, and a preconditioner."""

import numpy as np

from mixspec.covariances.operators import Additive, Independent
from mixspec.linalg.cg import Progress, conjugate_gradients
from mixspec.linalg.pattern import starts
from mixspec.model.design import Design, Term
from mixspec.reml.engines.iterative import kernels
from mixspec.reml.projection import FixedProjection

_MOST_ITERATIONS = 5000


class AbsorbedEquations:
    """(Λ'Z'P_R ZΛ + K⁻¹ ⊗ I) v = Λ'Z'P_R y, for v with a row for each level of each term.

    Each Λ is turned so that the information in an average record is diagonal. The preconditioner
    then treats the effects of v one by one.
    """

    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        self.design, self.fixed = design, FixedProjection(design, roots[len(design.terms) :])
        self._traits = tuple(range(design.traits))
        self._effects = [tuple(range(len(term.effects))) for term in design.terms]
        self._first = starts(
            np.array([t.relationship.size * len(t.effects) for t in design.terms], int)
        )
        self._shrinkage = np.empty(self._first[-1])
        self.roots, self._paths = [], []
        for term, root, shrinkage in zip(
            design.terms, roots, self.split(self._shrinkage), strict=False
        ):
            self.roots.append(root := root @ self._turn(term, root))
            loaded = term.loadings(design.traits) @ root
            self._paths.append([(*term.by_record(k), part) for k, part in enumerate(loaded)])
            shrinkage[:] = 0
            for z, part in zip(term.incidences, loaded, strict=True):
                by_block = (part.T @ self.fixed.noise.precisions @ part).diagonal(0, 1, 2)
                shrinkage += z.power(2).T @ (design.weight[:, None] * by_block[design.patterns[0]])
            if isinstance(a := term.relationship, Additive):
                kernels.incomplete_factor(a.parents, a.mendelian_variance, shrinkage)
            else:
                shrinkage[:] = 1 / (a.inverse.diagonal()[:, None] + shrinkage)

    def _turn(self, term: Term, root: np.ndarray) -> np.ndarray:
        design, total = self.design, np.zeros_like(root)
        for z, part in zip(term.incidences, term.loadings(design.traits) @ root, strict=True):
            sizes = np.bincount(design.patterns[0], design.weight * z.power(2).sum(axis=1))
            total += part.T @ np.tensordot(sizes, self.fixed.noise.precisions, 1) @ part
        return np.linalg.eigh(total)[1]

    def split(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of levels × effects, by term."""
        parts = np.split(vector.reshape(-1), self._first[1:])
        return [
            part.reshape(-1, len(effects))
            for part, effects in zip(parts, self._effects, strict=False)
        ]

    @property
    def size(self) -> int:
        return self._shrinkage.size

    def zeros(self) -> np.ndarray:
        return np.zeros((self.size, 1))

    def on_records(self, v: np.ndarray) -> np.ndarray:
        total = np.zeros_like(self.design.y)
        for effects, paths, part in zip(self._effects, self._paths, self.split(v), strict=True):
            for path in paths:
                kernels.add_to_records(self._traits, effects, *path, part, total)
        return total

    def on_levels(self, values: np.ndarray, out: np.ndarray) -> np.ndarray:
        """out += Λ'Z'·values."""
        for effects, paths, part in zip(self._effects, self._paths, self.split(out), strict=True):
            for path in paths:
                kernels.add_to_levels(self._traits, effects, *path, values, part)
        return out

    def _multiply(self, v: np.ndarray, out: np.ndarray) -> None:
        parts = self.design.terms, self._effects, self.split(v), self.split(out)
        for term, effects, part, product in zip(*parts, strict=True):
            if isinstance(a := term.relationship, Additive):
                kernels.times_a_inverse(effects, a.parents, a.mendelian_variance, part, product)
            else:
                product[:] = part if isinstance(a, Independent) else a.inverse @ part
        self.on_levels(self.fixed.project(self.on_records(v)), out)

    def _precondition(self, residual: np.ndarray, out: np.ndarray) -> None:
        parts = map(self.split, (self._shrinkage, residual, out))
        for term, effects, shrinkage, part, solved in zip(
            self.design.terms, self._effects, *parts, strict=True
        ):
            if isinstance(a := term.relationship, Additive):
                solved[:] = part
                kernels.solve_incomplete(
                    effects, a.parents, a.mendelian_variance, shrinkage, solved
                )
            else:
                np.multiply(part, shrinkage, out=solved)

    def solve(self, right: np.ndarray, tolerance: float) -> tuple[np.ndarray, Progress]:
        """`right` is used up."""
        v = self.zeros()
        return v, conjugate_gradients(
            self._multiply, self._precondition, v, right, tolerance, _MOST_ITERATIONS
        )
