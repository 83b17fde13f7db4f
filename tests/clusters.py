"""A real Dask cluster for tests: `from clusters import client`."""

import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def client():
    """Two worker processes on loopback, as the default scheduler."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as c:
        yield c
