"""The diagonal of a Gram matrix without the rest of it: dⱼ = Σᵢ wᵢ zᵢⱼ², in one pass."""

from libc.string cimport memcpy

import numpy as np

from _fastopt.glm.design cimport padded
from _fastopt.glm.sweep cimport NO_MATRIX


cdef class Squares(Sweep):
    """For a mixed design, or a dense one, which loads each block into its scratch."""

    def __init__(self, Design design not None):
        self.attach(design, 1)
        self.mixed = design if isinstance(design, MixedDesign) else None

    cdef int compute(self, const double* w, double* out) except -1 nogil:
        self.weights = w
        self.run(NULL, NO_MATRIX)
        memcpy(out, self.gradient, self.design.columns * sizeof(double))
        return 0

    cdef void add_block(self, Block* block, double* partial) noexcept nogil:
        cdef double* total = partial + (self.gradient - self.partials)
        cdef const double* w = self.weights + block.start
        cdef const double* z
        cdef Py_ssize_t i, j
        self.design.load(block)
        if self.mixed is not None:
            self.mixed.add_squares(block, w, total)
            return
        for i in range(block.count):
            z = block.scratch + i * padded(self.design.columns)
            for j in range(self.design.columns):
                total[j] += w[i] * z[j] * z[j]


def mean_squares(Design design not None):
    """Return the mean of each column's squares."""
    cdef const double[::1] w = np.full(design.rows + 1, 1 / <double> max(design.rows, 1))
    cdef double[::1] out = np.zeros(design.columns + 1)
    cdef Squares squares = Squares(design)
    with nogil:
        squares.compute(&w[0], &out[0])
    return out.base[:design.columns]
