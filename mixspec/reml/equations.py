"""The structure of Henderson's equations for a design: nodes, pattern and constant part.

Each term is written u = Λv with G = ΛΛ', so that C = W'R⁻¹W + K⁻¹ ⊗ I needs no inverse of G, and
a singular G is no special case. Nodes are the levels of each term in turn, then the fixed columns.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.pattern import block_pattern, starts
from mixspec.model.design import Design
from mixspec.reml.assembly import Touches, add_right_sides, exchange_products
from mixspec.reml.residuals import Residuals


class Group(NamedTuple):
    """The levels of one random term, or the fixed columns."""

    incidences: tuple[sp.csr_array, ...]  # records × levels
    width: int  # equations a level
    prior: sp.csr_array  # K⁻¹; zero for the fixed columns


def fixed_group(x: sp.csr_array, traits: int) -> Group:
    return Group((x,), traits, sp.csr_array((x.shape[1], x.shape[1])))


def whitened_loadings(design: Design, roots: list[np.ndarray], noise: Residuals) -> np.ndarray:
    """By residual block: its whitening times the loadings of all slots, side by side."""
    slots = []
    for term, root in zip(design.terms, roots, strict=False):
        slots += [loading @ root for loading in term.loadings(design.traits)]
    return np.asarray(noise.whitening @ np.hstack([*slots, np.eye(design.traits)]))


class Equations:
    """What stays the same from one set of matrices to the next."""

    @classmethod
    def of(cls, design: Design) -> Self:
        groups = [
            Group(term.incidences, len(term.effects), term.relationship.inverse)
            for term in design.terms
        ]
        groups.append(fixed_group(design.x, design.traits))
        return cls(groups, design.weight, design.patterns[0], design.kept, design.tested)

    def __init__(
        self,
        groups: list[Group],
        weight: np.ndarray,
        residual_block: np.ndarray,
        kept: np.ndarray,
        tested: np.ndarray,
    ) -> None:
        """The last group is the fixed columns. The other arguments are those of a `Design`."""
        levels = [group.prior.shape[0] for group in groups]
        self.widths = [group.width for group in groups]
        self.first_node = starts(np.array(levels))
        slot_widths = []
        for group in groups:
            slot_widths += [group.width] * len(group.incidences)
        self.slot_start = starts(np.array(slot_widths))
        self.touches = self._touches(groups, weight, residual_block)

        prior = sp.tril(sp.block_diag([group.prior for group in groups], format="coo"))
        self.pattern = block_pattern(
            self._links(tested) + abs(prior), np.repeat(self.widths, levels)
        )
        self.alive = np.ones(self.pattern.equations)
        self.split(self.alive)[-1][:] = kept
        self._constant = self._constant_part(prior, kept)
        self._right: dict[int, np.ndarray] = {}

    def _touches(
        self, groups: list[Group], weight: np.ndarray, residual_block: np.ndarray
    ) -> Touches:
        incidences: list[sp.csr_array] = []
        nodes_by_slot = []
        for k, group in enumerate(groups):
            nodes = np.arange(self.first_node[k], self.first_node[k + 1], dtype=np.int32)
            incidences += group.incidences
            nodes_by_slot += [nodes] * len(group.incidences)
        side_by_side = sp.hstack(incidences, format="csr")
        node_of = np.concatenate(nodes_by_slot)
        slot_of = np.repeat(self.slot_start[:-1], [len(nodes) for nodes in nodes_by_slot])
        indptr = side_by_side.indptr.astype(np.int64)
        return Touches(
            indptr=indptr,
            node=node_of[side_by_side.indices],
            slot_start=slot_of[side_by_side.indices].astype(np.int32),
            value=side_by_side.data * np.repeat(np.sqrt(weight), np.diff(indptr)),
            block=residual_block,
        )

    def _links(self, tested: np.ndarray) -> sp.csr_array:
        """Nodes × nodes, with an entry where a record touches both."""
        touches = self.touches
        nodes = int(self.first_node[-1])
        ones = np.ones(len(touches.node))
        touched = sp.csr_array((ones, touches.node, touches.indptr), (len(touches.block), nodes))
        # The tested columns are linked as if one more record touched them all.
        tested_nodes = self.first_node[-2] + tested
        extra = sp.csr_array((np.ones(len(tested)), tested_nodes, [0, len(tested)]), (1, nodes))
        linked = sp.vstack([touched, extra], "csr")
        return linked.T @ linked

    def _constant_part(self, prior: sp.coo_array, kept: np.ndarray) -> np.ndarray:
        """K⁻¹ ⊗ I on the pattern. A fixed equation that a trait lacks reads 1·b = 0."""
        constant = np.zeros(self.pattern.offset[-1])
        corners = self.pattern.block_offsets(*prior.coords)
        width = np.diff(self.pattern.start)[prior.row]
        for i in range(max(self.widths)):
            constant[(corners + i * (width + 1))[width > i]] = prior.data[width > i]
        column, trait = np.nonzero(~kept)
        corners = self.pattern.offset[self.pattern.indptr[self.first_node[-2] + column]]
        constant[corners + trait * (self.widths[-1] + 1)] = 1
        return constant

    def split(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of levels × effects for each term, and then for the fixed columns."""
        return [piece[:, :, 0] for piece in self.split_columns(vector[:, None])]

    def split_columns(self, columns: np.ndarray) -> list[np.ndarray]:
        """Likewise for equations × columns, each with that last axis."""
        pieces = np.split(columns, self.pattern.start[self.first_node[1:-1]])
        by_group = zip(pieces, self.widths, strict=True)
        return [piece.reshape(-1, width, columns.shape[1]) for piece, width in by_group]

    def coefficients(self, loadings: np.ndarray) -> np.ndarray:
        """C on the pattern, for the whitened loadings of each residual block."""
        entries = self._constant.copy()
        products = loadings.mT @ loadings
        exchange_products(self.pattern, self.touches, self.alive, entries, products, False)
        return entries

    def touched_sums(self, entries: np.ndarray) -> np.ndarray:
        """For each residual block, the sum over its records of the entries that they touch."""
        sums = np.zeros((self.touches.block.max() + 1, self.slot_start[-1], self.slot_start[-1]))
        exchange_products(self.pattern, self.touches, self.alive, entries, sums, True)
        return np.asarray((sums + sums.mT) / 2)

    def right_sides(
        self, loadings: np.ndarray, whitened: np.ndarray, row_of: np.ndarray
    ) -> np.ndarray:
        """W'R⁻¹F. The next call of the same width reuses the array, as fresh pages are slow."""
        width = whitened.shape[2]
        if width not in self._right:
            self._right[width] = np.empty((self.pattern.equations, width))
        right = self._right[width]
        right.fill(0)
        add_right_sides(
            self.pattern.start, self.touches, self.alive, loadings, whitened, row_of, right
        )
        return right

    def diagonal_places(self, group: int) -> np.ndarray:
        """Where the values of a group's diagonal blocks are, as levels × width × width."""
        nodes = np.arange(self.first_node[group], self.first_node[group + 1])
        corners = self.pattern.offset[self.pattern.indptr[nodes]]
        width = self.widths[group]
        return corners[:, None, None] + np.arange(width**2).reshape(width, width)

    def blocks(
        self, entries: np.ndarray, group: int, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """The blocks between levels rows ≥ columns of one term, or of the fixed columns (-1)."""
        first = self.first_node[:-1][group]
        width = self.widths[group]
        corners = self.pattern.block_offsets(first + rows, first + columns)
        return entries[corners[:, None] + np.arange(width**2)].reshape(-1, width, width)
