"""A preconditioner for the reduced equations: an incomplete factor for each term's lineage, and
an exact one for the fixed effects. It leaves out the links between these."""

import itertools

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.lineage import Lineage
from mixspec.linalg.rows import SparseRows, combined
from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.fixed_factor import FixedFactor
from mixspec.reml.reduced.units import DividedTerm
from mixspec.runtime.jit import helper, kernel
from mixspec.runtime.lanes import as_rows, element, fused, row, set_row, zero_row


class LineageFactor:
    """Of K⁻¹ ⊗ I + B, where B has a block of information for each level.

    From the young to the old, a level shrinks towards its parents by α = (I + d·B)⁻¹ and passes
    w²Bα to each. Only the links that this makes between its parents are dropped.
    """

    def __init__(self, lineage: Lineage, information: np.ndarray) -> None:
        """It takes `information` over."""
        self._lineage = lineage
        pivots = np.empty(information.shape[:2])
        _factorise(lineage.parent_rows, lineage.variance, information, pivots)
        self._shrinkage = {information.dtype: information}
        # How many times the records outweigh the prior, on average and for the best known effect
        self.stiffness = float(pivots.mean(axis=0).max()) if len(pivots) else 1.0
        self.logdet = float(np.log(pivots).sum()) - pivots.shape[1] * lineage.logdet

    def solve(self, residual: np.ndarray, out: np.ndarray) -> None:
        """For arrays of levels × effects × columns."""
        if out.dtype not in self._shrinkage:
            self._shrinkage[out.dtype] = self._shrinkage[np.dtype(float)].astype(out.dtype)
        lineage = self._lineage
        out[:] = residual
        scratch = as_rows(np.empty(out.shape[1:], out.dtype))
        shrinkage = self._shrinkage[out.dtype]
        _solve(lineage.parent_rows, lineage.variance, shrinkage, as_rows(out), scratch)


def level_information(
    reduced: ReducedDesign, term: int, precisions: np.ndarray, of_units: np.ndarray
) -> np.ndarray:
    """The diagonal blocks of W'D⁻¹W for one term, as levels × effects × effects, nearly.

    `precisions`, by residual block, stand in for D⁻¹. `of_units` is each unit's J - JSJ.
    """
    divided = reduced.terms[term]
    information = _through_records(reduced, divided, precisions)
    if divided.has_private and divided.levels:
        squares = divided.folding.member_parents.power(2).astype(of_units.dtype)
        inherited = squares.T @ of_units.reshape(len(of_units), -1)
        embedding = reduced.embeddings[term]
        information += embedding.T @ inherited.reshape(-1, *of_units.shape[1:]) @ embedding
    return information


def _through_records(
    reduced: ReducedDesign, divided: DividedTerm, precisions: np.ndarray
) -> np.ndarray:
    design = reduced.design
    blocks = design.patterns[0]
    records = np.arange(len(blocks) + 1)
    by_block = sp.csr_array((design.weight, blocks, records), (len(blocks), len(precisions)))
    loadings = divided.term.loadings(design.traits)
    shared = {i: divided.on_shared(i) for i, own in enumerate(divided.is_own) if not own}
    information = np.zeros((divided.levels, divided.effects**2))
    for i, j in itertools.product(shared, repeat=2):
        weights = (shared[i] * shared[j]).T @ by_block
        between = loadings[i].T @ precisions @ loadings[j]
        information += weights @ between.reshape(len(precisions), -1)
    return information.reshape(-1, divided.effects, divided.effects)


def factor_fixed(reduced: ReducedDesign, roots: list[np.ndarray]) -> FixedFactor:
    """For records that are independent, with a share of the private variance in their residuals.

    That is exact where each unit has one record.
    """
    design = reduced.design
    private = np.zeros((design.traits, design.traits))
    for divided, root in zip(reduced.terms, roots, strict=False):
        if divided.has_private:
            private += divided.folding.member_variance.mean() * divided.term.on_average_record(
                root @ root.T, design.traits
            )
    records_a_unit = design.observed.sum(axis=0).max() / reduced.units
    share = 1 / max(1.0, records_a_unit)
    residuals = [root @ root.T + share * private for root in roots[len(reduced.terms) :]]
    return FixedFactor(design, list(np.linalg.cholesky(residuals)))


@helper
def _invert(matrix: np.ndarray, pivots: np.ndarray) -> None:
    """In place, by Gauss-Jordan elimination, which needs no pivoting on a definite matrix."""
    size = len(matrix)
    for k in range(size):
        pivots[k] = matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] /= pivots[k]
        for i in range(size):
            if i != k:
                factor = matrix[i, k]
                matrix[i, k] = 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]


@kernel
def _factorise(
    parents: SparseRows, variance: np.ndarray, blocks: np.ndarray, pivots: np.ndarray
) -> None:
    # α takes B's place, and Bα = (I - α) / d.
    size = blocks.shape[1]
    for level in range(len(blocks) - 1, -1, -1):
        block = blocks[level]
        for i in range(size):
            for j in range(size):
                block[i, j] = (i == j) + variance[level] * block[i, j]
        _invert(block, pivots[level])
        for entry in range(parents.indptr[level], parents.indptr[level + 1]):
            of_parent = blocks[parents.indices[entry]]
            weight = parents.data[entry] ** 2 / variance[level]
            for i in range(size):
                for j in range(size):
                    of_parent[i, j] += weight * ((i == j) - block[i, j])


@kernel
def _solve(
    parents: SparseRows,
    variance: np.ndarray,
    shrinkage: np.ndarray,
    x: np.ndarray,
    scratch: np.ndarray,
) -> None:
    levels, size, _ = shrinkage.shape
    for level in range(levels - 1, -1, -1):
        first = level * size
        for a in range(size):
            set_row(scratch, a, combined(shrinkage, (first + a) * size, size, x, first))
        for entry in range(parents.indptr[level], parents.indptr[level + 1]):
            parent = element(parents.indices, entry) * size
            weight = element(parents.data, entry)
            for a in range(size):
                set_row(x, parent + a, fused(weight, row(scratch, a), row(x, parent + a)))
        for a in range(size):
            set_row(x, first + a, fused(variance[level], row(scratch, a), 0.0))
    for level in range(levels):
        if parents.indptr[level] == parents.indptr[level + 1]:
            continue
        first = level * size
        for a in range(size):
            inherited = zero_row(x)
            for entry in range(parents.indptr[level], parents.indptr[level + 1]):
                of_parent = row(x, element(parents.indices, entry) * size + a)
                inherited = fused(element(parents.data, entry), of_parent, inherited)
            set_row(scratch, a, inherited)
        for a in range(size):
            shrunk = combined(shrinkage, (first + a) * size, size, scratch, 0)
            set_row(x, first + a, fused(1.0, shrunk, row(x, first + a)))
