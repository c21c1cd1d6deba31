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
    terms = zip(design.terms, roots, strict=False)
    slots = [loading @ root for term, root in terms for loading in term.loadings(design.traits)]
    return np.asarray(noise.whitening @ np.hstack([*slots, np.eye(design.traits)]))


class Equations:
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
        nodes = int(self.first_node[-1])

        slots = [(k, z) for k, group in enumerate(groups) for z in group.incidences]
        self.slot_start = starts(np.array([self.widths[k] for k, _ in slots]))
        side_by_side = sp.hstack([z for _, z in slots], format="csr")
        node_of = np.concatenate([self.first_node[k] + np.arange(levels[k]) for k, _ in slots])
        slot_of = np.repeat(self.slot_start[:-1], [levels[k] for k, _ in slots])
        indptr, node = side_by_side.indptr.astype(np.int64), node_of[side_by_side.indices]
        self.touches = Touches(
            indptr,
            node.astype(np.int32),
            slot_of[side_by_side.indices].astype(np.int32),
            side_by_side.data * np.repeat(np.sqrt(weight), np.diff(indptr)),
            residual_block,
        )

        touched = sp.csr_array((np.ones(len(node)), node, indptr), shape=(len(weight), nodes))
        prior = sp.tril(sp.block_diag([group.prior for group in groups], format="coo"))
        tested = self.first_node[-2] + tested  # as if one more record touched all of these
        linked = sp.vstack(
            [touched, sp.csr_array((np.ones(len(tested)), tested, [0, len(tested)]), (1, nodes))],
            "csr",
        )
        self.pattern = block_pattern(linked.T @ linked + abs(prior), np.repeat(self.widths, levels))

        self._right: dict[int, np.ndarray] = {}
        self.alive = np.ones(self.pattern.equations)
        self.split(self.alive)[-1][:] = kept
        self._constant = np.zeros(self.pattern.offset[-1])
        corners, width = (
            self.pattern.block_offsets(*prior.coords),
            np.diff(self.pattern.start)[prior.row],
        )
        for i in range(max(self.widths)):
            self._constant[(corners + i * (width + 1))[width > i]] = prior.data[width > i]
        column, trait = np.nonzero(~kept)  # an absent fixed equation reads 1·b = 0
        corners = self.pattern.offset[self.pattern.indptr[self.first_node[-2] + column]]
        self._constant[corners + trait * (self.widths[-1] + 1)] = 1

    def split(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of levels × effects for each term, and then for the fixed columns."""
        parts = np.split(vector, self.pattern.start[self.first_node[1:-1]])
        return [part.reshape(-1, width) for part, width in zip(parts, self.widths, strict=True)]

    def split_columns(self, columns: np.ndarray) -> list[np.ndarray]:
        """Likewise for equations × columns, each with that last axis."""
        parts = np.split(columns, self.pattern.start[self.first_node[1:-1]])
        pairs = zip(parts, self.widths, strict=True)
        return [part.reshape(-1, width, columns.shape[1]) for part, width in pairs]

    def coefficients(self, loadings: np.ndarray) -> np.ndarray:
        """C on the pattern, for the whitened loadings of each residual block."""
        entries, products = self._constant.copy(), loadings.mT @ loadings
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
        first, width = self.first_node[:-1][group], self.widths[group]
        corners = self.pattern.block_offsets(first + rows, first + columns)
        return entries[corners[:, None] + np.arange(width**2)].reshape(-1, width, width)
