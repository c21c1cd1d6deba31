"""Henderson's equations as an operator, with the fixed effects absorbed, and a preconditioner."""

import numpy as np

from mixspec.linalg.cg import Progress, conjugate_gradients
from mixspec.linalg.pattern import starts
from mixspec.model.design import Design, Term
from mixspec.reml.projection import FixedProjection

_MOST_ITERATIONS = 5000


class AbsorbedEquations:
    """(Λ'Z'P_R ZΛ + K⁻¹ ⊗ I) v = Λ'Z'P_R y, for v with a row for each level of each term.

    Each Λ is turned so that the information in an average record is diagonal. The preconditioner
    then treats the effects of v one by one.
    """

    def __init__(self, design: Design, roots: list[np.ndarray]) -> None:
        self.design = design
        self.fixed = FixedProjection(design, roots[len(design.terms) :])
        sizes = [term.relationship.size * len(term.effects) for term in design.terms]
        self._first = starts(np.array(sizes, int))
        self.size = int(self._first[-1])
        self.roots = []
        self._loadings = []  # by term: incidences × traits × effects, with Λ in them
        self._preconditioners = []
        for term, root in zip(design.terms, roots, strict=False):
            turned = root @ self._turn(term, root)
            loadings = term.loadings(design.traits) @ turned
            information = self._information(term, loadings)
            self.roots.append(turned)
            self._loadings.append(loadings)
            self._preconditioners.append(term.relationship.stand_in.preconditioner(information))

    def _turn(self, term: Term, root: np.ndarray) -> np.ndarray:
        """The rotation of Λ that makes the information of all records together diagonal."""
        design = self.design
        total = np.zeros_like(root)
        for z, loading in zip(term.incidences, term.loadings(design.traits) @ root, strict=True):
            block_weights = np.bincount(design.patterns[0], design.weight * z.power(2).sum(axis=1))
            precision = np.tensordot(block_weights, self.fixed.noise.precisions, 1)
            total += loading.T @ precision @ loading
        return np.linalg.eigh(total)[1]

    def _information(self, term: Term, loadings: np.ndarray) -> np.ndarray:
        """The diagonal of Λ'Z'R⁻¹ZΛ, as levels × effects."""
        design = self.design
        information = np.zeros((term.relationship.size, len(term.effects)))
        for z, loading in zip(term.incidences, loadings, strict=True):
            by_block = (loading.T @ self.fixed.noise.precisions @ loading).diagonal(0, 1, 2)
            information += z.power(2).T @ (design.weight[:, None] * by_block[design.patterns[0]])
        return information

    def split(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of levels × effects, by term."""
        pieces = np.split(vector.reshape(-1), self._first[1:])
        by_term = zip(pieces, self.design.terms, strict=False)
        return [piece.reshape(-1, len(term.effects)) for piece, term in by_term]

    def zeros(self) -> np.ndarray:
        return np.zeros((self.size, 1))

    def effects(self, v: np.ndarray) -> list[np.ndarray]:
        """u = Λv, by term."""
        return [v_k @ root.T for v_k, root in zip(self.split(v), self.roots, strict=True)]

    def on_records(self, v: np.ndarray) -> np.ndarray:
        """ZΛ·v."""
        total = np.zeros(self.design.y.shape)
        by_term = zip(self.design.terms, self._loadings, self.split(v), strict=True)
        for term, loadings, v_k in by_term:
            term.operator.add_loaded_to_records(loadings, v_k, total)
        return total

    def on_levels(self, values: np.ndarray, out: np.ndarray) -> np.ndarray:
        """out += Λ'Z'·values."""
        by_term = zip(self.design.terms, self._loadings, self.split(out), strict=True)
        for term, loadings, out_k in by_term:
            term.operator.add_loaded_to_levels(loadings, values, out_k)
        return out

    def right_side(self, y: np.ndarray) -> np.ndarray:
        """Λ'Z'P_R y."""
        return self.on_levels(self.fixed.project(y), self.zeros())

    def _multiply(self, v: np.ndarray, out: np.ndarray) -> None:
        for term, v_k, out_k in zip(self.design.terms, self.split(v), self.split(out), strict=True):
            term.relationship.multiply_by_inverse(v_k, out_k)
        self.on_levels(self.fixed.project(self.on_records(v)), out)

    def _precondition(self, residual: np.ndarray, out: np.ndarray) -> None:
        by_term = zip(self._preconditioners, self.split(residual), self.split(out), strict=True)
        for precondition, residual_k, out_k in by_term:
            precondition(residual_k, out_k)

    def solve(self, right: np.ndarray, tolerance: float) -> tuple[np.ndarray, Progress]:
        """`right` is used up."""
        v = self.zeros()
        progress = conjugate_gradients(
            self._multiply, self._precondition, v, right, tolerance, _MOST_ITERATIONS
        )
        return v, progress
