"""The exact engine: likelihood, score, average information and BLUP from one sparse factor."""

from dataclasses import dataclass

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.stacks import sandwich
from mixspec.model.design import Design
from mixspec.reml.columns import add_term
from mixspec.reml.engines.protocol import Solution
from mixspec.reml.equations import Equations, whitened_loadings
from mixspec.reml.residuals import Residuals

_COSTLY = 1e9  # flops of a factorisation that is not worth repeating
_NEARLY_DONE = 0.5  # a step that gains less log-likelihood may be the last


@dataclass(eq=False)
class _Point:
    roots: list[np.ndarray]
    noise: Residuals
    loadings: np.ndarray  # by residual block: its whitening times the slots' loadings
    solution: list[np.ndarray]  # v by term, then the fixed effects
    residuals: np.ndarray
    inverse: np.ndarray | None = None  # C⁻¹ on the pattern, which takes the factor's place
    probed: np.ndarray | None = None  # the columns of C⁻¹ for the design's probed fixed effects


class ExactEngine:
    def __init__(self, design: Design, backend: Backend) -> None:
        self.design, self.equations = design, Equations.of(design)
        self.cholesky = Cholesky(self.equations.pattern, backend)
        self._point: _Point | None = None
        self._loglik = self._gain = np.inf

    @property
    def _latest(self) -> _Point:
        assert self._point is not None
        return self._point

    def is_at(self, roots: list[np.ndarray]) -> bool:
        return self._point is not None and all(map(np.array_equal, roots, self._point.roots))

    def likelihood(self, roots: list[np.ndarray]) -> float:
        design, traits, self._point = self.design, self.design.traits, None
        noise = Residuals(design, roots[len(design.terms) :])
        terms = list(zip(design.terms, roots, strict=False))
        loadings = whitened_loadings(design, roots, noise)
        logdet = noise.logdet + self.cholesky.factorise(self.equations.coefficients(loadings))

        in_order = np.arange(self.equations.pattern.equations)
        right = self.equations.right_sides(loadings, noise.whiten(design.y[..., None]), in_order)
        solution = self.equations.split(self.cholesky.solve(right).ravel())
        residuals = design.y - design.x @ solution[-1]
        # y'Py as e'R⁻¹e + Σ v'K⁻¹v is stationary at the solution, so solving errors barely enter.
        squares = 0.0
        for (term, root), v in zip(terms, solution, strict=False):
            residuals -= term.on_records(v @ root.T, traits)
            squares += float((v * (term.relationship.inverse @ v)).sum())
            logdet += len(root) * term.relationship.logdet
        self._point = _Point(roots, noise, loadings, solution, residuals)
        loglik = -0.5 * (logdet + squares + float((noise.whiten(residuals) ** 2).sum()))
        self._gain = abs(loglik - self._loglik)
        self._loglik = loglik
        return loglik

    def solve_records(self, y: np.ndarray) -> list[np.ndarray]:
        """v by term, then the fixed effects, for other data of records × traits × columns."""
        point = self._latest
        in_order = np.arange(self.equations.pattern.equations)
        right = self.equations.right_sides(point.loadings, point.noise.whiten(y), in_order)
        return self.equations.split_columns(self.cholesky.solve(right))

    def derivatives(self, directions: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        design, point = self.design, self._latest
        py = point.noise.solve(point.residuals)
        # For each matrix, H = K Z'Py: for a term that is v Λ⁻¹, which costs no product with K.
        projected = [component.on_levels(py) for component in design.components]
        terms = zip(design.terms, point.solution, point.roots, strict=False)
        h = [v @ _inverse_root(root) for _, v, root in terms] + projected[len(design.terms) :]

        information = self._average_information(h, directions)
        if self.cholesky.flops > _COSTLY and self._gain < _NEARLY_DONE and design.probed.size:
            self._probed_columns()  # while the factor lasts, as the traces overwrite it
        parts = zip(directions, projected, h, self.traces(), strict=True)
        score = [np.tensordot(along, z_py.T @ h_k - trace) / 2 for along, z_py, h_k, trace in parts]
        return np.concatenate(score), information

    def _average_information(self, h: list[np.ndarray], directions: list[np.ndarray]) -> np.ndarray:
        """½ F'PF for F = (∂V/∂θ)Py, where F'PF = F'R⁻¹F - |L⁻¹W'R⁻¹F|²."""
        design, point = self.design, self._latest
        working = np.zeros((*design.y.shape, sum(map(len, directions))))
        done = 0
        for term, h_k, along in zip(design.components, h, directions, strict=True):
            columns = working[:, :, done : done + len(along)]
            for z, loading in zip(term.incidences, term.loadings(design.traits), strict=True):
                spread = (loading @ along).transpose(2, 1, 0).reshape(h_k.shape[1], -1)
                columns += ((z @ h_k) @ spread).reshape(columns.shape)
            done += len(along)
        working = point.noise.whiten(working)
        right = self.equations.right_sides(point.loadings, working, self.cholesky.column_of)
        self.cholesky.half_solve(right)
        flat = working.reshape(-1, done)
        return np.asarray(flat.T @ flat - right.T @ right) / 2

    def _probed_columns(self) -> np.ndarray:
        point = self._latest
        if point.probed is None:
            if point.inverse is not None:
                self.cholesky.factorise(self.equations.coefficients(point.loadings))
            design = self.design
            numbers = self.equations.split(np.arange(self.equations.pattern.equations))[-1]
            rows = numbers[design.probed].ravel()
            units = np.zeros((self.equations.pattern.equations, len(rows)))
            units[rows, np.arange(len(rows))] = design.kept[design.probed].ravel()
            point.probed = self.cholesky.solve(units)
        return point.probed

    def _probed_weights(self) -> np.ndarray | None:
        """The estimates are C⁻¹W'R⁻¹y, so the weights of one are R⁻¹W times its column of C⁻¹."""
        design = self.design
        if not design.probed.size:
            return None
        *random, fixed = self.equations.split_columns(self._probed_columns())
        values = (design.x @ fixed.reshape(len(fixed), -1)).reshape(*design.y.shape, -1)
        for term, root, v in zip(design.terms, self._latest.roots, random, strict=False):
            add_term(term, root @ v, values)
        return self._latest.noise.solve(values).reshape(*design.y.shape, -1, design.traits)

    def inverse(self, quick: bool = False) -> np.ndarray:
        if self._latest.inverse is None:
            self._latest.inverse = self.cholesky.selected_inverse(quick)
        return self._latest.inverse

    def traces(self) -> list[np.ndarray]:
        """For each matrix, T with tr(P ∂V) = tr(T ∂G).

        The usual q G⁻¹ - G⁻¹ tr(K⁻¹Cᵘᵘ) G⁻¹ cancels where G is nearly singular. Instead Λ'T is the
        sum over levels of C⁻¹W'R⁻¹Z, whose rows shrink with the columns of Λ and keep their digits.
        """
        design, point, noise = self.design, self._latest, self._latest.noise
        weighted = point.loadings.mT @ noise.whitening  # B'R⁻¹ by residual block
        products = self.equations.touched_sums(self.inverse()) @ weighted
        total, traces, slots = products.sum(axis=0), [], iter(self.equations.slot_start)
        for term, root in zip(design.terms, point.roots, strict=False):
            parts = zip(term.loadings(design.traits), slots, strict=False)
            summed = sum(total[first : first + len(root)] @ loading for loading, first in parts)
            traces.append(_inverse_root(root).T @ summed)
        by_block = noise.counts[:, None, None] * noise.precisions - weighted.mT @ products
        return traces + [by_block[noise.classes == k].sum(axis=0) for k in np.unique(noise.classes)]

    def pev(self, term: int) -> np.ndarray:
        levels = np.arange(self.design.terms[term].relationship.size)
        blocks = self.equations.blocks(self.inverse(), term, levels, levels)
        return sandwich(self._latest.roots[term], blocks)

    def solution(self, roots: list[np.ndarray], contrast: np.ndarray) -> Solution:
        """`contrast` weights fixed columns, each of which must be a covariate over all records."""
        if not self.is_at(roots):
            self.likelihood(roots)
        weights = self._probed_weights()
        *random, fixed = self._latest.solution
        kept, columns = self.design.kept, np.arange(len(contrast))

        def fixed_blocks(columns: np.ndarray, others: np.ndarray) -> np.ndarray:
            """Of each column, in the rows, with another."""
            below, above = np.maximum(columns, others), np.minimum(columns, others)
            blocks = self.equations.blocks(self.inverse(), -1, below, above)
            blocks = np.where((columns < others)[:, None, None], blocks.mT, blocks)
            return np.asarray(blocks * kept[columns][:, :, None] * kept[others][:, None, :])

        own, tested, traits = fixed_blocks(columns, columns), self.design.tested, kept.shape[1]
        joint = fixed_blocks(np.repeat(tested, len(tested)), np.tile(tested, len(tested)))
        by_trait = joint.reshape(len(tested), len(tested), traits, traits).diagonal(0, 2, 3)
        with_contrast = np.zeros_like(own)
        for slope in np.flatnonzero(contrast):
            with_contrast += contrast[slope] * fixed_blocks(columns, np.full_like(columns, slope))
        effects = [v @ root.T for v, root in zip(random, roots, strict=False)]
        pev = [self.pev(term) for term in range(len(effects))]
        residuals = self._latest.residuals
        return Solution(fixed, own, with_contrast, effects, pev, residuals, by_trait, weights)


def _inverse_root(root: np.ndarray) -> np.ndarray:
    """Λ⁻¹, whatever the units of its rows and the lengths of its columns."""
    columns = np.linalg.norm(root, axis=0)
    return np.asarray(np.linalg.inv(root / columns) / columns[:, None])
