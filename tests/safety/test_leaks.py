"""Repeated calls, failed ones too, leave no memory and no references behind."""

import contextlib
import ctypes
import gc
import os
import platform
import sys

import numpy as np
import pytest
from calls import CALLS

pytestmark = [
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads glibc's heap statistics"),
    pytest.mark.filterwarnings("ignore"),
]
ROUNDS = int(os.environ.get("FASTOPT_LEAK_ROUNDS", 60))


class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_int * 10)]


def in_use():
    """Bytes from malloc, and Python objects."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = Heap
    counts = mallinfo().counts
    return np.array([counts[4] + counts[7], sys.getallocatedblocks()])  # hblkhd + uordblks


@pytest.mark.parametrize("name", CALLS)
def test_nothing_grows(name):
    call, *arrays = CALLS[name]
    first, *rest = arrays
    failing = [[first * np.nan, *rest], [first * 0, *rest], [first[1:], *rest]]

    def grown():
        before = in_use()
        for _ in range(ROUNDS):
            call(*arrays)
            for arguments in failing:
                with contextlib.suppress(ValueError, RuntimeError):
                    call(*arguments)
        return in_use() - before

    gc.freeze()  # so that collections pass over the rest of the test run's objects
    references = list(map(sys.getrefcount, arrays))
    # Caches fill and then stop growing, whereas a leak shows in every run.
    assert any((grown() < [16 * ROUNDS, ROUNDS / 2]).all() for _ in range(5))
    gc.unfreeze()
    assert list(map(sys.getrefcount, arrays)) == references
