"""The reduced equations at given matrices: C = Λ'W'D⁻¹WΛ + K⁻¹ ⊗ I, for v with u = Λv."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from mixspec.linalg.rows import add_product, mix_effects
from mixspec.model.design import Design
from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.fixed_factor import FixedFactor
from mixspec.reml.reduced.passes import Scratch, pass_over_units
from mixspec.reml.reduced.preconditioner import LineageFactor, factor_fixed, level_information
from mixspec.reml.reduced.private import Private
from mixspec.reml.residuals import Residuals
from mixspec.runtime.jit import counted
from mixspec.runtime.lanes import LANES, as_rows, empty_lanes

# Absorbing a unit multiplies rounding errors by up to R⁻¹TR⁻¹, for the total covariance T of
# standardised traits. Blocks are in float32 while that is small, and float64 bears this share of T.
_MOST_IN_FLOAT32 = 300
_LEAST_RESIDUAL = 1e-6
_WORTH_COMPILING = 100_000  # values, from which the pass is compiled for the model's sizes


class Weighed(NamedTuple):
    """q = D⁻¹ times some values on the records. Each array ends in an axis of columns."""

    on_records: np.ndarray  # q, as sorted records × traits
    on_units: np.ndarray  # Z'q, as units × their effects
    on_equations: np.ndarray  # W'q


class ReducedEquations:
    """Vectors are equations × columns: one column in float64, or a block of LANES.

    Threads may share it.
    """

    def __init__(
        self, reduced: ReducedDesign, roots: list[np.ndarray], fixed: FixedFactor | None = None
    ) -> None:
        """`fixed` is the preconditioner of the fixed effects from earlier, similar matrices."""
        self.reduced = reduced
        self.design = design = reduced.design
        self.roots, amplification = _steadied(design, roots)
        # By group of equations: the terms, and then the fixed columns
        self.group_roots = [*self.roots[: len(design.terms)], np.eye(design.traits)]
        self.block_type = np.dtype(np.float32 if amplification < _MOST_IN_FLOAT32 else float)
        self.noise = Residuals(design, self.roots[len(design.terms) :])
        self.private = Private(reduced, self.roots, self.noise)
        shrinkage, of_units = self.private.absorbed(self.block_type)
        self._coefficients = {
            dtype: (self.noise.precisions.astype(dtype), shrinkage.astype(dtype, copy=False))
            for dtype in {self.block_type, np.dtype(float)}
        }
        self.fixed = fixed or factor_fixed(reduced, self.roots)
        self.factors = []
        for k, (divided, root) in enumerate(zip(reduced.terms, self.roots, strict=False)):
            information = level_information(reduced, k, self.fixed.noise.precisions, of_units)
            self.factors.append(LineageFactor(divided.folding.lineage, root.T @ information @ root))

    def zeros(self, columns: int, *shape: int) -> np.ndarray:
        array = self.empty(columns, *shape)
        array.fill(0)
        return array

    def empty(self, columns: int, *shape: int) -> np.ndarray:
        """An array (*shape, columns) of the type that kernels take: by default, a vector."""
        shape = shape or (self.reduced.size,)
        if columns == 1:
            return np.empty((*shape, 1))
        return empty_lanes(*shape, dtype=self.block_type)

    def effects(self, v: np.ndarray, sign: float = 1.0) -> np.ndarray:
        """u = Λv, times the sign."""
        roots = [sign * root for root in self.group_roots]
        return self._mixed(roots, v, self.empty(v.shape[1]))

    def loaded(self, on_effects: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Λ' times coefficients on u, which gives those on v."""
        if out is None:
            out = self.empty(on_effects.shape[1])
        return self._mixed([root.T for root in self.group_roots], on_effects, out)

    def _mixed(self, matrices: list[np.ndarray], x: np.ndarray, out: np.ndarray) -> np.ndarray:
        split = self.reduced.split
        for matrix, x_k, out_k in zip(matrices, split(x), split(out), strict=True):
            mix_effects(matrix, x_k, out_k)
        return out

    def weigh(
        self,
        u: np.ndarray,
        y: np.ndarray | None = None,
        own: np.ndarray | None = None,
        on_records: bool = True,
    ) -> Weighed:
        """For the values y + Z·own + W·u, where y is sorted and `own` is units × their effects.

        Without `on_records`, that part of the result is empty.
        """
        columns = u.shape[1]
        records = len(self.design.y) if on_records else 0
        weighed = Weighed(
            on_records=self.empty(columns, records, self.design.traits),
            on_units=self.empty(columns, self.reduced.units, self.reduced.unit_effects),
            on_equations=self.zeros(columns),
        )
        nothing = u[:0]
        self._pass(u, nothing if y is None else y, nothing if own is None else own, weighed)
        return weighed

    def sums(self, y: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """W'D⁻¹(y + Z·own)."""
        no_effects = self.zeros(y.shape[-1])
        nothing = no_effects[:0]
        weighed = Weighed(nothing, nothing, self.zeros(y.shape[-1]))
        self._pass(no_effects, y, nothing if own is None else own, weighed)
        return weighed.on_equations

    def _pass(self, u: np.ndarray, y: np.ndarray, own: np.ndarray, out: Weighed) -> None:
        """Empty inputs stand for zeros, and empty outputs are not wanted."""
        reduced = self.reduced
        traits = self.design.traits
        count = reduced.unit_effects
        rows = (reduced.most_records * traits, traits, count, count)
        scratch = Scratch(*(as_rows(self.empty(u.shape[1], length)) for length in rows))
        is_large = self.design.y.size > _WORTH_COMPILING
        precisions, shrinkage = self._coefficients[u.dtype]
        pass_over_units(
            layout=reduced.layout_in(u.dtype),
            each_trait=counted(traits, is_large),
            each_effect=counted(count, is_large),
            precisions=precisions,
            shrinkage=shrinkage,
            u=as_rows(u),
            y=as_rows(y),
            own=as_rows(own),
            on_equations=as_rows(out.on_equations),
            on_records=as_rows(out.on_records),
            on_units=as_rows(out.on_units),
            scratch=scratch,
        )

    def add_prior(self, v: np.ndarray, out: np.ndarray) -> None:
        """out += (K⁻¹ ⊗ I)·v."""
        split = self.reduced.split
        for divided, v_k, out_k in zip(self.reduced.terms, split(v), split(out), strict=False):
            add_product(divided.inverse_rows, v_k, out_k)

    def precondition(self, residual: np.ndarray, out: np.ndarray) -> None:
        """out = M⁻¹·residual."""
        split = self.reduced.split
        for group, (residual_k, out_k) in enumerate(zip(split(residual), split(out), strict=True)):
            self.precondition_group(group, residual_k, out_k)

    def precondition_group(self, group: int, residual: np.ndarray, out: np.ndarray) -> None:
        if group < len(self.factors):
            self.factors[group].solve(residual, out)
        else:
            out[:] = self.fixed.solve(residual)

    def multiply(self, v: np.ndarray, out: np.ndarray, work: np.ndarray) -> None:
        """out = C·v. `work` is a third vector."""
        nothing = v[:0]
        work.fill(0)
        u = self._mixed(self.group_roots, v, out)
        self._pass(u, nothing, nothing, Weighed(nothing, nothing, work))
        self.loaded(work, out)
        self.add_prior(v, out)

    def as_block(self, values: np.ndarray, columns: int = LANES) -> np.ndarray:
        """The values, padded with zeros to that many columns."""
        block = self.zeros(columns, *values.shape[:-1])
        block[..., : values.shape[-1]] = values
        return block


def _steadied(design: Design, roots: list[np.ndarray]) -> tuple[list[np.ndarray], float]:
    """The roots with no residual variance under its least share, and how much rounding grows."""
    terms = len(design.terms)
    random = np.zeros((design.traits, design.traits))
    for term, root in zip(design.terms, roots, strict=False):
        random += term.on_average_record(root @ root.T, design.traits)
    steady = list(roots[:terms])
    amplification = 0.0
    for root in roots[terms:]:
        total = random + root @ root.T
        scale = np.sqrt(total.diagonal())[:, None]
        total_root = np.linalg.cholesky(total / scale / scale.T)
        whitened = scipy.linalg.solve_triangular(total_root, root / scale, lower=True)
        directions, lengths, turn = np.linalg.svd(whitened)
        if lengths.min() ** 2 < _LEAST_RESIDUAL:
            root = scale * total_root @ (directions * lengths.clip(_LEAST_RESIDUAL**0.5)) @ turn
        steady.append(root)
        inverse_root = np.linalg.inv(root / scale) * design.weight.max() ** 0.5
        growth = np.linalg.norm(inverse_root.T @ inverse_root @ total_root, 2) ** 2
        amplification = max(amplification, float(growth))
    return steady, amplification
