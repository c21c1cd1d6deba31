"""The balancing preconditioner, against its dense formula."""

import numpy as np
from numpy.testing import assert_allclose

from mixspec.linalg.deflation import Deflation, Directions
from tests.dense import random_covariance

SIZE = 16  # so that the identity is one block of columns


def balanced(c, y, products):
    """As a matrix, around Jacobi's preconditioner. Y has two diagonal blocks."""
    directions = [
        Directions(slice(0, 9), y[:9, :2].copy()),
        Directions(slice(9, 16), y[9:, 2:].copy()),
    ]

    def jacobi(residual, out):
        out[:] = residual / np.diag(c)[:, None]

    out = np.empty((SIZE, SIZE))
    Deflation(directions, products).balance(jacobi, np.eye(SIZE), out, np.empty_like(out))
    return out


def test_it_is_exact_in_its_directions_and_symmetric_despite_errors():
    rng = np.random.default_rng(0)
    c = random_covariance(rng, SIZE)
    y = rng.normal(size=(SIZE, 3))
    y[9:, :2] = y[:9, 2:] = 0
    assert_allclose(balanced(c, y, c @ y) @ c @ y, y, atol=1e-10)
    with_errors = balanced(c, y, c @ y + 1e-3 * rng.normal(size=y.shape))
    assert_allclose(with_errors, with_errors.T, atol=1e-10)
