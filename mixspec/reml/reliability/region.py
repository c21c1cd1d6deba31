"""The equations of one region, solved exactly given what the other regions know."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.tree import EliminationTree
from mixspec.model.design import Design, Term
from mixspec.reml.equations import Equations, Group, fixed_group

# A region may be unable to separate its fixed columns. This share of each diagonal lets it factor.
_RIDGE = 1e-9


@dataclass(eq=False)
class Region:
    """Its lists run over the groups of the equations: the random terms, then the fixed columns."""

    design: Design
    records: np.ndarray
    levels: list[np.ndarray]  # all that its equations touch, ascending
    is_home: list[np.ndarray]  # whether it holds the level's prior
    groups: list[Group]
    tree: EliminationTree | None = None  # the ordering, once it is known

    def equations(self) -> Equations:
        """They are built anew for each use: those of all regions would not fit in memory."""
        design = self.design
        return Equations(
            self.groups,
            design.weight[self.records],
            design.patterns[0][self.records],
            design.kept[self.levels[-1]],
            design.tested[:0],
        )

    def covariances(
        self, loadings: np.ndarray, boundary: list[np.ndarray], outside: list[np.ndarray]
    ) -> list[np.ndarray]:
        """By group, the blocks of C⁻¹ for all levels.

        The levels at the places `boundary` first gain the precisions `outside`.
        """
        equations = self.equations()
        entries = equations.coefficients(loadings)
        diagonals = [equations.diagonal_places(group) for group in range(len(self.groups))]
        entries[diagonals[-1].diagonal(0, 1, 2)] *= 1 + _RIDGE
        for places, shared, precisions in zip(diagonals, boundary, outside, strict=True):
            entries[places[shared]] += precisions
        cholesky = Cholesky(equations.pattern, "numba", self.tree)
        self.tree = cholesky.tree
        cholesky.factorise(entries)
        inverse = cholesky.selected_inverse()
        return [inverse[places] for places in diagonals]


def make_region(design: Design, records: np.ndarray, homed: list[np.ndarray | None]) -> Region:
    """`homed` holds, for each term, the levels whose prior belongs to the region.

    A permanent environment has None. It is confounded with its animal's genetic effect, which two
    regions could not tell each other. So each region gets its own copy of the level, with the share
    of the prior precision that it has of the level's records.
    """
    levels, is_home, groups = [], [], []
    for term, own_levels in zip(design.terms, homed, strict=True):
        parts = [z[records] for z in term.incidences]
        if own_levels is None:
            touched, incidences = _on_touched(parts)
            here = np.bincount(incidences[0].indices, minlength=len(touched))
            prior = sp.diags_array(here / term.records_by_level[touched], format="csr")
            is_home.append(np.ones(len(touched), bool))
        else:
            touched, (root, *incidences) = _on_touched([_prior_root(term, own_levels), *parts])
            prior = sp.csr_array(root.T @ root)
            is_home.append(np.isin(touched, own_levels))
        levels.append(touched)
        groups.append(Group(tuple(incidences), len(term.effects), prior))
    columns, (x,) = _on_touched([design.x[records]])
    levels.append(columns)
    is_home.append(np.zeros(len(columns), bool))
    groups.append(fixed_group(x, design.traits))
    return Region(design, records, levels, is_home, groups)


def _prior_root(term: Term, levels: np.ndarray) -> sp.csr_array:
    """The rows of W for these levels, where K⁻¹ = W'W.

    For an animal that is its deviation from the parent average, over its Mendelian SD.
    """
    relationship = term.relationship
    members = levels[:, None]
    weights = np.ones(members.shape)
    pedigree = relationship.pedigree
    if pedigree is not None:
        members = np.column_stack([levels, pedigree.parents[levels]])
        weights = np.outer(pedigree.mendelian_variance[levels] ** -0.5, [1, -0.5, -0.5])
    known = members >= 0
    indptr = np.append(0, np.cumsum(known.sum(axis=1)))
    return sp.csr_array((weights[known], members[known], indptr), (len(levels), relationship.size))


def _on_touched(matrices: list[sp.csr_array]) -> tuple[np.ndarray, list[sp.csr_array]]:
    """The columns that any of the matrices uses, and the matrices on those alone."""
    touched = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
    narrowed = []
    for matrix in matrices:
        indices = np.searchsorted(touched, matrix.indices)
        shape = matrix.shape[0], len(touched)
        narrowed.append(sp.csr_array((matrix.data, indices, matrix.indptr), shape))
    return touched, narrowed
