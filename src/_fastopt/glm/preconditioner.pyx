"""A diagonal preconditioner D for the columns less their means m, which sparse ones cannot lose:

    M⁻¹ = T D⁻¹ Tᵀ,    where T d = (d₀ − mᵀd, d₁, d₂, …).

That frees the intercept from every other coefficient without touching the design.
"""

from libc.float cimport DBL_MIN

import numpy as np

from _fastopt.kernels.vector cimport dot


cdef class Preconditioner:
    def __init__(self, Model model not None):
        design = model.chunk.design
        self.moments = Moments(design)
        self.rows, self.intercept = design.rows, design.intercept
        self.columns, self.predictors, self.size = model.columns, model.predictors, model.size
        self.means, self.spreads, self.inverse = np.zeros((3, self.size + 1))

    cdef int prepare(self, Model model, const double* l1, double* curvature) except -1 nogil:
        cdef Py_ssize_t j, k, first
        cdef double mean
        for k in range(self.predictors):
            first = k * self.columns
            self.moments.compute(
                model.row_weights + k * self.rows, &self.means[first], curvature + first
            )

        # A ridge's coefficients sum to zero over the classes, and steps stay in that subspace if
        # every class has the same preconditioner. Outside it, H is zero.
        if model.family.classes == self.predictors and l1[self.size - 1] == 0:
            for j in range(self.columns):
                self.average(curvature, j)
                self.average(&self.means[0], j)

        for k in range(self.predictors):
            first = k * self.columns
            for j in range(first, first + self.columns):
                mean = 0
                if self.intercept and j > first and curvature[first] > 0:
                    mean = self.means[j] / curvature[first]
                self.spreads[j] = max(curvature[j] - mean * self.means[j], 1e-10 * curvature[j])
                self.means[j] = mean
        return 0

    cdef void average(self, double* values, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.predictors):
            total += values[k * self.columns + j]
        for k in range(self.predictors):
            values[k * self.columns + j] = total / self.predictors

    cdef void choose_share(self, const double* l1, const double* l2) noexcept nogil:
        """For a ridge on more columns than rows, take only a part of H's diagonal.

        Most eigenvalues are then l2 exactly, and the whole diagonal would scatter them (Hsia,
        Chiang and Lin, 2018). The rest gather about the mean squared length of a row, so only
        columns longer than that are evened out.
        """
        cdef double lengths = 0, rows = self.rows * self.predictors
        cdef Py_ssize_t j
        for j in range(self.size if self.columns > self.rows else 0):
            if l2[j] > 0 and l1[j] == 0:
                lengths += self.spreads[j] / l2[j]
        self.share = max(rows / max(lengths, rows), 1e-12)

    cdef void admit(self, Py_ssize_t j, double l2) noexcept nogil:
        """Put a coefficient with this ridge on the face."""
        self.inverse[j] = 1 / max(l2 + (self.share if l2 > 0 else 1) * self.spreads[j], DBL_MIN)

    cdef void apply(self, const double* r, double* z) noexcept nogil:
        cdef const double* means = &self.means[0]
        cdef const double* inverse = &self.inverse[0]
        cdef Py_ssize_t j, k, first
        cdef double pull
        for k in range(self.predictors):
            first = k * self.columns
            pull = r[first]
            for j in range(first, first + self.columns):
                z[j] = inverse[j] * (r[j] - means[j] * pull)
            z[first] -= dot(self.columns, means + first, z + first)
