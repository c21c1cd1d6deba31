"""The exact engine: likelihood, score, average information and BLUP from one sparse factor."""

from dataclasses import dataclass

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.linalg.cholesky import Cholesky
from mixspec.model.design import Design
from mixspec.reml.engine import Solution
from mixspec.reml.equations import Equations


@dataclass(eq=False)
class _Point:
    roots: list[np.ndarray]
    whitening: np.ndarray  # by residual block: T with T'T = R⁻¹ on its observed traits
    loadings: np.ndarray  # by residual block: T times the slots' loadings
    solution: list[np.ndarray]  # v by term, then the fixed effects
    residuals: np.ndarray
    whitened: np.ndarray  # T e √w by record
    inverse: np.ndarray | None = None  # C⁻¹ on the pattern


class ExactEngine:
    def __init__(self, design: Design, backend: Backend) -> None:
        self.design, self.equations = design, Equations(design)
        self.cholesky = Cholesky(self.equations.pattern, backend)
        self._root_weight = np.sqrt(design.weight)[:, None, None]
        self._counts = np.bincount(design.patterns[0])

    def likelihood(self, roots: list[np.ndarray]) -> float:
        design, traits = self.design, self.design.traits
        whitening, logdet = self._whitening(roots[len(design.terms) :])
        slots = [
            s @ root
            for term, root in zip(design.terms, roots, strict=False)
            for s in term.loadings(traits)
        ]
        loadings = whitening @ np.hstack([*slots, np.eye(traits)])
        logdet += self.cholesky.factorise(self.equations.coefficients(loadings))

        in_order = np.arange(self.equations.pattern.equations)
        right = self.equations.right_sides(
            loadings, self._whiten(whitening, design.y[..., None]), in_order
        )
        solution = self.equations.split(self.cholesky.solve(right).ravel())
        residuals = design.y - design.x @ solution[-1]
        # y'Py as e'R⁻¹e + Σ v'K⁻¹v is stationary at the solution, so solving errors barely enter.
        squares = 0.0
        for term, root, v in zip(design.terms, roots, solution, strict=False):
            residuals -= term.on_records(v @ root.T, traits)
            squares += float((v * (term.relationship.inverse @ v)).sum())
            logdet += len(root) * term.relationship.logdet
        whitened = self._whiten(whitening, residuals[..., None])
        self._latest = _Point(roots, whitening, loadings, solution, residuals, whitened)
        return -0.5 * (logdet + squares + float((whitened**2).sum()))

    def _whitening(self, roots: list[np.ndarray]) -> tuple[np.ndarray, float]:
        """For each residual block, and log|R| over all records."""
        design, example = self.design, self.design.patterns[1]
        observed = design.observed[example]
        both = observed[:, :, None] & observed[:, None, :]
        matrices = np.array([root @ root.T for root in roots])[design.residual_class[example]]
        scale = np.where(observed, np.sqrt(matrices.diagonal(0, 1, 2)), 1)
        unit = np.where(
            both, matrices / scale[:, :, None] / scale[:, None, :], np.eye(design.traits)
        )
        factors = np.linalg.cholesky(unit)
        logdet = 2 * self._counts @ np.log(factors.diagonal(0, 1, 2) * scale).sum(axis=1)
        logdet -= np.log(design.weight) @ design.observed.sum(axis=1)
        return np.linalg.inv(factors) * both / scale[:, None, :], float(logdet)

    def _whiten(self, whitening: np.ndarray, columns: np.ndarray) -> np.ndarray:
        by_record = whitening[self.design.patterns[0]] * self._root_weight
        return by_record * columns if self.design.traits == 1 else np.asarray(by_record @ columns)

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        design, point = self.design, self._latest
        py = self._whiten(point.whitening.mT, point.whitened)[..., 0]
        # For each matrix, H = K Z'Py: for a term that is v Λ⁻¹, which costs no product with K.
        projected = [component.on_levels(py) for component in design.components]
        terms = zip(design.terms, point.solution, point.roots, strict=False)
        h = [v @ _inverse_root(root) for _, v, root in terms] + projected[len(design.terms) :]

        information = self._average_information(h, directions)
        gradients = [
            z_py.T @ h_k - trace
            for z_py, h_k, trace in zip(projected, h, self._traces(), strict=True)
        ]
        score = [
            np.tensordot(d, gradient) / 2 for d, gradient in zip(directions, gradients, strict=True)
        ]
        return np.concatenate(score), information

    def _average_information(self, h: list[np.ndarray], directions: list[np.ndarray]) -> np.ndarray:
        """½ F'PF for F = (∂V/∂θ)Py, where F'PF = F'R⁻¹F - |L⁻¹W'R⁻¹F|²."""
        design, point = self.design, self._latest
        working = np.zeros((*design.y.shape, sum(map(len, directions))))
        done = 0
        for term, h_k, along in zip(design.components, h, directions, strict=True):
            for z, loading in zip(term.incidences, term.loadings(design.traits), strict=True):
                spread = (loading @ along).transpose(2, 1, 0).reshape(h_k.shape[1], -1)
                working[:, :, done : done + len(along)] += ((z @ h_k) @ spread).reshape(
                    *design.y.shape, -1
                )
            done += len(along)
        working = self._whiten(point.whitening, working)
        right = self.equations.right_sides(point.loadings, working, self.cholesky.column_of)
        self.cholesky.half_solve(right)
        flat = working.reshape(-1, done)
        return np.asarray(flat.T @ flat - right.T @ right) / 2

    def _traces(self) -> list[np.ndarray]:
        """For each matrix, T with tr(P ∂V) = tr(T ∂G).

        The usual q G⁻¹ - G⁻¹ tr(K⁻¹Cᵘᵘ) G⁻¹ cancels where G is nearly singular. Instead Λ'T is the
        sum over levels of C⁻¹W'R⁻¹Z, whose rows shrink with the columns of Λ and keep their digits.
        """
        design, point = self.design, self._latest
        point.inverse = self.cholesky.selected_inverse()
        self._inverted = point
        sums = self.equations.touched_sums(point.inverse)
        weighted = point.loadings.mT @ point.whitening  # B'R⁻¹ by residual block
        products = sums @ weighted
        total, traces, slot = products.sum(axis=0), [], iter(self.equations.slot_start)
        for term, root in zip(design.terms, point.roots, strict=False):
            parts = zip(term.loadings(design.traits), slot, strict=False)
            traces.append(
                _inverse_root(root).T
                @ sum(total[s : s + len(root)] @ loading for loading, s in parts)
            )
        by_block = (
            self._counts[:, None, None] * (point.whitening.mT @ point.whitening)
            - weighted.mT @ products
        )
        classes = design.residual_class[design.patterns[1]]
        return traces + [by_block[classes == k].sum(axis=0) for k in range(classes.max() + 1)]

    def solution(self, contrast: np.ndarray, at_derivatives: bool) -> Solution:
        """At the latest likelihood, or at the latest derivatives.

        `contrast` weights fixed columns, each of which must be a covariate over all records.
        """
        point = self._inverted if at_derivatives else self._latest
        inverse = self.cholesky.selected_inverse() if point.inverse is None else point.inverse
        effects, pev = [], []
        for k, (root, v) in enumerate(zip(point.roots, point.solution[:-1], strict=False)):
            levels = np.arange(len(v))
            blocks = self.equations.blocks(inverse, k, levels, levels).reshape(len(v), -1)
            effects.append(v @ root.T)
            pev.append((blocks @ np.kron(root, root).T).reshape(len(v), len(root), len(root)))

        kept, columns = self.design.kept, np.arange(len(contrast))
        own = (
            self.equations.blocks(inverse, -1, columns, columns)
            * kept[:, :, None]
            * kept[:, None, :]
        )
        with_contrast = np.zeros_like(own)
        for slope in np.flatnonzero(contrast):
            blocks = self.equations.blocks(
                inverse, -1, np.maximum(columns, slope), np.minimum(columns, slope)
            )
            blocks[:slope] = blocks[:slope].mT.copy()
            with_contrast += contrast[slope] * blocks * kept[:, :, None] * kept[slope]
        return Solution(point.solution[-1], own, with_contrast, effects, pev, point.residuals)


def _inverse_root(root: np.ndarray) -> np.ndarray:
    """Λ⁻¹, whatever the units of its rows and the lengths of its columns."""
    columns = np.linalg.norm(root, axis=0)
    return np.asarray(np.linalg.inv(root / columns) / columns[:, None])
