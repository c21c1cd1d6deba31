import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from mixspec.errors import TooLargeError
from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.ordering import minimum_degree_tree
from mixspec.linalg.pattern import block_pattern


def random_system(seed, nodes, widest, links):
    """Two regions with a dense core each, joined by a few hubs."""
    rng = np.random.default_rng(seed)
    half = nodes // 2
    regions = [sp.random_array((half, half), density=min(1, links / half), rng=rng) for _ in "ab"]
    graph = sp.block_diag(regions).toarray()
    graph[rng.integers(2 * half, size=2)] = rng.random((2, 2 * half)) < 0.3
    graph = graph + graph.T + np.eye(2 * half)
    widths = rng.integers(1, widest + 1, 2 * half)
    node = np.repeat(np.arange(2 * half), widths)
    dense = rng.normal(size=(len(node), len(node))) * (graph[np.ix_(node, node)] > 0)
    dense += dense.T
    dense += np.diag(np.abs(dense).sum(axis=1) + 0.1)
    return block_pattern(sp.csr_array(graph), widths), dense


def on_pattern(pattern, dense):
    span = [slice(a, b) for a, b in zip(pattern.start, pattern.start[1:], strict=False)]
    blocks = zip(pattern.indices, pattern.columns(), strict=True)
    return np.concatenate([dense[span[i], span[j]].ravel() for i, j in blocks])


SHAPES = [(2, 1, 1), (30, 1, 1), (200, 3, 1.5), (1500, 1, 3), (400, 6, 3), (60, 20, 2)]


@pytest.mark.parametrize("shape", SHAPES)
def test_determinant_solves_and_selected_inverse_match_dense(shape, backend):
    pattern, dense = random_system(1, *shape)
    cholesky = Cholesky(pattern, backend)
    for scale in (1.0, 3.0):  # the second round reuses the analysis and the storage
        matrix = scale * dense
        logdet = cholesky.factorise(on_pattern(pattern, matrix))
        assert_allclose(logdet, np.linalg.slogdet(matrix)[1], rtol=1e-12)
        for count in (1, 70):
            right = np.random.default_rng(2).normal(size=(len(dense), count))
            assert_allclose(matrix @ cholesky.solve(right), right, atol=1e-11)
        expected = on_pattern(pattern, np.linalg.inv(matrix))
        assert_allclose(cholesky.selected_inverse(), expected, atol=1e-13)


@pytest.mark.parametrize("shape", SHAPES[:4])
def test_column_counts_match_the_dense_factor(shape):
    pattern, dense = random_system(3, *shape)
    tree = minimum_degree_tree(pattern)
    order = np.concatenate([np.arange(*pattern.start[n : n + 2]) for n in tree.order])
    counts = (np.linalg.cholesky(dense[np.ix_(order, order)]) != 0).sum(axis=0)
    assert (counts[np.cumsum(tree.width) - 1] - 1 == tree.below).all()


@pytest.mark.parametrize("shape", [(30, 1, 1), (60, 20, 2)])
def test_an_indefinite_matrix_is_reported(shape, backend):
    pattern, dense = random_system(4, *shape)
    dense[-1, -1] = -1
    with pytest.raises(np.linalg.LinAlgError):
        Cholesky(pattern, backend).factorise(on_pattern(pattern, dense))


def test_a_factor_that_cannot_fit_is_refused_before_it_is_allocated():
    pattern = block_pattern(sp.csr_array(np.ones((20, 20))), np.full(20, 100_000))
    with pytest.raises(TooLargeError, match="GB"):
        Cholesky(pattern, "numba")
