import os
from pathlib import Path

import pytest
from hypothesis import settings

# Before the libraries load: workers must not compile into one cache, or crowd each other's cores.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / worker)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(params=["numba", "cholmod"])
def backend(request):
    from mixspec.linalg import cholmod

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
