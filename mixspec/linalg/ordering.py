"""Fill-reducing orderings of the graph of nodes, from SuiteSparse's AMD in cvxopt's wheel."""

import threading

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.pattern import BlockPattern
from mixspec.linalg.tree import EliminationTree, elimination_tree

# AMD spends most of its time on hubs, such as sires with many daughters. It sets aside, and
# orders last, nodes whose degree exceeds this factor times √nodes.
_EAGER_HUBS = 0.1
_USUAL_HUBS = 10.0
_LONG_COLUMN = 5000  # entries, as an intercept has beside many contemporary groups
_OPTIONS_LOCK = threading.Lock()  # cvxopt keeps its options in its module, for all threads


def node_graph(pattern: BlockPattern) -> sp.csc_array:
    """The lower triangle of the graph of nodes, with unit entries."""
    nodes = len(pattern.start) - 1
    ones = np.ones(len(pattern.indices))
    return sp.csc_array((ones, pattern.indices, pattern.indptr), shape=(nodes, nodes))


def minimum_degree_tree(pattern: BlockPattern) -> EliminationTree:
    """The elimination tree of an approximate minimum degree ordering.

    Setting many hubs aside is several times quicker, and costs no fill when they would have ended
    in a much larger dense core anyway. Otherwise the graph is ordered again with them in it.
    """
    tree = elimination_tree(pattern, _amd(pattern, _EAGER_HUBS))
    nodes = len(pattern.start) - 1
    degree = np.diff(pattern.indptr) + np.bincount(pattern.indices, minlength=nodes) - 2
    is_hub = degree > max(16, _EAGER_HUBS * np.sqrt(nodes))
    hub_equations = np.diff(pattern.start)[is_hub].sum()
    if (2.0 * hub_equations) ** 3 / 3 <= tree.flops:
        return tree
    careful = elimination_tree(pattern, _amd(pattern, _USUAL_HUBS))
    return min(tree, careful, key=lambda candidate: candidate.flops)


def _amd(pattern: BlockPattern, hub_factor: float) -> np.ndarray:
    from cvxopt import amd, matrix, spmatrix

    # cvxopt inserts entries one by one: short columns in ascending order keep that linear.
    long_last = np.argsort(np.diff(pattern.indptr) > _LONG_COLUMN, kind="stable")
    place = np.argsort(long_last)
    ends = place[pattern.indices], place[pattern.columns()]
    graph = spmatrix(1.0, matrix(np.maximum(*ends)), matrix(np.minimum(*ends)))
    with _OPTIONS_LOCK:
        users_options = getattr(amd, "options", {})
        amd.options = {"AMD_DENSE": hub_factor}
        try:
            return long_last[np.ravel(amd.order(graph, uplo="L"))]
        finally:
            amd.options = users_options
