"""A Gram matrix's diagonal Σᵢ wᵢ zᵢⱼ² without the rest of it, and Σᵢ wᵢ zᵢⱼ, in one pass."""

from libc.string cimport memcpy

import numpy as np

from _fastopt.glm.sweep cimport NO_MATRIX


cdef class Moments(Sweep):
    def __init__(self, Design design not None):
        self.attach(design, 2)

    cdef int compute(self, const double* w, double* sums, double* squares) except -1 nogil:
        self.weights = w
        self.run(NULL, NO_MATRIX)
        memcpy(squares, self.gradient, self.design.columns * sizeof(double))
        memcpy(sums, self.gradient + self.stride, self.design.columns * sizeof(double))
        return 0

    cdef void add_block(self, Block* block, double* partial) noexcept nogil:
        cdef double* total = partial + (self.gradient - self.partials)
        cdef const double* w = self.weights + block.start
        self.design.load(block)
        self.design.add_gradient(block, w, total + self.stride)
        self.design.add_squares(block, w, total)


def moments(Design design not None):
    """Return the mean of each column, and that of its squares."""
    cdef const double[::1] w = np.full(design.rows + 16, 1 / <double> max(design.rows, 1))
    cdef double[:, ::1] out = np.zeros((2, design.columns + 1))
    cdef Moments sweep = Moments(design)
    with nogil:
        sweep.compute(&w[0], &out[0, 0], &out[1, 0])
    return out.base[:, :design.columns]
