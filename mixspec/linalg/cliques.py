"""An order of elimination, with its fill, for a graph that is a union of small cliques.

It is a multiple minimum degree ordering (Liu 1985) that stops once the remaining nodes are densely
linked. They are the *core*. It runs without the GIL, and suits many graphs of moderate size.
"""

from typing import NamedTuple

import numpy as np

from mixspec.linalg.pattern import search
from mixspec.runtime.jit import as_int, helper, kernel

_FIRST_ROOM = 8  # for links, as a multiple of the cliques' members. It grows until they fit.


class Fill(NamedTuple):
    """The blocks of a lower triangular factor by columns, each from its diagonal downwards."""

    start: np.ndarray  # (nodes + 1,) each column's first block
    rows: np.ndarray  # of the blocks before the core, whose own columns are full
    core: int  # its first column


class _Graph(NamedTuple):
    """Vertices are the nodes and then the cliques, which count as eliminated from the start."""

    begin: np.ndarray  # of each vertex's neighbours, in the current list of links
    end: np.ndarray
    is_eliminated: np.ndarray
    mark: np.ndarray


@helper
def block_at(fill: Fill, row: int, column: int, first: int) -> int:
    """The index of block (row ≥ column), which is known not to lie before `first`."""
    if column >= fill.core:
        return fill.start[column] + row - column
    if fill.rows[first] == row:
        return first
    return search(fill.rows, first + 1, fill.start[column + 1], row)


def order_cliques(
    indptr: np.ndarray, members: np.ndarray, nodes: int, density: float
) -> tuple[np.ndarray, Fill]:
    """Each node's place in the order, and the fill. The cliques are compressed rows of nodes.

    The core begins where every node is linked to the share `density` of the remaining ones.
    """
    vertices = nodes + len(indptr) - 1
    place = np.empty(nodes, np.int32)
    start = np.zeros(nodes + 1, np.int64)
    room = _FIRST_ROOM * len(members) + nodes
    core = -1
    while core < 0:
        begin, end, mark = np.zeros((3, vertices), np.int64)
        graph = _Graph(begin, end, np.arange(vertices) >= nodes, mark)
        links, spare, rows = np.empty((3, room), np.int32)
        _link_cliques(indptr, members, graph, links)
        remaining = np.arange(nodes)
        core = _eliminate(graph, links, spare, remaining, density, place, start, rows)
        room *= 4
    start[core + 1 :] = start[core] + np.cumsum(np.arange(nodes - core, 0, -1))
    fill = Fill(start, place[rows[: start[core]]], core)
    _sort_columns(fill)
    return place, fill


@kernel
def _link_cliques(
    indptr: np.ndarray, members: np.ndarray, graph: _Graph, links: np.ndarray
) -> None:
    nodes = len(graph.begin) - len(indptr) + 1
    for entry in range(len(members)):
        links[entry] = members[entry]
        graph.end[members[entry]] += 1
    cursor = len(members)
    for node in range(nodes):
        graph.begin[node] = cursor
        cursor += graph.end[node]
        graph.end[node] = graph.begin[node]
    for clique in range(len(indptr) - 1):
        graph.begin[nodes + clique] = indptr[clique]
        graph.end[nodes + clique] = indptr[clique + 1]
        for node in members[indptr[clique] : indptr[clique + 1]]:
            links[graph.end[node]] = nodes + clique
            graph.end[node] += 1


@kernel
def _eliminate(
    graph: _Graph,
    links: np.ndarray,
    spare: np.ndarray,
    remaining: np.ndarray,
    density: float,
    place: np.ndarray,
    start: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Returns the count of nodes before the core, or -1 if a list was too short."""
    done = 0
    while len(remaining):
        least = _relink(graph, remaining, links, spare)
        if least < 0:
            return -1
        links, spare = spare, links
        if least >= density * len(remaining):
            break
        # A round takes nodes of low degree, no two of which are neighbours.
        left = 0
        for node in remaining:
            neighbours = links[graph.begin[node] : graph.end[node]]
            if len(neighbours) > 2 * least + 4 or not _is_lowest(graph, neighbours):
                remaining[left] = node
                left += 1
                continue
            start[done + 1] = start[done] + 1 + len(neighbours)
            if start[done + 1] > len(rows):
                return -1
            rows[start[done]] = node
            for k in range(len(neighbours)):
                rows[start[done] + 1 + k] = neighbours[k]
            graph.is_eliminated[node] = True
            place[node] = done
            done += 1
        remaining = remaining[:left]
    for k in range(len(remaining)):
        place[remaining[k]] = done + k
    return done


@helper
def _is_lowest(graph: _Graph, neighbours: np.ndarray) -> bool:
    """Whether none of a node's neighbours has a lower degree, or was eliminated in this round."""
    for other in neighbours:
        if graph.is_eliminated[other] or graph.end[other] - graph.begin[other] < len(neighbours):
            return False
    return True


@helper
def _relink(graph: _Graph, remaining: np.ndarray, old: np.ndarray, new: np.ndarray) -> int:
    """Replace eliminated neighbours by their own. Returns the least degree, or -1 for no room."""
    mark = graph.mark
    for node in remaining:
        mark[node] = -1
    least = len(remaining)
    cursor = 0
    for node in remaining:
        if cursor + len(remaining) >= len(new):
            return -1
        first = cursor
        mark[node] = node
        for entry in range(graph.begin[node], graph.end[node]):
            neighbour = np.uint32(old[np.uint64(entry)])
            low, high = entry, entry + 1
            if graph.is_eliminated[neighbour]:
                low, high = graph.begin[neighbour], graph.end[neighbour]
            while low < high:
                other = np.uint32(old[np.uint64(low)])
                new[np.uint64(cursor)] = other
                cursor += as_int(mark[other] != node)
                mark[other] = node
                low += 1
        graph.begin[node] = first
        graph.end[node] = cursor
        least = min(least, cursor - first)
    return least


@kernel
def _sort_columns(fill: Fill) -> None:
    # By insertion. The diagonal is first and lowest already, so it ends each search.
    rows = fill.rows
    for column in range(fill.core):
        for entry in range(fill.start[column] + 2, fill.start[column + 1]):
            row = rows[entry]
            gap = entry
            while rows[gap - 1] > row:
                rows[gap] = rows[gap - 1]
                gap -= 1
            rows[gap] = row
