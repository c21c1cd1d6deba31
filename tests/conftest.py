import os
from pathlib import Path

import pytest
from hypothesis import settings

from mixspec.linalg import cholmod

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(params=["numba", "cholmod"])
def backend(request):
    required = os.environ.get("MIXSPEC_TEST_CHOLMOD")
    if request.param == "cholmod" and not (required or cholmod.is_installed()):
        pytest.skip("scikit-sparse is not installed")
    return request.param


@pytest.fixture(scope="session")
def shared():
    """Real data with peers' results, which are kept beside the checkout, not in it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference data are absent")
    return SHARED
