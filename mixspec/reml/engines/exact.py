"""The exact engine: likelihood, score, average information and BLUP from one sparse factor."""

from dataclasses import dataclass

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.stacks import sandwich
from mixspec.model.design import Design
from mixspec.reml.engines.protocol import Solution
from mixspec.reml.equations import Equations, whitened_loadings
from mixspec.reml.residuals import Residuals
from mixspec.reml.working import working_factors, working_weights

_COSTLY = 1e9  # flops of a factorisation that is not worth repeating
_NEARLY_DONE = 0.5  # a step that gains less log-likelihood may be the last


@dataclass(eq=False)
class _Point:
    """What the latest likelihood left for the derivatives and the solution."""

    roots: list[np.ndarray]
    noise: Residuals
    loadings: np.ndarray  # by residual block: its whitening times the slots' loadings
    solution: list[np.ndarray]  # v by term, then the fixed effects
    residuals: np.ndarray
    inverse: np.ndarray | None = None  # C⁻¹ on the pattern, which takes the factor's place
    is_quick: bool = False  # whether that inverse has only about six digits
    probed: np.ndarray | None = None  # the columns of C⁻¹ for the design's probed fixed effects


class ExactEngine:
    def __init__(self, design: Design, backend: Backend) -> None:
        self.design = design
        self.equations = Equations.of(design)
        self.cholesky = Cholesky(self.equations.pattern, backend)
        self._point: _Point | None = None
        self._loglik = self._gain = np.inf

    @property
    def _latest(self) -> _Point:
        assert self._point is not None
        return self._point

    def is_at(self, roots: list[np.ndarray]) -> bool:
        if self._point is None:
            return False
        return all(map(np.array_equal, roots, self._point.roots, strict=True))

    def likelihood(self, roots: list[np.ndarray]) -> float:
        design = self.design
        self._point = None
        noise = Residuals(design, roots[len(design.terms) :])
        loadings = whitened_loadings(design, roots, noise)
        logdet = noise.logdet + self.cholesky.factorise(self.equations.coefficients(loadings))
        solved = self._solve(loadings, noise.whiten(design.y[..., None]))
        solution = self.equations.split(solved.ravel())

        # y'Py as e'R⁻¹e + Σ v'K⁻¹v is stationary at the solution, so solving errors barely enter.
        residuals = design.y - design.x @ solution[-1]
        squares = 0.0
        for term, root, v in zip(design.terms, roots, solution, strict=False):
            residuals -= term.operator.on_records(v @ root.T, design.traits)
            squares += float((v * (term.relationship.inverse @ v)).sum())
            logdet += len(root) * term.relationship.logdet
        self._point = _Point(roots, noise, loadings, solution, residuals)
        loglik = -0.5 * (logdet + squares + float((noise.whiten(residuals) ** 2).sum()))
        self._gain = abs(loglik - self._loglik)
        self._loglik = loglik
        return loglik

    def _solve(self, loadings: np.ndarray, whitened: np.ndarray) -> np.ndarray:
        """C⁻¹W'R⁻¹y, for whitened y of records × traits × columns."""
        in_order = np.arange(self.equations.pattern.equations)
        return self.cholesky.solve(self.equations.right_sides(loadings, whitened, in_order))

    def solve_records(self, y: np.ndarray) -> list[np.ndarray]:
        """v by term, then the fixed effects, for other data of records × traits × columns."""
        point = self._latest
        return self.equations.split_columns(self._solve(point.loadings, point.noise.whiten(y)))

    def derivatives(
        self, directions: list[np.ndarray], quick: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """`quick` serves a point that will not be the last, with a score of fewer digits."""
        design = self.design
        point = self._latest
        py = point.noise.solve(point.residuals)
        z_py = [component.operator.on_levels(py) for component in design.components]
        # For each matrix, H = K Z'Py: for a term that is v Λ⁻¹, which costs no product with K.
        h = list(z_py)
        for k in range(len(design.terms)):
            h[k] = point.solution[k] @ _inverse_root(point.roots[k])

        information = self._average_information(h, directions)
        if self.cholesky.flops > _COSTLY and self._gain < _NEARLY_DONE and design.probed.size:
            self._probed_columns()  # while the factor lasts, as the traces overwrite it
        self.inverse(quick)
        scores = []
        for k, trace in enumerate(self.traces()):
            scores.append(np.tensordot(directions[k], z_py[k].T @ h[k] - trace) / 2)
        return np.concatenate(scores), information

    def _average_information(self, h: list[np.ndarray], directions: list[np.ndarray]) -> np.ndarray:
        """½ F'PF for F = (∂V/∂θ)Py, where F'PF = F'R⁻¹F - |L⁻¹W'R⁻¹F|²."""
        design = self.design
        point = self._latest
        working = np.tensordot(working_factors(design, h), working_weights(design, directions), 1)
        working = point.noise.whiten(working)
        right = self.equations.right_sides(point.loadings, working, self.cholesky.column_of)
        self.cholesky.half_solve(right)
        flat = working.reshape(-1, working.shape[2])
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
            term.operator.add_to_records(root @ v, values)
        return self._latest.noise.solve(values).reshape(*design.y.shape, -1, design.traits)

    def inverse(self, quick: bool = False) -> np.ndarray:
        if self._latest.inverse is None:
            self._latest.inverse = self.cholesky.selected_inverse(quick)
            self._latest.is_quick = quick
        return self._latest.inverse

    def traces(self) -> list[np.ndarray]:
        """For each matrix, T with tr(P ∂V) = tr(T ∂G).

        The usual q G⁻¹ - G⁻¹ tr(K⁻¹Cᵘᵘ) G⁻¹ cancels where G is nearly singular. Instead Λ'T is the
        sum over levels of C⁻¹W'R⁻¹Z, whose rows shrink with the columns of Λ and keep their digits.
        """
        design = self.design
        point = self._latest
        noise = point.noise
        weighted = point.loadings.mT @ noise.whitening  # B'R⁻¹ by residual block
        products = self.equations.touched_sums(self.inverse()) @ weighted
        total = products.sum(axis=0)
        traces = []
        first = 0  # the row of the next slot
        for term, root in zip(design.terms, point.roots, strict=False):
            summed = np.zeros(root.shape)
            for loading in term.loadings(design.traits):
                summed += total[first : first + len(root)] @ loading
                first += len(root)
            traces.append(_inverse_root(root).T @ summed)
        by_block = noise.counts[:, None, None] * noise.precisions - weighted.mT @ products
        for k in np.unique(noise.classes):
            traces.append(by_block[noise.classes == k].sum(axis=0))
        return traces

    def pev(self, term: int) -> np.ndarray:
        levels = np.arange(self.design.terms[term].relationship.size)
        blocks = self.equations.blocks(self.inverse(), term, levels, levels)
        return sandwich(self._latest.roots[term], blocks)

    def solution(self, roots: list[np.ndarray], contrast: np.ndarray) -> Solution:
        """`contrast` weights fixed columns, each of which must be a covariate over all records."""
        if not self.is_at(roots) or self._latest.is_quick:
            self.likelihood(roots)
        probed_weights = self._probed_weights()  # first, as the inverse overwrites the factor
        *random, fixed = self._latest.solution
        columns = np.arange(len(contrast))
        fixed_covariance = self._fixed_blocks(columns, columns)
        with_contrast = np.zeros_like(fixed_covariance)
        for slope in np.flatnonzero(contrast):
            with_slope = self._fixed_blocks(columns, np.full_like(columns, slope))
            with_contrast += contrast[slope] * with_slope
        return Solution(
            fixed=fixed,
            fixed_covariance=fixed_covariance,
            contrast_covariance=with_contrast,
            effects=[v @ root.T for v, root in zip(random, roots, strict=False)],
            pev=[self.pev(term) for term in range(len(random))],
            residuals=self._latest.residuals,
            tested=self.design.tested,
            tested_covariance=self._tested_covariance(),
            probed_weights=probed_weights,
        )

    def _fixed_blocks(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The covariance between pairs of fixed columns, as pairs × traits × traits."""
        later = np.maximum(rows, columns)
        earlier = np.minimum(rows, columns)
        blocks = self.equations.blocks(self.inverse(), -1, later, earlier)
        blocks = np.where((rows < columns)[:, None, None], blocks.mT, blocks)
        kept = self.design.kept
        return np.asarray(blocks * kept[rows][:, :, None] * kept[columns][:, None, :])

    def _tested_covariance(self) -> np.ndarray:
        tested = self.design.tested
        traits = self.design.traits
        joint = self._fixed_blocks(np.repeat(tested, len(tested)), np.tile(tested, len(tested)))
        return joint.reshape(len(tested), len(tested), traits, traits).diagonal(0, 2, 3)


def _inverse_root(root: np.ndarray) -> np.ndarray:
    """Λ⁻¹, whatever the units of its rows and the lengths of its columns."""
    columns = np.linalg.norm(root, axis=0)
    return np.asarray(np.linalg.inv(root / columns) / columns[:, None])
