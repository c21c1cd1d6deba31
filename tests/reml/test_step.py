import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mixspec.reml.parameters import to_matrices, to_vector
from mixspec.reml.step import constrained_step
from tests.dense import random_covariance


@given(seed=st.integers(0, 10**6), decades=st.integers(0, 6))
def test_step_meets_the_optimality_conditions(seed, decades):
    rng = np.random.default_rng(seed)
    sizes = [3, 1, 4]
    room = to_vector([random_covariance(rng, size, 0.1) for size in sizes])
    turn = np.linalg.qr(rng.normal(size=(len(room), len(room))))[0]
    information = turn * np.logspace(0, decades, len(room)) @ turn.T
    score = information @ rng.normal(size=len(room))
    scale = 10 / (score @ np.linalg.solve(information, score))  # a large gain is met only roughly
    score = scale * score
    information = scale * information
    step = constrained_step(score, information, room, sizes)
    dual = information @ step - score
    assert min(np.linalg.eigvalsh(m)[0] for m in to_matrices(room + step, sizes)) > -1e-12
    assert min(np.linalg.eigvalsh(m)[0] for m in to_matrices(dual, sizes)) > -1e-8
    assert abs(dual @ (room + step)) < 1e-8
