import os
import signal
from pathlib import Path

import numpy as np
import pytest

import fastopt

os.environ["MPLBACKEND"] = "Agg"

# A shell starts background jobs with Ctrl-C ignored, and the tests of it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside reference results."""
    if "FASTOPT_REFERENCE_DATA" not in os.environ:
        pytest.skip("FASTOPT_REFERENCE_DATA does not name a folder of reference results")
    return Path(os.environ["FASTOPT_REFERENCE_DATA"])


@pytest.fixture
def on_each_thread_count():
    """Call a function on one thread and on all, and return both results."""
    most = fastopt.get_num_threads()

    def run(function):
        fastopt.set_num_threads(1)
        serial = function()
        fastopt.set_num_threads(most)
        return serial, function()

    yield run
    fastopt.set_num_threads(most)
