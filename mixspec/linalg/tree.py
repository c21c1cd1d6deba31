"""The elimination tree of an ordering, and the size of each column of the Cholesky factor."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.pattern import BlockPattern
from mixspec.runtime.jit import as_int, helper, kernel


@dataclass(frozen=True, eq=False)
class EliminationTree:
    """Arrays run over nodes in postorder."""

    order: np.ndarray  # the node at each place
    parent: np.ndarray  # -1 at a root
    width: np.ndarray  # equations of the node
    below: np.ndarray  # equations under the node's diagonal block in the factor

    @property
    def nonzeros(self) -> float:
        return float((self.width * (self.below + (self.width + 1) / 2)).sum())

    @property
    def flops(self) -> float:
        """Of the factorisation: the sum of the squared column lengths."""
        height = (self.below + self.width).astype(float)
        below = self.below.astype(float)
        return float((height**3 - below**3).sum() / 3)


def permuted_lower(pattern: BlockPattern, order: np.ndarray) -> sp.coo_array:
    """The lower triangle of the graph of nodes, with node order[k] in place k."""
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order))
    rows = place[pattern.indices]
    columns = np.repeat(place, np.diff(pattern.indptr))
    ones = np.ones(len(rows), bool)
    coordinates = (np.maximum(rows, columns), np.minimum(rows, columns))
    return sp.coo_array((ones, coordinates), shape=(len(order), len(order)))


def index_arrays(matrix: sp.sparray) -> tuple[np.ndarray, np.ndarray]:
    """A compressed matrix's pointers and indices, in the one pair of types that kernels take."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)


def elimination_tree(pattern: BlockPattern, order: np.ndarray) -> EliminationTree:
    """The tree of eliminating the nodes in this order, renumbered into postorder."""
    nodes = len(order)
    lower = permuted_lower(pattern, order)
    parent = np.full(nodes, -1)
    _find_parents(*index_arrays(lower.tocsr()), parent, ancestor=np.full(nodes, -1))

    size = np.ones(nodes, np.int64)  # of each node's subtree
    place = np.empty(nodes, np.int64)
    _postorder(parent, size, place, free=np.empty(nodes + 1, np.int64))
    node_at = np.empty(nodes, np.int64)
    node_at[place] = np.arange(nodes)
    order = order[node_at]
    parent = np.append(place, -1)[parent[node_at]]

    width = np.diff(pattern.start)[order]
    count = np.zeros(nodes, np.int64)
    lower.coords = tuple(place[axis].astype(np.int32) for axis in lower.coords)
    first = np.arange(nodes) - size[node_at] + 1
    last_leaf, last_seen = np.full((2, nodes), -1)
    indptr, indices = index_arrays(lower.tocsc())
    link = np.arange(nodes)
    _column_counts(indptr, indices, parent, first, width, count, last_leaf, last_seen, link)
    return EliminationTree(order, parent, width, count - width)


@kernel
def _find_parents(
    indptr: np.ndarray, indices: np.ndarray, parent: np.ndarray, ancestor: np.ndarray
) -> None:
    # Liu (1986), by rows, with path compression.
    for row in range(len(parent)):
        for entry in range(indptr[row], indptr[row + 1]):
            node = as_int(indices[entry])
            while 0 <= node < row:
                above = ancestor[node]
                ancestor[node] = row
                if above < 0:
                    parent[node] = row
                node = above


@kernel
def _postorder(parent: np.ndarray, size: np.ndarray, place: np.ndarray, free: np.ndarray) -> None:
    # Each subtree takes a run of places that ends at its root; free[-1] serves the roots.
    for node in range(len(parent)):
        if parent[node] >= 0:
            size[parent[node]] += size[node]
    free[-1] = len(parent) - 1
    for node in range(len(parent) - 1, -1, -1):
        place[node] = free[parent[node]]
        free[parent[node]] -= size[node]
        free[node] = place[node] - 1


@helper
def find_root(link: np.ndarray, node: int) -> int:
    """The root of the node's set, in a forest of links whose paths are halved on the way."""
    while link[node] != node:
        link[node] = link[link[node]]
        node = link[node]
    return node


@kernel
def _column_counts(
    indptr: np.ndarray,
    indices: np.ndarray,
    parent: np.ndarray,
    first: np.ndarray,
    width: np.ndarray,
    count: np.ndarray,
    last_leaf: np.ndarray,
    last_seen: np.ndarray,
    link: np.ndarray,
) -> None:
    # Gilbert, Ng and Peyton (1994). Row i of the factor is a subtree. Put its width at each of its
    # leaves, take it off where two of them meet and above i; a column's count is then the sum over
    # its descendants. `first` is each node's first descendant.
    for column in range(len(parent)):
        for entry in range(indptr[column], indptr[column + 1]):
            row = indices[entry]
            if first[column] > last_seen[row]:
                count[column] += width[row]
                if last_leaf[row] >= 0:
                    count[find_root(link, last_leaf[row])] -= width[row]
                last_leaf[row] = column
            last_seen[row] = column
        if parent[column] >= 0:
            count[parent[column]] -= width[column]
            link[column] = parent[column]
    for column in range(len(parent)):
        if parent[column] >= 0:
            count[parent[column]] += count[column]
