"""Whether a response holds only 0 and 1. NumPy takes a tenth of a small fit to tell."""

from numpy cimport PyArray_DATA, PyArray_SIZE, import_array, ndarray

from _fastopt.arrays cimport as_double
from _fastopt.kernels.likelihood cimport describe

import_array()


def binary_values(y):
    """Return how many of the values 0 and 1 occur in y, or 0 if any other does."""
    cdef ndarray array = as_double(y, "y")
    found = describe(PyArray_SIZE(array), <const double*>PyArray_DATA(array), NULL)
    if not (found.whole and 0 <= found.lowest <= found.highest <= 1):
        return 0
    return 1 if found.lowest == found.highest else 2
