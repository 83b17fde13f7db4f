"""Work vectors: aligned, and padded with zeros so that the sweeps over them need no tails.

NumPy owns the memory, so that a result can keep what a run has learnt without copying it.
"""

cimport cython
cimport numpy as cnp

from _fastopt.kernels.slabs cimport PADDING, padded
from _fastopt.memory cimport require_memory

cnp.import_array()


@cython.final
cdef class Rows:
    """`count` vectors of n zeros."""

    def __init__(self, Py_ssize_t count, Py_ssize_t n):
        require_memory(8.0 * n)
        self.stride = padded(n)
        # Rows a multiple of 4 kB apart would compete for the same cache sets.
        if self.stride % 512 == 0:
            self.stride += 9 * PADDING
        require_memory(<double>count * self.stride * sizeof(double))

        # The slack also keeps two threads' rows off each other's cache lines.
        cdef cnp.npy_intp size = count * self.stride + 2 * PADDING
        cdef cnp.ndarray memory = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, 0)
        self.data = <double*>((<size_t>cnp.PyArray_DATA(memory) + 63) & ~<size_t>63)

        cdef cnp.npy_intp[2] shape = [count, n]
        cdef cnp.npy_intp[2] strides = [self.stride * sizeof(double), sizeof(double)]
        self.array = cnp.PyArray_New(
            cnp.ndarray, 2, shape, cnp.NPY_DOUBLE, strides, self.data, 0,
            cnp.NPY_ARRAY_WRITEABLE, None,
        )
        cnp.set_array_base(self.array, memory)

    cdef double* row(self, Py_ssize_t index) noexcept nogil:
        return self.data + index * self.stride

    cdef object view(self, const double* row):
        return self.array[(row - self.data) // self.stride]
