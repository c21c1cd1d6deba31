import numpy as np
import pytest

from tests.references.strict import assert_agrees


@pytest.mark.parametrize(
    ("actual", "expected"),
    [([], []), ([], 1.0), ([1.0, 1.0], 1.0), (np.nan, None), ([1, np.nan], [1, np.nan])],
)
def test_a_lacking_value_fails(actual, expected):
    with pytest.raises(AssertionError):
        assert_agrees(actual, expected)
