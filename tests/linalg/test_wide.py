"""No call of BLAS or LAPACK is wide enough to overflow OpenBLAS's buffers."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.layout import supernodal_layout
from mixspec.linalg.pattern import block_pattern
from mixspec.linalg.tree import elimination_tree
from mixspec.runtime.memory import free_bytes
from mixspec.runtime.wide import WIDEST
from tests.linalg.test_cholesky import on_pattern, random_system


@pytest.mark.parametrize("shape", [(400, 6, 3), (60, 20, 2), (1500, 1, 3)])
def test_a_core_in_tiles_gives_the_dense_results(shape, backend, monkeypatch):
    pattern, dense = random_system(1, *shape)
    whole = supernodal_layout(pattern, Cholesky(pattern, backend).tree)[0]
    monkeypatch.setattr("mixspec.linalg.layout.WIDEST", 30)
    cholesky = Cholesky(pattern, backend)
    tiled = supernodal_layout(pattern, cholesky.tree)[0]
    assert np.diff(tiled.first).max() <= 30 < np.diff(whole.first).max() / 2

    logdet = cholesky.factorise(on_pattern(pattern, dense))
    assert_allclose(logdet, np.linalg.slogdet(dense)[1], rtol=1e-12)
    right = np.random.default_rng(2).normal(size=(len(dense), 5))
    assert_allclose(dense @ cholesky.solve(right), right, atol=1e-11)
    expected = on_pattern(pattern, np.linalg.inv(dense))
    assert_allclose(cholesky.selected_inverse(), expected, atol=1e-13)


def test_a_national_core_is_cut_between_levels():
    levels, effects = 1000, 33
    pattern = block_pattern(np.ones((levels, levels)), np.full(levels, effects))
    layout, _ = supernodal_layout(pattern, elimination_tree(pattern, np.arange(levels)))
    assert layout.first[-1] == levels * effects
    assert np.diff(layout.first).max() <= WIDEST
    assert (layout.first % effects == 0).all()


def test_wide_cross_products_survive_the_threaded_blas_that_users_have():
    """Without `blas_for`, a product of this size kills the process under AVX-512."""
    if free_bytes() < 8e9:
        pytest.skip("The product needs 8 GB of free memory.")
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    program = (
        "import numpy as np; from mixspec.runtime.wide import cross_products;"
        "assert cross_products(np.ones((600, 20_000)))[-1, 0] == 600"
    )
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0
