"""The selected inverse by blocks of one width, against a dense inverse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixspec.linalg.block_inverse import invert_blocks
from mixspec.linalg.cliques import order_cliques
from mixspec.linalg.pattern import starts

NODES = 60


def matrix_on_cliques(width, density):
    """A random matrix in the order of elimination, its fill, and the coordinates of that."""
    rng = np.random.default_rng(width)
    cliques = [rng.integers(NODES - 1, size=rng.integers(5)) for _ in range(70)]
    indptr = starts(np.array([len(clique) for clique in cliques]))
    place, fill = order_cliques(indptr, np.concatenate(cliques), NODES, density)
    assert sorted(place) == list(range(NODES))
    root = np.zeros((len(cliques), NODES, width))
    for k, clique in enumerate(cliques):
        root[k, place[clique]] = rng.normal(size=(len(clique), width))
    root = root.reshape(len(cliques), -1)
    in_core = [np.arange(column, NODES) for column in range(fill.core, NODES)]
    rows = np.concatenate([fill.rows, *in_core])
    columns = np.repeat(np.arange(NODES), np.diff(fill.start))
    return root.T @ root + np.eye(NODES * width), fill, (rows, columns)


def as_blocks(matrix, width):
    return matrix.reshape(NODES, width, NODES, width).swapaxes(1, 2)


@pytest.mark.parametrize("width", [1, 3, 7])
@pytest.mark.parametrize("density", [0.0, 0.4, 1.0], ids=["all core", "some core", "no core"])
def test_blocks_match_the_dense_inverse(width, density):
    matrix, fill, coordinates = matrix_on_cliques(width, density)
    values = np.ascontiguousarray(as_blocks(matrix, width)[coordinates])
    invert_blocks(fill, values)
    assert_allclose(values, as_blocks(np.linalg.inv(matrix), width)[coordinates], atol=1e-12)


@pytest.mark.parametrize("density", [0.0, 1.0])
def test_an_indefinite_matrix_is_refused(density):
    matrix, fill, coordinates = matrix_on_cliques(1, density)
    matrix[30, 30] = -1
    with pytest.raises(np.linalg.LinAlgError):
        invert_blocks(fill, np.ascontiguousarray(as_blocks(matrix, 1)[coordinates]))


def test_the_ordering_finds_room_for_much_fill():
    place, fill = order_cliques(np.array([0, 100]), np.arange(100), 100, 1.0)
    assert sorted(place) == list(range(100))
    assert fill.start[-1] == 100 * 101 // 2
