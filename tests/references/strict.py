"""A comparison with a reference that cannot pass by having nothing to compare."""

import json

import numpy as np
from numpy.testing import assert_allclose


def read_reference(folder):
    return json.loads((folder / "reference.json").read_text())


def assert_agrees(actual, expected, rtol=1e-7, atol=0):
    """As `assert_allclose`, but both sides must hold the same count of finite values.

    That function lets NaN equal NaN, and any number equal an empty array.
    """
    actual = np.squeeze(np.asarray(actual, float))
    expected = np.squeeze(np.asarray(expected, float))
    assert expected.size > 0, "the reference holds no value"
    assert np.isfinite(expected).all(), "the reference lacks a value"
    assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=False, strict=True)
