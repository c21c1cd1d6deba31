"""The kernels of the iterative engines."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixspec.linalg.cg import conjugate_gradients
from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.packed import solve_packed
from mixspec.linalg.stacks import by_block, inverses
from mixspec.runtime.lanes import as_lanes
from tests.dense import random_covariance
from tests.linalg.test_cholesky import on_pattern, random_system

solve = numba.njit(lambda packing, packed, x: solve_packed(packing, packed, x))


@pytest.mark.parametrize("shape", [(30, 1, 1), (600, 1, 3), (60, 20, 2)])
def test_the_packed_factor_solves_and_the_quick_inverse_inverts(shape):
    pattern, dense = random_system(1, *shape)
    cholesky = Cholesky(pattern, "numba")
    cholesky.factorise(on_pattern(pattern, dense))
    right = np.random.default_rng(0).normal(size=(len(dense), 16))
    x = as_lanes(right[np.argsort(cholesky.column_of)])
    solve(cholesky.packing, cholesky.packed(), x)
    assert_allclose(x[cholesky.column_of], np.linalg.solve(dense, right), atol=1e-5)
    assert_allclose(
        cholesky.selected_inverse(quick=True), on_pattern(pattern, np.linalg.inv(dense)), atol=1e-6
    )


def test_cg_solves_and_its_coefficients_give_the_logarithm():
    rng = np.random.default_rng(0)
    matrix = random_covariance(rng, 300) + np.eye(300)
    right = rng.normal(size=(300, 16))
    x = np.zeros_like(right)
    progress = conjugate_gradients(
        lambda v, out: np.matmul(matrix, v, out),
        lambda v, out: np.copyto(out, v),
        x,
        right.copy(),
        tolerance=1e-10,
        most=99,
    )
    assert_allclose(matrix @ x, right, atol=1e-8)
    values, vectors = np.linalg.eigh(matrix)
    assert_allclose(progress.log_quadrature(), np.log(values) / values @ (vectors.T @ right) ** 2)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_stacks(size, monkeypatch):
    rng = np.random.default_rng(0)
    stack = np.array([random_covariance(rng, size) for _ in range(37)])
    assert_allclose(inverses(stack), np.linalg.inv(stack), rtol=1e-9)
    block = rng.integers(37, size=50)
    x = rng.normal(size=(50, size, 19))
    assert_allclose(by_block(stack, block, x), stack[block] @ x, atol=1e-12)
    monkeypatch.setattr("mixspec.linalg.stacks._WORTH_UNROLLING", 0)
    assert_allclose(by_block(stack, block, x[..., 0]), (stack[block] @ x)[..., 0], atol=1e-12)
