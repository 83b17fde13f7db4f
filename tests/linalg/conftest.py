import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def serial_references():
    """On a busy machine, BLAS's threads make thousands of small reference calls very slow."""
    import scipy.linalg  # noqa: F401, for its own copy of BLAS

    with threadpool_limits(1, "blas"):
        yield
